"""What is known as a day begins, and bears on how the shelf moves that day.

Each axis sorts the days into a few classes. The edges are plain ladders: what a class does to the odds is learned.
"""

from enum import IntEnum

import numpy as np
import pandas as pd

from endcap.shelf_state.model.calendar import WEEK
from endcap.shelf_state.model.demand import STOPPED_CATEGORY, BaseDemand
from endcap.shelf_state.model.facts import YEAR_AGO_DAYS
from endcap.shelf_state.model.grids import bin_of, day_numbers, running_sum, yesterday
from endcap.shelf_state.model.levels import DRIFTS, Forecast
from endcap.shelf_state.model.shelves import Shelves


class Books(IntEnum):
    """What the stock on the books says as the day begins."""

    UNKNOWN = 0
    OUT = 1
    DELIVERY = 2
    STOCK = 3  # and one more for each of the `COVER_DAYS` that the stock outlasts


class YesterdaySales(IntEnum):
    """How the day before went. A shelf runs bare by selling, so this bears on today."""

    UNKNOWN = 0
    NO_SALE = 1
    SALE = 2
    BIG_SALE = 3


class DisplayDay(IntEnum):
    """Where a day stands in a planned display."""

    NONE = 0
    STARTS = 1
    CONTINUES = 2


class EndSign(IntEnum):
    """The signs that the product's run or season may be over."""

    NONE = 0
    SELLS_ELSEWHERE = 1
    STOPPED_LAST_YEAR = 2
    HARDLY_SOLD = 3
    SEASON_OVER = 4  # by the catalogue, or because the whole category has all but stopped
    STOPPED_EVERYWHERE = 5


# The edges between the classes of each axis.
COVER_DAYS = (2, 4, 8, 16)  # the days of usual demand that the book stock would last
PACES = (2.0, 6.0)  # purchases a day
GAP_SHARES = (0.005, 0.02, 0.06)  # of the days on which a sale was due
SELL_OUT_SHARES = (0.15, 0.3, 0.5)  # of the days, or of the stores, with till times
SISTER_SHARES = (0.03, 0.1, 0.3, 0.6)  # of the distribution centre's other stores, that look bare

# The number of classes on each axis. Edges make one class more than there are edges, and "unknown" may be another.
AXES = {
    "books": Books.STOCK + len(COVER_DAYS) + 1,
    "yesterday": len(YesterdaySales),
    "pace": len(PACES) + 1,
    "drift": len(DRIFTS) + 1,
    "display": len(DisplayDay),
    "gaps": len(GAP_SHARES) + 1,
    "sell_outs": len(SELL_OUT_SHARES) + 2,
    "sister_sell_outs": len(SELL_OUT_SHARES) + 2,
    "sisters": len(SISTER_SHARES) + 2,
    "end_sign": len(EndSign),
}

RECORD_KEPT = np.float32(0.97)  # A shelf's record fades by this factor a day.
RECORD_PRIOR_DAYS = 15  # The product's record in its other stores weighs as much as so many days of the shelf's own.
SALE_DUE = 0.9  # From this chance of a sale, a day without one is a gap.
BIG_SALE = 1.5  # A day is big if its purchases exceed so many times the usual ones by more than one.
FEW_SALE_DAYS = 5  # A product with no more days of sales than this has hardly sold.
SEASON_END_DAYS = 28  # A silence this long at this time last year was the end of a season.
STOPPED_SHARE = 0.7  # Once this share of its other stores look bare, a product has stopped everywhere.


class Circumstances:
    """The distinct combinations of classes that occur, and each day's place among them.

    Far fewer occur than there are days, so the moves are worked out once for each of the `codes`. `of_day` is series
    by days, and points into them. A day that is not tracked has the code 0.
    """

    def __init__(self, classes: dict[str, np.ndarray], tracked: np.ndarray) -> None:
        # A code is a number with one digit for each axis.
        code = np.zeros(tracked.shape, np.int32)
        for axis, size in AXES.items():
            code *= size
            code += classes[axis]
        code *= tracked
        places, self.codes = pd.factorize(code.ravel())
        self.of_day = places.astype(np.int32).reshape(tracked.shape)


def classes_of(codes: np.ndarray) -> dict[str, np.ndarray]:
    """By axis, the class that each of the codes stands for."""
    digits = np.unravel_index(codes, tuple(AXES.values()))
    return dict(zip(AXES, digits, strict=True))


