"""From what is known of each cell to the columns that a model learns from: its design matrix."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, Self

import numpy as np

from endcap.geo_potential.model import features
from endcap.geo_potential.model.features import POPULATION, FeatureGrid, income_of

Role = Literal["size", "income", "density", "setting", "places", "area"]
"""What a column tells, which sets its prior in `trends`.

size: how large the town is. setting: how it stands among its neighbours. places: one category of them. area: any other
statistic of area_features.
"""

_CELL_NOISE_SHARE = 0.5
"""Of the variance in a cell with one store, this share is the cell's own. The rest averages out over more stores."""
_ROUNDING = 1e-6
"""The grid has single precision, so a column that varies by a smaller share of its size is constant."""


class DesignColumn(NamedTuple):
    name: str
    """As `geo_drivers` shows it."""
    role: Role
    values: np.ndarray
    """By cell."""


@dataclass(frozen=True)
class Design:
    """The columns of one model, with population first."""

    x: np.ndarray
    """Cells by columns."""
    names: list[str]
    roles: np.ndarray
    """By column."""

    @classmethod
    def of(cls, columns: list[DesignColumn]) -> Self:
        names, roles, values = zip(*columns, strict=True)
        return cls(
            x=np.column_stack(values),
            names=list(names),
            roles=np.array(roles),
        )


def as_given(grid: FeatureGrid) -> Design:
    """The recipe's columns: counts of places, area features, and their lags."""
    others = grid.of_kind("sum", "mean", "places")
    others.remove(POPULATION)

    columns = []
    for feature in [POPULATION, *others]:
        role: Role = "places" if feature.kind == "places" else "area"
        columns += [
            DesignColumn(feature.label, role, grid[feature]),
            DesignColumn(f"{feature.label}_lag", role, grid.lag_of(feature)),
        ]
    return Design.of(columns)


def as_ratios(grid: FeatureGrid) -> Design:
    """The default's columns: how large a town is, how it stands among its neighbours, and its character.

    Counts all rise together with a town's size. So size is said once, in logs, and the rest as ratios to it.
    """
    # All of these are logs, so a difference is a ratio.
    in_cell = _log(grid[POPULATION])
    next_door = _log(grid.lag_of(POPULATION))
    residents = _log(grid[POPULATION] + grid[features.POPULATION_NEARBY])
    catchment = _log(grid[features.CATCHMENT_POPULATION])
    places = _log(_places_nearby(grid))
    catchment_places = _log(grid[features.CATCHMENT_PLACES])
    nearest_centre = _log(grid[features.NEAREST_CENTRE])
    density = _log(grid[features.DENSITY])

    columns = [
        DesignColumn("population", "size", residents),
        DesignColumn("places_nearby", "size", places),
        DesignColumn("nearest_centre", "size", nearest_centre),
        DesignColumn("density", "density", density),
        DesignColumn("population_lag", "setting", next_door),
        DesignColumn("population_over_lag", "setting", in_cell - next_door),
        DesignColumn("catchment_population", "setting", catchment),
        DesignColumn("share_of_catchment", "setting", residents - catchment),
        DesignColumn("catchment_places_per_resident", "setting", catchment_places - catchment),
    ]
    for feature in grid.of_kind("places_nearby"):
        share = _log(grid[feature]) - places
        columns.append(DesignColumn(f"share_of_places:{feature.name}", "places", share))
    for feature in grid.of_kind("sum"):
        if feature != POPULATION:
            per_resident = _log(grid[feature]) - in_cell
            columns.append(DesignColumn(f"{feature.name}_per_resident", "area", per_resident))
    return Design.of(columns + _means(grid))


def _places_nearby(grid: FeatureGrid) -> np.ndarray:
    """By cell: the places of all categories but competitors.

    Those are the market model's to weigh. Here they would only mark the places that are good for trade.
    """
    total = np.zeros(len(grid.own))
    for feature in grid.of_kind("places_nearby"):
        if not features.is_competitor(feature.name):
            total += grid[feature]
    return total


def _means(grid: FeatureGrid) -> list[DesignColumn]:
    """The areas' means. Only income is known to be an amount, so only it is taken in logs, and with its lag."""
    income = income_of(grid.features)
    columns = []
    for feature in grid.of_kind("mean"):
        if feature == income:
            own = _log(grid[feature])
            next_door = _log(grid.lag_of(feature))
            columns.append(DesignColumn(feature.name, "income", own))
            columns.append(DesignColumn(f"{feature.name}_lag", "setting", next_door))
        else:
            columns.append(DesignColumn(feature.name, "area", grid[feature]))
    return columns


def as_baseline(grid: FeatureGrid) -> Design:
    """The baseline's columns: the logs of the population within one step of the cell, and of its income."""
    residents = grid[POPULATION] + grid.lag_of(POPULATION)
    columns = [DesignColumn("population", "size", _log(residents))]
    income = income_of(grid.features)
    if income:
        columns.append(DesignColumn(income.name, "income", _log(grid[income])))
    return Design.of(columns)


def _log(amount: np.ndarray) -> np.ndarray:
    """A log that is defined at zero, and for sums that can be negative, such as net migration."""
    return np.sign(amount) * np.log1p(np.abs(amount))


@dataclass(frozen=True)
class TrainingCells:
    """The cells in which an item sells."""

    x: np.ndarray
    """Cells by columns."""
    roles: np.ndarray
    """By column."""
    lon_lat: np.ndarray
    """Cells by longitude and latitude."""
    y: np.ndarray
    """By cell: the log of weekly sales per store."""
    store_counts: np.ndarray
    """By cell: how many stores sell the item."""
    district: np.ndarray
    """By cell: the number of the district over which residuals are averaged for kriging."""

    def rows(self, rows: np.ndarray) -> Self:
        """Some of the cells, by their positions or by a mask."""
        return replace(
            self,
            x=self.x[rows],
            lon_lat=self.lon_lat[rows],
            y=self.y[rows],
            store_counts=self.store_counts[rows],
            district=self.district[rows],
        )

    def columns(self, positions: np.ndarray) -> Self:
        """All cells, with only those columns."""
        return replace(
            self,
            x=self.x[:, positions],
            roles=self.roles[positions],
        )

    @property
    def noise(self) -> np.ndarray:
        """By cell: the variance of `y`, where that of a cell with one store is 1."""
        of_stores = (1 - _CELL_NOISE_SHARE) / self.store_counts
        return _CELL_NOISE_SHARE + of_stores


class ColumnScale:
    """Standard scores, or the range 0 to 1 for the columns marked `min_max`. A constant column becomes 0."""

    def __init__(self, x: np.ndarray, min_max: np.ndarray | bool = False) -> None:
        """`x` is cells by columns: the cells that set the scale. The attributes are by column."""
        extent = np.ptp(x, axis=0)
        size = np.abs(x).max(axis=0)
        self.varies = extent > _ROUNDING * size

        lowest = x.min(axis=0)
        self.shift = np.where(min_max, lowest, x.mean(axis=0))
        unit = np.where(min_max, extent, x.std(axis=0))
        self.unit = np.where(self.varies, unit, np.inf)  # Divided by this, a constant column is 0.

    def __call__(self, x: np.ndarray) -> np.ndarray:
        return (x - self.shift) / self.unit
