"""Regression kriging (Hengl, Heuvelink and Rossiter 2007).

    log sales in a cell = trend(the cell's selected columns) + the trend's residuals, kriged to the cell

A method is a choice of its parts. `x` is cells by columns, and `where` is cells by longitude and latitude.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from endcap.geo_potential.model.design import Design, TrainingCells, as_given, as_ratios
from endcap.geo_potential.model.features import FeatureGrid
from endcap.geo_potential.model.kriging import Kriging, LocalKriging, RegionalKriging
from endcap.geo_potential.model.selection import eliminate, keep_all
from endcap.geo_potential.model.trends import Forest, Ridge, Trend

Splits = list[tuple[np.ndarray, np.ndarray]]
"""For each member of an ensemble: the cells that it learns from, and those on which it is scored."""

CHUNK_CELLS = 500
"""This many at a time stay in the processor's cache."""
LEAST_WEIGHT = 1e-3
"""A negative R² must not become a negative weight."""


def _no_split(cells: int, seed: int) -> Splits:
    """One member, which learns from every cell."""
    return [(np.arange(cells), np.arange(0))]


def _five_folds(cells: int, seed: int) -> Splits:
    from sklearn.model_selection import KFold

    return list(KFold(5, shuffle=True, random_state=seed).split(np.arange(cells)))


@dataclass(frozen=True)
class MapMethod:
    """The parts of the formula, in the order in which they are applied."""

    design: Callable[[FeatureGrid], Design]
    select: Callable[[TrainingCells], np.ndarray]
    """Gives the positions of the columns to keep."""
    split: Callable[[int, int], Splits]
    """From the number of cells and a seed."""
    trend: Callable[[TrainingCells, int], Trend]
    krige: Callable[[TrainingCells, np.ndarray], Kriging]
    """From the cells and the trend's residuals."""
    per_resident: bool = False
    """Whether the target is divided by the cell's population."""
    blended: bool = False
    """Whether the market model and the baseline get a share, where validation favours them."""


METHODS = {
    "pooled": MapMethod(
        design=as_ratios, select=keep_all, split=_no_split, trend=Ridge, krige=RegionalKriging, blended=True
    ),
    "recipe": MapMethod(
        design=as_given, select=eliminate, split=_five_folds, trend=Forest, krige=LocalKriging, per_resident=True
    ),
}


class Ensemble:
    """One item's log sales: a trend and its kriged residuals per split, weighted by R² on the cells held out."""

    def __init__(self, method: MapMethod, sample: TrainingCells, seed: int) -> None:
        self.per_resident = method.per_resident
        sample = sample.less(self._offset(sample.x))
        self.columns = method.select(sample)
        sample = sample.columns(self.columns)

        self.trends: list[Trend] = []
        self.krigings: list[Kriging] = []
        scores = []
        for seen, held_out in method.split(len(sample.y), seed):
            train = sample.rows(seen)
            trend = method.trend(train, seed)
            kriging = method.krige(train, trend.residuals)
            self.trends.append(trend)
            self.krigings.append(kriging)

            score = 0.0
            if len(held_out) > 1:
                test = sample.rows(held_out)
                score = r2(test.y, trend(test.x) + kriging(test.where))
            scores.append(score)
        weights = np.fmax(scores, LEAST_WEIGHT)
        self.weights = weights / weights.sum()

    def _offset(self, x: np.ndarray) -> np.ndarray:
        """A method that models sales per resident has the population, as given, in its first column."""
        if not self.per_resident:
            return np.zeros(len(x))
        population = np.maximum(x[:, 0], 1)
        return np.log(population)

    def from_features(self, x: np.ndarray) -> np.ndarray:
        """By cell: the formula's first term. `x` has all of the design's columns, also those not selected."""
        kept = x[:, self.columns]
        return self._offset(x) + self.weights @ [trend(kept) for trend in self.trends]

    def from_location(self, where: np.ndarray) -> np.ndarray:
        """By cell: the formula's second term."""
        parts = []
        for chunk in np.array_split(where, 1 + len(where) // CHUNK_CELLS):
            by_member = [kriging(chunk) for kriging in self.krigings]
            parts.append(self.weights @ by_member)
        return np.concatenate(parts)

    def __call__(self, x: np.ndarray, where: np.ndarray) -> np.ndarray:
        return self.from_features(x) + self.from_location(where)


def r2(actual: np.ndarray, predicted: np.ndarray) -> float:
    """The share of the variance that is explained; NaN if there is none."""
    varies = np.ptp(actual) > 1e-9
    if not varies:
        return np.nan
    squared_error = np.mean((actual - predicted) ** 2)
    return 1 - squared_error / actual.var()
