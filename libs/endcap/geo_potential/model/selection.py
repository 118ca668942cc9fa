"""The recipe's backward elimination: first what other features repeat, then what explains nothing.

    variance inflation of a column = 1 / (1 - R² of the column on the others)
    t of a column                  = its least-squares slope / that slope's standard error

The tests are those of Kutner et al., Applied Linear Statistical Models, sections 10.5 and 9.4. `x` is cells by columns.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtr

from endcap.geo_potential.model.design import ColumnScale, TrainingCells

MAX_INFLATION = 20
MAX_P_VALUE = 0.1
"""Both limits are the recipe's."""
_JITTER = 1e-10
"""Added to the correlations' diagonal. It gives an exact copy a huge factor where the inverse would not exist."""
_LEAST_VARIANCE = 1e-12
"""Keeps t defined where the fit is perfect."""


def keep_all(training: TrainingCells) -> np.ndarray:
    """The positions of all columns: the default method shrinks slopes, and drops none."""
    return np.arange(training.x.shape[1])


def eliminate(training: TrainingCells) -> np.ndarray:
    """The positions of the columns that are left. If none varies, the first stands in."""
    scale = ColumnScale(training.x, min_max=training.roles == "places")
    x = scale(training.x)

    def inflation_of(columns: np.ndarray) -> np.ndarray:
        return inflation_factors(x[:, columns])

    def p_values_of(columns: np.ndarray) -> np.ndarray:
        return p_values(x[:, columns], training.y)

    kept = np.flatnonzero(scale.varies)
    if not len(kept):
        return np.array([0])
    kept = _drop_worst(kept, inflation_of, MAX_INFLATION)
    return _drop_worst(kept, p_values_of, MAX_P_VALUE)


def _drop_worst(kept: np.ndarray, score: Callable[[np.ndarray], np.ndarray], limit: float) -> np.ndarray:
    """Drop the column with the highest score and score again, until none is over the limit or only one is left."""
    while len(kept) > 1:
        scores = score(kept)
        is_over = scores.max() > limit
        if not is_over:
            break
        kept = np.delete(kept, scores.argmax())
    return kept


def inflation_factors(x: np.ndarray) -> np.ndarray:
    """By column: its variance inflation, which is the diagonal of the inverse correlation matrix."""
    correlation = np.corrcoef(x, rowvar=False)
    jitter = _JITTER * np.eye(x.shape[1])
    inverse = np.linalg.inv(correlation + jitter)
    return np.diag(inverse)


def p_values(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """By column: the two-sided t-test of its slope in a least-squares fit with an intercept."""
    cell_count, column_count = x.shape
    x = x - x.mean(axis=0)
    y = y - y.mean()
    inverse = np.linalg.pinv(x.T @ x, hermitian=True)
    slopes = inverse @ x.T @ y

    errors = y - x @ slopes
    degrees_of_freedom = max(cell_count - column_count - 1, 1)
    variance = np.sum(errors**2) / degrees_of_freedom
    variance = max(variance, _LEAST_VARIANCE)
    standard_errors = np.sqrt(variance * np.diag(inverse))

    t = np.abs(slopes) / standard_errors
    one_tail = stdtr(degrees_of_freedom, -t)
    return 2 * one_tail
