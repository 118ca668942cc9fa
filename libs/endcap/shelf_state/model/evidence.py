"""P(data | state): what the books, the orders and the other stores say about each day.

Every piece of evidence is a likelihood by phase, and they multiply. To bring in a new kind, write a function that names
each day's situation and outcome, and give `@signal` the believed chances of the outcomes. They are then learned.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np
from scipy.ndimage import maximum_filter1d

from endcap.shelf_state.model.grids import yesterday
from endcap.shelf_state.model.levels import Forecast
from endcap.shelf_state.model.shelves import Shelves
from endcap.shelf_state.model.states import CONDITION_OF, PHASES, SUPPLY_OF, Condition, Supply, members

PRIOR_SIGHTINGS = 5  # A prior weighs as much as so many sightings of its rarer outcome.
SURELY_BARE = 0.5  # From this chance by its sales alone, a store counts as having stopped.
PROMOTION_NOTICE_DAYS = 8  # A store orders for a promotion up to so many days ahead.

Reader = Callable[[Shelves, Forecast], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Signal:
    """Something that happens or not on a day, with a chance that depends on the situation and the group of phases.

    A day's symbol is 0 for no evidence, and then counts on through the situations: not happened, happened.
    """

    read: Reader
    """Gives each day's situation, counted from 1 with 0 for no evidence, and whether the thing happened."""
    groups: np.ndarray
    """By phase: 1 where the thing is suspected to happen more or less often."""
    believed: np.ndarray
    """Situations by groups."""

    @property
    def size(self) -> int:
        """The number of symbols."""
        return 1 + 2 * len(self.believed)

    def symbols(self, shelves: Shelves, forecast: Forecast) -> np.ndarray:
        """Series by days: each day's symbol."""
        situation, happened = self.read(shelves, forecast)
        situation = situation.astype(np.int8)
        not_happened = 2 * situation - 1
        is_evidence = shelves.tracked & (situation > 0)
        return (not_happened + happened) * is_evidence

    def likelihood(self, chances: np.ndarray) -> np.ndarray:
        """Symbols by phases."""
        table = np.ones((self.size, PHASES), np.float32)
        table[1::2] = 1 - chances[:, self.groups]
        table[2::2] = chances[:, self.groups]
        return table

    def learned(self, counts: np.ndarray) -> np.ndarray:
        """The chances that explain the expected `counts`, which are symbols by phases."""
        by_group = counts @ members(self.groups)
        without = by_group[1::2]
        happened = by_group[2::2]
        weight = PRIOR_SIGHTINGS / np.minimum(self.believed, 1 - self.believed)
        return (happened + weight * self.believed) / (happened + without + weight)


SIGNALS: list[Signal] = []


def signal(suspects: np.ndarray, chances: list[tuple[float, float]]) -> Callable[[Reader], Reader]:
    """`chances` has, for each situation, the chance in all other phases and the chance in the `suspects`."""

    def register(read: Reader) -> Reader:
        SIGNALS.append(Signal(read, suspects.astype(int), np.array(chances)))
        return read

    return register


@signal(np.isin(CONDITION_OF, [Condition.EMPTY, Condition.RESET]), [(0.0005, 0.03)])
def book_written_off(shelves: Shelves, forecast: Forecast) -> tuple[np.ndarray, np.ndarray]:
    """A count found none of the stock that was on the books."""
    had_stock = (shelves.opening_book > 0) & np.isfinite(shelves.book)
    return had_stock & ~shelves.sold, shelves.book <= 0


@signal(CONDITION_OF == Condition.SOLD_OUT, [(0.0005, 0.7)])
def last_unit_sold(shelves: Shelves, forecast: Forecast) -> tuple[np.ndarray, np.ndarray]:
    """The day's sales emptied the books."""
    return shelves.sold & np.isfinite(shelves.book) & ~shelves.books_wrong, shelves.book == 0


class Ordering(IntEnum):
    """The situations in which a store decides whether to order."""

    BOOKS_UNKNOWN = 1
    HIGH_AND_STILL = 2
    HIGH_AND_FALLING = 3
    HIGH_BEFORE_PROMOTION = 4
    GETTING_LOW = 5
    LOW = 6
    EMPTY = 7


# The daily chance of an order where the store can place one, and where it cannot.
ORDER_CHANCES = {
    Ordering.BOOKS_UNKNOWN: (0.08, 0.001),
    Ordering.HIGH_AND_STILL: (0.005, 0.0002),
    Ordering.HIGH_AND_FALLING: (0.03, 0.0005),
    Ordering.HIGH_BEFORE_PROMOTION: (0.05, 0.0005),
    Ordering.GETTING_LOW: (0.25, 0.001),
    Ordering.LOW: (0.4, 0.001),
    Ordering.EMPTY: (0.5, 0.001),
}
CANNOT_ORDER = (SUPPLY_OF == Supply.BLOCKED) | np.isin(CONDITION_OF, [Condition.RESET, Condition.ENDED])


