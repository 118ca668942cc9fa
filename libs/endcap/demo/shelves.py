"""A simulated chain whose shelves fail in seven ways, seen through tills, book stock, orders and noisy reports.

    demand ~ Poisson(the series' mean x season x traffic x promotion x drop in demand x gamma noise)
    sales = min(demand, the units on the shelf)

The simulator moves units (delivery, pack-out, sale, shrink, count). A shelf's state is read off its stock, never drawn
from a chain of states, so a cause upstream counts only once the shelf is bare.

A series is one product in one store. The order of the random draws defines a seed's case.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from endcap.demo.case import LAST_DAY, Case, labels
from endcap.demo.shelf_events import (
    SeriesGrid,
    SimulatedFaults,
    SimulatedPromotions,
    draw_faults,
    draw_promotions,
    draw_usual_demand,
    promotion_rows,
)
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

_NOISE_SHAPE = 6
"""The shape of the gamma distribution, of mean 1, that scatters a series' daily demand."""
_CASE_SIZES = [6, 12]
"""A product is delivered in cases of one of these numbers of units."""
_REPORTERS = {"merchandiser": 0.7, "store": 0.2, "warehouse": 0.1}
"""Each source's share of the reports."""


@dataclass(frozen=True)
class _PlayedDays:
    """What came of the demand and the faults. The arrays are (day, series)."""

    sold: np.ndarray
    book_stock: np.ndarray
    """The units that the books show at the day's end, rightly or not."""
    state: np.ndarray
    """The true state's position in `STATES`."""
    orders: pd.DataFrame
    """The table `orders`."""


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
    """The inputs of shelf state. The truth is each day's `states`, and each series' whole `demand`, met or not.

    rate: the median series' daily units. `pull` multiplies it, by store and product.
    faults: scales every rate of failure. `neglect` scales those within a store further, by store.
    coverage: the daily chance that a series gets a report, which is right with the chance `reliability`.
    lead: the days from an order to its delivery.
    """
    rng = np.random.default_rng(seed)
    dates = pd.date_range(end=last_day, periods=days)
    grid = SeriesGrid(dates, stores, products)
    mean = _mean_demand(rng, grid, rate) * np.ravel(pull)
    neglect_by_series = np.broadcast_to(neglect, stores)[grid.store]

    usual = draw_usual_demand(rng, grid, mean)
    promotions = draw_promotions(rng, grid)
    drawn_faults = draw_faults(rng, grid, faults, neglect_by_series)
    demand = _demand(rng, usual * promotions.lift, drawn_faults.dropped)
    played = _play(rng, grid, mean, demand, promotions, drawn_faults, lead)
    reports = _reports(rng, grid, played.state, coverage, reliability)
    product_price = rng.uniform(1, 9, products).round(2)

    sold = played.sold
    always = np.ones(sold.shape, bool)
    inputs = {
        "daily_sales": grid.rows(sold > 0, units=sold, sales_value=sold * product_price[grid.product]),
        "inventory": grid.rows(always, on_hand=played.book_stock),
        "orders": played.orders,
        "promotions": promotion_rows(grid, promotions),
        "shelf_reports": reports,
        "stores": _store_rows(grid),
    }
    all_series = np.arange(len(mean))
    truth = {
        "states": grid.rows(always, state=played.state),
        "demand": pd.DataFrame({**grid.ids(all_series), "units": demand.sum(axis=0)}),
    }
    return Case(inputs, truth, last_day)


def _mean_demand(rng: np.random.Generator, grid: SeriesGrid, rate: float) -> np.ndarray:
    """(series): the units wanted on an ordinary day. Their median is about `rate`."""
    product_size = rng.lognormal(0, 0.9, grid.products)
    store_size = rng.lognormal(0, 0.35, grid.stores)
    local_taste = rng.lognormal(0, 0.3, grid.stores * grid.products)
    return rate * product_size[grid.product] * store_size[grid.store] * local_taste


def _demand(rng: np.random.Generator, without_drops: np.ndarray, dropped: np.ndarray) -> np.ndarray:
    """(day, series): the units that shoppers want, drawn around those expected."""
    series = dropped.shape[1]
    share_left_in_a_drop = rng.uniform(0.05, 0.3, series)
    expected = without_drops * np.where(dropped, share_left_in_a_drop, 1)
    expected *= rng.gamma(_NOISE_SHAPE, 1 / _NOISE_SHAPE, expected.shape)
    return rng.poisson(expected)


