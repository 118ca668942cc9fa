"""The recipe's backward elimination: first what other features repeat, then what explains nothing.

The tests are those of Kutner et al., Applied Linear Statistical Models, sections 10.5 and 9.4.
"""

import numpy as np
from scipy.special import stdtr

from endcap.geo_potential.model.design import Sample, Scale

MAX_INFLATION = 20
MAX_P_VALUE = 0.1


def keep_all(sample: Sample) -> np.ndarray:
    return np.arange(sample.x.shape[1])


def eliminate(sample: Sample) -> np.ndarray:
    """The columns that are left; at least one."""
    scale = Scale(sample.x, min_max=sample.roles == "places")
    x = scale(sample.x)
    kept = np.flatnonzero(scale.varies)
    while len(kept) > 1 and (inflation := inflation_factors(x[:, kept])).max() > MAX_INFLATION:
        kept = np.delete(kept, inflation.argmax())
    while len(kept) > 1 and (p := p_values(x[:, kept], sample.y)).max() > MAX_P_VALUE:
        kept = np.delete(kept, p.argmax())
    return kept if len(kept) else np.array([0])


def inflation_factors(x: np.ndarray) -> np.ndarray:
    """1 / (1 - R²) of each column on the others, which is the diagonal of the inverse correlation matrix."""
    # The small ridge gives an exact copy a huge factor where the inverse would not exist.
    return np.diag(np.linalg.inv(np.corrcoef(x, rowvar=False) + 1e-10 * np.eye(x.shape[1])))


def p_values(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Two-sided t-tests of the slopes of a least-squares fit with an intercept."""
    x = x - x.mean(axis=0)
    y = y - y.mean()
    inverse = np.linalg.pinv(x.T @ x, hermitian=True)
    slopes = inverse @ x.T @ y
    freedom = max(len(y) - x.shape[1] - 1, 1)
    variance = max(np.sum((y - x @ slopes) ** 2) / freedom, 1e-12)
    return 2 * stdtr(freedom, -np.abs(slopes) / np.sqrt(variance * np.diag(inverse)))