@signal(CANNOT_ORDER, [ORDER_CHANCES[situation] for situation in Ordering])
def order_placed(shelves: Shelves, forecast: Forecast) -> tuple[np.ndarray, np.ndarray]:
    """The books are high or low against those at which the store usually orders."""
    # A product that has never been ordered may come by another route, such as the supplier's own van.
    ever_ordered = shelves.ordered.any(axis=1, keepdims=True)
    known = shelves.calendar.ordering[shelves.store] & ever_ordered

    # The origin moves the filter's window so that it begins on the day itself.
    promotion_soon = maximum_filter1d(
        shelves.promoted, PROMOTION_NOTICE_DAYS + 1, origin=-PROMOTION_NOTICE_DAYS // 2, mode="constant"
    )
    book = shelves.book
    usual_orders = shelves.ordered & ~promotion_soon
    reorder_point, early_point = _quantiles(book, usual_orders, (0.5, 0.95))
    # Only a fall is news: books that were too high to order on yesterday still are.
    fell = book < shelves.opening_book

    situation = np.int8(Ordering.HIGH_AND_STILL) + fell
    situation[promotion_soon] = Ordering.HIGH_BEFORE_PROMOTION
    situation[fell & (book <= early_point)] = Ordering.GETTING_LOW
    situation[book <= reorder_point] = Ordering.LOW
    situation[book <= 0] = Ordering.EMPTY
    situation[np.isnan(book) | shelves.books_wrong] = Ordering.BOOKS_UNKNOWN
    return situation * (known & ~shelves.waiting), shelves.ordered


def _quantiles(book: np.ndarray, days: np.ndarray, shares: tuple[float, ...]) -> list[np.ndarray]:
    """For each share, a column: the quantile of each series' books over the chosen days, or 0 without any."""
    books = np.sort(np.where(days, book, np.nan), axis=1)  # NaN sorts last.
    known = np.isfinite(books).sum(axis=1, keepdims=True)
    last = np.maximum(known - 1, 0)
    quantiles = []
    for share in shares:
        place = np.rint(share * last).astype(int)
        quantile = np.take_along_axis(books, place, axis=1)
        quantiles.append(np.nan_to_num(quantile))
    return quantiles


@signal(SUPPLY_OF == Supply.DC_OUT, [(0.02, 0.9)])
def delivery_cut(shelves: Shelves, forecast: Forecast) -> tuple[np.ndarray, np.ndarray]:
    """Less than half of an order arrived."""
    return shelves.cut | shelves.filled, shelves.cut


@signal(SUPPLY_OF == Supply.DC_OUT, [(0.02, 0.9), (0.005, 0.95)])
def sister_deliveries_cut(shelves: Shelves, forecast: Forecast) -> tuple[np.ndarray, np.ndarray]:
    """Most of the day's deliveries to the centre's other stores were cut. Situations: one delivery, and more."""
    cut = shelves.in_sister_stores(shelves.cut)
    filled = shelves.in_sister_stores(shelves.filled)
    return np.minimum(cut + filled, 2), cut > filled


@signal(SUPPLY_OF == Supply.DC_OUT, [(0.002, 0.06), (0.75, 0.95)])
def sisters_silent(shelves: Shelves, forecast: Forecast) -> tuple[np.ndarray, np.ndarray]:
    """A third of the centre's other stores have stopped selling. Situations: not so yesterday, and so already.

    Deliveries tell the same story sooner, so this counts only for products without them.
    """
    widespread = silent_sisters(shelves, forecast.bare) > 0
    no_deliveries = shelves.product_total(shelves.cut | shelves.filled) == 0
    known = (shelves.in_sister_stores(shelves.watched) >= 2) & no_deliveries[:, None]
    return (np.int8(1) + yesterday(widespread, False)) * known, widespread


def silent_sisters(shelves: Shelves, bare: np.ndarray, days: slice = slice(None)) -> np.ndarray:
    """How many of the centre's other stores look bare by their sales, where that is a third and two or more."""
    watched = shelves.watched[:, days]
    silent = shelves.in_sister_stores(watched & (bare[:, days] > SURELY_BARE))
    sisters = shelves.in_sister_stores(watched)
    widespread = (silent >= 2) & (3 * silent >= sisters)
    return silent * widespread
