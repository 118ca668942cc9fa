"""One item's target: what its stores sell, cell by cell.

    y of a cell = log of the mean, over its stores that sell the item, of weekly sales + weekly lost sales

Here and in `potential`, a cell is one of those in which the item sells.
"""

import numpy as np
import pandas as pd

from endcap.errors import CannotFit
from endcap.geo_potential.model.design import Design, TrainingCells
from endcap.geo_potential.model.store_cells import StoreCells
from endcap.geo_potential.model.trends import Ridge

LEAST_TRAINING_CELLS = 5
"""So many must be left whichever fold is held out."""
LOST_SALES_TOLERANCE = 1.05
"""Lost sales that are real explain differences between stores. If they raise the errors by more, they are not used."""


class ItemDemand:
    """The stores that sell an item, their cells, and the target in each."""

    def __init__(self, sales: pd.DataFrame, store_cells: StoreCells) -> None:
        """`sales` has a row per `store` (its number), with `weekly_sales` and `weekly_lost_sales`."""
        self.store_cells = store_cells
        self.stores = sales.sort_values("store").join(store_cells.stores, on="store")
        money = ["weekly_sales", "weekly_lost_sales"]
        self.stores[money] = sales[money].astype(float)

        # `positions` finds the item's cells among those of all stores, and `cell_of_store` a store's among the item's.
        self.positions, self.cell_of_store = np.unique(self.stores.cell_position, return_inverse=True)

        # These are by cell, as is `y`.
        self.cells = store_cells.cells.rows(self.positions)
        self.folds = store_cells.folds[self.positions]
        self.store_counts = np.bincount(self.cell_of_store)
        self._check_folds()

        self.distrusts_lost_sales = self._lost_sales_add_noise()
        if self.distrusts_lost_sales:
            self.stores["weekly_lost_sales"] = 0.0
        self.by_store = self._with_lost_sales()
        """In money a week."""
        self.y = self._log_by_cell(self.by_store)

    def observed(self) -> pd.Series:
        """Weekly sales per store in money, by the cell's id."""
        cell_ids = self.store_cells.cell_ids[self.positions]
        return pd.Series(np.exp(self.y), cell_ids)

    def training(self, design: Design) -> TrainingCells:
        """The target, beside the columns of one of the stores' cells' designs."""
        return self._training(design, self.y)

    def _training(self, design: Design, y: np.ndarray) -> TrainingCells:
        return TrainingCells(
            x=design.x[self.positions],
            roles=design.roles,
            lon_lat=self.cells.lon_lat,
            y=y,
            store_counts=self.store_counts,
            district=self.store_cells.kriging_districts[self.positions],
        )

    def _check_folds(self) -> None:
        """Refuse an item that could not be validated, since its interval and its weights rest on that."""
        largest_fold = np.bincount(self.folds).max()
        in_other_folds = len(self.folds) - largest_fold
        if in_other_folds < LEAST_TRAINING_CELLS:
            raise CannotFit("It sells in too few districts for its accuracy to be measured. Try its brand instead.")

    def _with_lost_sales(self) -> np.ndarray:
        demand = self.stores.weekly_sales + self.stores.weekly_lost_sales
        return demand.to_numpy()

    def _log_by_cell(self, sales: np.ndarray) -> np.ndarray:
        """From sales by store, the log of their mean in each cell."""
        totals = np.bincount(self.cell_of_store, weights=sales)
        return np.log(totals / self.store_counts)

    def _lost_sales_add_noise(self) -> bool:
        """Whether the default trend predicts the cells clearly worse with the lost sales than without."""
        if not self.stores.weekly_lost_sales.any():
            return False
        with_lost = self._squared_error(self._with_lost_sales())
        as_sold = self._squared_error(self.stores.weekly_sales.to_numpy())
        return with_lost > LOST_SALES_TOLERANCE * as_sold

    def _squared_error(self, sales: np.ndarray) -> float:
        """The default trend's mean squared error on cells that are left out in turn, for those sales by store."""
        y = self._log_by_cell(sales)
        training = self._training(self.store_cells.all_features, y)
        residuals = Ridge(training).residuals
        return float(np.mean(residuals**2))
