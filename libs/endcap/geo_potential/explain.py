"""Why a model predicts what it does, and where it should not be believed."""

from collections.abc import Callable

import numpy as np
import pandas as pd
from sklearn.metrics import pairwise_distances_argmin_min

from endcap.geo_potential.design import Sample, Scale
from endcap.geo_potential.ensemble import Ensemble

EXPLAINED_CELLS, BACKGROUND_CELLS = 48, 12


def shap_values(
    predict: Callable[[np.ndarray], np.ndarray], x: np.ndarray, background: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Shapley values by sampled permutations (Štrumbelj and Kononenko 2014), so that any method can be explained.

    Each background cell turns into each cell of `x` one column at a time, and a column is credited with its step.
    """
    columns = x.shape[1]
    # The axes are cell, background cell, step of the walk, and column. `turn` is the step at which a column changes.
    turn = rng.permuted(np.tile(np.arange(columns), (len(x), len(background), 1)), axis=-1)
    changed = turn[:, :, None, :] < np.arange(columns + 1)[:, None]
    walks = np.where(changed, x[:, None, None, :], background[:, None, :])
    steps = np.diff(predict(walks.reshape(-1, columns)).reshape(walks.shape[:3]))
    return np.take_along_axis(steps, turn, axis=-1).mean(axis=1)


def drivers(model: Ensemble, sample: Sample, names: list[str], seed: int) -> pd.DataFrame:
    """A row per column in their order, and a last one for the location, which is simply added to the rest."""
    by_potential = np.argsort(model.from_features(sample.x), kind="stable")
    x, background = (sample.x[_spread(by_potential, count)] for count in (EXPLAINED_CELLS, BACKGROUND_CELLS))
    values = shap_values(model.from_features, x, background, np.random.default_rng(seed)).round(12)
    location = model.from_location(sample.where)
    with np.errstate(invalid="ignore"):
        direction = np.mean(Scale(x)(x) * values, axis=0) / values.std(axis=0)
    return pd.DataFrame(
        {
            "feature": [*names, "location"],
            "importance": [*np.abs(values).mean(axis=0), np.abs(location - location.mean()).mean()],
            "direction": [*np.clip(direction, -1, 1), np.nan],
        }
    )


def _spread(rows: np.ndarray, count: int) -> np.ndarray:
    """The middle row of each of so many equal stretches."""
    return np.unique(rows[((np.arange(count) + 0.5) * len(rows) / count).astype(int)])


class Applicability:
    """The area of applicability (Meyer and Pebesma 2021).

    A cell lies in it if, in standard scores weighted by importance, it is no further from the nearest training cell
    than training cells are from those of other folds, outliers aside.
    """

    def __init__(self, x: np.ndarray, importance: np.ndarray, folds: np.ndarray) -> None:
        self.scale, self.weights = Scale(x), importance + 1e-9
        self.known = self.scale(x) * self.weights
        apart = np.concatenate([_nearest(self.known[folds == f], self.known[folds != f]) for f in np.unique(folds)])
        first, third = np.quantile(apart, [0.25, 0.75])
        self.threshold = min(third + 1.5 * (third - first), apart.max())  # Tukey's upper whisker.

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return _nearest(self.scale(x) * self.weights, self.known) <= self.threshold + 1e-7


def _nearest(points: np.ndarray, others: np.ndarray) -> np.ndarray:
    return pairwise_distances_argmin_min(points, others)[1]
