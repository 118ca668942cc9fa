"""One item's model, from its stores' sales to its map, accuracy, drivers and store gaps."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from endcap.errors import CannotFit
from endcap.geo_potential import explain, hexagons
from endcap.geo_potential.design import POPULATION, Grid, Sample
from endcap.geo_potential.ensemble import Ensemble
from endcap.geo_potential.pool import ALL_FEATURES, PLACES_AND_POPULATION, Pool

POPULATION_LINE = "population_line"
KRIGING_DISTRICTS = 100
"""Residuals are averaged by district before kriging: the largest of which an item fills at least this many."""
LEAST_TRAINING_CELLS = 5
TAIL = 0.1
"""The share of cells below the interval, and above it."""


class Potential:
    """Learned from a row per store: store_id, weekly_sales, weekly_lost_sales, and its cell's lat, lon and features."""

    def __init__(self, stores: pd.DataFrame, pool: Pool, seed: int) -> None:
        self.stores, self.pool, self.seed = stores.sort_values(["cell", "store_id"]), pool, seed
        self.cells = self.stores.drop_duplicates("cell")
        demand = (self.stores.weekly_sales.astype(float) + self.stores.weekly_lost_sales).groupby(self.stores.cell)
        self.observed = demand.mean()
        self.folds = pool.folds(self.cells.cell)
        if len(self.folds) - np.bincount(self.folds).max() < LEAST_TRAINING_CELLS:
            raise CannotFit("It sells in too few districts for its accuracy to be measured. Try its brand instead.")

        designs, where = pool.designs(self.cells), self.cells[["lon", "lat"]].to_numpy()
        resolution = hexagons.district_resolution(self.observed.index, KRIGING_DISTRICTS)
        self.y, district = np.log(self.observed.to_numpy()), hexagons.parents(self.cells.cell, resolution)
        self.samples = {
            model: Sample(design.x, design.roles, where, self.y, demand.size().to_numpy(), district)
            for model, design in designs.items()
        }
        sample = self.samples[ALL_FEATURES]
        self.model = Ensemble(pool.method, sample, pool.peers.get((ALL_FEATURES, None)), seed)
        self.unseen = self._validate(ALL_FEATURES)
        self.margins = interval(self.y - self.unseen)
        self._drivers = explain.drivers(self.model, sample, designs[ALL_FEATURES].names, seed)
        self.applicable = explain.Applicability(sample.x, self._drivers.importance.to_numpy()[:-1], self.folds)

    def _out_of_fold(self, predict: Callable[[np.ndarray, int], np.ndarray]) -> np.ndarray:
        predicted = np.empty(len(self.y))
        for fold in np.unique(self.folds):
            predicted[self.folds == fold] = predict(self.folds == fold, fold)
        return predicted

    def _validate(self, model: str) -> np.ndarray:
        """Each cell's prediction by the whole method, selection included, fitted without the cell's fold."""
        sample, pool = self.samples[model], self.pool

        def predict(hidden: np.ndarray, fold: int) -> np.ndarray:
            fitted = Ensemble(pool.method, sample.rows(~hidden), pool.peers.get((model, fold)), self.seed)
            return fitted(sample.x[hidden], sample.where[hidden])

        return self._out_of_fold(predict)

    def _population_line(self) -> np.ndarray:
        residents = Grid.from_rows(self.pool.features, self.cells).own[:, self.pool.features.index(POPULATION)]
        x = np.column_stack([np.ones(len(residents)), np.log(np.maximum(residents, 1))])
        return self._out_of_fold(lambda hidden, _: x[hidden] @ np.linalg.lstsq(x[~hidden], self.y[~hidden])[0])

    def predict(self, x: np.ndarray, cells: pd.DataFrame) -> pd.DataFrame:
        """The map over `cells`, whose rows of the design are `x`."""
        sales = np.exp(self.model(x, cells[["lon", "lat"]].to_numpy()))
        observed = cells.cell.map(self.observed)
        low, high = np.outer(np.exp(self.margins), sales)
        return cells.assign(
            weekly_sales_per_store=sales,
            low=low,
            high=high,
            observed=observed.notna(),
            observed_sales=observed,
            applicable=self.applicable(x),
        )

    def accuracy(self) -> pd.DataFrame:
        sales, method = self.observed.to_numpy(), self.pool.method_name
        predictions = [
            (ALL_FEATURES, method, self.unseen),
            (PLACES_AND_POPULATION, method, self._validate(PLACES_AND_POPULATION)),
            (POPULATION_LINE, "line", self._population_line()),
        ]
        rows = [
            (model, method, _r2(self.y, y), _r2(sales, np.exp(y)), np.abs(sales - np.exp(y)).mean())
            for model, method, y in predictions
        ]
        scores = pd.DataFrame(rows, columns=["model", "method", "r2_log", "r2", "mae"])
        return scores.assign(cells=len(sales), mean_sales=sales.mean())

    def drivers(self) -> pd.DataFrame:
        return ranked(self._drivers, "importance", len(self._drivers))

    def store_gaps(self, count: int) -> pd.DataFrame:
        sample = self.samples[ALL_FEATURES]
        potential = self.stores.cell.map(pd.Series(np.exp(self.model(sample.x, sample.where)), self.observed.index))
        gaps = self.stores.assign(
            potential=potential,
            weekly_gap=potential - self.stores.weekly_sales,
            below_interval=self.stores.weekly_sales < potential * np.exp(self.margins[0]),
        )
        return ranked(gaps[gaps.weekly_gap > 0], "weekly_gap", count)


def interval(errors: np.ndarray) -> np.ndarray:
    """What to add to a log prediction for its two ends: conformal quantiles of errors on unseen districts."""
    low, high = np.quantile(errors, [TAIL, 1 - TAIL], method="weibull")
    return np.array([min(low, 0), max(high, 0)])


def ranked(rows: pd.DataFrame, by: str, count: int) -> pd.DataFrame:
    best = rows.sort_values(by, ascending=False, kind="stable").head(count)
    return best.assign(rank=np.arange(len(best)) + 1)


def _r2(actual: np.ndarray, predicted: np.ndarray) -> float:
    return 1 - np.mean((actual - predicted) ** 2) / actual.var() if np.ptp(actual) > 1e-9 else np.nan
