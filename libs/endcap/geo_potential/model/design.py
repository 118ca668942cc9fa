"""From what is known of each cell to the columns that a model learns from."""

from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from endcap.geo_potential.model import features as named
from endcap.geo_potential.model.features import POPULATION, FeatureGrid, income_of

Role = Literal["size", "income", "density", "setting", "places", "area"]
Columns = list[tuple[str, Role, np.ndarray]]
"""Each column's name, its role, and its values by cell."""


@dataclass(frozen=True)
class Design:
    """Cells by columns, with population first. A column's role tells the models what to expect of it."""

    x: np.ndarray
    names: list[str]
    roles: np.ndarray

    @classmethod
    def of(cls, columns: Columns) -> Self:
        names, roles, values = zip(*columns, strict=True)
        return cls(np.column_stack(values), list(names), np.array(roles))


def as_given(grid: FeatureGrid) -> Design:
    """The recipe's columns: counts of places, area features, and their lags."""
    columns: Columns = []
    population_first = sorted(grid.of("sum", "mean", "places"), key=lambda feature: feature != POPULATION)
    for feature in population_first:
        role: Role = "places" if feature.kind == "places" else "area"
        columns.append((feature.label, role, grid[feature]))
        columns.append((f"{feature.label}_lag", role, grid.lag_of(feature)))
    return Design.of(columns)


def as_ratios(grid: FeatureGrid) -> Design:
    """The default's columns: how large a town is, how it stands among its neighbours, and its character.

    Counts all rise together with a town's size. So size is said once, in logs, and the rest as ratios to it.
    """
    # Competitors are the market model's to weigh. Here they would only mark the places that are good for trade.
    all_places = np.zeros(len(grid.own))
    for feature in grid.of("places_nearby"):
        if not named.is_competitor(feature.name):
            all_places += grid[feature]

    # All of these are logs, so a difference is a ratio.
    places = _log(all_places)
    in_cell = _log(grid[POPULATION])
    next_door = _log(grid.lag_of(POPULATION))
    residents = _log(grid[POPULATION] + grid[named.POPULATION_NEARBY])
    catchment = _log(grid[named.CATCHMENT_POPULATION])
    columns: Columns = [
        ("population", "size", residents),
        ("places_nearby", "size", places),
        ("nearest_centre", "size", _log(grid[named.NEAREST_CENTRE])),
        ("density", "density", _log(grid[named.DENSITY])),
        ("population_lag", "setting", next_door),
        ("population_over_lag", "setting", in_cell - next_door),
        ("catchment_population", "setting", catchment),
        ("share_of_catchment", "setting", residents - catchment),
        ("catchment_places_per_resident", "setting", _log(grid[named.CATCHMENT_PLACES]) - catchment),
    ]
    for feature in grid.of("places_nearby"):
        columns.append((f"share_of_places:{feature.name}", "places", _log(grid[feature]) - places))
    for feature in grid.of("sum"):
        if feature != POPULATION:
            columns.append((f"{feature.name}_per_resident", "area", _log(grid[feature]) - in_cell))
    for feature in grid.of("mean"):
        if feature == income_of(grid.features):
            columns.append((feature.name, "income", _log(grid[feature])))
            columns.append((f"{feature.name}_lag", "setting", _log(grid.lag_of(feature))))
        else:
            columns.append((feature.name, "area", grid[feature]))
    return Design.of(columns)


def as_baseline(grid: FeatureGrid) -> Design:
    """The baseline's columns: the logs of the population within one step of the cell, and of its income."""
    columns: Columns = [("population", "size", _log(grid[POPULATION] + grid.lag_of(POPULATION)))]
    income = income_of(grid.features)
    if income:
        columns.append((income.name, "income", _log(grid[income])))
    return Design.of(columns)


def _log(amount: np.ndarray) -> np.ndarray:
    """Defined at zero, and for sums that can be negative, such as net migration."""
    return np.sign(amount) * np.log1p(np.abs(amount))


@dataclass(frozen=True)
class TrainingCells:
    """The cells in which an item sells."""

    x: np.ndarray
    """Cells by columns."""
    roles: np.ndarray
    """By column."""
    where: np.ndarray
    """Cells by longitude and latitude."""
    y: np.ndarray
    """The log of weekly sales per store."""
    stores: np.ndarray
    """How many stores sell it in each cell."""
    district: np.ndarray
    """The number of the district over which residuals are averaged for kriging."""

    def rows(self, rows: np.ndarray) -> Self:
        return replace(
            self,
            x=self.x[rows],
            where=self.where[rows],
            y=self.y[rows],
            stores=self.stores[rows],
            district=self.district[rows],
        )

    def columns(self, columns: np.ndarray) -> Self:
        return replace(self, x=self.x[:, columns], roles=self.roles[columns])

    def less(self, offset: np.ndarray) -> Self:
        """With the offset taken from the target."""
        return replace(self, y=self.y - offset)

    @property
    def noise(self) -> np.ndarray:
        """Relative variance of `y`: half is the cell's own, and half averages out over its stores."""
        return 0.5 + 0.5 / self.stores


class ColumnScale:
    """Standard scores, or the range 0 to 1 for the columns marked `min_max`. A constant column becomes 0."""

    def __init__(self, x: np.ndarray, min_max: np.ndarray | bool = False) -> None:
        """`x` is cells by columns: the cells that set the scale."""
        extent = np.ptp(x, axis=0)
        self.varies = extent > 1e-6 * np.abs(x).max(axis=0)  # Less is the rounding of single precision.
        self.shift = np.where(min_max, x.min(axis=0), x.mean(axis=0))
        unit = np.where(min_max, extent, x.std(axis=0))
        self.unit = np.where(self.varies, unit, np.inf)

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (x - self.shift) / self.unit
