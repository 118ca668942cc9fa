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
from endcap.demo.store_stock import StoreStock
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
"""What each multiplies demand by, from Monday."""
_NOISE_SHAPE = 6
"""Of the gamma distribution that scatters a series' daily demand."""
_PROMOTION_CHANCE = 0.08
"""For a product in a week."""
_DISPLAY_CHANCE = 0.6
"""That a store plans a display for a promotion."""
_UNBUILT_CHANCE = 0.25
_PROMOTION_LIFT = 1.3
_STORES_PER_DC = 20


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
        """The columns store_id and product_id for these series."""
        return {
            "store_id": pd.Categorical(labels("S", self.stores))[self.store[series]],
            "product_id": pd.Categorical(labels("P", self.products))[self.product[series]],
        }

    def rows(self, where: np.ndarray, **values: np.ndarray) -> pd.DataFrame:
        """A row for each day and series at which `where` is true, with a column for each of `values`."""
        day, series = np.nonzero(where)
        columns = {name: value[day, series] for name, value in values.items()}
        return pd.DataFrame({**self.ids(series), "date": self.dates.date[day], **columns})


@dataclass(frozen=True)
class _Offers:
    """Promotions, as days by series."""

    promoted: np.ndarray
    display: np.ndarray
    """Whether one was planned."""
    unbuilt: np.ndarray
    """Whether a planned display does not stand."""
    lift: np.ndarray
    """What the promotion and its display multiply demand by."""


@dataclass(frozen=True)
class _Faults:
    """Days by series: whether each fault is present, whether or not it has left the shelf bare."""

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
    product_size = rng.lognormal(0, 0.9, products)[grid.product]
    store_size = rng.lognormal(0, 0.35, stores)[grid.store]
    local_taste = rng.lognormal(0, 0.3, stores * products)
    mean = rate * product_size * store_size * local_taste * np.ravel(pull)

    usual = _usual_demand(rng, grid, mean)
    offers = _offers(rng, grid)
    failing = _faults(rng, grid, faults, np.broadcast_to(neglect, stores)[grid.store])
    left_in_a_drop = rng.uniform(0.05, 0.3, len(mean))
    expected = usual * offers.lift * np.where(failing.dropped, left_in_a_drop, 1)
    demand = rng.poisson(expected * rng.gamma(_NOISE_SHAPE, 1 / _NOISE_SHAPE, expected.shape))

    sold, on_hand, state, orders = _trade(rng, grid, mean, demand, offers, failing, lead)
    reports = _reports(rng, grid, state, coverage, reliability)
    price = rng.uniform(1, 9, products).round(2)[grid.product]

    always = np.ones(state.shape, bool)
    dc_of_store = grid.dc[::products]
    inputs = {
        "daily_sales": grid.rows(sold > 0, units=sold, sales_value=sold * price),
        "inventory": grid.rows(always, on_hand=on_hand),
        "orders": orders,
        "promotions": _promotion_rows(grid, offers),
        "shelf_reports": reports,
        "stores": pd.DataFrame({"store_id": labels("S", stores), "dc_id": labels("DC", stores)[dc_of_store]}),
    }
    all_series = np.arange(len(mean))
    wanted = pd.DataFrame({**grid.ids(all_series), "units": demand.sum(axis=0)})
    return Case(inputs, {"states": grid.rows(always, state=state), "demand": wanted}, last_day)


def _usual_demand(rng: np.random.Generator, grid: _SeriesGrid, mean: np.ndarray) -> np.ndarray:
    """Each series' `mean`, times its product's season, times its store's traffic on the day."""
    swing = rng.uniform(0, 0.3, grid.products)
    phase = rng.random(grid.products)
    share_of_year = grid.dates.day_of_year.to_numpy()[:, None] / 365
    season = 1 + swing * np.sin(2 * np.pi * (share_of_year + phase))
    weekday = _WEEKDAYS[grid.dates.day_of_week][:, None]
    traffic = weekday * rng.lognormal(0, 0.08, (len(grid.dates), grid.stores))
    return mean * season[:, grid.product] * traffic[:, grid.store]


def _offers(rng: np.random.Generator, grid: _SeriesGrid) -> _Offers:
    """Promotions last a week and reach all stores. Some stores plan a display, and a quarter of those never stand."""
    week = np.arange(len(grid.dates)) // 7
    # Until the last line, arrays are weeks by series.
    by_product = rng.random((week[-1] + 1, grid.products)) < _PROMOTION_CHANCE
    promoted = by_product[:, grid.product]
    display = promoted & (rng.random(promoted.shape) < _DISPLAY_CHANCE)
    unbuilt = display & (rng.random(promoted.shape) < _UNBUILT_CHANCE)
    display_lift = rng.uniform(1.8, 3, grid.products)[grid.product]
    from_promotion = np.where(promoted, _PROMOTION_LIFT, 1.0)
    from_display = np.where(display & ~unbuilt, display_lift, 1.0)
    lift = from_promotion * from_display
    return _Offers(promoted[week], display[week], unbuilt[week], lift[week])


