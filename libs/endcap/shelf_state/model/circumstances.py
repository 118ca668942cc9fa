"""What is known as a day begins, and bears on how the shelf moves that day.

Each axis sorts the days into a few classes. The edges are plain ladders: what a class does to the odds is learned.
"""

from enum import IntEnum

import numpy as np
import pandas as pd

from endcap.shelf_state.model.calendar import WEEK
from endcap.shelf_state.model.demand import STOPPED_CATEGORY, Demand
from endcap.shelf_state.model.facts import YEAR_AGO_DAYS
from endcap.shelf_state.model.grids import day_numbers, rung, running_sum, yesterday
from endcap.shelf_state.model.levels import DRIFTS, Forecast
from endcap.shelf_state.model.shelves import Shelves


class Books(IntEnum):
    UNKNOWN = 0
    OUT = 1
    DELIVERY = 2
    STOCK = 3  # and one more for each of the `COVER_DAYS` that the stock outlasts


class Yesterday(IntEnum):
    UNKNOWN = 0
    NO_SALE = 1
    SALE = 2
    BIG_SALE = 3


class Display(IntEnum):
    NONE = 0
    STARTS = 1
    CONTINUES = 2


class Outlook(IntEnum):
    """The signs that the product's run or season may be over."""

    NONE = 0
    SELLS_ELSEWHERE = 1
    STOPPED_LAST_YEAR = 2
    HARDLY_SOLD = 3
    SEASON_OVER = 4  # by the catalogue, or because the whole category has all but stopped
    STOPPED_EVERYWHERE = 5


COVER_DAYS = (2, 4, 8, 16)
PACES = (2.0, 6.0)  # purchases a day
GAP_SHARES = (0.005, 0.02, 0.06)
SELL_OUT_SHARES = (0.15, 0.3, 0.5)
SISTER_SHARES = (0.03, 0.1, 0.3, 0.6)

AXES = {
    "books": Books.STOCK + len(COVER_DAYS) + 1,
    "yesterday": len(Yesterday),
    "pace": len(PACES) + 1,
    "drift": len(DRIFTS) + 1,
    "display": len(Display),
    "gaps": len(GAP_SHARES) + 1,
    "sell_outs": len(SELL_OUT_SHARES) + 2,
    "sister_sell_outs": len(SELL_OUT_SHARES) + 2,
    "sisters": len(SISTER_SHARES) + 2,
    "outlook": len(Outlook),
}

RECORD_KEPT = np.float32(0.97)  # A shelf's record fades by this factor a day.
RECORD_PRIOR_DAYS = 15  # The product's record in its other stores weighs as much as so many days of the shelf's own.
SALE_DUE = 0.9
FEW_SALE_DAYS = 5
SEASON_END_DAYS = 28
STOPPED_SHARE = 0.7


class Circumstances:
    """The distinct combinations of classes that occur, and each day's place among them."""

    def __init__(self, classes: dict[str, np.ndarray], tracked: np.ndarray) -> None:
        code = np.zeros(tracked.shape, np.int32)
        for axis, size in AXES.items():
            code *= size
            code += classes[axis]
        places, self.codes = pd.factorize((code * tracked).ravel())
        self.of_day = places.astype(np.int32).reshape(tracked.shape)


def classes_of(codes: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(AXES, np.unravel_index(codes, tuple(AXES.values())), strict=True))


def classify(shelves: Shelves, demand: Demand, forecast: Forecast, sold_out: np.ndarray) -> dict[str, np.ndarray]:
    """By axis, each day's class. `sold_out` is a first chance of a sell-out, or NaN without till times."""
    big_sale = demand.purchases > 1.5 * forecast.usual + 1
    sales = (np.int8(Yesterday.NO_SALE) + shelves.sold + big_sale) * shelves.watched
    # A gap is plain to see only where a sale was all but certain, and came the day before.
    sale_due = shelves.watched & yesterday(shelves.sold, False) & (forecast.any_sale > SALE_DUE)
    gaps = _record(shelves, forecast.any_sale - shelves.sold, sale_due, 0)
    return {
        "books": _books(shelves, demand),
        "yesterday": yesterday(sales, Yesterday.UNKNOWN),
        "pace": rung(demand.plain, PACES)[:, None],
        "drift": rung(demand.drift, DRIFTS)[:, None],
        "display": shelves.display * (np.int8(Display.STARTS) + yesterday(shelves.display, False)),
        "gaps": rung(gaps, GAP_SHARES),
        "sisters": _among_sisters(shelves, forecast.bare, shelves.watched, SISTER_SHARES),
        "outlook": _outlook(shelves, demand, forecast),
        **_by_the_hours(shelves, sold_out),
    }


