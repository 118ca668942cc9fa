"""P(data | state): what sales, books, orders and the other stores say about each day.

Every piece of evidence is a log-likelihood per phase, and they add up. To bring in a new kind, write a function that
names each day's situation and outcome, and give `@clue` the believed chances of the outcomes. They are then learned.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d

from endcap.running.compiled import kernel
from endcap.shelf_state.demand import Demand
from endcap.shelf_state.shelves import Shelves, yesterday
from endcap.shelf_state.states import BARE, PHASES, SHELF_OF, STOCKED, SUPPLY_OF, Shelf, Supply, members

# The chance of a sale from a bare shelf, as when a unit turns up in another aisle.
STRAY_SALE = 1e-4
ODD_SILENCE = -np.log(0.02)  # a run without sales that a stocked shelf has once in fifty times
# A day's symbol is twice its situation, plus 1 if the thing happened. So the first two say nothing.
SILENT_SYMBOLS = 2
PRIOR_SIGHTINGS = 5  # a prior weighs as much as this many sightings of its rarer outcome

Reader = Callable[[Shelves, Demand], tuple[np.ndarray, np.ndarray]]


@dataclass(frozen=True)
class Clue:
    """Something that happens or not on a day, with a chance that depends on the situation and the group of phases."""

    read: Reader  # each day's situation, counted from 1 with 0 for no evidence, and whether the thing happened
    groups: np.ndarray
    believed: np.ndarray  # situations by groups

    def symbols(self, shelves: Shelves, demand: Demand) -> np.ndarray:
        situation, happened = self.read(shelves, demand)
        return (2 * situation.astype(np.int8) + happened) * shelves.tracked

    def log_likelihood(self, chances: np.ndarray) -> np.ndarray:
        """Symbols by phases."""
        table = np.log(np.stack([1 - chances, chances], axis=1)).reshape(-1, chances.shape[1])[:, self.groups]
        return np.vstack([np.zeros((SILENT_SYMBOLS, PHASES)), table]).astype(np.float32)

    def learned(self, counts: np.ndarray) -> np.ndarray:
        """The chances that explain the expected `counts`, which are symbols by phases."""
        without, happened = (counts[SILENT_SYMBOLS + outcome :: 2] @ members(self.groups) for outcome in (0, 1))
        weight = PRIOR_SIGHTINGS / np.minimum(self.believed, 1 - self.believed)
        return (happened + weight * self.believed) / (happened + without + weight)


CLUES: list[Clue] = []


def clue(suspects: np.ndarray, chances: list[tuple[float, float]]) -> Callable[[Reader], Reader]:
    """`chances` has, for each situation, the chance in all other phases and the chance in the `suspects`."""

    def register(read: Reader) -> Reader:
        CLUES.append(Clue(read, suspects.astype(int), np.array(chances)))
        return read

    return register


@clue(np.isin(SHELF_OF, [Shelf.EMPTY, Shelf.RESET]), [(0.0005, 0.03)])
def book_written_off(shelves: Shelves, demand: Demand) -> tuple[np.ndarray, np.ndarray]:
    """A count found none of the stock that was on the books."""
    return (shelves.opening_book > 0) & np.isfinite(shelves.book) & ~shelves.sold, shelves.book <= 0


@clue(
    (SUPPLY_OF == Supply.BLOCKED) | (SHELF_OF == Shelf.RESET),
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
def order_placed(shelves: Shelves, demand: Demand) -> tuple[np.ndarray, np.ndarray]:
    """The books are high or low against those at which the store usually orders."""
    building = maximum_filter1d(shelves.promoted, 9, origin=-4, mode="constant")  # a promotion within eight days
    book, usual = shelves.book, _median(shelves.book, shelves.ordered & ~building)
    # Only a fall is news: books that were too high to order on yesterday still are.
    fell = book < shelves.opening_book
    due = [book <= 0, book <= usual, fell & (book <= 1.3 * usual + 1), building, fell]
    situation = np.select(due, [7, 6, 5, 4, 3], 2)
    situation[np.isnan(shelves.book) | shelves.books_wrong] = 1
    # A product that has never been ordered may come by another route, such as the supplier's own van.
    known = shelves.calendar.ordering[shelves.store] & shelves.ordered.any(axis=1, keepdims=True)
    return situation * (known & ~shelves.waiting), shelves.ordered


def _median(book: np.ndarray, days: np.ndarray) -> np.ndarray:
    """Each series' lower median over the chosen days, or 0."""
    books = np.sort(np.where(days, book, np.nan), axis=1)
    median = np.take_along_axis(books, np.maximum(np.isfinite(books).sum(axis=1, keepdims=True) - 1, 0) // 2, axis=1)
    return np.nan_to_num(median)


@clue(SUPPLY_OF == Supply.DC_OUT, [(0.02, 0.9)])
def delivery_cut(shelves: Shelves, demand: Demand) -> tuple[np.ndarray, np.ndarray]:
    """Less than half of an order arrived."""
    return shelves.cut | shelves.filled, shelves.cut


@clue(SUPPLY_OF == Supply.DC_OUT, [(0.02, 0.9), (0.005, 0.95)])
def other_deliveries_cut(shelves: Shelves, demand: Demand) -> tuple[np.ndarray, np.ndarray]:
    """Most of the day's deliveries to the warehouse's other stores were cut. Situations: one delivery, and more."""
    cut, filled = shelves.in_other_stores(shelves.cut), shelves.in_other_stores(shelves.filled)
    return np.minimum(cut + filled, 2), cut > filled


@clue(SUPPLY_OF == Supply.DC_OUT, [(0.002, 0.06), (0.75, 0.95)])
def other_stores_silent(shelves: Shelves, demand: Demand) -> tuple[np.ndarray, np.ndarray]:
    """A third of the warehouse's other stores have stopped selling. Situations: not so yesterday, and so already.

    Deliveries tell the same story sooner, so this counts only for products without them.
    """
    stores, widespread = shelves.in_other_stores(shelves.watched), silent_elsewhere(shelves, demand) > 0
    no_deliveries = shelves.per_product((shelves.cut | shelves.filled).any(axis=1))[:, None] == 0
    return (np.int8(1) + yesterday(widespread, False)) * ((stores >= 2) & no_deliveries), widespread


def silent_elsewhere(shelves: Shelves, demand: Demand) -> np.ndarray:
    """How many of the warehouse's other stores are oddly long without a sale, where that is a third and two or more."""
    silent = shelves.in_other_stores(shelves.watched & (demand.silence > ODD_SILENCE))
    return silent * ((silent >= 2) & (3 * silent >= shelves.in_other_stores(shelves.watched)))


def sales_log_likelihood(shelves: Shelves, demand: Demand, drop_level: float) -> np.ndarray:
    """Series by days by conditions of the shelf: the negative binomial, less the terms that all conditions share."""
    shape, purchases = demand.shape[:, None], demand.purchases
    result = np.empty((*shelves.shape, len(Shelf)), np.float32)
    means = demand.expected, demand.without_display, demand.expected * np.float32(drop_level)
    selling, *others = (
        purchases * np.log((mean + 1e-9) / (mean + shape)) - shape * np.log1p(mean / shape) for mean in means
    )
    # Sales are only a lower bound on demand on a day that used up the stock, so few of them show no drop.
    sold_out = shelves.sold & shelves.sold_out
    result[..., Shelf.SELLING] = 0
    for shelf, other in zip(STOCKED[1:], others, strict=True):
        result[..., shelf] = np.where(sold_out, np.minimum(other - selling, 0), other - selling) * shelves.watched
    bare = np.where(shelves.sold, np.float32(np.log(STRAY_SALE)), -selling * shelves.watched)
    result[..., BARE[0] :] = bare[..., None]
    return result


@kernel
def add_evidence(total: np.ndarray, symbols: np.ndarray, log_likelihood: np.ndarray) -> None:
    for series in range(total.shape[0]):
        for day in range(total.shape[1]):
            symbol = symbols[series, day]
            if symbol >= SILENT_SYMBOLS:
                for phase in range(PHASES):
                    total[series, day, phase] += log_likelihood[symbol, phase]


@kernel
def count_symbols(counts: np.ndarray, symbols: np.ndarray, posterior: np.ndarray) -> None:
    for series in range(posterior.shape[0]):
        for day in range(posterior.shape[1]):
            symbol = symbols[series, day]
            if symbol >= SILENT_SYMBOLS:
                for phase in range(PHASES):
                    counts[symbol, phase] += posterior[series, day, phase]
