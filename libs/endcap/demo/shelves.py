"""A simulated chain whose shelves fail in seven ways, seen through tills, book stock, orders and noisy reports.

The simulator moves units (delivery, pack-out, sale, shrink, count). A shelf's state is read off its stock, never drawn
from a chain of states, so a cause upstream counts only once the shelf is bare.

A series is one product in one store. Arrays are days by series. The order of the random draws defines a seed's case.
"""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from endcap.demo.case import LAST_DAY, Case, labels
from endcap.lake.inputs import FINDINGS

STATES = (
    "healthy",
    "shelf_oos",
    "backroom",
    "not_carried",
    "not_orderable",
    "dc_oos",
    "display_not_built",
    "demand_drop",
)
"""In the order of the findings that point to them. The truth holds a state's position."""
BARE = range(STATES.index("shelf_oos"), STATES.index("dc_oos") + 1)
"""The states in which there is nothing to sell."""

_WEEKDAYS = np.array([0.85, 0.85, 0.9, 0.95, 1.1, 1.3, 1.05])
_STORES_PER_DC = 20
_COUNT_CHANCE = 0.04
_WRITTEN_OFF_AFTER = 12
"""The books are put right by a count, with this daily chance, or so many days into a reset."""


@dataclass(frozen=True)
class _SeriesGrid:
    """Which store, product and distribution centre each series belongs to."""

    dates: pd.DatetimeIndex
    stores: int
    products: int

    @property
    def store(self) -> np.ndarray:
        return np.arange(self.stores).repeat(self.products)

    @property
    def product(self) -> np.ndarray:
        return np.tile(np.arange(self.products), self.stores)

    @property
    def dc(self) -> np.ndarray:
        return self.store % max(self.stores // _STORES_PER_DC, 1)

    def ids(self, series: np.ndarray) -> dict[str, pd.Categorical]:
        return {
            "store_id": pd.Categorical(labels("S", self.stores))[self.store[series]],
            "product_id": pd.Categorical(labels("P", self.products))[self.product[series]],
        }

    def rows(self, where: np.ndarray, **values: np.ndarray) -> pd.DataFrame:
        day, series = np.nonzero(where)
        columns = {name: value[day, series] for name, value in values.items()}
        return pd.DataFrame({**self.ids(series), "date": self.dates.date[day], **columns})


@dataclass(frozen=True)
class _Offers:
    """Each is days by series."""

    promoted: np.ndarray
    display: np.ndarray
    unbuilt: np.ndarray
    lift: np.ndarray


@dataclass(frozen=True)
class _Faults:
    """Days by series: whether each fault is present, whether or not it has left the shelf bare."""

    dc_out: np.ndarray
    blocked: np.ndarray
    reset: np.ndarray
    unpacked: np.ndarray
    dropped: np.ndarray
    shrink: np.ndarray | float
    """The daily chance that stock vanishes."""


def simulate(
    seed: int = 0,
    stores: int = 60,
    products: int = 200,
    days: int = 270,
    rate: float = 0.7,
    faults: float = 1.0,
    coverage: float = 0.04,
    reliability: float = 0.75,
    lead: int = 3,
    *,
    last_day: date = LAST_DAY,
    pull: np.ndarray | float = 1.0,
    neglect: np.ndarray | float = 1.0,
) -> Case:
    """The truth is each day's `states`, and each series' whole `demand`, met or not.

    rate: the median series' daily units. `pull` multiplies it, by store and product.
    faults: scales every rate of failure. `neglect` scales those within a store further, by store.
    coverage: the daily chance that a series gets a report, which is right with the chance `reliability`.
    lead: the days from an order to its delivery.
    """
    rng = np.random.default_rng(seed)
    grid = _SeriesGrid(pd.date_range(end=last_day, periods=days), stores, products)
    mean = rate * rng.lognormal(0, 0.9, products)[grid.product] * rng.lognormal(0, 0.35, stores)[grid.store]
    mean = mean * rng.lognormal(0, 0.3, len(mean)) * np.ravel(pull)
    usual = _usual_demand(rng, grid, mean)
    offers = _offers(rng, grid)
    failing = _faults(rng, grid, faults, np.broadcast_to(neglect, stores)[grid.store])
    expected = usual * offers.lift * np.where(failing.dropped, rng.uniform(0.05, 0.3, len(mean)), 1)
    demand = rng.poisson(expected * rng.gamma(6, 1 / 6, expected.shape))
    sold, on_hand, state, orders = _trade(rng, grid, mean, demand, offers, failing, lead)
    reports = _reports(rng, grid, state, coverage, reliability)
    price = rng.uniform(1, 9, products).round(2)[grid.product]

    always = np.ones(state.shape, bool)
    week_starts = (np.arange(days) % 7 == 0)[:, None]
    promotions = grid.rows(offers.promoted & week_starts, display=offers.display).rename(
        columns={"date": "starts_on"}
    )
    inputs = {
        "daily_sales": grid.rows(sold > 0, units=sold, sales_value=sold * price),
        "inventory": grid.rows(always, on_hand=on_hand),
        "orders": orders,
        "promotions": promotions.assign(ends_on=promotions.starts_on + timedelta(6)),
        "shelf_reports": reports,
        "stores": pd.DataFrame({"store_id": labels("S", stores), "dc_id": labels("DC", stores)[grid.dc[::products]]}),
    }
    wanted = pd.DataFrame({**grid.ids(np.arange(len(mean))), "units": demand.sum(axis=0)})
    return Case(inputs, {"states": grid.rows(always, state=state), "demand": wanted}, last_day)


def _usual_demand(rng: np.random.Generator, grid: _SeriesGrid, mean: np.ndarray) -> np.ndarray:
    swing = rng.uniform(0, 0.3, grid.products)
    phase = rng.random(grid.products)
    season = 1 + swing * np.sin(2 * np.pi * (grid.dates.day_of_year.to_numpy()[:, None] / 365 + phase))
    traffic = _WEEKDAYS[grid.dates.day_of_week][:, None] * rng.lognormal(0, 0.08, (len(grid.dates), grid.stores))
    return mean * season[:, grid.product] * traffic[:, grid.store]


def _offers(rng: np.random.Generator, grid: _SeriesGrid) -> _Offers:
    """Promotions last a week and reach all stores. Some stores plan a display, and a quarter of those never stand."""
    week = np.arange(len(grid.dates)) // 7
    promoted = (rng.random((week[-1] + 1, grid.products)) < 0.08)[:, grid.product]
    display = promoted & (rng.random(promoted.shape) < 0.6)
    unbuilt = display & (rng.random(promoted.shape) < 0.25)
    display_lift = rng.uniform(1.8, 3, grid.products)[grid.product]
    lift = np.where(promoted, 1.3, 1.0) * np.where(display & ~unbuilt, display_lift, 1.0)
    return _Offers(promoted[week], display[week], unbuilt[week], lift[week])


def _faults(rng: np.random.Generator, grid: _SeriesGrid, faults: float, neglect: np.ndarray) -> _Faults:
    def spells(count: int, start: np.ndarray | float, length: float) -> np.ndarray:
        """True inside spells that begin with the daily chance `start` and last about `length` days."""
        left = np.zeros(count)
        inside = np.zeros((len(grid.dates), count), bool)
        for today in inside:
            begins = (left <= 0) & (rng.random(count) < start)
            left = np.where(begins, np.ceil(rng.gamma(3, length / 3, count)), left - 1)
            today[:] = left > 0
        return inside

    lane = grid.dc * grid.products + grid.product
    series = len(neglect)
    return _Faults(
        dc_out=spells(lane.max() + 1, 0.003 * faults, 18)[:, lane],
        blocked=spells(series, 0.001 * faults * neglect, 35),
        reset=spells(series, 0.0005 * faults, 45),
        unpacked=spells(series, 0.005 * faults * neglect, 9),
        dropped=spells(series, 0.0008 * faults, 30),
        shrink=0.002 * faults * neglect,
    )


def _trade(
    rng: np.random.Generator,
    grid: _SeriesGrid,
    mean: np.ndarray,
    demand: np.ndarray,
    offers: _Offers,
    faults: _Faults,
    lead: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, pd.DataFrame]:
    """Play the days through: units sold, book stock, the true states, and the orders."""
    days, series = demand.shape
    pack = rng.choice([6, 12], grid.products)[grid.product]
    facing = np.ceil(3 * mean + 2)
    shelf = facing.copy()
    back = np.ceil(7 * mean)
    book = shelf + back
    days_reset = np.zeros(series)
    due = np.full(series, -1)
    ordered = np.zeros(series)
    ordered_on = np.zeros(series, int)
    sold, on_hand, state = (np.zeros(demand.shape, "int32") for _ in range(3))
    calendar = grid.dates.date
    orders = []

    def record(at: np.ndarray, **delivery: object) -> None:
        placed = {"ordered_on": calendar[ordered_on[at]], "ordered_units": ordered[at]}
        orders.append(pd.DataFrame({**grid.ids(at), **placed, **delivery}))

    for day in range(days):
        reset = faults.reset[day]
        blocked = faults.blocked[day]
        dc_out = faults.dc_out[day]
        # The morning's deliveries go to the back.
        at = np.flatnonzero(due == day)
        received = np.where(dc_out[at], 0, ordered[at])
        record(at, received_on=calendar[day], received_units=received)
        back[at] = back[at] + received
        book[at] = book[at] + received
        due[at] = -1

        # Stock vanishes, or a reset clears it away. Then the shelf is filled from the back.
        shrunk = rng.random(series) < faults.shrink
        shelf = np.select([reset, shrunk], [0, shelf // 2], shelf)
        back = np.where(reset | shrunk, 0, back)
        room = facing * offers.lift[day] // 1 + demand[day] - shelf
        packed_out = np.where(faults.unpacked[day], 0, np.clip(room, 0, back))
        shelf = shelf + packed_out
        back = back - packed_out

        # The state is read off the shelf as the doors open.
        bare = shelf == 0
        first_that_fits = {
            "not_carried": reset,
            "backroom": bare & (back > 0),
            "not_orderable": bare & blocked,
            "dc_oos": bare & dc_out,
            "shelf_oos": bare,
            "display_not_built": offers.unbuilt[day],
            "demand_drop": faults.dropped[day],
        }
        state[day] = np.select(list(first_that_fits.values()), [STATES.index(name) for name in first_that_fits])
        sold[day] = np.minimum(demand[day], shelf)
        shelf = shelf - sold[day]
        book = book - sold[day]

        # Only a count brings the books back to the truth.
        days_reset = np.where(reset, days_reset + 1, 0)
        counted = np.where(reset, days_reset == _WRITTEN_OFF_AFTER, rng.random(series) < _COUNT_CHANCE)
        on_hand[day] = book = np.where(counted, shelf + back, book)

        # Order by the books: below the lead time's demand and three days more, up to nine days more.
        planned = mean * np.where(offers.display[min(day + lead, days - 1)] | offers.display[day], 2.5, 1)
        wants = (due < 0) & (book <= planned * (lead + 3) + 1) & ~blocked & ~reset
        ordered = np.where(wants, np.ceil((planned * (lead + 9) + 2 - book) / pack) * pack, ordered)
        ordered_on = np.where(wants, day, ordered_on)
        due = np.where(wants, day + np.maximum(1, lead + rng.integers(-1, 2, series)), due)
    record(np.flatnonzero(due >= 0))
    return sold, on_hand, state, pd.concat(orders, ignore_index=True)


def _reports(
    rng: np.random.Generator, grid: _SeriesGrid, state: np.ndarray, coverage: float, reliability: float
) -> pd.DataFrame:
    """Half of the wrong reports see only a full or an empty shelf; the others name any other state."""
    superficial = rng.random(state.shape) < 0.5
    full = STATES.index("healthy")
    empty = STATES.index("shelf_oos")
    any_other = (state + rng.integers(1, len(STATES), state.shape)) % len(STATES)
    wrong = np.where(superficial, np.where(state == empty, full, empty), any_other)
    said = np.where(rng.random(state.shape) < reliability, state, wrong)
    reports = grid.rows(rng.random(state.shape) < coverage, finding=said)
    source = rng.choice(["merchandiser", "store", "warehouse"], len(reports), p=[0.7, 0.2, 0.1])
    return reports.assign(finding=np.array(FINDINGS)[reports.finding], source=source)
