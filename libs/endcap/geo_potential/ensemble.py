"""Regression kriging: select columns, fit a trend, krige its residuals. A method is a choice of these parts."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from sklearn.metrics import r2_score
from sklearn.model_selection import KFold

from endcap.geo_potential.design import Design, Grid, Sample, as_given, as_markets
from endcap.geo_potential.kriging import Kriging, LocalKriging, RegionalKriging
from endcap.geo_potential.selection import eliminate, keep_all
from endcap.geo_potential.trends import Blend, Forest, Peers, Trend

Splits = Iterable[tuple[np.ndarray, np.ndarray]]

CHUNK_CELLS = 2000
"""This many at a time stay in the processor's cache."""


def _no_split(cells: int, seed: int) -> Splits:
    return [(np.arange(cells), np.arange(0))]


def _five_folds(cells: int, seed: int) -> Splits:
    return KFold(5, shuffle=True, random_state=seed).split(np.arange(cells))


@dataclass(frozen=True)
class Method:
    design: Callable[[Grid], Design]
    select: Callable[[Sample], np.ndarray]
    split: Callable[[int, int], Splits]
    trend: Callable[[Sample, Peers | None, int], Trend]
    krige: Callable[[Sample, np.ndarray], Kriging]
    per_resident: bool = False
    pooled: bool = False


METHODS = {
    "pooled": Method(
        design=as_markets, select=keep_all, split=_no_split, trend=Blend, krige=RegionalKriging, pooled=True
    ),
    "recipe": Method(
        design=as_given, select=eliminate, split=_five_folds, trend=Forest, krige=LocalKriging, per_resident=True
    ),
}


class Ensemble:
    """One item's log sales: a trend and its kriged residuals per split, weighted by R² on the cells held out."""

    def __init__(self, method: Method, sample: Sample, peers: Peers | None, seed: int) -> None:
        self.per_resident = method.per_resident
        sample = sample.less(self._offset(sample.x))
        self.columns = method.select(sample)
        sample = sample.columns(self.columns)
        self.trends, self.krigings, scores = [], [], []
        for seen, held_out in method.split(len(sample.y), seed):
            train, test = sample.rows(seen), sample.rows(held_out)
            self.trends.append(trend := method.trend(train, peers, seed))
            self.krigings.append(kriging := method.krige(train, trend.residuals))
            scores.append(r2_score(test.y, trend(test.x) + kriging(test.where)) if len(held_out) > 1 else 0)
        self.weights = np.maximum(scores, 1e-3)  # A negative R² must not become a negative weight.

    def _offset(self, x: np.ndarray) -> np.ndarray:
        """A method that models sales per resident has the population, as given, in its first column."""
        return np.log(np.maximum(x[:, 0], 1)) if self.per_resident else np.zeros(len(x))

    def from_features(self, x: np.ndarray) -> np.ndarray:
        kept = x[:, self.columns]
        return self._offset(x) + np.average([trend(kept) for trend in self.trends], 0, self.weights)

    def from_location(self, where: np.ndarray) -> np.ndarray:
        return np.average([kriging(where) for kriging in self.krigings], 0, self.weights)

    def __call__(self, x: np.ndarray, where: np.ndarray) -> np.ndarray:
        chunks = [slice(start, start + CHUNK_CELLS) for start in range(0, len(x), CHUNK_CELLS)]
        return np.concatenate([self.from_features(x[rows]) + self.from_location(where[rows]) for rows in chunks])
