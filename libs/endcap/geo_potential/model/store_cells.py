"""What the maps of all items share: the stores, their cells' columns, and the folds of validation.

The driver makes it once, and every worker gets it. An item then picks out the cells in which it sells.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.geo_potential.model import hexagons
from endcap.geo_potential.model.design import Design, as_baseline
from endcap.geo_potential.model.ensemble import METHODS
from endcap.geo_potential.model.features import Feature, FeatureGrid

FOLDS = 5
FOLD_DISTRICTS = 30
"""A fold holds whole districts: the largest of which the stores fill at least this many."""
KRIGING_DISTRICTS = 100
"""Residuals are averaged by district before kriging: the largest of which the stores fill at least this many."""


@dataclass(frozen=True)
class CellInputs:
    """What the models need to know of some cells."""

    lon_lat: np.ndarray
    """Cells by longitude and latitude."""
    all_features: np.ndarray
    """Cells by the columns of the method's design."""
    baseline: np.ndarray
    """Cells by the baseline's columns."""
    drawn: np.ndarray
    """By cell: the spending that the market model gives a store there; NaN where that model does not fit the chain."""

    def rows(self, positions: np.ndarray) -> "CellInputs":
        return CellInputs(
            lon_lat=self.lon_lat[positions],
            all_features=self.all_features[positions],
            baseline=self.baseline[positions],
            drawn=self.drawn[positions],
        )


class StoreCells:
    """The cells that have a store to learn from, in the order of their ids. Every array by cell has that order."""

    def __init__(self, method: str, features: list[Feature], stores: pd.DataFrame) -> None:
        """`stores` has a row per store on the grid, in the order of their numbers.

        store_id, is_open, weeks, drawn: the store's own; `drawn` is as in `CellInputs`.
        cell, lat, lon, own, lag: its cell's.
        """
        self.method_name = method
        self.method = METHODS[method]
        self.features = features

        cells = stores.drop_duplicates("cell").sort_values("cell")
        self.cell_ids = cells.cell.to_numpy()
        self.stores = stores[["store_id", "cell", "is_open", "weeks"]].reset_index(drop=True)
        self.stores["cell_position"] = np.searchsorted(self.cell_ids, stores.cell)

        with_gaps = FeatureGrid.from_rows(features, cells)
        medians = pd.DataFrame(with_gaps.own).median()
        self.typical = medians.fillna(0).to_numpy()
        """By feature: what stands in for a value that neither a cell nor its neighbours have."""

        # One design for each model of `geo_models`.
        grid = with_gaps.filled(self.typical)
        self.all_features: Design = self.method.design(grid)
        self.places_and_population: Design = self.method.design(grid.places_and_population())
        self.baseline: Design = as_baseline(grid)

        drawn = stores.groupby("cell").drawn.mean().to_numpy()
        self.cells = self.inputs_of(cells, drawn)

        # Neighbouring cells are alike, so a model that had seen a cell's neighbour would look better than it is.
        self.folds = self._districts(FOLD_DISTRICTS) % FOLDS
        self.kriging_districts = self._districts(KRIGING_DISTRICTS)

    def _districts(self, at_least: int) -> np.ndarray:
        """By cell: the number of its district, among the largest districts of which there are so many."""
        resolution = hexagons.district_resolution(self.cell_ids, at_least)
        parents = hexagons.parents(self.cell_ids, resolution)
        _, numbers = np.unique(parents, return_inverse=True)
        return numbers

    def inputs_of(self, cells: pd.DataFrame, drawn: np.ndarray) -> CellInputs:
        """Any rows of the grid, in the same columns as the stores' cells."""
        grid = FeatureGrid.from_rows(self.features, cells).filled(self.typical)
        return CellInputs(
            lon_lat=cells[["lon", "lat"]].to_numpy(),
            all_features=self.method.design(grid).x,
            baseline=as_baseline(grid).x,
            drawn=drawn,
        )
