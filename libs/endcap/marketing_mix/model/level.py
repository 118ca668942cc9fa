"""The drifting level: a random walk seen through noise, handled by the Kalman filter.

    level[t] = level[t - 1] + drift * Normal(0, 1)
    series[t] = level[t] + Normal(0, 1) / sqrt(precision[t])

Durbin and Koopman (2012), "Time series analysis by state space methods", chapter 2. A period's *innovation* is its
value less the level that the earlier periods foretold. An unobserved period has precision 0, so it tells nothing and
shifts no lag.
"""

import numpy as np

from endcap.running.compiled import kernel

FIRST_VARIANCE = 4.0
"""Of the first period's level, in units of usual sales squared: wide enough to say nothing."""


@kernel
def whiten(columns: np.ndarray, per_unit: np.ndarray, precision: np.ndarray, drift: float) -> np.ndarray:
    """The standardised innovations (past period, column) of `columns` (period, column) times `per_unit` (period).

    Their plain inner products have the level integrated out. All columns share one filter, since its variances do not
    depend on the values.
    """
    period_count = len(precision)
    column_count = columns.shape[1]
    innovations = np.empty((period_count, column_count))
    level = np.zeros(column_count)
    variance = FIRST_VARIANCE
    for t in range(period_count):
        inflation = 1 + variance * precision[t]  # The innovation's variance over that of the noise alone.
        innovation_precision = precision[t] / inflation
        gain = variance * innovation_precision
        per_sd = np.sqrt(innovation_precision)
        # With the rows looked up here, the inner loop is vectorised.
        row = columns[t]
        scale = per_unit[t]
        standardised = innovations[t]
        for j in range(column_count):
            innovation = row[j] * scale - level[j]
            standardised[j] = innovation * per_sd
            level[j] += gain * innovation
        variance = variance * (1 - gain) + drift**2
    return innovations


@kernel
def filter_level(series: np.ndarray, precision: np.ndarray, drift: float) -> tuple[np.ndarray, np.ndarray, float]:
    """The level's mean and variance (period) given the series so far, and `drift`'s log likelihood up to a constant."""
    period_count = len(series)
    means = np.zeros(period_count)
    variances = np.zeros(period_count)
    mean = 0.0
    variance = FIRST_VARIANCE
    deviance = 0.0
    for t in range(period_count):
        inflation = 1 + variance * precision[t]
        innovation_precision = precision[t] / inflation
        innovation = series[t] - mean
        deviance += np.log(inflation) + innovation_precision * innovation**2

        # Take this period in, and then let the level drift on to the next.
        mean += variance * innovation_precision * innovation
        means[t] = mean
        variances[t] = variance / inflation
        variance = variances[t] + drift**2
    return means, variances, -deviance / 2


@kernel
def draw_level(means: np.ndarray, variances: np.ndarray, drift: float, normals: np.ndarray) -> np.ndarray:
    """One path of the level (period), sampled backwards from the filter's output. Normals of 0 give its mean."""
    last = len(means) - 1
    level = np.zeros(len(means))
    last_sd = np.sqrt(variances[last])
    level[last] = means[last] + last_sd * normals[last]
    for t in range(last - 1, -1, -1):
        pull = variances[t] / (variances[t] + drift**2)  # How far the next period's level moves this one.
        to_next = level[t + 1] - means[t]
        mean = means[t] + pull * to_next
        sd = np.sqrt(pull) * drift
        level[t] = mean + sd * normals[t]
    return level
