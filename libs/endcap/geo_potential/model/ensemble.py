"""Regression kriging (Hengl, Heuvelink and Rossiter 2007).

    log sales in a cell = trend(the cell's selected columns) + the trend's residuals, kriged to the cell

A method is a choice of its parts. `x` is cells by columns, and `lon_lat` is cells by longitude and latitude.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from endcap.geo_potential.model.design import Design, TrainingCells, as_given, as_ratios
from endcap.geo_potential.model.features import FeatureGrid
from endcap.geo_potential.model.kriging import Kriging, LocalKriging, RegionalKriging
from endcap.geo_potential.model.selection import eliminate, keep_all
from endcap.geo_potential.model.trends import Forest, Ridge, Trend

Splits = list[tuple[np.ndarray, np.ndarray]]
"""For each member of an ensemble: the positions of the cells that it learns from, and of those that score it."""

CHUNK_CELLS = 500
"""This many at a time stay in the processor's cache."""
LEAST_WEIGHT = 1e-3
"""A negative R² must not become a negative weight."""
_ROUNDING = 1e-9
"""Values that differ by less are equal."""


def _no_split(cell_count: int, seed: int) -> Splits:
    """One member, which learns from every cell."""
    all_cells = np.arange(cell_count)
    no_cells = np.arange(0)
    return [(all_cells, no_cells)]


def _five_folds(cell_count: int, seed: int) -> Splits:
    """Five members, each of which is scored on a random fifth of the cells."""
    from sklearn.model_selection import KFold

    folds = KFold(5, shuffle=True, random_state=seed)
    return list(folds.split(np.arange(cell_count)))


@dataclass(frozen=True)
class MapMethod:
    """The parts of the formula, in the order in which they are applied."""

    design: Callable[[FeatureGrid], Design]
    select: Callable[[TrainingCells], np.ndarray]
    """Gives the positions of the columns to keep."""
    split: Callable[[int, int], Splits]
    """From the number of cells and a seed."""
    trend: Callable[[TrainingCells, int], Trend]
    """From the cells and a seed."""
    krige: Callable[[TrainingCells, np.ndarray], Kriging]
    """From the cells and the trend's residuals."""
    per_resident: bool
    """Whether the target is divided by the cell's population."""
    blended: bool
    """Whether the market model and the baseline get a share, where validation favours them."""


METHODS = {
    "pooled": MapMethod(
        design=as_ratios,
        select=keep_all,
        split=_no_split,
        trend=Ridge,
        krige=RegionalKriging,
        per_resident=False,
        blended=True,
    ),
    "recipe": MapMethod(
        design=as_given,
        select=eliminate,
        split=_five_folds,
        trend=Forest,
        krige=LocalKriging,
        per_resident=True,
        blended=False,
    ),
}
"""By the setting `method`."""


class Ensemble:
    """One item's log sales: a trend and its kriged residuals per split, weighted by R² on the cells held out."""

    def __init__(self, method: MapMethod, training: TrainingCells, seed: int) -> None:
        self.per_resident = method.per_resident
        target = training.y - self._offset(training.x)
        training = replace(training, y=target)
        self.columns = method.select(training)
        training = training.columns(self.columns)

        self.trends: list[Trend] = []
        self.krigings: list[Kriging] = []
        scores = []
        for seen, held_out in method.split(len(target), seed):
            cells = training.rows(seen)
            trend = method.trend(cells, seed)
            kriging = method.krige(cells, trend.residuals)
            self.trends.append(trend)
            self.krigings.append(kriging)
            scores.append(_score(trend, kriging, training.rows(held_out)))

        weights = np.fmax(scores, LEAST_WEIGHT)
        self.weights = weights / weights.sum()
        """By member."""

    def _offset(self, x: np.ndarray) -> np.ndarray:
        """By cell: the log of what sales are divided by. A method per resident has the population as column 0."""
        if not self.per_resident:
            return np.zeros(len(x))
        population = np.maximum(x[:, 0], 1)
        return np.log(population)

    def from_features(self, x: np.ndarray) -> np.ndarray:
        """By cell: the formula's first term. `x` has all of the design's columns, also those not selected."""
        selected = x[:, self.columns]
        by_member = [trend(selected) for trend in self.trends]
        return self._offset(x) + self.weights @ by_member

    def from_location(self, lon_lat: np.ndarray) -> np.ndarray:
        """By cell: the formula's second term."""
        chunk_count = 1 + len(lon_lat) // CHUNK_CELLS
        residuals = []
        for chunk in np.array_split(lon_lat, chunk_count):
            by_member = [kriging(chunk) for kriging in self.krigings]
            residuals.append(self.weights @ by_member)
        return np.concatenate(residuals)

    def __call__(self, x: np.ndarray, lon_lat: np.ndarray) -> np.ndarray:
        return self.from_features(x) + self.from_location(lon_lat)


def _score(trend: Trend, kriging: Kriging, held_out: TrainingCells) -> float:
    """One member's R² on cells that it has not seen; 0 where they are too few to have a variance."""
    if len(held_out.y) <= 1:
        return 0.0
    predicted = trend(held_out.x) + kriging(held_out.lon_lat)
    return r2(held_out.y, predicted)


def r2(actual: np.ndarray, predicted: np.ndarray) -> float:
    """The share of the variance that is explained; NaN if there is none."""
    varies = np.ptp(actual) > _ROUNDING
    if not varies:
        return np.nan
    squared_error = np.mean((actual - predicted) ** 2)
    return 1 - squared_error / actual.var()
