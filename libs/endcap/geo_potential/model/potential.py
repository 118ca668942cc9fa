"""One item's potential: what a store sells of it in a cell.

    log of typical sales = w₁ * regression kriging + w₂ * (log of the spending drawn + a level) + w₃ * the baseline

The weights sum to 1, and are stacked on districts that the parts did not see (Breiman 1996). The errors there also give
the interval (split conformal prediction; Lei et al. 2018), and the step from typical sales to their mean.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from endcap.geo_potential.model import calibration, explain
from endcap.geo_potential.model.design import Design
from endcap.geo_potential.model.ensemble import Ensemble
from endcap.geo_potential.model.item_demand import ItemDemand
from endcap.geo_potential.model.store_cells import CellInputs
from endcap.geo_potential.model.trends import BaselineLine

DRAWN_MARGIN = 1.5
"""The market model is trusted up to this factor beyond the least and the most that a store draws today."""
EMPTY_LAND_DIVISOR = 100
"""Where nobody lives within reach, a store still draws what the weakest one does today, divided by this."""


@dataclass(frozen=True)
class MapBlend:
    """The formula's weights, and the predictions on which they were chosen."""

    market_weight: float
    line_weight: float
    """The market's and the baseline's. The regression kriging has the rest."""
    out_of_fold: np.ndarray
    """By training cell: the blend's log sales, from parts that were fitted without the cell's fold."""
    line_out_of_fold: np.ndarray
    """The same for the baseline alone."""

    @property
    def kriged_weight(self) -> float:
        return max(1 - self.market_weight - self.line_weight, 0.0)


class Potential:
    """The formula, fitted to one item's demand. Sales are in logs, unless a method says that it gives money."""

    def __init__(self, demand: ItemDemand, seed: int) -> None:
        self.demand = demand
        self.seed = seed
        self.store_cells = demand.store_cells
        self.method = demand.store_cells.method
        cells = demand.cells

        # The formula's three terms, on all cells. The market's level is NaN where that model does not fit.
        training = demand.training(self.store_cells.all_features)
        self.kriged = Ensemble(self.method, training, seed)
        self.market_level = np.mean(demand.y - np.log(cells.drawn))
        self.line = BaselineLine(cells.baseline, demand.y)
        self.blend = self._blend()

        # What the errors say of a new store: the logs to add for the interval's ends, and the way to its mean.
        out_of_fold = self.blend.out_of_fold
        self.to_low, self.to_high = calibration.interval(demand.y - out_of_fold)
        self.mean_sales = calibration.SmearedMean(
            predicted=out_of_fold[demand.cell_of_store],
            sales=demand.by_store,
            weeks=demand.stores.weeks.to_numpy(),
        )

        # The sizes of the SHAP values also say which columns make two cells alike.
        x = cells.all_features
        self.explained, self.shap_values = explain.explained_cells(self.kriged.from_features, x, seed)
        importance = np.abs(self.shap_values).mean(axis=0)
        self.is_like_known = explain.Applicability(x, importance, demand.folds)

    def predict(self, cells: CellInputs) -> dict[str, np.ndarray]:
        """Columns of `geo_potential` for any cells, in money a week."""
        log_sales = self.log_sales(cells)
        return {
            "weekly_sales_per_store": np.exp(log_sales),
            "low": np.exp(log_sales + self.to_low),
            "high": np.exp(log_sales + self.to_high),
            "mean_weekly_sales": self.mean_sales(log_sales),
            "applicable": self._is_applicable(cells),
        }

    def log_sales(self, cells: CellInputs) -> np.ndarray:
        """By cell: the formula. A part without weight is skipped, since it is costly or may be NaN."""
        blend = self.blend
        predicted = blend.line_weight * self.line(cells.baseline)
        if blend.kriged_weight:
            kriged = self.kriged(cells.all_features, cells.lon_lat)
            predicted += blend.kriged_weight * kriged
        if blend.market_weight:
            least_drawn = self.demand.cells.drawn.min() / EMPTY_LAND_DIVISOR
            drawn = np.maximum(cells.drawn, least_drawn)
            market = np.log(drawn) + self.market_level
            predicted += blend.market_weight * market
        return predicted

    def _is_applicable(self, cells: CellInputs) -> np.ndarray:
        """By cell: whether the part with most of the weight has seen its like."""
        if self.blend.market_weight < 0.5:
            return self.is_like_known(cells.all_features)
        by_stores = self.demand.cells.drawn
        least = by_stores.min() / DRAWN_MARGIN
        most = by_stores.max() * DRAWN_MARGIN
        return (cells.drawn >= least) & (cells.drawn <= most)

    def _blend(self) -> MapBlend:
        """Settle the weights: first the market against the kriging, and then the baseline against their blend."""
        y = self.demand.y
        line = self._out_of_fold(self._line_for)
        blended = self.kriged_out_of_fold(self.store_cells.all_features)
        market_weight = 0.0
        line_weight = 0.0

        if self.method.blended and np.isfinite(self.market_level):
            market = self._out_of_fold(self._market_for)
            market_weight = calibration.market_weight(y, blended, market)
            blended += market_weight * (market - blended)
        if self.method.blended:
            line_weight = calibration.baseline_weight(y, blended, line)
            blended += line_weight * (line - blended)

        return MapBlend(
            market_weight=market_weight * (1 - line_weight),  # The baseline takes its share from both others.
            line_weight=line_weight,
            out_of_fold=blended,
            line_out_of_fold=line,
        )

    def _out_of_fold(self, predict: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """By training cell. `predict` gets a mask of the cells held out, learns from the rest, and answers for them."""
        folds = self.demand.folds
        predicted = np.empty(len(folds))
        for fold in np.unique(folds):
            held_out = folds == fold
            predicted[held_out] = predict(held_out)
        return predicted

    def kriged_out_of_fold(self, design: Design) -> np.ndarray:
        """By training cell: the regression kriging on that design, selection included, fitted without the fold."""
        training = self.demand.training(design)

        def predict(held_out: np.ndarray) -> np.ndarray:
            fitted = Ensemble(self.method, training.rows(~held_out), self.seed)
            return fitted(training.x[held_out], training.lon_lat[held_out])

        return self._out_of_fold(predict)

    def _line_for(self, held_out: np.ndarray) -> np.ndarray:
        """The baseline for the cells held out, fitted to the others."""
        x = self.demand.cells.baseline
        y = self.demand.y
        line = BaselineLine(x[~held_out], y[~held_out])
        return line(x[held_out])

    def _market_for(self, held_out: np.ndarray) -> np.ndarray:
        """The market's term for the cells held out, at the level of the others."""
        log_drawn = np.log(self.demand.cells.drawn)
        levels = self.demand.y - log_drawn
        return log_drawn[held_out] + np.mean(levels[~held_out])
