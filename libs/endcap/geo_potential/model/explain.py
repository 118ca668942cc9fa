"""Why a model predicts what it does, and where it should not be believed.

    SHAP value of a column = the mean, over orders of the columns, of what the prediction gains when its turn comes

The orders are sampled (Štrumbelj and Kononenko 2014). Throughout, `x` is cells by columns.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from endcap.geo_potential.model.calibration import upper_fence
from endcap.geo_potential.model.design import ColumnScale

Predict = Callable[[np.ndarray], np.ndarray]
"""From `x` to each cell's log sales."""

EXPLAINED_CELLS = 48
BACKGROUND_CELLS = 12
"""Each explained cell is compared with so many others, each time in a new order of the columns."""
_DECIMALS = 12
"""Rounding to so many makes an effect of nothing exactly 0."""


def shap_values(predict: Predict, x: np.ndarray, background: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Cells by columns: Shapley values from sampled permutations.

    Each background cell turns into each cell of `x` one column at a time, and a column is credited with its step.
    The `shap` library does the same, but is slow to start in each worker: see `benchmarks.yardsticks.geo_drivers`.
    """
    cell_count, column_count = x.shape

    # Cells by background cells by columns: the step at which the column changes.
    columns = np.arange(column_count)
    in_order = np.tile(columns, (cell_count, len(background), 1))
    turn = rng.permuted(in_order, axis=-1)

    # Cells by background cells by steps by columns. Before the first step nothing has changed.
    steps = np.arange(column_count + 1)
    has_changed = turn[:, :, None, :] < steps[:, None]
    ends = x[:, None, None, :]
    starts = background[:, None, :]
    walks = np.where(has_changed, ends, starts)

    # One call predicts every step of every walk.
    predicted = predict(walks.reshape(-1, column_count))
    by_step = predicted.reshape(walks.shape[:3])
    gain_by_step = np.diff(by_step)
    gain_by_column = np.take_along_axis(gain_by_step, turn, axis=-1)
    return gain_by_column.mean(axis=1)


def explained_cells(predict: Predict, x: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """The positions of some cells that span the predictions, and their SHAP values: those cells by columns."""
    by_prediction = np.argsort(predict(x), kind="stable")
    explained = _evenly(by_prediction, EXPLAINED_CELLS)
    background = _evenly(by_prediction, BACKGROUND_CELLS)
    values = shap_values(
        predict,
        x=x[explained],
        background=x[background],
        rng=np.random.default_rng(seed),
    )
    return explained, values


def by_feature(names: list[str], x: np.ndarray, values: np.ndarray) -> pd.DataFrame:
    """Each `feature` with its `importance` and `direction`, from the SHAP `values` of the cells and columns of `x`.

    Columns of one name are one feature: their values add up, and the first of them measures it.
    """
    # These two are features by cells.
    by_name = pd.DataFrame(values.T).groupby(names, sort=False)
    effects = by_name.sum().round(_DECIMALS)
    first_columns = [names.index(name) for name in effects.index]
    measures = x[:, first_columns]
    scores = ColumnScale(measures)(measures).T

    # The direction is the correlation of a feature with its effect. One without any effect has none.
    covariance = (scores * effects).mean(axis=1)
    deviation = effects.std(axis=1, ddof=0).replace(0, np.nan)
    correlation = covariance / deviation
    summary = {
        "importance": effects.abs().mean(axis=1),
        "direction": correlation.clip(-1, 1),
    }
    return pd.DataFrame(summary).reset_index(names="feature")


def _evenly(positions: np.ndarray, count: int) -> np.ndarray:
    """The middle one of each of so many equal parts of the positions, sorted. All of them, if they are fewer."""
    parts = np.arange(count)
    middles = (parts + 0.5) * len(positions) / count
    taken = positions[middles.astype(int)]
    return np.unique(taken)


class Applicability:
    """The area of applicability (Meyer and Pebesma 2021).

    A cell lies in it if, in standard scores weighted by importance, it is no further from the nearest training cell
    than training cells are from those of other folds, outliers aside.
    """

    MOST_CELLS = 1000
    """Of more training cells only so many are compared with, so that time does not grow with the chain."""
    CHUNK_CELLS = 250
    """Bounds the distances that are held at once."""
    LEAST_WEIGHT = 1e-9
    """Where no column is important, all count alike."""
    TOLERANCE = 1e-7
    """Rounding must not put a cell on the border outside."""

    def __init__(self, x: np.ndarray, importance: np.ndarray, folds: np.ndarray) -> None:
        """`x` and `folds` are the training cells', and `importance` is by column."""
        self.scale = ColumnScale(x)
        self.weights = importance + self.LEAST_WEIGHT

        by_fold = np.argsort(folds, kind="stable")
        compared = _evenly(by_fold, self.MOST_CELLS)
        self.known = self._points(x[compared])
        folds = folds[compared]

        distances = []
        for fold in np.unique(folds):
            in_fold = self.known[folds == fold]
            others = self.known[folds != fold]
            distances.append(self._nearest(in_fold, others))
        to_other_folds = np.concatenate(distances)
        self.threshold = min(upper_fence(to_other_folds), to_other_folds.max())

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """By cell: whether it lies in the area."""
        distance = self._nearest(self._points(x), self.known)
        return distance <= self.threshold + self.TOLERANCE

    def _points(self, x: np.ndarray) -> np.ndarray:
        """Cells by columns, in standard scores weighted by importance."""
        return self.scale(x) * self.weights

    def _nearest(self, points: np.ndarray, others: np.ndarray) -> np.ndarray:
        """By point: the distance to the nearest other.

        One product of matrices finds it, since |p - o|² = |p|² + (p, 1) · (-2o, |o|²).
        """
        squared_points = np.square(points).sum(axis=1)
        squared_others = np.square(others).sum(axis=1)
        left = np.column_stack([points, np.ones(len(points))])
        right = np.column_stack([-2 * others, squared_others]).T

        chunk_count = 1 + len(points) // self.CHUNK_CELLS
        least_products = []
        for chunk in np.array_split(left, chunk_count):
            least_products.append((chunk @ right).min(axis=1))
        squared = np.concatenate(least_products) + squared_points
        return np.sqrt(np.maximum(squared, 0))
