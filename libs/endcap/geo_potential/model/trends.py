"""What a cell's features say about its log sales. Each trend also gives the residuals that are left to krige.

The default is Bayesian regression with Student t errors and slopes (Gelman et al., BDA3, chapter 17):

    log sales = intercept + Σ slope * standard score + f(size, income, density) + error

`f` is a Gaussian process, carried by a few knots (Rasmussen and Williams, Gaussian Processes, section 8.1).
Throughout, `x` is cells by columns.
"""

from typing import ClassVar, NamedTuple, Protocol

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import cdist

from endcap.geo_potential.model.design import ColumnScale, TrainingCells


class Trend(Protocol):
    """Made from training cells and a seed. It is called with any cells' `x`, and gives each one's log sales."""

    residuals: np.ndarray
    """By training cell: its log sales less the trend."""

    def __call__(self, x: np.ndarray) -> np.ndarray: ...


class Forest:
    """The recipe's: a random forest of the item's own, with its in-sample residuals."""

    def __init__(self, training: TrainingCells, seed: int) -> None:
        from sklearn.ensemble import RandomForestRegressor

        self.forest = RandomForestRegressor(random_state=seed)
        self.forest.fit(training.x, training.y)
        self.residuals = training.y - self(training.x)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.forest.predict(x)


class SmoothBasis:
    """Smooth functions of some standard scores. With independent normal weights, their sum is a Gaussian process."""

    KNOTS = 32
    RELEVANCE: ClassVar = {
        "size": 1.0,
        "income": 0.6,
        "density": 0.6,
    }
    """How quickly the curves turn along a column of each role. Along the others they are flat."""
    JITTER = 1e-6
    """Added to the diagonal of the knots' covariance, which has no root where two knots coincide."""

    def __init__(self, scores: np.ndarray, roles: np.ndarray) -> None:
        """`scores` is the training cells by columns, and `roles` is by column."""
        relevance = np.array([self.RELEVANCE.get(role, 0.0) for role in roles])
        relevance *= scores.any(axis=0)  # A constant column has no curve.
        self.is_curved = relevance > 0

        # With a norm of 1, the curves are equally smooth however many columns there are.
        norm = np.linalg.norm(relevance) or 1
        self.inverse_length_scales = relevance[self.is_curved] / norm
        self.knots = _spread_out(self._points(scores), self.KNOTS)

        # The inverse root of the knots' covariance makes the weights independent.
        identity = np.eye(len(self.knots))
        covariance = self._kernel(self.knots) + self.JITTER * identity
        root = cholesky(covariance, lower=True)
        self.whitening = solve_triangular(root, identity, lower=True).T

    def _points(self, scores: np.ndarray) -> np.ndarray:
        """Cells by curved columns, in length scales."""
        return scores[:, self.is_curved] * self.inverse_length_scales

    def _kernel(self, points: np.ndarray) -> np.ndarray:
        """Points by knots: the squared exponential covariance."""
        return np.exp(-0.5 * cdist(points, self.knots, "sqeuclidean"))

    def __call__(self, scores: np.ndarray) -> np.ndarray:
        """Cells by curves, of which there is one for each knot."""
        points = self._points(scores)
        return self._kernel(points) @ self.whitening


def _spread_out(points: np.ndarray, count: int) -> np.ndarray:
    """Up to so many of the points: the most central, and then always the furthest from those taken (Gonzalez 1985)."""
    count = min(count, len(points))
    from_centre = np.square(points).sum(axis=1)
    taken = [int(from_centre.argmin())]

    to_nearest_taken = np.full(len(points), np.inf)  # All distances here are squared.
    while len(taken) < count:
        latest = points[taken[-1:]]
        to_latest = cdist(latest, points, "sqeuclidean")[0]
        to_nearest_taken = np.minimum(to_nearest_taken, to_latest)
        taken.append(int(to_nearest_taken.argmax()))
    return points[taken]


class _RidgeFit(NamedTuple):
    slopes: np.ndarray
    """By term."""
    errors: np.ndarray
    """By cell, in logs."""
    leverage: np.ndarray
    """By cell: its hold on its own prediction, from 0 to 1."""


