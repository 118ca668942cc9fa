"""What is known of each cell, and the names that it goes by.

A feature's kind says where it comes from:

    sum, mean       a statistic of area_features, by how it aggregates
    places          how many places of one category stand in the cell
    places_nearby   the same around the cell, whatever the cell's size
    catchment       people and places beyond the cell's neighbours, and the density
"""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

FeatureKind = Literal["places", "places_nearby", "sum", "mean", "catchment"]


class Feature(NamedTuple):
    """One column of the grid."""

    kind: FeatureKind
    name: str
    """The statistic's, or the category of places."""

    @property
    def is_statistic(self) -> bool:
        """Whether it comes from area_features."""
        return self.kind in ("sum", "mean")

    @property
    def label(self) -> str:
        """Its name among the drivers. A statistic keeps the name that the user gave it."""
        if self.is_statistic:
            return self.name
        return f"{self.kind}:{self.name}"


POPULATION = Feature("sum", "population")
POPULATION_NEARBY = Feature("catchment", "population_nearby")
CATCHMENT_POPULATION = Feature("catchment", "population")
CATCHMENT_PLACES = Feature("catchment", "places")
NEAREST_CENTRE = Feature("catchment", "nearest_centre")
"""How many places stand in the nearest centre of trade."""
DENSITY = Feature("catchment", "density")
"""People per km² in the areas where the cell's residents live."""
CATCHMENT = [
    POPULATION_NEARBY,
    CATCHMENT_POPULATION,
    CATCHMENT_PLACES,
    NEAREST_CENTRE,
    DENSITY,
]

COMPETITOR = "competitor"
"""The category of places that draw on the same spending as our stores."""
_SIGNS_OF_A_SHARE = ("pct", "percent", "share", "%", "rate", "ratio", "low", "high")
"""A name such as low_income or income_pct tells of a share of the residents, and not of money."""


def is_competitor(category: str) -> bool:
    """Capitals and the plural count too."""
    plain = category.strip().lower()
    return plain in (COMPETITOR, f"{COMPETITOR}s")


def names_of(features: list[Feature], kind: FeatureKind) -> list[str]:
    """The names of those of one kind, in their order."""
    return [feature.name for feature in features if feature.kind == kind]


def income_of(features: list[Feature]) -> Feature | None:
    """The mean that has income in its name. Of several it is the shortest, and never a share of the residents."""
    incomes = []
    for name in sorted(names_of(features, "mean")):
        plain = name.lower()
        is_share = any(sign in plain for sign in _SIGNS_OF_A_SHARE)
        if "income" in plain and not is_share:
            incomes.append(name)
    if not incomes:
        return None
    return Feature("mean", min(incomes, key=len))


@dataclass(frozen=True)
class FeatureGrid:
    """The features of some cells. `grid[feature]` is one feature's own values, by cell."""

    features: list[Feature]
    own: np.ndarray
    """Cells by features: the value in the cell itself. NaN for a mean that no area gives."""
    lag: np.ndarray
    """Cells by features: the spatial lag, over the cells that share an edge."""

    @classmethod
    def from_rows(cls, features: list[Feature], cells: pd.DataFrame) -> Self:
        """From rows of the grid, whose arrays `own` and `lag` are in the order of the features."""
        return cls(
            features=features,
            own=np.stack(cells["own"]).astype(float),
            lag=np.stack(cells["lag"]).astype(float),
        )

    def __getitem__(self, feature: Feature) -> np.ndarray:
        position = self.features.index(feature)
        return self.own[:, position]

    def lag_of(self, feature: Feature) -> np.ndarray:
        position = self.features.index(feature)
        return self.lag[:, position]

    def of_kind(self, *kinds: FeatureKind) -> list[Feature]:
        return [feature for feature in self.features if feature.kind in kinds]

    def filled(self, typical: np.ndarray) -> Self:
        """Without gaps: a cell's missing value is its neighbours', or else the `typical` one, which is by feature."""
        own = np.where(np.isnan(self.own), self.lag, self.own)
        own = np.where(np.isnan(own), typical, own)
        lag = np.where(np.isnan(self.lag), own, self.lag)
        return replace(self, own=own, lag=lag)

    def places_and_population(self) -> Self:
        """Without the areas' other statistics, for the model that shows what those add."""
        kept = []
        for position, feature in enumerate(self.features):
            if feature == POPULATION or not feature.is_statistic:
                kept.append(position)
        return replace(
            self,
            features=[self.features[position] for position in kept],
            own=self.own[:, kept],
            lag=self.lag[:, kept],
        )
