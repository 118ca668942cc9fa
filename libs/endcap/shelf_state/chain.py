"""P(state): how one day's phase leads to the next.

Supply moves first, by fixed odds. The odds of each move of the shelf are a product of factors, one for each
circumstance of the day: a shelf empties after a sale, far sooner when the books are low, and fills on a delivery.
This is a multinomial logit, fitted to expected counts of moves by iterative scaling under gamma priors.
"""

import math
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property

import numpy as np

from endcap.shelf_state.demand import Demand
from endcap.shelf_state.priors import Priors
from endcap.shelf_state.shelves import Shelves, yesterday
from endcap.shelf_state.states import BARE, PHASES, STOCKED, Shelf, Supply


class Books(IntEnum):
    """What the books say as the day begins."""

    UNKNOWN = 0
    OUT = 1
    DELIVERY = 2
    LOW = 3
    FAIR = 4
    AMPLE = 5


class Yesterday(IntEnum):
    UNKNOWN = 0
    NO_SALE = 1
    SALE = 2
    BIG_SALE = 3


class Display(IntEnum):
    NONE = 0
    STARTS = 1
    CONTINUES = 2


PACES = (0.3, 0.8, 2.0)  # purchases a day that part slow series from fast ones
AXES = {"books": len(Books), "yesterday": len(Yesterday), "pace": len(PACES) + 1, "display": len(Display)}
AXES_AND_SUPPLY = {**AXES, "supply": len(Supply)}
PRIOR_MOVES = 3  # a prior weighs as much as this many moves seen
# Resets and drops in demand come from outside, whatever the day is like. Left free, their factors drift to explain
# other gaps, since a reset on the day that the books run out looks just like a blocked order.
FIRM = np.where(np.isin(np.arange(len(Shelf)), [Shelf.RESET, Shelf.SLOW]), 100, 1)
SWEEPS = 4
RAREST = 1e-8  # no move is impossible, or a day's evidence could rule out every phase


def circumstances(shelves: Shelves, demand: Demand) -> np.ndarray:
    """Series by days: the number of each day's combination of the `AXES`."""
    usual, book = demand.usual[:, None], shelves.opening_book
    # Books are low under about three days' purchases, and ample over a week's. The extra purchases allow for chance.
    cover = book / demand.units_per_purchase[:, None]
    books = np.int16(Books.LOW) + (cover > 3 * usual + 2) + (cover > 7 * usual + 3)
    books[book <= 0] = Books.OUT
    books[np.isnan(book) | yesterday(shelves.books_wrong, False)] = Books.UNKNOWN
    books[shelves.delivered] = Books.DELIVERY
    books[~shelves.tracked] = Books.UNKNOWN
    big_sale = demand.purchases > 1.5 * usual + 1
    sales = (np.int16(Yesterday.NO_SALE) + shelves.sold + big_sale) * shelves.watched
    pace = np.digitize(usual, PACES).astype(np.int16)
    display = shelves.display * (np.int16(Display.STARTS) + yesterday(shelves.display, False))
    number = np.zeros(shelves.shape, np.int16)
    for level, size in zip((books, yesterday(sales, Yesterday.UNKNOWN), pace, display), AXES.values(), strict=True):
        number = number * size + level
    return number


@dataclass(frozen=True)
class Chain:
    supply_odds: np.ndarray  # from, to
    factors: tuple[np.ndarray, ...]  # each broadcasts to the `AXES_AND_SUPPLY`, from, to

    @classmethod
    def believed(cls, priors: Priors) -> "Chain":
        supply = np.eye(len(Supply))
        for line, state in ((Supply.BLOCKED, "not_orderable"), (Supply.DC_OUT, "dc_oos")):
            others = np.arange(len(Supply)) != line
            supply[others, line], supply[line, Supply.OPEN] = priors.spell(state)
        factors = (
            _plain_odds(priors),
            _by_books(priors),
            _by_supply(),
            _by_yesterday(),
            _factor("pace"),
            _by_display(priors),
        )
        return cls(supply, factors)

    @cached_property
    def moves(self) -> np.ndarray:
        """Circumstances by phases by phases."""
        shelf = _shelf_moves(self.factors).reshape(-1, len(Supply), len(Shelf), len(Shelf))
        joint = np.einsum("uv,cvij->cuivj", _normalised(self.supply_odds), shelf).reshape(-1, PHASES, PHASES)
        return np.ascontiguousarray(np.maximum(joint, RAREST), np.float32)

    @cached_property
    def start(self) -> np.ndarray:
        """The phases a month after a healthy day, with nothing known."""
        return np.linalg.matrix_power(self.moves[0], 30)[0]

    def learned(self, prior: "Chain", counts: np.ndarray) -> "Chain":
        """The chain that explains the expected `counts` of moves, which are shaped like `moves`."""
        # The last four axes are supply and shelf before the move, and supply and shelf after it.
        counts = counts.reshape(*AXES.values(), len(Supply), len(Shelf), len(Supply), len(Shelf))
        supply = counts.sum(axis=(*range(len(AXES)), -3, -1))
        believed = _normalised(prior.supply_odds)
        supply += believed * PRIOR_MOVES / (1 - believed.diagonal())[:, None]
        seen = counts.sum(axis=-4).swapaxes(-3, -2)
        days, factors = seen.sum(axis=-1, keepdims=True), list(self.factors)
        for _ in range(SWEEPS):
            for at, factor in enumerate(factors):
                others = tuple(axis for axis, size in enumerate(factor.shape) if size == 1)
                exposure = (days * _shelf_moves(factors)).sum(axis=others, keepdims=True) / factor
                weight = PRIOR_MOVES * (FIRM if at else 1)  # The first factor, the plain odds, is learned freely.
                factors[at] = (seen.sum(axis=others, keepdims=True) + weight) / (exposure + weight / prior.factors[at])
        return Chain(supply, tuple(factors))


