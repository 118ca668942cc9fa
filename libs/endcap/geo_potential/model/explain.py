"""Why a model predicts what it does, and where it should not be believed.

    SHAP value of a column = the mean, over orders of the columns, of what the prediction gains when its turn comes

Throughout, `x` is cells by columns.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from endcap.geo_potential.model.calibration import upper_fence
from endcap.geo_potential.model.design import ColumnScale

Predict = Callable[[np.ndarray], np.ndarray]

EXPLAINED_CELLS = 48
BACKGROUND_CELLS = 12


def shap_values(predict: Predict, x: np.ndarray, background: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Cells by columns: Shapley values from sampled permutations (Štrumbelj and Kononenko 2014).

    Each background cell turns into each cell of `x` one column at a time, and a column is credited with its step.
    The `shap` library does the same, but is slow to start in each worker: see `benchmarks.yardsticks.geo_drivers`.
    """
    columns = x.shape[1]
    in_order = np.tile(np.arange(columns), (len(x), len(background), 1))
    # The axes are cell, background cell, step of the walk, and column. `turn` is the step at which a column changes.
    turn = rng.permuted(in_order, axis=-1)
    changed = turn[:, :, None, :] < np.arange(columns + 1)[:, None]
    walks = np.where(changed, x[:, None, None, :], background[:, None, :])
    predicted = predict(walks.reshape(-1, columns)).reshape(walks.shape[:3])
    gain_by_step = np.diff(predicted)
    gain_by_column = np.take_along_axis(gain_by_step, turn, axis=-1)
    return gain_by_column.mean(axis=1)


def drivers(predict: Predict, x: np.ndarray, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Some cells that span the predictions, by their positions, and their SHAP values."""
    by_prediction = np.argsort(predict(x), kind="stable")
    explained = evenly(by_prediction, EXPLAINED_CELLS)
    background = evenly(by_prediction, BACKGROUND_CELLS)
    return explained, shap_values(predict, x[explained], x[background], np.random.default_rng(seed))


def summed_up(names: list[str], x: np.ndarray, values: np.ndarray) -> pd.DataFrame:
    """Each feature's `importance` and `direction`. Columns of one name are one feature, measured by the first."""
    # Features by cells. The rounding makes an effect of nothing exactly 0.
    effects = pd.DataFrame(values.T).groupby(names, sort=False).sum().round(12)
    first_columns = [names.index(name) for name in effects.index]
    measures = x[:, first_columns]
    scores = ColumnScale(measures)(measures).T

    # The direction is the correlation of a feature with its effect.
    covariance = (scores * effects).mean(axis=1)
    deviation = effects.std(axis=1, ddof=0).replace(0, np.nan)
    correlation = covariance / deviation
    summary = {"importance": effects.abs().mean(axis=1), "direction": correlation.clip(-1, 1)}
    return pd.DataFrame(summary).reset_index(names="feature")


def evenly(rows: np.ndarray, count: int) -> np.ndarray:
    """The middle row of each of so many equal stretches."""
    middles = (np.arange(count) + 0.5) * len(rows) / count
    return np.unique(rows[middles.astype(int)])


class Applicability:
    """The area of applicability (Meyer and Pebesma 2021).

    A cell lies in it if, in standard scores weighted by importance, it is no further from the nearest training cell
    than training cells are from those of other folds, outliers aside.
    """

    MOST_CELLS = 1000
    """Of more training cells only so many are compared with, so that time does not grow with the chain."""
    CHUNK_CELLS = 250

    def __init__(self, x: np.ndarray, importance: np.ndarray, folds: np.ndarray) -> None:
        self.scale = ColumnScale(x)
        self.weights = importance + 1e-9
        rows = evenly(np.argsort(folds, kind="stable"), self.MOST_CELLS)
        self.known = self.scale(x[rows]) * self.weights
        folds = folds[rows]

        each_fold = []
        for fold in np.unique(folds):
            in_fold = folds == fold
            each_fold.append(self._nearest(self.known[in_fold], self.known[~in_fold]))
        apart = np.concatenate(each_fold)
        self.threshold = min(upper_fence(apart), apart.max())

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """By cell: whether it lies in the area."""
        distance = self._nearest(self.scale(x) * self.weights, self.known)
        return distance <= self.threshold + 1e-7  # Rounding must not put a cell on the border outside.

    def _nearest(self, points: np.ndarray, others: np.ndarray) -> np.ndarray:
        """The distance to the nearest other, from |p - o|² = |p|² + (p, 1) · (-2o, |o|²)."""
        left = np.column_stack([points, np.ones(len(points))])
        right = np.column_stack([-2 * others, np.square(others).sum(axis=1)]).T
        chunks = np.array_split(left, 1 + len(left) // self.CHUNK_CELLS)
        least = np.concatenate([(chunk @ right).min(axis=1) for chunk in chunks])
        squared = least + np.square(points).sum(axis=1)
        return np.sqrt(np.maximum(squared, 0))
