"""Each feature's share of a model's output: its Shapley value against one baseline row.

Features are switched from the baseline to the row in a random order, and again in the reverse order:

    value = mean, over the two orders, of (output just after the feature's switch - output just before it)

That is exact for interactions of two features (Mitchell and others 2022), and is what `shap.PermutationExplainer` does,
but here all rows go through the model at once.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

BLOCK_ROWS = 200
"""Each becomes a row for every step, so they go through the model in blocks."""

Predict = Callable[[pd.DataFrame], np.ndarray]
"""A model: rows of features in, one number for each row out."""


def shapley_values(model: Predict, rows: pd.DataFrame, baseline: pd.Series) -> pd.DataFrame:
    """Rows by features. Each row's values add up to its output less the baseline's."""
    random = np.random.default_rng(0)
    feature_count = rows.shape[1]
    shares = np.zeros(rows.shape)
    for start in range(0, len(rows), BLOCK_ROWS):
        block = slice(start, start + BLOCK_ROWS)
        some = rows.iloc[block]
        forwards = random.random(some.shape).argsort(axis=1)
        backwards = feature_count - 1 - forwards
        for turn in (forwards, backwards):
            shares[block] += _changes_on_switching(model, some, baseline, turn) / 2
    return pd.DataFrame(shares, rows.index, rows.columns)


def _changes_on_switching(model: Predict, rows: pd.DataFrame, baseline: pd.Series, turn: np.ndarray) -> np.ndarray:
    """Rows by features: the change that each switch makes. `turn` has the same axes, and the switches' order."""
    feature_count = rows.shape[1]
    steps = np.arange(feature_count + 1)  # The first is the baseline, and the last the row itself.

    # Rows by steps by features. At each step, the features whose turn has passed are the row's own.
    is_switched = turn[:, None] < steps[:, None]
    own_values = rows.to_numpy(np.float32)[:, None]
    mixed = np.where(is_switched, own_values, baseline.to_numpy(np.float32))

    mixed_rows = pd.DataFrame(mixed.reshape(-1, feature_count), columns=rows.columns)
    outputs = model(mixed_rows).reshape(-1, len(steps))
    change_by_turn = np.diff(outputs)
    return np.take_along_axis(change_by_turn, turn, axis=1)
