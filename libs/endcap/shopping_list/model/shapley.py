"""Each feature's share of a model's output: its Shapley value against one baseline row.

Features are switched from the baseline to the row in a random order, and again in the reverse order. A feature's value
is the mean change that its switch makes. That is exact for interactions of two features (Mitchell and others 2022), and
is what `shap.PermutationExplainer` does, but here all rows go through the model at once.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

BLOCK_ROWS = 200
"""Each becomes a row for every step, so they go through the model in blocks."""


def shapley_values(
    model: Callable[[pd.DataFrame], np.ndarray], rows: pd.DataFrame, baseline: pd.Series
) -> pd.DataFrame:
    """Rows by features. Each row's values add up to its output less the baseline's."""
    random = np.random.default_rng(0)
    values = rows.to_numpy(np.float32)
    count = values.shape[1]
    steps = np.arange(count + 1)
    shares = np.zeros(values.shape)
    for start in range(0, len(values), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        # Rows by features: the step at which each feature is switched.
        forwards = random.random(values[block].shape).argsort(axis=1)
        for turn in (forwards, count - 1 - forwards):
            # Rows by steps by features. At each step, the features whose turn has passed are the row's own.
            mixed = np.where(turn[:, None] < steps[:, None], values[block, None], baseline.to_numpy(np.float32))
            mixed_rows = pd.DataFrame(mixed.reshape(-1, count), columns=rows.columns)
            outputs = model(mixed_rows).reshape(-1, count + 1)
            shares[block] += np.take_along_axis(np.diff(outputs), turn, axis=1) / 2
    return pd.DataFrame(shares, rows.index, rows.columns)
