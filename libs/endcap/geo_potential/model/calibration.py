"""What errors on unseen districts teach: the weights of a blend, an interval, and the mean. All sales are in logs."""

import numpy as np

TAIL = 0.1
"""The share of cells below the interval, and above it."""
PROOF = 3.0
"""How many standard errors a weight or a slope must lie from 0 to be believed. Neighbours' errors are alike."""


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
    return min(2 * weight - 1 + 1e-3, 1.0) if weight > 0.5 else 0.0


def _best_weight(y: np.ndarray, first: np.ndarray, second: np.ndarray) -> tuple[float, float]:
    """The second's share in the blend with the least squared error, and its standard error.

    It is over a half exactly where the second alone does better than the first.
    """
    step = second - first
    squares = step @ step + 1e-12
    weight = float(np.clip(step @ (y - first) / squares, 0, 1))
    errors = y - first - weight * step
    return weight, float(np.sqrt(np.mean(errors**2) / squares))


def interval(errors: np.ndarray) -> np.ndarray:
    """What to add to a prediction for its two ends."""
    low, high = np.quantile(errors, [TAIL, 1 - TAIL], method="weibull")
    return np.array([min(low, 0), max(high, 0)])


class Mean:
    """Mean sales from the log of typical ones, by Duan's smearing (1983).

        mean = typical * the mean of exp(error) * exp(slope * log of typical)

    Stores may differ more in villages than in towns, or less. The slope allows for that, where the errors prove it.
    A store counts by its weeks of trade, so that a new one's opening order counts for little.
    """

    FREAK = 1.5
    """An error counts up to so many interquartile ranges above the third quartile. A head office is no new store."""
    STEEPEST = 0.5

    def __init__(self, predicted: np.ndarray, sales: np.ndarray, weeks: np.ndarray) -> None:
        errors = np.log(sales) - predicted
        first, third = np.quantile(errors, [0.25, 0.75])
        ratios = np.exp(np.minimum(errors, third + self.FREAK * (third - first)))
        weights = weeks / weeks.sum()

        self.lowest = predicted.min()
        self.highest = predicted.max()
        self.centre = weights @ predicted
        x = predicted - self.centre
        # One scoring step of a gamma regression, from no slope.
        scores = weights * x * (ratios / (weights @ ratios) - 1)
        is_proved = abs(scores.sum()) > PROOF * np.linalg.norm(scores) + 1e-9
        slope = scores.sum() / (weights @ x**2) if is_proved else 0.0
        self.slope = float(np.clip(slope, -self.STEEPEST, self.STEEPEST))
        self.level = np.log(weights @ (ratios / np.exp(self.slope * x)))

    def __call__(self, predicted: np.ndarray) -> np.ndarray:
        x = np.clip(predicted, self.lowest, self.highest) - self.centre
        return np.exp(predicted + np.maximum(self.level + self.slope * x, 0))
