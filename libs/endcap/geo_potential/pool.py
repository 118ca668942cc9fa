"""What all items share: their spatial folds, and which cells are alike."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from endcap.geo_potential import hexagons
from endcap.geo_potential.design import Design, Feature, Grid
from endcap.geo_potential.ensemble import METHODS
from endcap.geo_potential.trends import Peers

FOLDS = 5
FOLD_DISTRICTS = 30
"""A fold holds whole districts: the largest of which the stores fill at least this many."""
ALL_FEATURES, PLACES_AND_POPULATION = "all_features", "places_and_population"


class Pool:
    """Learned from a row per cell: its features, its `strength` over all items, and how many `items` sell there."""

    def __init__(self, method: str, features: list[Feature], cells: pd.DataFrame) -> None:
        self.method_name, self.method, self.features = method, METHODS[method], features
        self.typical = pd.DataFrame(Grid.from_rows(features, cells).own).median().fillna(0).to_numpy()
        self.resolution = hexagons.district_resolution(list(cells.cell), FOLD_DISTRICTS)
        self.districts = np.unique(hexagons.parents(cells.cell, self.resolution))
        self.peers: dict[tuple[str, int | None], Peers] = {}
        if self.method.pooled:
            self._find_peers(cells)

    def _find_peers(self, cells: pd.DataFrame) -> None:
        """Once per held-out fold too, or other items' sales there would flatter an item's accuracy."""
        folds, strength, items = self.folds(cells.cell), cells.strength.to_numpy(), cells["items"].to_numpy()
        for model, design in self.designs(cells).items():
            for fold in (None, *range(FOLDS)):
                seen = folds != fold
                self.peers[model, fold] = Peers(design.x[seen], strength[seen], items[seen])

    def folds(self, cells: Sequence[str]) -> np.ndarray:
        return np.searchsorted(self.districts, hexagons.parents(cells, self.resolution)) % FOLDS

    def designs(self, cells: pd.DataFrame) -> dict[str, Design]:
        grid = Grid.from_rows(self.features, cells).filled(self.typical)
        return {
            ALL_FEATURES: self.method.design(grid),
            PLACES_AND_POPULATION: self.method.design(grid.places_and_population()),
        }
