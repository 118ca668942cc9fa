"""P(data | state): what the books, the orders and the other stores say about each day.

Every piece of evidence is a likelihood by phase, and they multiply. To bring in a new kind, write a function that names
each day's situation and outcome, and give `@signal` the prior chances of the outcomes. They are then learned.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from endcap.shelf_state.model.forecast import Forecast
from endcap.shelf_state.model.grids import yesterday
from endcap.shelf_state.model.shelves import Shelves
from endcap.shelf_state.model.states import CONDITION_OF, PHASES, SUPPLY_OF, Condition, Supply, members

PRIOR_EVENTS = 5  # A prior weighs as much as so many days with its rarer outcome.
SURELY_BARE = 0.5  # From this chance by its sales alone, a store counts as having stopped.
PROMOTION_NOTICE_DAYS = 8  # A store orders for a promotion up to so many days ahead.
# A store usually orders at the median of its books on the days of its orders, and seldom above the second quantile.
REORDER_QUANTILES = (0.5, 0.95)
FEWEST_SILENT_SISTERS = 2  # One silent store says nothing about its distribution centre.

Reading = tuple[np.ndarray, np.ndarray]
"""Series by days: the situation, counted from 1 with 0 for no evidence, and whether the thing happened."""
Reader = Callable[[Shelves, Forecast], Reading]


@dataclass(frozen=True)
class Signal:
    """Something that happens or not on a day, with a chance that depends on the situation and the group of phases.

    A day's symbol is 0 for no evidence, and then counts on through the situations: not happened, happened.
    """

    read: Reader
    groups: np.ndarray
    """By phase: 1 where the thing is suspected to happen more or less often."""
    prior: np.ndarray
    """Situations by groups: the chance that it happens, before any learning."""

    @property
    def size(self) -> int:
        """The number of symbols."""
        return 1 + 2 * len(self.prior)

    def symbols(self, shelves: Shelves, forecast: Forecast) -> np.ndarray:
        """Series by days: each day's symbol."""
        situation, happened = self.read(shelves, forecast)
        situation = situation.astype(np.int8)
        not_happened = 2 * situation - 1
        is_evidence = shelves.tracked & (situation > 0)
        return (not_happened + happened) * is_evidence

    def likelihood(self, chances: np.ndarray) -> np.ndarray:
        """Symbols by phases, from `chances` that are situations by groups."""
        happens = chances[:, self.groups]
        table = np.ones((self.size, PHASES), np.float32)
        table[1::2] = 1 - happens
        table[2::2] = happens
        return table

    def learned(self, counts: np.ndarray) -> np.ndarray:
        """Situations by groups: the chances that explain the expected `counts`, which are symbols by phases."""
        by_group = counts @ members(self.groups)
        not_happened = by_group[1::2]
        happened = by_group[2::2]
        days = happened + not_happened

        rarer_outcome = np.minimum(self.prior, 1 - self.prior)
        prior_days = PRIOR_EVENTS / rarer_outcome
        return (happened + prior_days * self.prior) / (days + prior_days)


SIGNALS: list[Signal] = []
"""All that `@signal` has registered, in the order of this file."""


def signal(suspects: np.ndarray, chances: list[tuple[float, float]]) -> Callable[[Reader], Reader]:
    """Register a reader as a kind of evidence.

    suspects: by phase, whether the thing is more or less likely there than elsewhere.
    chances: for each situation, the prior chance in all other phases and that in the suspects.
    """

    def register(read: Reader) -> Reader:
        new = Signal(read, groups=suspects.astype(int), prior=np.array(chances))
        SIGNALS.append(new)
        return read

    return register


@signal(suspects=np.isin(CONDITION_OF, [Condition.EMPTY, Condition.RESET]), chances=[(0.0005, 0.03)])
def book_written_off(shelves: Shelves, forecast: Forecast) -> Reading:
    """A count found none of the stock that was on the books."""
    had_stock = (shelves.opening_book > 0) & np.isfinite(shelves.book)
    could_be_written_off = had_stock & ~shelves.sold
    return could_be_written_off, shelves.book <= 0


@signal(suspects=CONDITION_OF == Condition.SOLD_OUT, chances=[(0.0005, 0.7)])
def last_unit_sold(shelves: Shelves, forecast: Forecast) -> Reading:
    """The day's sales emptied the books."""
    books_known = np.isfinite(shelves.book) & ~shelves.books_wrong
    return shelves.sold & books_known, shelves.book == 0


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
def order_placed(shelves: Shelves, forecast: Forecast) -> Reading:
    """The store ordered the product. While it waits for an order, no further one is expected."""
    # A product that has never been ordered may come by another route, such as the supplier's own van.
    ever_ordered = shelves.ordered.any(axis=1, keepdims=True)
    orders_known = shelves.calendar.ordering[shelves.store] & ever_ordered
    could_order = orders_known & ~shelves.waiting
    return _ordering_situation(shelves) * could_order, shelves.ordered


