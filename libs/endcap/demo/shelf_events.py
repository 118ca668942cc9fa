"""What befalls the simulated shelves from outside: their usual demand, promotions, and spells of faults.

All of it is drawn before `shelves` plays the days through. A series is one product in one store.
"""

from dataclasses import dataclass
from datetime import timedelta

import numpy as np
import pandas as pd

from endcap.demo.case import labels

_WEEKDAYS = np.array([0.85, 0.85, 0.9, 0.95, 1.1, 1.3, 1.05])
"""What each multiplies demand by, from Monday."""
_PROMOTION_CHANCE = 0.08
"""The chance that a product is promoted in a week."""
_DISPLAY_CHANCE = 0.6
"""The chance that a store plans a display for a promotion."""
_UNBUILT_CHANCE = 0.25
"""The chance that a planned display never stands."""
_PROMOTION_LIFT = 1.3
"""What a promotion multiplies demand by, without a display."""
_SPELL_SHAPE = 3
"""The shape of the gamma distribution of a fault's length."""
_STORES_PER_DC = 20


@dataclass(frozen=True)
class SeriesGrid:
    """The two axes of the simulation's arrays, (day, series). The series run through one store after the other."""

    dates: pd.DatetimeIndex
    stores: int
    products: int

    @property
    def days(self) -> int:
        return len(self.dates)

    @property
    def store(self) -> np.ndarray:
        """(series): the number of its store."""
        return np.arange(self.stores).repeat(self.products)

    @property
    def product(self) -> np.ndarray:
        """(series): the number of its product."""
        return np.tile(np.arange(self.products), self.stores)

    @property
    def dc(self) -> np.ndarray:
        """(series): the number of the distribution centre that supplies its store."""
        centres = max(self.stores // _STORES_PER_DC, 1)
        return self.store % centres

    def ids(self, series: np.ndarray) -> dict[str, pd.Categorical]:
        """The columns store_id and product_id for these series."""
        store_ids = pd.Categorical(labels("S", self.stores))
        product_ids = pd.Categorical(labels("P", self.products))
        return {
            "store_id": store_ids[self.store[series]],
            "product_id": product_ids[self.product[series]],
        }

    def rows(self, where: np.ndarray, **values: np.ndarray) -> pd.DataFrame:
        """A row for each day and series at which `where` is true, with a column for each of `values`."""
        day, series = np.nonzero(where)
        columns = {**self.ids(series), "date": self.dates.date[day]}
        for name, value in values.items():
            columns[name] = value[day, series]
        return pd.DataFrame(columns)


@dataclass(frozen=True)
class SimulatedPromotions:
    """Every field is (day, series)."""

    promoted: np.ndarray
    display: np.ndarray
    """Whether one was planned."""
    unbuilt: np.ndarray
    """Whether a planned display does not stand."""
    lift: np.ndarray
    """What the promotion and its display multiply demand by."""


@dataclass(frozen=True)
class SimulatedFaults:
    """(day, series): whether each fault is present, whether or not it has left the shelf bare."""

    dc_out: np.ndarray
    """The distribution centre delivers nothing."""
    blocked: np.ndarray
    """No order can be placed."""
    reset: np.ndarray
    """The product has been taken out of the store's range."""
    unpacked: np.ndarray
    """Nobody fills the shelf from the back."""
    dropped: np.ndarray
    """Demand has fallen away."""
    shrink: np.ndarray | float
    """(series): the daily chance that stock vanishes. Unlike the others, it is drawn as the days are played."""


def draw_usual_demand(rng: np.random.Generator, grid: SeriesGrid, mean: np.ndarray) -> np.ndarray:
    """(day, series): each series' `mean`, times its product's season, times its store's traffic on the day."""
    # (day, product): one wave a year, with a height and a peak of the product's own.
    amplitude = rng.uniform(0, 0.3, grid.products)
    phase = rng.random(grid.products)
    share_of_year = grid.dates.day_of_year.to_numpy() / 365
    angle = 2 * np.pi * (share_of_year[:, None] + phase)
    season = 1 + amplitude * np.sin(angle)

    # (day, store)
    weekday = _WEEKDAYS[grid.dates.day_of_week]
    noise = rng.lognormal(0, 0.08, (grid.days, grid.stores))
    traffic = weekday[:, None] * noise
    return mean * season[:, grid.product] * traffic[:, grid.store]


def draw_promotions(rng: np.random.Generator, grid: SeriesGrid) -> SimulatedPromotions:
    """Promotions last a week and reach all stores. Some stores plan a display, and some of those never stand."""
    week_of_day = np.arange(grid.days) // 7
    weeks = week_of_day[-1] + 1
    by_product = rng.random((weeks, grid.products)) < _PROMOTION_CHANCE

    # (week, series)
    promoted = by_product[:, grid.product]
    plans_display = rng.random(promoted.shape) < _DISPLAY_CHANCE
    fails_to_build = rng.random(promoted.shape) < _UNBUILT_CHANCE
    display = promoted & plans_display
    unbuilt = display & fails_to_build

    display_lift = rng.uniform(1.8, 3, grid.products)[grid.product]
    from_promotion = np.where(promoted, _PROMOTION_LIFT, 1.0)
    from_display = np.where(display & ~unbuilt, display_lift, 1.0)
    lift = from_promotion * from_display
    return SimulatedPromotions(
        promoted=promoted[week_of_day],
        display=display[week_of_day],
        unbuilt=unbuilt[week_of_day],
        lift=lift[week_of_day],
    )


def promotion_rows(grid: SeriesGrid, promotions: SimulatedPromotions) -> pd.DataFrame:
    """The table `promotions`. It shows the displays that were planned, whether or not they stood."""
    starts_week = np.arange(grid.days) % 7 == 0
    starts_promotion = promotions.promoted & starts_week[:, None]
    rows = grid.rows(starts_promotion, display=promotions.display)
    rows = rows.rename(columns={"date": "starts_on"})
    return rows.assign(ends_on=rows.starts_on + timedelta(days=6))


def draw_faults(rng: np.random.Generator, grid: SeriesGrid, scale: float, neglect: np.ndarray) -> SimulatedFaults:
    """`scale` multiplies every fault's rate. `neglect`, by series, multiplies those that a store causes itself."""

    def spells(count: int, daily_chance: np.ndarray | float, mean_days: float) -> np.ndarray:
        """(day, count): true inside a spell. One can begin only where none is going on."""
        days_left = np.zeros(count)
        inside = np.zeros((grid.days, count), bool)
        for day in range(grid.days):
            strikes = rng.random(count) < daily_chance
            length = rng.gamma(_SPELL_SHAPE, mean_days / _SPELL_SHAPE, count)
            begins = strikes & (days_left <= 0)
            days_left = np.where(begins, np.ceil(length), days_left - 1)
            inside[day] = days_left > 0
        return inside

    # A lane is one product at one distribution centre, which runs out of it for all its stores at once.
    lane_of_series = grid.dc * grid.products + grid.product
    lanes = lane_of_series.max() + 1
    lane_out = spells(lanes, daily_chance=0.003 * scale, mean_days=18)

    series = len(neglect)
    return SimulatedFaults(
        dc_out=lane_out[:, lane_of_series],
        blocked=spells(series, daily_chance=0.001 * scale * neglect, mean_days=35),
        reset=spells(series, daily_chance=0.0005 * scale, mean_days=45),
        unpacked=spells(series, daily_chance=0.005 * scale * neglect, mean_days=9),
        dropped=spells(series, daily_chance=0.0008 * scale, mean_days=30),
        shrink=0.002 * scale * neglect,
    )
