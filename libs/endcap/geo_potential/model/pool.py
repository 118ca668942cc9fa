"""What all items share: the stores, their cells' columns, and the folds of validation."""

from dataclasses import dataclass
from typing import Self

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
    """What the models need to know of some cells. Every array has a row for each."""

    where: np.ndarray
    """Cells by longitude and latitude."""
    all_features: np.ndarray
    baseline: np.ndarray
    drawn: np.ndarray
    """The spending that the market model gives a store there; NaN where that model does not fit the chain."""

    def rows(self, rows: np.ndarray) -> Self:
        return type(self)(self.where[rows], self.all_features[rows], self.baseline[rows], self.drawn[rows])


class StoreCells:
    """Made from a row per store on the grid, in the order of their numbers.

    A row has store_id, is_open, weeks of trade, what the store has `drawn`, and its cell with lat, lon, own and lag.
    """

    def __init__(self, method: str, features: list[Feature], stores: pd.DataFrame) -> None:
        self.method_name = method
        self.method = METHODS[method]
        self.features = features

        cells = stores.drop_duplicates("cell").sort_values("cell")
        self.cell_ids = cells.cell.to_numpy()
        self.stores = stores[["store_id", "cell", "is_open", "weeks"]].reset_index(drop=True)
        self.stores["position"] = np.searchsorted(self.cell_ids, stores.cell)  # Of its cell, among the cells.

        as_known = FeatureGrid.from_rows(features, cells)
        self.typical = pd.DataFrame(as_known.own).median().fillna(0).to_numpy()
        grid = as_known.filled(self.typical)
        self.all_features: Design = self.method.design(grid)
        self.places_and_population: Design = self.method.design(grid.places_and_population())
        self.baseline: Design = as_baseline(grid)
        drawn = stores.groupby("cell").drawn.mean().to_numpy()
        self.cells = self.described(cells, drawn)

        self.fold_resolution = hexagons.district_resolution(self.cell_ids, FOLD_DISTRICTS)
        self.folds = self._districts(self.fold_resolution) % FOLDS
        self.districts = self._districts(hexagons.district_resolution(self.cell_ids, KRIGING_DISTRICTS))

    def _districts(self, resolution: int) -> np.ndarray:
        """By cell: the number of its district at that resolution."""
        parents = hexagons.parents(self.cell_ids, resolution)
        return np.unique(parents, return_inverse=True)[1]

    def described(self, cells: pd.DataFrame, drawn: np.ndarray) -> CellInputs:
        """Any rows of the grid, in the same columns as the stores' cells."""
        grid = FeatureGrid.from_rows(self.features, cells).filled(self.typical)
        return CellInputs(
            where=cells[["lon", "lat"]].to_numpy(),
            all_features=self.method.design(grid).x,
            baseline=as_baseline(grid).x,
            drawn=drawn,
        )
