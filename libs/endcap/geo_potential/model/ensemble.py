"""Regression kriging (Hengl, Heuvelink and Rossiter 2007). A method is a choice of its parts.

log sales in a cell = trend(the cell's selected columns) + the trend's residuals, kriged to the cell
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from endcap.geo_potential.model.design import Design, Sample, as_given, as_ratios
from endcap.geo_potential.model.features import FeatureGrid
from endcap.geo_potential.model.kriging import Kriging, LocalKriging, RegionalKriging
from endcap.geo_potential.model.selection import eliminate, keep_all
from endcap.geo_potential.model.trends import Forest, Ridge, Trend

Splits = list[tuple[np.ndarray, np.ndarray]]

CHUNK_CELLS = 500
"""This many at a time stay in the processor's cache."""
LEAST_WEIGHT = 1e-3
"""A negative R² must not become a negative weight."""


def _no_split(cells: int, seed: int) -> Splits:
    return [(np.arange(cells), np.arange(0))]


def _five_folds(cells: int, seed: int) -> Splits:
    from sklearn.model_selection import KFold

    return list(KFold(5, shuffle=True, random_state=seed).split(np.arange(cells)))


@dataclass(frozen=True)
class Method:
    design: Callable[[FeatureGrid], Design]
    select: Callable[[Sample], np.ndarray]
    split: Callable[[int, int], Splits]
    trend: Callable[[Sample, int], Trend]
    krige: Callable[[Sample, np.ndarray], Kriging]
    per_resident: bool = False
    blended: bool = False
    """Whether the market model and the baseline get a share, where validation favours them."""


METHODS = {
    "pooled": Method(
        design=as_ratios, select=keep_all, split=_no_split, trend=Ridge, krige=RegionalKriging, blended=True
    ),
    "recipe": Method(
        design=as_given, select=eliminate, split=_five_folds, trend=Forest, krige=LocalKriging, per_resident=True
    ),
}


class Ensemble:
    """One item's log sales: a trend and its kriged residuals per split, weighted by R² on the cells held out."""

    def __init__(self, method: Method, sample: Sample, seed: int) -> None:
        self.per_resident = method.per_resident
        sample = sample.less(self._offset(sample.x))
        self.columns = method.select(sample)
        sample = sample.columns(self.columns)

        self.trends: list[Trend] = []
        self.krigings: list[Kriging] = []
        scores = []
        for seen, held_out in method.split(len(sample.y), seed):
            train = sample.rows(seen)
            test = sample.rows(held_out)
            trend = method.trend(train, seed)
            kriging = method.krige(train, trend.residuals)
            self.trends.append(trend)
            self.krigings.append(kriging)
            scores.append(r2(test.y, trend(test.x) + kriging(test.where)) if len(held_out) > 1 else 0)
        weights = np.fmax(scores, LEAST_WEIGHT)
        self.weights = weights / weights.sum()

    def _offset(self, x: np.ndarray) -> np.ndarray:
        """A method that models sales per resident has the population, as given, in its first column."""
        return np.log(np.maximum(x[:, 0], 1)) if self.per_resident else np.zeros(len(x))

    def from_features(self, x: np.ndarray) -> np.ndarray:
        kept = x[:, self.columns]
        return self._offset(x) + self.weights @ [trend(kept) for trend in self.trends]

    def from_location(self, where: np.ndarray) -> np.ndarray:
        chunks = np.array_split(where, 1 + len(where) // CHUNK_CELLS)
        return np.concatenate([self.weights @ [kriging(chunk) for kriging in self.krigings] for chunk in chunks])

    def __call__(self, x: np.ndarray, where: np.ndarray) -> np.ndarray:
        return self.from_features(x) + self.from_location(where)


def r2(actual: np.ndarray, predicted: np.ndarray) -> float:
    """The share of the variance that is explained; NaN if there is none."""
    return 1 - np.mean((actual - predicted) ** 2) / actual.var() if np.ptp(actual) > 1e-9 else np.nan
