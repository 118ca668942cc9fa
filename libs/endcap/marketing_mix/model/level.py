"""The drifting level: a random walk seen through noise, handled by the Kalman filter.

    level[t] = level[t - 1] + drift * Normal(0, 1)

Durbin and Koopman (2012), "Time series analysis by state space methods", chapter 2. An unobserved period has
precision 0, so it tells nothing and shifts no lag.
"""

import numpy as np

from endcap.running.compiled import kernel

FIRST_VARIANCE = 4.0
"""Of the first period's level, in units of usual sales squared: wide enough to say nothing."""


@kernel
def whiten(columns: np.ndarray, per_unit: np.ndarray, precision: np.ndarray, drift: float) -> np.ndarray:
    """The standardised innovations of `columns` (period, column) times `per_unit` (period).

    Their plain inner products have the level integrated out.
    """
    innovations = np.empty((len(precision), columns.shape[1]))
    level = np.zeros(columns.shape[1])
    variance = FIRST_VARIANCE
    for t in range(len(precision)):
        weight = precision[t] / (1 + variance * precision[t])  # The precision of this period's surprise.
        gain = variance * weight
        root_weight = np.sqrt(weight)
        row = columns[t]
        scale = per_unit[t]
        out = innovations[t]
        for j in range(len(level)):
            surprise = row[j] * scale - level[j]
            out[j] = surprise * root_weight
            level[j] += gain * surprise
        variance = variance * (1 - gain) + drift**2
    return innovations


@kernel
def filter_level(series: np.ndarray, precision: np.ndarray, drift: float) -> tuple[np.ndarray, np.ndarray, float]:
    """The level's mean and variance given the series so far, and the log likelihood of `drift` up to a constant."""
    means = np.zeros(len(series))
    variances = np.zeros(len(series))
    mean = 0.0
    variance = FIRST_VARIANCE
    deviance = 0.0
    for t in range(len(series)):
        spread = 1 + variance * precision[t]
        weight = precision[t] / spread
        surprise = series[t] - mean
        deviance += np.log(spread) + weight * surprise**2
        mean += variance * weight * surprise
        means[t] = mean
        variances[t] = variance / spread
        variance = variances[t] + drift**2
    return means, variances, -deviance / 2


@kernel
def draw_level(means: np.ndarray, variances: np.ndarray, drift: float, normals: np.ndarray) -> np.ndarray:
    """One path of the level, sampled backwards from the filter's output."""
    level = np.zeros(len(means))
    level[-1] = means[-1] + np.sqrt(variances[-1]) * normals[-1]
    for t in range(len(means) - 2, -1, -1):
        pull = variances[t] / (variances[t] + drift**2)  # How far the next period's level moves this one.
        mean = means[t] + pull * (level[t + 1] - means[t])
        sd = np.sqrt(pull) * drift
        level[t] = mean + sd * normals[t]
    return level
