"""P(data | state): what the books, the orders and the other stores say about each day.

Every piece of evidence is a likelihood by phase, and they multiply. To bring in a new kind, write a function that names
each day's situation and outcome, and give `@signal` the believed chances of the outcomes. They are then learned.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from endcap.shelf_state.model.grids import yesterday
from endcap.shelf_state.model.levels import Forecast
from endcap.shelf_state.model.shelves import Shelves
from endcap.shelf_state.model.states import PHASES, SHELF_OF, SUPPLY_OF, Shelf, Supply, members

PRIOR_SIGHTINGS = 5  # A prior weighs as much as so many sightings of its rarer outcome.
SURELY_BARE = 0.5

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
        return 1 + 2 * len(self.believed)

    def symbols(self, shelves: Shelves, forecast: Forecast) -> np.ndarray:
        situation, happened = self.read(shelves, forecast)
        situation = situation.astype(np.int8)
        return (2 * situation - 1 + happened) * (shelves.tracked & (situation > 0))

    def likelihood(self, chances: np.ndarray) -> np.ndarray:
        """Symbols by phases."""
        table = np.ones((self.size, PHASES), np.float32)
        table[1::2] = 1 - chances[:, self.groups]
        table[2::2] = chances[:, self.groups]
        return table

    def learned(self, counts: np.ndarray) -> np.ndarray:
        """The chances that explain the expected `counts`, which are symbols by phases."""
        by_group = counts @ members(self.groups)
        without, happened = by_group[1::2], by_group[2::2]
        weight = PRIOR_SIGHTINGS / np.minimum(self.believed, 1 - self.believed)
        return (happened + weight * self.believed) / (happened + without + weight)


SIGNALS: list[Signal] = []


def signal(suspects: np.ndarray, chances: list[tuple[float, float]]) -> Callable[[Reader], Reader]:
    """`chances` has, for each situation, the chance in all other phases and the chance in the `suspects`."""

    def register(read: Reader) -> Reader:
        SIGNALS.append(Signal(read, suspects.astype(int), np.array(chances)))
        return read

    return register


@signal(np.isin(SHELF_OF, [Shelf.EMPTY, Shelf.RESET]), [(0.0005, 0.03)])
def book_written_off(shelves: Shelves, forecast: Forecast) -> tuple[np.ndarray, np.ndarray]:
    """A count found none of the stock that was on the books."""
    had_stock = (shelves.opening_book > 0) & np.isfinite(shelves.book)
    return had_stock & ~shelves.sold, shelves.book <= 0


@signal(SHELF_OF == Shelf.SOLD_OUT, [(0.0005, 0.7)])
def last_unit_sold(shelves: Shelves, forecast: Forecast) -> tuple[np.ndarray, np.ndarray]:
    """The day's sales emptied the books."""
    return shelves.sold & np.isfinite(shelves.book) & ~shelves.books_wrong, shelves.book == 0


@signal(
    (SUPPLY_OF == Supply.BLOCKED) | np.isin(SHELF_OF, [Shelf.RESET, Shelf.ENDED]),
    [
        (0.08, 0.001),  # 1: books unknown
        (0.005, 0.0002),  # 2: high and still
        (0.03, 0.0005),  # 3: high and falling
        (0.05, 0.0005),  # 4: high before a promotion
        (0.25, 0.001),  # 5: getting low
        (0.4, 0.001),  # 6: low
        (0.5, 0.001),  # 7: empty
    ],
)
def order_placed(shelves: Shelves, forecast: Forecast) -> tuple[np.ndarray, np.ndarray]:
    """The books are high or low against those at which the store usually orders."""
    # A product that has never been ordered may come by another route, such as the supplier's own van.
    known = shelves.calendar.ordering[shelves.store] & shelves.ordered.any(axis=1, keepdims=True)
    book = shelves.book
    promotion_soon = maximum_filter1d(shelves.promoted, 9, origin=-4, mode="constant")  # within eight days
    usual_orders = shelves.ordered & ~promotion_soon
    reorder_point, early_point = _quantiles(book, usual_orders, (0.5, 0.95))
    # Only a fall is news: books that were too high to order on yesterday still are.
    fell = book < shelves.opening_book

    situation = np.int8(2) + fell
    situation[promotion_soon] = 4
    situation[fell & (book <= early_point)] = 5
    situation[book <= reorder_point] = 6
    situation[book <= 0] = 7
    situation[np.isnan(book) | shelves.books_wrong] = 1
    return situation * (known & ~shelves.waiting), shelves.ordered


def _quantiles(book: np.ndarray, days: np.ndarray, shares: tuple[float, ...]) -> list[np.ndarray]:
    """Of each series' books over the chosen days, or 0 without any."""
    books = np.sort(np.where(days, book, np.nan), axis=1)
    last = np.maximum(np.isfinite(books).sum(axis=1, keepdims=True) - 1, 0)
    return [np.nan_to_num(np.take_along_axis(books, np.rint(share * last).astype(int), axis=1)) for share in shares]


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
    return silent * ((silent >= 2) & (3 * silent >= shelves.in_sister_stores(watched)))
