"""What follows from the errors on unseen districts: the weights of a blend, an interval, and the mean.

    blend    = first + weight * (second - first), with the weight of least squared error
    interval = prediction + the quantiles of the errors

Arrays are by cell, and `y` is the cells' true sales. Sales are in logs.
"""

import numpy as np

TAIL = 0.1
"""The share of cells below the interval, and above it."""
PROOF = 3.0
"""How many standard errors a weight or a slope must lie from 0 to be believed. Neighbours' errors are alike."""
_JUST_PAST = 1e-3
"""Added to the weight at which a blend ties with the baseline."""


def upper_fence(values: np.ndarray) -> float:
    """Tukey's bound for outliers: one and a half interquartile ranges above the third quartile."""
    first, third = np.quantile(values, [0.25, 0.75])
    return third + 1.5 * (third - first)


def market_weight(y: np.ndarray, others: np.ndarray, market: np.ndarray) -> float:
    """The better of the two predictions stands alone, unless the other clearly adds to it."""
    weight, error = _best_weight(y, others, market)
    if weight > 0.5:
        return weight if 1 - weight > PROOF * error else 1.0
    return weight if weight > PROOF * error else 0.0


def baseline_weight(y: np.ndarray, model: np.ndarray, baseline: np.ndarray) -> float:
    """Nothing, unless the baseline does better than the model; and then just enough to do better than the baseline.

    The error is a parabola in the weight. So it equals the baseline's as far below the best weight as 1 is above it.
    A baseline that wins often does so by chance, and more of it would make the map worse elsewhere.
    """
    weight, _ = _best_weight(y, model, baseline)
    if weight <= 0.5:
        return 0.0
    tie = 2 * weight - 1
    return min(tie + _JUST_PAST, 1.0)


def _best_weight(y: np.ndarray, first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """The second's share in the blend with the least squared error, and its standard error.

    It is over a half exactly where the second alone does better than the first.
    """
    step = second - first
    squares = step @ step + 1e-12
    least_squares = step @ (y - first) / squares
    weight = float(np.clip(least_squares, 0, 1))
    errors = y - first - weight * step
    standard_error = np.sqrt(np.mean(errors**2) / squares)
    return weight, float(standard_error)


def interval(errors: np.ndarray) -> np.ndarray:
    """What to add to a prediction for its two ends. The prediction itself always lies between them."""
    low, high = np.quantile(errors, [TAIL, 1 - TAIL], method="weibull")
    return np.array([min(low, 0), max(high, 0)])


class SmearedMean:
    """Mean sales from the log of typical ones, by Duan's smearing (1983).

        mean = typical * the mean of exp(error) * exp(slope * log of typical)

    Stores may differ more in villages than in towns, or less. The slope allows for that, where the errors prove it.
    A store counts by its weeks of trade, so that a new one's opening order counts for little.
    """

    STEEPEST = 0.5

    def __init__(self, predicted: np.ndarray, sales: np.ndarray, weeks: np.ndarray) -> None:
        """All are by store. `predicted` is in logs, and `sales` are not."""
        errors = np.log(sales) - predicted
        # Outliers are capped: a head office is no new store.
        ratios = np.exp(np.minimum(errors, upper_fence(errors)))
        weights = weeks / weeks.sum()

        self.lowest = predicted.min()
        self.highest = predicted.max()
        self.centre = weights @ predicted
        x = predicted - self.centre
        self.slope = self._slope(x, ratios, weights)
        self.level = np.log(weights @ (ratios / np.exp(self.slope * x)))

    def _slope(self, x: np.ndarray, ratios: np.ndarray, weights: np.ndarray) -> float:
        """One scoring step of a gamma regression of the ratios on `x`, from no slope; 0 unless it is proved."""
        mean_ratio = weights @ ratios
        scores = weights * x * (ratios / mean_ratio - 1)
        standard_error = np.linalg.norm(scores)
        is_proved = abs(scores.sum()) > PROOF * standard_error + 1e-9
        if not is_proved:
            return 0.0
        slope = scores.sum() / (weights @ x**2)
        return float(np.clip(slope, -self.STEEPEST, self.STEEPEST))

    def __call__(self, predicted: np.ndarray) -> np.ndarray:
        """Mean sales, which are never under the typical ones."""
        x = np.clip(predicted, self.lowest, self.highest) - self.centre
        log_ratio = np.maximum(self.level + self.slope * x, 0)
        return np.exp(predicted + log_ratio)
