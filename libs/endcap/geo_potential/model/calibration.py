"""What follows from the errors on unseen districts: the weights of a blend, an interval, and the mean.

    blend    = first + weight * (second - first), with the weight of least squared error
    interval = prediction + the quantiles of the errors

The first is stacking (Breiman 1996), and the second conformal prediction (Lei et al. 2018). Arrays are by cell, and `y`
is the cells' true sales. Sales are in logs.
"""

import numpy as np

OUTSIDE_SHARE = 0.1
"""The share of cells below the interval, and above it."""
CRITICAL_Z = 3.0
"""How many standard errors a weight or a slope must lie from 0 to be believed. Neighbours' errors are alike."""
_JUST_PAST = 1e-3
"""Added to the weight at which a blend ties with the baseline."""
_LEAST_SQUARES = 1e-12
"""Keeps a weight defined where two predictions are the same."""
_ROUNDING = 1e-9
"""A score that is smaller comes from rounding alone."""


def upper_fence(values: np.ndarray) -> float:
    """Tukey's bound for outliers: one and a half interquartile ranges above the third quartile."""
    first, third = np.quantile(values, [0.25, 0.75])
    interquartile_range = third - first
    return third + 1.5 * interquartile_range


def market_weight(y: np.ndarray, kriged: np.ndarray, market: np.ndarray) -> float:
    """The market's share in a blend. The better of the two predictions stands alone, unless the other clearly adds."""
    weight, standard_error = _best_weight(y, kriged, market)
    least_clear_weight = CRITICAL_Z * standard_error
    market_is_better = weight > 0.5
    if market_is_better:
        return weight if 1 - weight > least_clear_weight else 1.0
    return weight if weight > least_clear_weight else 0.0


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
    errors_of_first = y - first
    step = second - first
    squares = step @ step + _LEAST_SQUARES
    slope = step @ errors_of_first / squares
    weight = float(np.clip(slope, 0, 1))

    errors = errors_of_first - weight * step
    variance = np.mean(errors**2) / squares
    return weight, float(np.sqrt(variance))


def interval(errors: np.ndarray) -> tuple[float, float]:
    """What to add to a prediction for its lower and its upper end. The prediction itself always lies between them."""
    levels = [OUTSIDE_SHARE, 1 - OUTSIDE_SHARE]
    # Weibull's quantiles count the new cell among the errors, as conformal prediction does.
    low, high = np.quantile(errors, levels, method="weibull")
    return min(low, 0), max(high, 0)


class SmearedMean:
    """Mean sales from the log of typical ones, by Duan's smearing (1983).

        mean = typical * the mean of exp(error) * exp(slope * log of typical)

    Stores may differ more in villages than in towns, or less. The slope allows for that, where the errors prove it.
    A store counts by its weeks of trade, so that a new one's opening order counts for little.
    """

    STEEPEST = 0.5
    """The slope's bound, up and down."""

    def __init__(self, predicted: np.ndarray, sales: np.ndarray, weeks: np.ndarray) -> None:
        """All are by store. `predicted` is in logs, and `sales` are not."""
        errors = np.log(sales) - predicted
        # Outliers are capped: a head office is no new store.
        capped = np.minimum(errors, upper_fence(errors))
        ratios = np.exp(capped)
        weights = weeks / weeks.sum()

        self.lowest = predicted.min()
        self.highest = predicted.max()
        self.centre = weights @ predicted
        centred = predicted - self.centre
        self.slope = self._slope(centred, ratios, weights)

        ratios_at_centre = ratios / np.exp(self.slope * centred)
        self.level = np.log(weights @ ratios_at_centre)

    def _slope(self, centred: np.ndarray, ratios: np.ndarray, weights: np.ndarray) -> float:
        """One scoring step of a gamma regression of the ratios on the predictions, from no slope; 0 unless clear."""
        mean_ratio = weights @ ratios
        relative_errors = ratios / mean_ratio - 1
        scores = weights * centred * relative_errors
        score = scores.sum()
        standard_error = np.linalg.norm(scores)
        is_clear = abs(score) > CRITICAL_Z * standard_error + _ROUNDING
        if not is_clear:
            return 0.0

        information = weights @ centred**2
        slope = np.clip(score / information, -self.STEEPEST, self.STEEPEST)
        return float(slope)

    def __call__(self, predicted: np.ndarray) -> np.ndarray:
        """Mean sales in money, which are never under the typical ones."""
        # The slope is not followed beyond the stores that showed it.
        centred = np.clip(predicted, self.lowest, self.highest) - self.centre
        log_ratio = np.maximum(self.level + self.slope * centred, 0)
        return np.exp(predicted + log_ratio)