def _play(
    rng: np.random.Generator,
    grid: SeriesGrid,
    mean: np.ndarray,
    demand: np.ndarray,
    promotions: SimulatedPromotions,
    faults: SimulatedFaults,
    lead: int,
) -> _PlayedDays:
    """Move the stock through the days, in all series at once."""
    case_size = rng.choice(_CASE_SIZES, grid.products)
    stock = StoreStock(mean, case_size[grid.product], lead)
    sold = np.zeros(demand.shape, "int32")
    book_stock = np.zeros_like(sold)
    state = np.zeros_like(sold)
    calendar = grid.dates.date
    orders = []

    def order_rows(series: np.ndarray, **delivery: object) -> pd.DataFrame:
        """The latest order of each of these series, with the columns of its delivery if it has come."""
        placed = {
            "ordered_on": calendar[stock.ordered_on[series]],
            "ordered_units": stock.ordered[series],
        }
        return pd.DataFrame({**grid.ids(series), **placed, **delivery})

    for day in range(grid.days):
        # Before the doors open.
        reset = faults.reset[day]
        delivered, received = stock.receive(day, faults.dc_out[day])
        orders.append(order_rows(delivered, received_on=calendar[day], received_units=received))
        stock.lose(rng, faults.shrink, reset)
        stock.pack_out(demand[day], promotions.lift[day], faults.unpacked[day])
        state[day] = _state(stock, promotions, faults, day)

        sold[day] = stock.sell(demand[day])

        # After the close. A store orders more for a display that is planned today, or when the delivery comes.
        stock.count(rng, reset)
        book_stock[day] = stock.book
        delivery_day = min(day + lead, grid.days - 1)
        for_display = promotions.display[delivery_day] | promotions.display[day]
        may_order = ~faults.blocked[day] & ~reset
        stock.order(rng, day, for_display, may_order)

    still_open = np.flatnonzero(stock.has_open_order)
    orders.append(order_rows(still_open))
    return _PlayedDays(
        sold=sold,
        book_stock=book_stock,
        state=state,
        orders=pd.concat(orders, ignore_index=True),
    )


def _state(stock: StoreStock, promotions: SimulatedPromotions, faults: SimulatedFaults, day: int) -> np.ndarray:
    """Each series' position in `STATES`, read off the shelf as the doors open. Where none fits, it is healthy."""
    bare = stock.shelf == 0
    first_that_fits = {
        "not_carried": faults.reset[day],
        "backroom": bare & (stock.back > 0),
        "not_orderable": bare & faults.blocked[day],
        "dc_oos": bare & faults.dc_out[day],
        "shelf_oos": bare,
        "display_not_built": promotions.unbuilt[day],
        "demand_drop": faults.dropped[day],
    }
    conditions = list(first_that_fits.values())
    positions = [STATES.index(name) for name in first_that_fits]
    return np.select(conditions, positions)


def _reports(
    rng: np.random.Generator, grid: SeriesGrid, state: np.ndarray, coverage: float, reliability: float
) -> pd.DataFrame:
    """The table `shelf_reports`, from the true `state` by (day, series)."""
    said = _wrong_states(rng, state)
    is_right = rng.random(state.shape) < reliability
    said = np.where(is_right, state, said)
    is_reported = rng.random(state.shape) < coverage

    reports = grid.rows(is_reported, finding=said)
    shares = list(_REPORTERS.values())
    return reports.assign(
        finding=np.array(FINDINGS)[reports.finding],
        source=rng.choice(list(_REPORTERS), len(reports), p=shares),
    )


def _wrong_states(rng: np.random.Generator, state: np.ndarray) -> np.ndarray:
    """What a wrong report would say. Half of them see only a full or an empty shelf; the rest name any other state."""
    full = STATES.index("healthy")
    empty = STATES.index("shelf_oos")
    is_glance = rng.random(state.shape) < 0.5
    at_a_glance = np.where(state == empty, full, empty)
    any_other = (state + rng.integers(1, len(STATES), state.shape)) % len(STATES)
    return np.where(is_glance, at_a_glance, any_other)


def _store_rows(grid: SeriesGrid) -> pd.DataFrame:
    """The table `stores`, with each one's distribution centre."""
    dc_of_store = grid.dc[:: grid.products]  # That of its first series.
    dc_ids = labels("DC", grid.stores)
    return pd.DataFrame({"store_id": labels("S", grid.stores), "dc_id": dc_ids[dc_of_store]})