def _ordering_situation(shelves: Shelves) -> np.ndarray:
    """Series by days: the class of `Ordering`. Books are high or low against those at which the store orders."""
    promotion_soon = shelves.promoted.copy()
    for days_ahead in range(1, PROMOTION_NOTICE_DAYS + 1):
        promotion_soon[:, :-days_ahead] |= shelves.promoted[:, days_ahead:]

    book = shelves.book
    usual_orders = shelves.ordered & ~promotion_soon
    reorder_point, early_point = _quantiles(book, usual_orders, REORDER_QUANTILES)
    # Only a fall is news: books that were too high to order on yesterday still are.
    fell = book < shelves.opening_book
    getting_low = fell & (book <= early_point)
    unknown = np.isnan(book) | shelves.books_wrong

    # Later rules overrule earlier ones.
    situation = np.int8(Ordering.HIGH_AND_STILL) + fell
    situation[promotion_soon] = Ordering.HIGH_BEFORE_PROMOTION
    situation[getting_low] = Ordering.GETTING_LOW
    situation[book <= reorder_point] = Ordering.LOW
    situation[book <= 0] = Ordering.EMPTY
    situation[unknown] = Ordering.BOOKS_UNKNOWN
    return situation


def _quantiles(book: np.ndarray, days: np.ndarray, shares: tuple[float, ...]) -> list[np.ndarray]:
    """For each share, a column: the quantile of each series' books over the chosen days, or 0 without any."""
    books = np.where(days, book, np.nan)
    books.sort(axis=1)  # NaN sorts last.
    known = np.isfinite(books).sum(axis=1, keepdims=True)
    last = np.maximum(known - 1, 0)
    quantiles = []
    for share in shares:
        place = np.rint(share * last).astype(int)
        quantile = np.take_along_axis(books, place, axis=1)
        quantiles.append(np.nan_to_num(quantile))
    return quantiles


@signal(suspects=SUPPLY_OF == Supply.DC_OUT, chances=[(0.02, 0.9)])
def delivery_cut(shelves: Shelves, forecast: Forecast) -> Reading:
    """Less than half of an order arrived."""
    return shelves.cut | shelves.filled, shelves.cut


@signal(suspects=SUPPLY_OF == Supply.DC_OUT, chances=[(0.02, 0.9), (0.005, 0.95)])
def sister_deliveries_cut(shelves: Shelves, forecast: Forecast) -> Reading:
    """Most of the day's deliveries to the centre's other stores were cut. Situations: one delivery, and more."""
    cut = shelves.in_sister_stores(shelves.cut)
    filled = shelves.in_sister_stores(shelves.filled)
    situation = np.minimum(cut + filled, 2)
    return situation, cut > filled


@signal(suspects=SUPPLY_OF == Supply.DC_OUT, chances=[(0.002, 0.06), (0.75, 0.95)])
def sisters_silent(shelves: Shelves, forecast: Forecast) -> Reading:
    """A third of the centre's other stores have stopped selling. Situations: not so yesterday, and so already.

    Deliveries tell the same story sooner, so this counts only for products without them.
    """
    widespread = silent_sisters(shelves, forecast.bare) > 0
    situation = np.int8(1) + yesterday(widespread, False)

    deliveries = shelves.product_total(shelves.cut | shelves.filled)
    sisters = shelves.in_sister_stores(shelves.watched)
    is_evidence = (sisters >= FEWEST_SILENT_SISTERS) & (deliveries == 0)[:, None]
    return situation * is_evidence, widespread


def silent_sisters(shelves: Shelves, bare: np.ndarray, days: slice = slice(None)) -> np.ndarray:
    """Series by the chosen days: how many of the centre's other stores look bare by their sales.

    It is 0 unless they are a third of those stores, and more than one. `bare` is that chance, by series and day.
    """
    watched = shelves.watched[:, days]
    looks_bare = bare[:, days] > SURELY_BARE
    silent = shelves.in_sister_stores(watched & looks_bare)
    sisters = shelves.in_sister_stores(watched)
    widespread = (silent >= FEWEST_SILENT_SISTERS) & (3 * silent >= sisters)
    return silent * widespread
