"""What a cell's features say about its log sales. Each trend also gives the residuals that are left to krige.

The default is Bayesian regression with Student t errors and slopes (Gelman et al., BDA3, chapter 17):

    log sales = intercept + Σ slope * standard score + f(size, income, density) + error

`f` is a Gaussian process, carried by a few knots (Rasmussen and Williams, Gaussian Processes, section 8.1).
"""

from typing import ClassVar, Protocol

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import cdist

from endcap.geo_potential.model.design import Sample, Scale


class Trend(Protocol):
    residuals: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray: ...


class Forest:
    """The recipe's: a random forest of the item's own, with its in-sample residuals."""

    def __init__(self, sample: Sample, seed: int) -> None:
        from sklearn.ensemble import RandomForestRegressor

        self.forest = RandomForestRegressor(random_state=seed).fit(sample.x, sample.y)
        self.residuals = sample.y - self(sample.x)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.forest.predict(x)


class SmoothBasis:
    """Smooth functions of some standard scores. With independent normal weights, their sum is a Gaussian process."""

    KNOTS = 32
    CURVINESS: ClassVar = {"size": 1.0, "income": 0.6, "density": 0.6}
    """How quickly the curves turn along a column of each role. Along the others they are flat."""

    def __init__(self, scores: np.ndarray, roles: np.ndarray) -> None:
        curviness = np.array([self.CURVINESS.get(role, 0.0) for role in roles]) * scores.any(axis=0)
        self.columns = curviness > 0
        self.stretch = curviness[self.columns] / (np.linalg.norm(curviness) or 1)
        self.knots = _spread_out(scores[:, self.columns] * self.stretch, self.KNOTS)
        root = cholesky(self._bells(self.knots) + 1e-6 * np.eye(len(self.knots)), lower=True)
        self.whitening = solve_triangular(root, np.eye(len(root)), lower=True).T

    def _bells(self, points: np.ndarray) -> np.ndarray:
        """Points by knots."""
        return np.exp(-0.5 * cdist(points, self.knots, "sqeuclidean"))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Cells by curves."""
        return self._bells(scores[:, self.columns] * self.stretch) @ self.whitening


def _spread_out(points: np.ndarray, count: int) -> np.ndarray:
    """The most central point, and then always the one furthest from those taken (Gonzalez 1985)."""
    taken = [int(np.square(points).sum(axis=1).argmin())]
    gap = np.full(len(points), np.inf)
    while len(taken) < min(count, len(points)):
        gap = np.minimum(gap, cdist(points[taken[-1:]], points, "sqeuclidean")[0])
        taken.append(int(gap.argmax()))
    return points[taken]


class Ridge:
    """The default's, fitted by EM.

    Heavy-tailed errors keep one odd store from steering the fit. Heavy-tailed slopes shrink the many weak features
    and let a strong one through.
    """

    SLOPE_VARIANCE: ClassVar = {
        "size": 0.05,
        "income": 0.006,
        "density": 0.003,
        "setting": 0.004,
        "places": 0.001,
        "area": 0.001,
    }
    """Per standard deviation, as a share of the noise: a town's size matters much, any other one thing little."""
    CURVE_VARIANCE = 0.1
    INTERCEPT_VARIANCE = 1e6
    ERROR_FREEDOM = 10
    SLOPE_FREEDOM = 3
    """The degrees of freedom of the two t distributions."""
    FIRST_VARIANCE = 0.1
    """From a tight start, EM would leave a strong slope stuck near zero."""
    ROUNDS = 6

    def __init__(self, sample: Sample, seed: int = 0) -> None:
        self.scale = Scale(sample.x)
        self.lowest = sample.x.min(axis=0)
        self.highest = sample.x.max(axis=0)
        self.curves = SmoothBasis(self.scale(sample.x), sample.roles)

        basis = self._basis(sample.x)  # Cells by terms.
        of_slopes = [self.SLOPE_VARIANCE[role] for role in sample.roles]
        of_curves = [self.CURVE_VARIANCE] * len(self.curves.knots)
        prior = np.array([self.INTERCEPT_VARIANCE, *of_slopes, *of_curves])
        mean = sample.y.mean()
        y = sample.y - mean

        noise = sample.noise
        variance = np.maximum(prior, self.FIRST_VARIANCE)
        for _ in range(self.ROUNDS):
            weighted = basis / noise[:, None]
            covariance = np.linalg.inv(weighted.T @ basis + np.diag(1 / variance))
            self.slopes = covariance @ (y @ weighted)
            errors = y - basis @ self.slopes
            terms_used = np.sum(1 - np.diag(covariance) / variance)
            spread = np.sum(errors**2 / sample.noise) / (len(y) - terms_used) + 1e-12

            # A t distribution is a normal one whose variance is unknown. These are the variances that now seem likely.
            squared_slopes = self.slopes**2 / spread + np.diag(covariance)
            noise = (self.ERROR_FREEDOM * sample.noise + errors**2 / spread) / (self.ERROR_FREEDOM + 1)
            variance = (self.SLOPE_FREEDOM * prior + squared_slopes) / (self.SLOPE_FREEDOM + 1)

        # Errors are skewed, so the robust fit lies off their mean.
        self.slopes[0] += mean + errors.mean()
        leverage = np.sum(basis @ covariance * weighted, axis=1)
        self.residuals = (errors - errors.mean()) / (1 - leverage)  # As if each cell had been left out.

    def _basis(self, x: np.ndarray) -> np.ndarray:
        # No slope is followed beyond the cells that showed it.
        scores = self.scale(np.clip(x, self.lowest, self.highest))
        return np.column_stack([np.ones(len(scores)), scores, self.curves(scores)])

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self._basis(x) @ self.slopes


class Line:
    """Ordinary least squares, which is the baseline."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        self.scale = Scale(x)
        self.mean = y.mean()
        self.slopes = np.linalg.lstsq(self.scale(x), y - self.mean)[0]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.mean + self.scale(x) @ self.slopes
