"""What is known as a day begins, and bears on how the shelf moves that day.

Each axis sorts the days into a few classes. The edges are plain ladders: what a class does to the odds is learned.
Arrays are series by days. A class that holds for all days of a series is a column.
"""

from enum import IntEnum

import numpy as np

from endcap.shelf_state.model.demand import BaseDemand
from endcap.shelf_state.model.ends import EndSign, end_signs
from endcap.shelf_state.model.forecast import Forecast
from endcap.shelf_state.model.grids import bin_of, distinct_combinations, running_sum, yesterday
from endcap.shelf_state.model.levels import DRIFTS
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


class Circumstances:
    """The distinct combinations of classes that occur, and each day's place among them.

    Far fewer occur than there are days, so the moves are worked out once for each combination.
    """

    def __init__(self, classes: dict[str, np.ndarray], tracked: np.ndarray) -> None:
        in_order = [classes[axis] for axis in AXES]
        codes, places = distinct_combinations(in_order, AXES.values(), tracked)
        self.codes = codes
        """By combination: a number that `classes_of` reads. Days that are not tracked have the code 0."""
        self.of_day = places
        """Series by days: the place in `codes`."""


def classes_of(codes: np.ndarray) -> dict[str, np.ndarray]:
    """By axis, the class that each of the codes stands for."""
    digits = np.unravel_index(codes, tuple(AXES.values()))
    return dict(zip(AXES, digits, strict=True))


def classify(shelves: Shelves, demand: BaseDemand, forecast: Forecast, sold_out: np.ndarray) -> dict[str, np.ndarray]:
    """By axis, each day's class. `sold_out` is a first chance of a sell-out, or NaN without till times."""
    return {
        "books": _books(shelves, demand),
        "yesterday": _yesterday_sales(shelves, demand, forecast),
        "pace": bin_of(demand.plain, PACES)[:, None],
        "drift": bin_of(demand.drift, DRIFTS)[:, None],
        "display": _display_days(shelves),
        "gaps": _gaps(shelves, forecast),
        "sisters": _among_sisters(shelves, forecast.bare, shelves.watched, SISTER_SHARES),
        "end_sign": end_signs(shelves, demand, forecast),
        **_sell_outs(shelves, sold_out),
    }


def _yesterday_sales(shelves: Shelves, demand: BaseDemand, forecast: Forecast) -> np.ndarray:
    """Each day's class of `YesterdaySales`."""
    big_sale = demand.purchases > BIG_SALE * forecast.usual + 1
    # Each flag that holds moves the day on by one class.
    sales = np.int8(YesterdaySales.NO_SALE) + shelves.sold + big_sale
    sales *= shelves.watched
    return yesterday(sales, YesterdaySales.UNKNOWN)


def _display_days(shelves: Shelves) -> np.ndarray:
    """Each day's class of `DisplayDay`."""
    planned_yesterday = yesterday(shelves.display, False)
    starts_or_continues = np.int8(DisplayDay.STARTS) + planned_yesterday
    return shelves.display * starts_or_continues


def _gaps(shelves: Shelves, forecast: Forecast) -> np.ndarray:
    """The class of the shelf's record of gaps: how much more often it failed to sell than chance would have it."""
    # A gap is plain to see only where a sale was all but certain, and came the day before.
    sale_due = forecast.any_sale > SALE_DUE
    sale_due &= shelves.watched
    sale_due &= yesterday(shelves.sold, False)

    shortfall = forecast.any_sale - shelves.sold
    record = _record(shelves, shortfall, sale_due, neutral=0)
    return bin_of(record, GAP_SHARES)


def _sell_outs(shelves: Shelves, sold_out: np.ndarray) -> dict[str, np.ndarray]:
    """What makes a sell-out likely: the shelf's record, and the other stores today. All 0 without times."""
    timed = np.isfinite(sold_out)
    if not timed.any():
        unknown = np.zeros(1, np.int8)
        return {"sell_outs": unknown, "sister_sell_outs": unknown}

    sold_out = np.nan_to_num(sold_out)
    record = _record(shelves, sold_out, timed, neutral=SELL_OUT_SHARES[0])
    record_class = 1 + bin_of(record, SELL_OUT_SHARES)
    ever_timed = timed.any(axis=1, keepdims=True)
    return {
        "sell_outs": record_class * ever_timed,
        "sister_sell_outs": _among_sisters(shelves, sold_out, timed, SELL_OUT_SHARES),
    }


def _books(shelves: Shelves, demand: BaseDemand) -> np.ndarray:
    """Each day's class of `Books`."""
    book = shelves.opening_book
    cover_days = book / demand.plain_units[:, None]
    unknown = np.isnan(book) | yesterday(shelves.books_wrong, False)

    # Later rules overrule earlier ones.
    books = np.int8(Books.STOCK) + bin_of(cover_days, COVER_DAYS)
    books[book <= 0] = Books.OUT
    books[unknown] = Books.UNKNOWN
    books[shelves.delivered] = Books.DELIVERY
    return books


def _record(shelves: Shelves, events: np.ndarray, days: np.ndarray, neutral: float) -> np.ndarray:
    """The share of the shelf's recent `days` that had the event, pulled towards the share in the other stores.

    No day is part of its own record. `neutral` stands in for missing other stores.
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
    """The class of the day's mean chance in the distribution centre's other stores; 0 if there are none.

    A store counts on its `days` only.
    """
    stores = shelves.in_sister_stores(days)
    affected = shelves.in_sister_stores(chances * days)
    share = affected / (stores + 1)  # One more store that is well keeps a lone sister from deciding.
    share_class = np.int8(1) + bin_of(share, edges)
    return share_class * (stores > 0)
