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
from endcap.geo_potential.model.design import Design, Sample
from endcap.geo_potential.model.ensemble import Ensemble, r2
from endcap.geo_potential.model.pool import Cells, StoreCells
from endcap.geo_potential.model.trends import Line, Ridge

ALL_FEATURES = "all_features"
PLACES_AND_POPULATION = "places_and_population"
POPULATION_LINE = "population_line"

LEAST_TRAINING_CELLS = 5
MARKET_STRETCH = 1.5
"""The market model is trusted up to this factor beyond the least and the most that a store draws today."""
LOST_SALES_TOLERANCE = 1.05
"""Lost sales that are real explain differences between stores. If they raise the errors by more, they are not used."""


class Potential:
    """Learned from a row per store that sells the item: its number, `weekly_sales` and `weekly_lost_sales`."""

    def __init__(self, sales: pd.DataFrame, pool: StoreCells, seed: int) -> None:
        self.pool = pool
        self.seed = seed
        self.stores = sales.sort_values("store").join(pool.stores, on="store")
        self.stores[["weekly_sales", "weekly_lost_sales"]] = sales[["weekly_sales", "weekly_lost_sales"]].astype(float)

        # From here on, a cell is one of those in which the item sells.
        self.positions, self.cell_of_store = np.unique(self.stores.position, return_inverse=True)
        self.cells = pool.cells.rows(self.positions)
        self.folds = pool.folds[self.positions]
        if len(self.folds) - np.bincount(self.folds).max() < LEAST_TRAINING_CELLS:
            raise CannotFit("It sells in too few districts for its accuracy to be measured. Try its brand instead.")

        self.distrusts_lost_sales = self._lost_sales_add_noise()
        if self.distrusts_lost_sales:
            self.stores["weekly_lost_sales"] = 0.0
        self.demand = (self.stores.weekly_sales + self.stores.weekly_lost_sales).to_numpy()
        self.y = self._log_by_cell(self.demand)

        self.kriged = Ensemble(pool.method, self._sample(pool.all_features, self.y), seed)
        self.line = Line(self.cells.baseline, self.y)
        self.market_level = np.mean(self.y - np.log(self.cells.drawn))
        self._blend()

        self.margins = calibration.interval(self.y - self.unseen)
        of_stores = self.unseen[self.cell_of_store]
        self.mean = calibration.Mean(of_stores, self.demand, self.stores.weeks.to_numpy())
        self.explained, self.effects = explain.drivers(self.kriged.from_features, self.cells.all_features, seed)
        self.is_like_known = explain.Applicability(self.cells.all_features, np.abs(self.effects).mean(0), self.folds)

    def _log_by_cell(self, sales: np.ndarray) -> np.ndarray:
        return np.log(np.bincount(self.cell_of_store, sales) / np.bincount(self.cell_of_store))

    def _sample(self, design: Design, y: np.ndarray) -> Sample:
        stores = np.bincount(self.cell_of_store)
        districts = self.pool.districts[self.positions]
        return Sample(design.x[self.positions], design.roles, self.cells.where, y, stores, districts)

    def _lost_sales_add_noise(self) -> bool:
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
            predicted[self.folds == fold] = predict(self.folds == fold)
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
        x = self.cells.baseline
        self.unseen_line = self._out_of_fold(lambda hidden: Line(x[~hidden], self.y[~hidden])(x[hidden]))
        self.unseen = self._validated(self.pool.all_features)
        self.market_weight = 0.0
        self.line_weight = 0.0
        if not self.pool.method.blended:
            return

        if np.isfinite(self.market_level):
            drawn = np.log(self.cells.drawn)
            market = self._out_of_fold(lambda hidden: drawn[hidden] + np.mean((self.y - drawn)[~hidden]))
            self.market_weight = calibration.market_weight(self.y, self.unseen, market)
            self.unseen += self.market_weight * (market - self.unseen)

        self.line_weight = calibration.baseline_weight(self.y, self.unseen, self.unseen_line)
        self.unseen += self.line_weight * (self.unseen_line - self.unseen)
        self.market_weight *= 1 - self.line_weight

    @property
    def kriged_weight(self) -> float:
        return max(1 - self.market_weight - self.line_weight, 0.0)

    def log_sales(self, cells: Cells) -> np.ndarray:
        predicted = self.line_weight * self.line(cells.baseline)
        if self.kriged_weight:
            predicted += self.kriged_weight * self.kriged(cells.all_features, cells.where)
        if self.market_weight:
            # Where nobody lives within reach, a store is still given a little.
            drawn = np.maximum(cells.drawn, self.cells.drawn.min() / 100)
            predicted += self.market_weight * (np.log(drawn) + self.market_level)
        return predicted

    def applicable(self, cells: Cells) -> np.ndarray:
        if self.market_weight < 0.5:
            return self.is_like_known(cells.all_features)
        known = self.cells.drawn
        return (cells.drawn >= known.min() / MARKET_STRETCH) & (cells.drawn <= known.max() * MARKET_STRETCH)

    def predict(self, cells: Cells) -> dict[str, np.ndarray]:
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
        summary.loc[len(summary)] = ["location", np.abs(location - location.mean()).mean(), np.nan]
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