def classify(shelves: Shelves, demand: BaseDemand, forecast: Forecast, sold_out: np.ndarray) -> dict[str, np.ndarray]:
    """By axis, each day's class. `sold_out` is a first chance of a sell-out, or NaN without till times."""
    # Each flag that holds moves the day on by one class.
    big_sale = demand.purchases > BIG_SALE * forecast.usual + 1
    sales = (np.int8(YesterdaySales.NO_SALE) + shelves.sold + big_sale) * shelves.watched

    # A gap is plain to see only where a sale was all but certain, and came the day before.
    sold_yesterday = yesterday(shelves.sold, False)
    sale_due = shelves.watched & sold_yesterday & (forecast.any_sale > SALE_DUE)
    gaps = _record(shelves, forecast.any_sale - shelves.sold, sale_due, neutral=0)
    return {
        "books": _books(shelves, demand),
        "yesterday": yesterday(sales, YesterdaySales.UNKNOWN),
        "pace": bin_of(demand.plain, PACES)[:, None],
        "drift": bin_of(demand.drift, DRIFTS)[:, None],
        "display": shelves.display * (np.int8(DisplayDay.STARTS) + yesterday(shelves.display, False)),
        "gaps": bin_of(gaps, GAP_SHARES),
        "sisters": _among_sisters(shelves, forecast.bare, shelves.watched, SISTER_SHARES),
        "end_sign": _end_signs(shelves, demand, forecast),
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
        "sell_outs": (1 + bin_of(record, SELL_OUT_SHARES)) * timed.any(axis=1, keepdims=True),
        "sister_sell_outs": _among_sisters(shelves, sold_out, timed, SELL_OUT_SHARES),
    }


def _books(shelves: Shelves, demand: BaseDemand) -> np.ndarray:
    """Series by days: each day's class of `Books`. Later rules overrule earlier ones."""
    book = shelves.opening_book
    cover_days = book / (demand.plain * demand.units_per_purchase)[:, None]
    books = np.int8(Books.STOCK) + bin_of(cover_days, COVER_DAYS)
    books[book <= 0] = Books.OUT
    books[np.isnan(book) | yesterday(shelves.books_wrong, False)] = Books.UNKNOWN
    books[shelves.delivered] = Books.DELIVERY
    return books


def _record(shelves: Shelves, events: np.ndarray, days: np.ndarray, neutral: float) -> np.ndarray:
    """The share of the shelf's recent `days` that had the event, pulled towards the share in the other stores.

    Arrays are series by days, and no day is part of its own record. `neutral` stands in for missing other stores.
    """
    events = events * days
    days = days.astype(np.float32)
    events_elsewhere = shelves.in_other_stores(events.sum(axis=1))
    days_elsewhere = shelves.in_other_stores(days.sum(axis=1))
    share_elsewhere = events_elsewhere + RECORD_PRIOR_DAYS * neutral
    share_elsewhere /= days_elsewhere + RECORD_PRIOR_DAYS
    prior_events = RECORD_PRIOR_DAYS * share_elsewhere[:, None]

    kept = np.full(shelves.shape, RECORD_KEPT)
    recent_events = yesterday(running_sum(events, kept), 0)
    recent_days = yesterday(running_sum(days, kept), 0)
    return (recent_events + prior_events) / (recent_days + RECORD_PRIOR_DAYS)


def _among_sisters(shelves: Shelves, chances: np.ndarray, days: np.ndarray, edges: tuple[float, ...]) -> np.ndarray:
    """The class of the day's mean chance in the distribution centre's other stores; 0 if there are none."""
    stores = shelves.in_sister_stores(days)
    share = shelves.in_sister_stores(chances * days) / (stores + 1)
    return (np.int8(1) + bin_of(share, edges)) * (stores > 0)


def _end_signs(shelves: Shelves, demand: BaseDemand, forecast: Forecast) -> np.ndarray:
    """Series by days: each day's `EndSign`. Later signs overrule earlier ones."""
    stores = shelves.in_other_stores(shelves.watched)
    stopped = shelves.in_other_stores(forecast.bare * shelves.watched)
    selling_elsewhere = stopped < STOPPED_SHARE * stores
    stopped_everywhere = ~selling_elsewhere & (stores > 0)

    sale_days = np.cumsum(shelves.sold, axis=1, dtype=np.int16)
    hardly_sold = (sale_days > 0) & (sale_days <= FEW_SALE_DAYS)

    # A category that is silent in one week stopped some time in the week before.
    category_stopped = demand.category < STOPPED_CATEGORY
    category_stopped[:, :-WEEK] |= category_stopped[:, WEEK:].copy()
    past_season = day_numbers(shelves.sold) > shelves.season_ends_on[:, None]

    end_sign = np.zeros(shelves.shape, np.int8)
    end_sign[selling_elsewhere] = EndSign.SELLS_ELSEWHERE
    end_sign[_stopped_last_year(shelves), -SEASON_END_DAYS:] = EndSign.STOPPED_LAST_YEAR
    end_sign[hardly_sold & (stores == 0)] = EndSign.HARDLY_SOLD
    end_sign[category_stopped] = EndSign.SEASON_OVER
    end_sign[past_season] = EndSign.SEASON_OVER
    end_sign[stopped_everywhere] = EndSign.STOPPED_EVERYWHERE
    return end_sign


def _stopped_last_year(shelves: Shelves) -> np.ndarray:
    """By series: the product sold until about this time last year, and then nowhere, although the stores traded."""
    first = shelves.shape[1] - YEAR_AGO_DAYS[1]
    if first < 0:
        return np.zeros(shelves.shape[0], bool)
    after = slice(first, first + SEASON_END_DAYS)
    trading_days = (shelves.traffic[:, after] > 0).sum(axis=1)
    traded = trading_days > SEASON_END_DAYS / 2
    sold_before = shelves.sales_a_year_ago > 2 * FEW_SALE_DAYS
    silent_after = shelves.product_total(shelves.sold[:, after]) == 0
    return sold_before & traded & silent_after
