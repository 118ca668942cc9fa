"""What is known of each cell, and the names that it goes by."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

FeatureKind = Literal["places", "places_nearby", "sum", "mean", "catchment"]


class Feature(NamedTuple):
    """One column of the grid. An area's statistic is of the kind `sum` or `mean`, after how it aggregates."""

    kind: FeatureKind
    name: str

    @property
    def label(self) -> str:
        return self.name if self.kind in ("sum", "mean") else f"{self.kind}:{self.name}"


POPULATION = Feature("sum", "population")
POPULATION_NEARBY = Feature("catchment", "population_nearby")
CATCHMENT_POPULATION = Feature("catchment", "population")
CATCHMENT_PLACES = Feature("catchment", "places")
NEAREST_CENTRE = Feature("catchment", "nearest_centre")
DENSITY = Feature("catchment", "density")
CATCHMENT = [POPULATION_NEARBY, CATCHMENT_POPULATION, CATCHMENT_PLACES, NEAREST_CENTRE, DENSITY]

COMPETITOR = "competitor"
"""The category of places that draw on the same spending as our stores."""


def is_competitor(category: str) -> bool:
    return category.strip().lower() in (COMPETITOR, f"{COMPETITOR}s")


def income_of(features: list[Feature]) -> Feature | None:
    """The mean that has income in its name. Of several it is the shortest, and never a share of the residents."""
    of_shares = ("pct", "percent", "share", "%", "rate", "ratio", "low", "high")
    names = [name for kind, name in features if kind == "mean" and "income" in name.lower()]
    amounts = [name for name in names if not any(word in name.lower() for word in of_shares)]
    if not amounts:
        return None
    return Feature("mean", min(sorted(amounts), key=len))


@dataclass(frozen=True)
class FeatureGrid:
    """Cells by features: each cell's `own` value and the spatial `lag` over its neighbours."""

    features: list[Feature]
    own: np.ndarray
    lag: np.ndarray

    @classmethod
    def from_rows(cls, features: list[Feature], cells: pd.DataFrame) -> Self:
        """From rows of the grid, whose arrays `own` and `lag` are in the order of the features."""
        own = np.stack(cells["own"]).astype(float)
        lag = np.stack(cells["lag"]).astype(float)
        return cls(features, own, lag)

    def __getitem__(self, feature: Feature) -> np.ndarray:
        return self.own[:, self.features.index(feature)]

    def lag_of(self, feature: Feature) -> np.ndarray:
        return self.lag[:, self.features.index(feature)]

    def of(self, *kinds: FeatureKind) -> list[Feature]:
        return [feature for feature in self.features if feature.kind in kinds]

    def filled(self, typical: np.ndarray) -> Self:
        """A mean that no area gives for a cell is that of its neighbours, or else the typical one."""
        own = np.where(np.isnan(self.own), self.lag, self.own)
        own = np.where(np.isnan(own), typical, own)
        return replace(self, own=own, lag=np.where(np.isnan(self.lag), own, self.lag))

    def places_and_population(self) -> Self:
        """Without the areas' other statistics, for the model that shows what those add."""
        statistics = set(self.of("sum", "mean")) - {POPULATION}
        kept = [at for at, feature in enumerate(self.features) if feature not in statistics]
        features = [self.features[at] for at in kept]
        return replace(self, features=features, own=self.own[:, kept], lag=self.lag[:, kept])
