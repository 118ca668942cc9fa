"""From what is known of each cell to the columns that a model learns from."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np
import pandas as pd

Kind = Literal["places", "places_nearby", "sum", "mean", "catchment"]
Role = Literal["size", "setting", "places", "area"]


class Feature(NamedTuple):
    kind: Kind
    name: str

    @property
    def label(self) -> str:
        return self.name if self.kind in ("sum", "mean") else f"{self.kind}:{self.name}"


POPULATION = Feature("sum", "population")
CATCHMENT = [Feature("catchment", name) for name in ("population", "places", "nearest_centre")]


@dataclass(frozen=True)
class Grid:
    """Cells by features: each cell's `own` value and the spatial `lag` over its neighbours."""

    features: list[Feature]
    own: np.ndarray
    lag: np.ndarray

    @classmethod
    def from_rows(cls, features: list[Feature], cells: pd.DataFrame) -> Self:
        return cls(features, np.stack(cells["own"]).astype(float), np.stack(cells["lag"]).astype(float))

    def of(self, *kinds: Kind) -> list[int]:
        return [i for i, feature in enumerate(self.features) if feature.kind in kinds]

    def filled(self, typical: np.ndarray) -> Self:
        own = np.where(np.isnan(self.own), typical, self.own)
        return replace(self, own=own, lag=np.where(np.isnan(self.lag), own, self.lag))

    def places_and_population(self) -> Self:
        others = set(self.of("sum", "mean")) - {self.features.index(POPULATION)}
        kept = [i for i in range(len(self.features)) if i not in others]
        return replace(self, features=[self.features[i] for i in kept], own=self.own[:, kept], lag=self.lag[:, kept])


@dataclass(frozen=True)
class Design:
    """Cells by columns, with population first. A column's role tells the models what to expect of it."""

    x: np.ndarray
    names: list[str]
    roles: np.ndarray

    @classmethod
    def of(cls, columns: list[tuple[str, Role, np.ndarray]]) -> Self:
        names, roles, values = zip(*columns, strict=True)
        return cls(np.column_stack(values), list(names), np.array(roles))


def as_given(grid: Grid) -> Design:
    """The recipe's columns: counts of places, area features, and their lags."""
    columns: list[tuple[str, Role, np.ndarray]] = []
    for i in sorted(grid.of("sum", "mean", "places"), key=lambda i: grid.features[i] != POPULATION):
        feature = grid.features[i]
        role: Role = "places" if feature.kind == "places" else "area"
        columns += [(feature.label, role, grid.own[:, i]), (f"{feature.label}_lag", role, grid.lag[:, i])]
    return Design.of(columns)


def as_markets(grid: Grid) -> Design:
    """The default's columns: how large a market is, how it stands among its neighbours, and its character.

    Counts all rise together with a town's size. So size is said once, in logs, and the rest as ratios to it.
    """
    at = grid.features.index(POPULATION)
    residents, neighbours = _log(grid.own[:, at]), _log(grid.lag[:, at])
    places = _log(grid.own[:, grid.of("places_nearby")].sum(axis=1))
    catchment, catchment_places, centre = _log(grid.own[:, grid.of("catchment")]).T
    columns: list[tuple[str, Role, np.ndarray]] = [
        ("population", "size", residents),
        ("places_nearby", "size", places),
        ("nearest_centre", "size", centre),
        ("population_lag", "setting", neighbours),
        ("population_over_lag", "setting", residents - neighbours),
        ("catchment_population", "setting", catchment),
        ("share_of_catchment", "setting", residents - catchment),
        ("catchment_places_per_resident", "setting", catchment_places - catchment),
    ]
    for i, feature in enumerate(grid.features):
        if feature.kind == "places_nearby":
            columns.append((f"share_of_places:{feature.name}", "places", _log(grid.own[:, i]) - places))
        elif feature.kind == "sum" and feature != POPULATION:
            columns.append((f"{feature.name}_per_resident", "area", _log(grid.own[:, i]) - residents))
        elif feature.kind == "mean":
            columns.append((feature.name, "area", grid.own[:, i]))
    return Design.of(columns)


def _log(count: np.ndarray) -> np.ndarray:
    """Defined at zero, and for sums that can be negative, such as net migration."""
    return np.sign(count) * np.log1p(np.abs(count))


@dataclass(frozen=True)
class Sample:
    """The cells in which an item sells."""

    x: np.ndarray
    roles: np.ndarray
    where: np.ndarray  # longitude and latitude
    y: np.ndarray  # log of weekly sales per store
    stores: np.ndarray
    district: np.ndarray

    def rows(self, rows: np.ndarray) -> Self:
        return type(self)(
            self.x[rows], self.roles, self.where[rows], self.y[rows], self.stores[rows], self.district[rows]
        )

    def columns(self, columns: np.ndarray) -> Self:
        return replace(self, x=self.x[:, columns], roles=self.roles[columns])

    def less(self, offset: np.ndarray) -> Self:
        return replace(self, y=self.y - offset)

    @property
    def noise(self) -> np.ndarray:
        """Relative variance of `y`: half is the cell's own, and half averages out over its stores."""
        return 0.5 + 0.5 / self.stores


class Scale:
    """Standard scores, or the range 0 to 1 for the columns marked `min_max`. A constant column becomes 0."""

    def __init__(self, x: np.ndarray, min_max: np.ndarray | bool = False) -> None:
        self.varies = np.ptp(x, axis=0) > 1e-6 * np.abs(x).max(axis=0)
        self.shift = np.where(min_max, x.min(axis=0), x.mean(axis=0))
        self.unit = np.where(self.varies, np.where(min_max, np.ptp(x, axis=0), x.std(axis=0)), np.inf)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (x - self.shift) / self.unit