def _promotion_rows(grid: _SeriesGrid, offers: _Offers) -> pd.DataFrame:
    """The table `promotions`. It shows the displays that were planned, whether or not they stood."""
    week_starts = np.arange(len(grid.dates)) % 7 == 0
    rows = grid.rows(offers.promoted & week_starts[:, None], display=offers.display)
    rows = rows.rename(columns={"date": "starts_on"})
    return rows.assign(ends_on=rows.starts_on + timedelta(6))


def _faults(rng: np.random.Generator, grid: _SeriesGrid, faults: float, neglect: np.ndarray) -> _Faults:
    """`neglect` is by series, and scales only the faults that a store causes itself."""

    def spells(count: int, start: np.ndarray | float, length: float) -> np.ndarray:
        """True inside spells that begin with the daily chance `start` and last about `length` days."""
        days_left = np.zeros(count)
        inside = np.zeros((len(grid.dates), count), bool)
        for today in inside:
            begins = (days_left <= 0) & (rng.random(count) < start)
            new_length = np.ceil(rng.gamma(3, length / 3, count))
            days_left = np.where(begins, new_length, days_left - 1)
            today[:] = days_left > 0
        return inside

    # A distribution centre runs out of a product for all its stores at once.
    lane = grid.dc * grid.products + grid.product
    series = len(neglect)
    return _Faults(
        dc_out=spells(lane.max() + 1, start=0.003 * faults, length=18)[:, lane],
        blocked=spells(series, start=0.001 * faults * neglect, length=35),
        reset=spells(series, start=0.0005 * faults, length=45),
        unpacked=spells(series, start=0.005 * faults * neglect, length=9),
        dropped=spells(series, start=0.0008 * faults, length=30),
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
    days = len(demand)
    stock = StoreStock(mean, pack=rng.choice([6, 12], grid.products)[grid.product], lead=lead)
    sold = np.zeros(demand.shape, "int32")
    on_hand = np.zeros_like(sold)
    state = np.zeros_like(sold)
    calendar = grid.dates.date
    orders = []

    def record(series: np.ndarray, **delivery: object) -> None:
        placed = {"ordered_on": calendar[stock.ordered_on[series]], "ordered_units": stock.ordered[series]}
        orders.append(pd.DataFrame({**grid.ids(series), **placed, **delivery}))

    for day in range(days):
        reset = faults.reset[day]
        delivered, received = stock.receive(day, faults.dc_out[day])
        record(delivered, received_on=calendar[day], received_units=received)
        stock.lose(rng, faults.shrink, reset)
        stock.pack_out(demand[day], offers.lift[day], faults.unpacked[day])

        state[day] = _state(stock, offers, faults, day)
        sold[day] = stock.sell(demand[day])
        stock.count(rng, reset)
        on_hand[day] = stock.book

        delivery_day = min(day + lead, days - 1)
        for_display = offers.display[delivery_day] | offers.display[day]
        stock.order(rng, day, for_display, may_order=~faults.blocked[day] & ~reset)
    record(np.flatnonzero(stock.due >= 0))  # The orders that are still open.
    return sold, on_hand, state, pd.concat(orders, ignore_index=True)


def _state(stock: StoreStock, offers: _Offers, faults: _Faults, day: int) -> np.ndarray:
    """Each series' position in `STATES`, read off the shelf as the doors open. Where none fits, it is healthy."""
    bare = stock.shelf == 0
    first_that_fits = {
        "not_carried": faults.reset[day],
        "backroom": bare & (stock.back > 0),
        "not_orderable": bare & faults.blocked[day],
        "dc_oos": bare & faults.dc_out[day],
        "shelf_oos": bare,
        "display_not_built": offers.unbuilt[day],
        "demand_drop": faults.dropped[day],
    }
    positions = [STATES.index(name) for name in first_that_fits]
    return np.select(list(first_that_fits.values()), positions)


def _reports(
    rng: np.random.Generator, grid: _SeriesGrid, state: np.ndarray, coverage: float, reliability: float
) -> pd.DataFrame:
    """Half of the wrong reports see only a full or an empty shelf; the others name any other state."""
    superficial = rng.random(state.shape) < 0.5
    full = STATES.index("healthy")
    empty = STATES.index("shelf_oos")
    any_other = (state + rng.integers(1, len(STATES), state.shape)) % len(STATES)
    at_a_glance = np.where(state == empty, full, empty)
    wrong = np.where(superficial, at_a_glance, any_other)
    said = np.where(rng.random(state.shape) < reliability, state, wrong)
    reports = grid.rows(rng.random(state.shape) < coverage, finding=said)
    source = rng.choice(["merchandiser", "store", "warehouse"], len(reports), p=[0.7, 0.2, 0.1])
    return reports.assign(finding=np.array(FINDINGS)[reports.finding], source=source)
