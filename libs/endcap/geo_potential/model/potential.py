"""One item's potential: what a store sells of it in a cell.

    log of typical sales = w₁ * regression kriging + w₂ * (log of the spending drawn + a level) + w₃ * the baseline

The weights sum to 1, and are stacked on districts that the parts did not see (Breiman 1996). The errors there also give
the interval (split conformal prediction; Lei et al. 2018), and the step from typical sales to their mean.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd

from endcap.errors import CannotFit
from endcap.geo_potential.model import calibration, explain
from endcap.geo_potential.model.design import Design, TrainingCells
from endcap.geo_potential.model.ensemble import Ensemble, r2
from endcap.geo_potential.model.pool import CellInputs, StoreCells
from endcap.geo_potential.model.trends import BaselineLine, Ridge

ALL_FEATURES = "all_features"
PLACES_AND_POPULATION = "places_and_population"
POPULATION_LINE = "population_line"

LEAST_TRAINING_CELLS = 5
MARKET_STRETCH = 1.5
"""The market model is trusted up to this factor beyond the least and the most that a store draws today."""
LOST_SALES_TOLERANCE = 1.05
"""Lost sales that are real explain differences between stores. If they raise the errors by more, they are not used."""
LEAST_DRAWN = 100
"""Where nobody lives within reach, a store still draws what the weakest one does today, divided by this."""


class Potential:
    """Learned from a row per store that sells the item: its number, `weekly_sales` and `weekly_lost_sales`."""

    def __init__(self, sales: pd.DataFrame, pool: StoreCells, seed: int) -> None:
        self.pool = pool
        self.seed = seed
        self._find_cells(sales)
        self._set_target()
        self._fit_parts()
        self._blend()
        self._calibrate()
        self._explain()

    def _find_cells(self, sales: pd.DataFrame) -> None:
        """From here on, a cell is one of those in which the item sells. `positions` has their places in the pool."""
        self.stores = sales.sort_values("store").join(self.pool.stores, on="store")
        money = ["weekly_sales", "weekly_lost_sales"]
        self.stores[money] = sales[money].astype(float)

        self.positions, self.cell_of_store = np.unique(self.stores.position, return_inverse=True)
        self.cells = self.pool.cells.rows(self.positions)
        self.folds = self.pool.folds[self.positions]
        largest_fold = np.bincount(self.folds).max()
        if len(self.folds) - largest_fold < LEAST_TRAINING_CELLS:
            raise CannotFit("It sells in too few districts for its accuracy to be measured. Try its brand instead.")

    def _set_target(self) -> None:
        """`demand` is by store, with its lost sales if those are believed. `y` is the log of its mean in each cell."""
        self.distrusts_lost_sales = self._lost_sales_add_noise()
        if self.distrusts_lost_sales:
            self.stores["weekly_lost_sales"] = 0.0
        self.demand = (self.stores.weekly_sales + self.stores.weekly_lost_sales).to_numpy()
        self.y = self._log_by_cell(self.demand)

    def _fit_parts(self) -> None:
        """The formula's three terms, on all cells. The market's level is NaN where that model does not fit."""
        sample = self._sample(self.pool.all_features, self.y)
        self.kriged = Ensemble(self.pool.method, sample, self.seed)
        self.market_level = np.mean(self.y - np.log(self.cells.drawn))
        self.line = BaselineLine(self.cells.baseline, self.y)

    def _calibrate(self) -> None:
        """The interval's `margins` in logs, and the step from typical sales to their `mean`."""
        self.margins = calibration.interval(self.y - self.unseen)
        of_stores = self.unseen[self.cell_of_store]
        self.mean = calibration.SmearedMean(of_stores, self.demand, self.stores.weeks.to_numpy())

    def _explain(self) -> None:
        """The SHAP `effects` in some `explained` cells, whose sizes also say which columns make two cells alike."""
        x = self.cells.all_features
        self.explained, self.effects = explain.drivers(self.kriged.from_features, x, self.seed)
        importance = np.abs(self.effects).mean(axis=0)
        self.is_like_known = explain.Applicability(x, importance, self.folds)

    def _log_by_cell(self, sales: np.ndarray) -> np.ndarray:
        """From sales by store, the log of their mean in each cell."""
        totals = np.bincount(self.cell_of_store, sales)
        stores = np.bincount(self.cell_of_store)
        return np.log(totals / stores)

    def _sample(self, design: Design, y: np.ndarray) -> TrainingCells:
        return TrainingCells(
            x=design.x[self.positions],
            roles=design.roles,
            where=self.cells.where,
            y=y,
            stores=np.bincount(self.cell_of_store),
            district=self.pool.districts[self.positions],
        )

    def _lost_sales_add_noise(self) -> bool:
        """Whether the default trend predicts the cells clearly worse with the lost sales than without."""
        if not self.stores.weekly_lost_sales.any():
            return False

        def error(sales: pd.Series) -> float:
            sample = self._sample(self.pool.all_features, self._log_by_cell(sales.to_numpy()))
            return float(np.mean(Ridge(sample).residuals ** 2))

        sold = self.stores.weekly_sales
        return error(sold + self.stores.weekly_lost_sales) > LOST_SALES_TOLERANCE * error(sold)

    def _out_of_fold(self, predict: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """`predict` is told which cells are hidden, and answers for those."""
        predicted = np.empty(len(self.y))
        for fold in np.unique(self.folds):
            hidden = self.folds == fold
            predicted[hidden] = predict(hidden)
        return predicted

    def _validated(self, design: Design) -> np.ndarray:
        """Each cell's regression kriging, selection included, fitted without the cell's fold."""
        sample = self._sample(design, self.y)

        def predict(hidden: np.ndarray) -> np.ndarray:
            fitted = Ensemble(self.pool.method, sample.rows(~hidden), self.seed)
            return fitted(sample.x[hidden], sample.where[hidden])

        return self._out_of_fold(predict)

    def _blend(self) -> None:
        """Settle the three weights, and with them the prediction of each cell as if it were `unseen`."""
        self.unseen_line = self._out_of_fold(self._line_without)
        self.unseen = self._validated(self.pool.all_features)
        self.market_weight = 0.0
        self.line_weight = 0.0
        if not self.pool.method.blended:
            return

        if np.isfinite(self.market_level):
            market = self._out_of_fold(self._market_without)
            self.market_weight = calibration.market_weight(self.y, self.unseen, market)
            self.unseen += self.market_weight * (market - self.unseen)

        self.line_weight = calibration.baseline_weight(self.y, self.unseen, self.unseen_line)
        self.unseen += self.line_weight * (self.unseen_line - self.unseen)
        self.market_weight *= 1 - self.line_weight

    def _line_without(self, hidden: np.ndarray) -> np.ndarray:
        """The baseline for the hidden cells, fitted to the others."""
        x = self.cells.baseline
        line = BaselineLine(x[~hidden], self.y[~hidden])
        return line(x[hidden])

    def _market_without(self, hidden: np.ndarray) -> np.ndarray:
        """The market's term for the hidden cells, at the level of the others."""
        log_drawn = np.log(self.cells.drawn)
        level = np.mean(self.y[~hidden] - log_drawn[~hidden])
        return log_drawn[hidden] + level

    @property
    def kriged_weight(self) -> float:
        return max(1 - self.market_weight - self.line_weight, 0.0)

    def log_sales(self, cells: CellInputs) -> np.ndarray:
        """By cell: the formula above."""
        predicted = self.line_weight * self.line(cells.baseline)
        if self.kriged_weight:
            predicted += self.kriged_weight * self.kriged(cells.all_features, cells.where)
        if self.market_weight:
            drawn = np.maximum(cells.drawn, self.cells.drawn.min() / LEAST_DRAWN)
            predicted += self.market_weight * (np.log(drawn) + self.market_level)
        return predicted

    def applicable(self, cells: CellInputs) -> np.ndarray:
        """By cell: whether the part with most of the weight has seen its like."""
        if self.market_weight < 0.5:
            return self.is_like_known(cells.all_features)
        least = self.cells.drawn.min() / MARKET_STRETCH
        most = self.cells.drawn.max() * MARKET_STRETCH
        return (cells.drawn >= least) & (cells.drawn <= most)

    def predict(self, cells: CellInputs) -> dict[str, np.ndarray]:
        """The map's figures for those cells."""
        log_sales = self.log_sales(cells)
        below, above = self.margins
        return {
            "weekly_sales_per_store": np.exp(log_sales),
            "low": np.exp(log_sales + below),
            "high": np.exp(log_sales + above),
            "mean_weekly_sales": self.mean(log_sales),
            "applicable": self.applicable(cells),
        }

    def observed(self) -> pd.Series:
        """Weekly sales per store, by cell."""
        return pd.Series(np.exp(self.y), self.pool.cell_ids[self.positions])

    def accuracy(self) -> pd.DataFrame:
        """The item's rows of `geo_models`, all from predictions for unseen districts."""
        sales = np.exp(self.y)

        def scores(model: str, method: str, predicted: np.ndarray) -> dict[str, object]:
            return {
                "model": model,
                "method": method,
                "r2_log": r2(self.y, predicted),
                "r2": r2(sales, np.exp(predicted)),
                "mae": np.abs(sales - np.exp(predicted)).mean(),
            }

        method = self.pool.method_name
        weights = {"market_weight": self.market_weight, "line_weight": self.line_weight}
        rows = [
            scores(ALL_FEATURES, method, self.unseen) | weights,
            scores(PLACES_AND_POPULATION, method, self._validated(self.pool.places_and_population)),
            scores(POPULATION_LINE, "line", self.unseen_line),
        ]
        return pd.DataFrame(rows).assign(cells=len(sales), mean_sales=sales.mean())

    def drivers(self) -> pd.DataFrame:
        """SHAP values add up over the parts. Those of a linear part are its terms, less their means."""
        cells = self.cells.rows(self.explained)
        names = [*self.pool.all_features.names, *self.pool.baseline.names]
        x = [cells.all_features, cells.baseline]
        of_line = self.line.scale(cells.baseline) * self.line.slopes
        effects = [self.kriged_weight * self.effects, self.line_weight * of_line]
        if self.market_weight:
            drawn = np.log(cells.drawn)
            names.append("market")
            x.append(drawn)
            effects.append(self.market_weight * (drawn - drawn.mean()))
        summary = explain.summed_up(names, np.column_stack(x), np.column_stack(effects))

        location = self.kriged_weight * self.kriged.from_location(self.cells.where)
        importance = np.abs(location - location.mean()).mean()
        summary.loc[len(summary)] = ["location", importance, np.nan]  # A place has no direction.
        return summary

    def store_gaps(self) -> pd.DataFrame:
        """The open stores that sell less than their cell's potential."""
        potential = np.exp(self.log_sales(self.cells))[self.cell_of_store]
        gaps = self.stores.assign(
            potential=potential,
            weekly_gap=potential - self.stores.weekly_sales,
            below_interval=self.stores.weekly_sales < potential * np.exp(self.margins[0]),
        )
        return gaps[gaps.is_open & (gaps.weekly_gap > 0)]
