"""What a cell's features say about its log sales. Each trend also gives the residuals that are left to krige.

The default is Bayesian regression with Student t errors and slopes (Gelman et al., BDA3, chapter 17):

    log sales = intercept + Σ slope * standard score + f(size, income, density) + error

`f` is a Gaussian process, carried by a few knots (Rasmussen and Williams, Gaussian Processes, section 8.1).
"""

from typing import ClassVar, Protocol

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import cdist

from endcap.geo_potential.model.design import ColumnScale, TrainingCells


class Trend(Protocol):
    """Made from a sample and a seed. It is called with cells by columns, and gives each cell's log sales."""

    residuals: np.ndarray

    def __call__(self, x: np.ndarray) -> np.ndarray: ...


class Forest:
    """The recipe's: a random forest of the item's own, with its in-sample residuals."""

    def __init__(self, sample: TrainingCells, seed: int) -> None:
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
        curviness = np.array([self.CURVINESS.get(role, 0.0) for role in roles])
        curviness *= scores.any(axis=0)  # A constant column has no curve.
        self.columns = curviness > 0
        self.stretch = curviness[self.columns] / (np.linalg.norm(curviness) or 1)
        self.knots = _spread_out(scores[:, self.columns] * self.stretch, self.KNOTS)

        # The inverse root of the knots' covariance makes the weights independent. The jitter keeps it defined.
        identity = np.eye(len(self.knots))
        root = cholesky(self._bells(self.knots) + 1e-6 * identity, lower=True)
        self.whitening = solve_triangular(root, identity, lower=True).T

    def _bells(self, points: np.ndarray) -> np.ndarray:
        """Points by knots."""
        return np.exp(-0.5 * cdist(points, self.knots, "sqeuclidean"))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Cells by curves."""
        return self._bells(scores[:, self.columns] * self.stretch) @ self.whitening


def _spread_out(points: np.ndarray, count: int) -> np.ndarray:
    """The most central point, and then always the one furthest from those taken (Gonzalez 1985)."""
    central = np.square(points).sum(axis=1).argmin()
    taken = [int(central)]
    gap = np.full(len(points), np.inf)  # The squared distance to the nearest point taken.
    while len(taken) < min(count, len(points)):
        to_latest = cdist(points[taken[-1:]], points, "sqeuclidean")[0]
        gap = np.minimum(gap, to_latest)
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

    def __init__(self, sample: TrainingCells, seed: int = 0) -> None:
        self.scale = ColumnScale(sample.x)
        self.lowest = sample.x.min(axis=0)
        self.highest = sample.x.max(axis=0)
        self.curves = SmoothBasis(self.scale(sample.x), sample.roles)

        mean = sample.y.mean()
        prior = self._prior_variances(sample.roles)
        basis = self._basis(sample.x)
        self.slopes, errors, leverage = self._fit(basis, sample.y - mean, sample.noise, prior)

        # Errors are skewed, so the robust fit lies off their mean.
        self.slopes[0] += mean + errors.mean()
        self.residuals = (errors - errors.mean()) / (1 - leverage)  # As if each cell had been left out.

    def _prior_variances(self, roles: np.ndarray) -> np.ndarray:
        """By term, in the order of `_basis`."""
        of_slopes = [self.SLOPE_VARIANCE[role] for role in roles]
        of_curves = [self.CURVE_VARIANCE] * len(self.curves.knots)
        return np.array([self.INTERCEPT_VARIANCE, *of_slopes, *of_curves])

    def _fit(
        self, basis: np.ndarray, y: np.ndarray, usual_noise: np.ndarray, prior: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The terms' slopes, and the cells' errors and leverages. Variances are multiples of the errors' `spread`."""
        noise = usual_noise
        variance = np.maximum(prior, self.FIRST_VARIANCE)
        for _ in range(self.ROUNDS):
            # Given the variances, this is a weighted ridge regression.
            weighted = basis / noise[:, None]
            precision = weighted.T @ basis + np.diag(1 / variance)
            covariance = np.linalg.inv(precision)
            slopes = covariance @ (y @ weighted)

            errors = y - basis @ slopes
            terms_used = np.sum(1 - np.diag(covariance) / variance)
            spread = np.sum(errors**2 / usual_noise) / (len(y) - terms_used) + 1e-12

            # A t distribution is a normal one whose variance is unknown. These are the variances that now seem likely.
            noise = _likely_variance(usual_noise, errors**2 / spread, self.ERROR_FREEDOM)
            squared_slopes = slopes**2 / spread + np.diag(covariance)
            variance = _likely_variance(prior, squared_slopes, self.SLOPE_FREEDOM)

        leverage = np.sum(basis @ covariance * weighted, axis=1)
        return slopes, errors, leverage

    def _basis(self, x: np.ndarray) -> np.ndarray:
        """Cells by terms: the intercept, the standard scores and the curves."""
        # No slope is followed beyond the cells that showed it.
        scores = self.scale(np.clip(x, self.lowest, self.highest))
        return np.column_stack([np.ones(len(scores)), scores, self.curves(scores)])

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self._basis(x) @ self.slopes


def _likely_variance(prior: np.ndarray, square: np.ndarray, freedom: int) -> np.ndarray:
    """The prior variance weighs as much as its degrees of freedom, and the one square that was seen weighs 1."""
    return (freedom * prior + square) / (freedom + 1)


class BaselineLine:
    """Ordinary least squares, which is the baseline."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        self.scale = ColumnScale(x)
        self.mean = y.mean()
        self.slopes = np.linalg.lstsq(self.scale(x), y - self.mean)[0]

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.mean + self.scale(x) @ self.slopes