class Ridge:
    """The default's, fitted by EM.

    Heavy-tailed errors keep one odd store from steering the fit. Heavy-tailed slopes shrink the many weak features
    and let a strong one through. Every variance here is a multiple of the errors' variance.
    """

    SLOPE_VARIANCE: ClassVar = {
        "size": 0.05,
        "income": 0.006,
        "density": 0.003,
        "setting": 0.004,
        "places": 0.001,
        "area": 0.001,
    }
    """Of the slope per standard deviation, by role: a town's size matters much, any other one thing little."""
    CURVE_VARIANCE = 0.1
    INTERCEPT_VARIANCE = 1e6
    """So wide that the intercept is not shrunk."""
    ERROR_FREEDOM = 10
    SLOPE_FREEDOM = 3
    """The degrees of freedom of the two t distributions."""
    FIRST_VARIANCE = 0.1
    """From a tight start, EM would leave a strong slope stuck near zero."""
    ROUNDS = 6
    LEAST_ERROR_VARIANCE = 1e-12
    """In squared logs. It keeps the fit defined where all cells sell the same."""

    def __init__(self, training: TrainingCells, seed: int = 0) -> None:
        """The seed is not used: it is there because every `Trend` is made alike."""
        self.scale = ColumnScale(training.x)
        self.lowest = training.x.min(axis=0)
        self.highest = training.x.max(axis=0)
        self.curves = SmoothBasis(self.scale(training.x), training.roles)

        mean = training.y.mean()
        fit = self._fit(
            terms=self._terms(training.x),
            y=training.y - mean,
            usual_noise=training.noise,
            prior=self._prior_variances(training.roles),
        )

        # Errors are skewed, so the robust fit lies off their mean. The intercept makes up for that.
        bias = fit.errors.mean()
        self.slopes = fit.slopes
        self.slopes[0] += mean + bias
        self.residuals = (fit.errors - bias) / (1 - fit.leverage)  # As if each cell had been left out.

    def _terms(self, x: np.ndarray) -> np.ndarray:
        """Cells by terms: the intercept, the standard scores and the curves."""
        # No slope is followed beyond the cells that showed it.
        scores = self.scale(np.clip(x, self.lowest, self.highest))
        intercept = np.ones(len(scores))
        return np.column_stack([intercept, scores, self.curves(scores)])

    def _prior_variances(self, roles: np.ndarray) -> np.ndarray:
        """By term."""
        of_slopes = [self.SLOPE_VARIANCE[role] for role in roles]
        of_curves = [self.CURVE_VARIANCE] * len(self.curves.knots)
        return np.array([self.INTERCEPT_VARIANCE, *of_slopes, *of_curves])

    def _fit(self, terms: np.ndarray, y: np.ndarray, usual_noise: np.ndarray, prior: np.ndarray) -> _RidgeFit:
        """EM, from the variances expected beforehand: the errors' `usual_noise` by cell, and the slopes' `prior`."""
        noise = usual_noise
        slope_variance = np.maximum(prior, self.FIRST_VARIANCE)
        for _ in range(self.ROUNDS):
            # Given the variances, this is a weighted ridge regression.
            weighted = terms / noise[:, None]
            penalty = np.diag(1 / slope_variance)
            precision = weighted.T @ terms + penalty
            covariance = np.linalg.inv(precision)
            slopes = covariance @ (y @ weighted)
            errors = y - terms @ slopes

            # A term uses up a degree of freedom only as far as the data, and not the prior, settle its slope.
            posterior_variance = np.diag(covariance)
            terms_used = np.sum(1 - posterior_variance / slope_variance)
            squared_errors = errors**2
            error_variance = np.sum(squared_errors / usual_noise) / (len(y) - terms_used)
            error_variance += self.LEAST_ERROR_VARIANCE

            # A t distribution is a normal one whose variance is unknown. These are the variances that now seem likely.
            squared_slopes = slopes**2 / error_variance + posterior_variance
            slope_variance = _likely_variance(prior, squared_slopes, self.SLOPE_FREEDOM)
            noise = _likely_variance(usual_noise, squared_errors / error_variance, self.ERROR_FREEDOM)

        leverage = np.sum(terms @ covariance * weighted, axis=1)
        return _RidgeFit(slopes, errors, leverage)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self._terms(x) @ self.slopes


def _likely_variance(prior: np.ndarray, square: np.ndarray, freedom: int) -> np.ndarray:
    """The prior variance weighs as much as its degrees of freedom, and the one square that was seen weighs 1."""
    return (freedom * prior + square) / (freedom + 1)


class BaselineLine:
    """Ordinary least squares of log sales on standard scores: the baseline that a map must beat."""

    def __init__(self, x: np.ndarray, y: np.ndarray) -> None:
        self.scale = ColumnScale(x)
        self.mean = y.mean()
        scores = self.scale(x)
        self.slopes = np.linalg.lstsq(scores, y - self.mean)[0]

    def effects(self, x: np.ndarray) -> np.ndarray:
        """Cells by columns: what each column adds to the mean."""
        return self.scale(x) * self.slopes

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return self.mean + self.scale(x) @ self.slopes
