"""The recipe's backward elimination: first what other features repeat, then what explains nothing.

The tests are those of Kutner et al., Applied Linear Statistical Models, sections 10.5 and 9.4.
"""

from collections.abc import Callable

import numpy as np
from scipy.special import stdtr

from endcap.geo_potential.model.design import ColumnScale, TrainingCells

MAX_INFLATION = 20
MAX_P_VALUE = 0.1


def keep_all(sample: TrainingCells) -> np.ndarray:
    return np.arange(sample.x.shape[1])


def eliminate(sample: TrainingCells) -> np.ndarray:
    """The columns that are left; at least one."""
    scale = ColumnScale(sample.x, min_max=sample.roles == "places")
    x = scale(sample.x)
    kept = np.flatnonzero(scale.varies)
    kept = _drop_worst(kept, lambda columns: inflation_factors(x[:, columns]), MAX_INFLATION)
    kept = _drop_worst(kept, lambda columns: p_values(x[:, columns], sample.y), MAX_P_VALUE)
    return kept if len(kept) else np.array([0])


def _drop_worst(kept: np.ndarray, score: Callable[[np.ndarray], np.ndarray], limit: float) -> np.ndarray:
    """Drop the column with the highest score and score again, until none is over the limit or only one is left."""
    while len(kept) > 1:
        scores = score(kept)
        if not scores.max() > limit:
            break
        kept = np.delete(kept, scores.argmax())
    return kept


def inflation_factors(x: np.ndarray) -> np.ndarray:
    """1 / (1 - R²) of each column on the others, which is the diagonal of the inverse correlation matrix."""
    # The small ridge gives an exact copy a huge factor where the inverse would not exist.
    correlation = np.corrcoef(x, rowvar=False) + 1e-10 * np.eye(x.shape[1])
    return np.diag(np.linalg.inv(correlation))


def p_values(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Two-sided t-tests of the slopes of a least-squares fit with an intercept."""
    x = x - x.mean(axis=0)
    y = y - y.mean()
    inverse = np.linalg.pinv(x.T @ x, hermitian=True)
    slopes = inverse @ x.T @ y
    freedom = max(len(y) - x.shape[1] - 1, 1)
    errors = y - x @ slopes
    variance = max(np.sum(errors**2) / freedom, 1e-12)
    standard_errors = np.sqrt(variance * np.diag(inverse))
    t = np.abs(slopes) / standard_errors
    return 2 * stdtr(freedom, -t)