def _by_the_hours(shelves: Shelves, sold_out: np.ndarray) -> dict[str, np.ndarray]:
    """What makes a sell-out likely: the shelf's record, and the other stores today. All 0 without times."""
    timed = np.isfinite(sold_out)
    if not timed.any():
        return dict.fromkeys(["sell_outs", "sister_sell_outs"], np.zeros(1, np.int8))
    sold_out = np.nan_to_num(sold_out)
    record = _record(shelves, sold_out, timed, SELL_OUT_SHARES[0])
    return {
        "sell_outs": (1 + rung(record, SELL_OUT_SHARES)) * timed.any(axis=1, keepdims=True),
        "sister_sell_outs": _among_sisters(shelves, sold_out, timed, SELL_OUT_SHARES),
    }


def _books(shelves: Shelves, demand: Demand) -> np.ndarray:
    book = shelves.opening_book
    cover_days = book / (demand.plain * demand.units_per_purchase)[:, None]
    books = np.int8(Books.STOCK) + rung(cover_days, COVER_DAYS)
    books[book <= 0] = Books.OUT
    books[np.isnan(book) | yesterday(shelves.books_wrong, False)] = Books.UNKNOWN
    books[shelves.delivered] = Books.DELIVERY
    return books


def _record(shelves: Shelves, events: np.ndarray, days: np.ndarray, neutral: float) -> np.ndarray:
    """The share of the shelf's recent `days` that had the event, pulled towards the share in the other stores."""
    events = events * days
    days = days.astype(np.float32)
    elsewhere = shelves.in_other_stores(events.sum(axis=1)) + RECORD_PRIOR_DAYS * neutral
    elsewhere /= shelves.in_other_stores(days.sum(axis=1)) + RECORD_PRIOR_DAYS
    kept = np.full(shelves.shape, RECORD_KEPT)
    recent_events = yesterday(running_sum(events, kept), 0)
    recent_days = yesterday(running_sum(days, kept), 0)
    return (recent_events + RECORD_PRIOR_DAYS * elsewhere[:, None]) / (recent_days + RECORD_PRIOR_DAYS)


def _among_sisters(shelves: Shelves, chances: np.ndarray, days: np.ndarray, edges: tuple[float, ...]) -> np.ndarray:
    """The class of the day's mean chance in the distribution centre's other stores; 0 if there are none."""
    stores = shelves.in_sister_stores(days)
    share = shelves.in_sister_stores(chances * days) / (stores + 1)
    return (np.int8(1) + rung(share, edges)) * (stores > 0)


def _outlook(shelves: Shelves, demand: Demand, forecast: Forecast) -> np.ndarray:
    """Later signs overrule earlier ones."""
    stores = shelves.in_other_stores(shelves.watched)
    stopped = shelves.in_other_stores(forecast.bare * shelves.watched)
    selling_elsewhere = stopped < STOPPED_SHARE * stores
    sale_days = np.cumsum(shelves.sold, axis=1, dtype=np.int16)

    outlook = np.zeros(shelves.shape, np.int8)
    outlook[selling_elsewhere] = Outlook.SELLS_ELSEWHERE
    outlook[_stopped_last_year(shelves), -SEASON_END_DAYS:] = Outlook.STOPPED_LAST_YEAR
    outlook[(sale_days <= FEW_SALE_DAYS) & (sale_days > 0) & (stores == 0)] = Outlook.HARDLY_SOLD
    # A category that is silent in one week stopped some time in the week before.
    category_stopped = demand.category < STOPPED_CATEGORY
    category_stopped[:, :-WEEK] |= category_stopped[:, WEEK:].copy()
    outlook[category_stopped] = Outlook.SEASON_OVER
    outlook[day_numbers(outlook) > shelves.season_ends_on[:, None]] = Outlook.SEASON_OVER
    outlook[~selling_elsewhere & (stores > 0)] = Outlook.STOPPED_EVERYWHERE
    return outlook


def _stopped_last_year(shelves: Shelves) -> np.ndarray:
    """By series: the product sold until about this time last year, and then nowhere, although the stores traded."""
    first = shelves.shape[1] - YEAR_AGO_DAYS[1]
    if first < 0:
        return np.zeros(shelves.shape[0], bool)
    after = slice(first, first + SEASON_END_DAYS)
    traded = (shelves.traffic[:, after] > 0).sum(axis=1) > SEASON_END_DAYS / 2
    sold_before = shelves.sales_a_year_ago > 2 * FEW_SALE_DAYS
    return sold_before & traded & (shelves.product_total(shelves.sold[:, after]) == 0)