def _normalised(odds: np.ndarray) -> np.ndarray:
    return odds / odds.sum(axis=-1, keepdims=True)


def _shelf_moves(factors: list[np.ndarray] | tuple[np.ndarray, ...]) -> np.ndarray:
    return _normalised(math.prod(factors, start=np.ones(1)))


def _factor(*axes: str) -> np.ndarray:
    """Ones over the named axes and the shelf's moves. `squeeze` gives a view of just those, to write into."""
    return np.ones([size if axis in axes else 1 for axis, size in AXES_AND_SUPPLY.items()] + [len(Shelf)] * 2)


def _plain_odds(priors: Priors) -> np.ndarray:
    factor = _factor()
    odds = factor.squeeze()
    for shelf, state in zip([Shelf.SLOW, *BARE], ("demand_drop", "shelf_oos", "backroom", "not_carried"), strict=True):
        odds[:, shelf], odds[shelf, Shelf.SELLING] = priors.spell(state)
        odds[shelf, shelf] = 1
    # A product that returns from a reset has to be delivered first, as often as not.
    odds[Shelf.RESET, Shelf.EMPTY] = odds[Shelf.RESET, Shelf.SELLING] = odds[Shelf.RESET, Shelf.SELLING] / 2
    odds[Shelf.RESET, Shelf.BACKROOM] /= 10
    odds[:, Shelf.NO_DISPLAY] = odds[:, Shelf.SELLING] * priors.displays_not_built / (1 - priors.displays_not_built)
    return factor


def _by_books(priors: Priors) -> np.ndarray:
    """Without stock a shelf is empty, a delivery fills it, and stock on the books mostly keeps it as it is."""
    factor = _factor("books")
    levels, in_store = factor.squeeze(), [*STOCKED, Shelf.BACKROOM]
    out, delivery, on_the_books = levels[Books.OUT], levels[Books.DELIVERY], levels[Books.LOW :]
    runs_out, refills = priors.spell("shelf_oos")
    out[:, in_store] = 0.02
    out[in_store, Shelf.EMPTY] = 1 / runs_out
    out[Shelf.RESET, Shelf.EMPTY] = 2
    delivery[Shelf.EMPTY, in_store] = 1 / refills
    delivery[Shelf.EMPTY, Shelf.EMPTY] = 0.05
    delivery[Shelf.EMPTY, Shelf.BACKROOM] *= 2
    delivery[STOCKED, Shelf.EMPTY] = 0.1
    on_the_books[:, STOCKED, Shelf.EMPTY] = 0.4
    on_the_books[:, Shelf.EMPTY, STOCKED] = 0.1
    on_the_books[:, Shelf.RESET, [*in_store, Shelf.EMPTY]] = 0.3
    return factor


def _by_supply() -> np.ndarray:
    """A store that gets nothing runs out and stays out. Where the books are known, they tell that already."""
    factor = _factor("books", "supply")
    cut_off = factor.squeeze()[Books.UNKNOWN, Supply.BLOCKED :]
    cut_off[:, STOCKED, Shelf.EMPTY] = 10
    cut_off[:, Shelf.EMPTY, STOCKED] = 0.1
    return factor


def _by_yesterday() -> np.ndarray:
    """A shelf runs bare by selling its last unit."""
    factor = _factor("yesterday")
    for shelf in (Shelf.EMPTY, Shelf.BACKROOM):
        factor.squeeze()[Yesterday.NO_SALE, STOCKED, shelf] = 0.2
    return factor


def _by_display(priors: Priors) -> np.ndarray:
    """Whether a display gets built is settled on its first day, and seldom changes."""
    factor = _factor("display")
    none, _, continues = factor.squeeze()
    none[:, Shelf.NO_DISPLAY] = 1e-9
    continues[Shelf.SELLING, Shelf.NO_DISPLAY] = 0.02
    continues[Shelf.NO_DISPLAY, Shelf.SELLING] = 0.02
    continues[Shelf.NO_DISPLAY, Shelf.NO_DISPLAY] = 1 / priors.displays_not_built - 1
    return factor
