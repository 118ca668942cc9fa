"""The factors of the odds that a shelf's condition changes overnight, and what they are before any learning.

Each factor is a table: the classes of one or two circumstances, by the condition before, by the condition after. Its
prior values are plain judgements, from which learning starts. `transitions` multiplies the factors and fits them.
"""

from dataclasses import dataclass

import numpy as np

from endcap.shelf_state.model.circumstances import AXES, Books, DisplayDay, YesterdaySales
from endcap.shelf_state.model.ends import EndSign
from endcap.shelf_state.model.states import BARE, CONDITIONS, STOCKED, SUPPLIES, Condition, Supply
from endcap.shelf_state.priors import DAYS_A_YEAR, Priors

SIZES = {**AXES, "supply": SUPPLIES}
"""The number of classes on each axis that a factor can have."""
PRIOR_MOVES = 3  # A prior weighs as much as so many moves seen.
FIRM_MOVES = 10_000  # The same for odds that are not to be learned.
# Resets and drops in demand come from outside, whatever the day is like. Left free, their factors drift to explain
# other gaps, since a reset on the day that the books run out looks just like a blocked order.
FROM_OUTSIDE = (Condition.RESET, Condition.SLOW)
FREE = tuple(condition for condition in Condition if condition not in FROM_OUTSIDE)

BEGAN_STOCKED = [*STOCKED, Condition.SOLD_OUT]
"""The conditions in which the day began with stock on the shelf."""
SOLD_DOWN = (Condition.EMPTY, Condition.BACKROOM)
"""The bare conditions that a shelf gets into by selling its last unit."""


@dataclass(frozen=True)
class OddsFactor:
    """What one or two of the day's circumstances multiply the odds of each move by."""

    axes: tuple[str, ...]
    """Their names in `SIZES`."""
    odds: np.ndarray
    """The classes of each axis, by the shelf's condition before, by its condition after."""
    learned_for: tuple[Condition, ...] = FREE
    """The conditions for which the odds of getting there are learned freely. The prior is firm for the others."""

    @classmethod
    def neutral(cls, *axes: str, learned_for: tuple[Condition, ...] = FREE) -> "OddsFactor":
        """A factor of 1 for every class of these axes and every move. Without axes it holds for all days."""
        class_counts = [SIZES[axis] for axis in axes]
        odds = np.ones([*class_counts, CONDITIONS, CONDITIONS], np.float32)
        return cls(axes, odds, learned_for)

    @property
    def flat(self) -> np.ndarray:
        """The odds, with the axes' classes along a single axis."""
        return self.odds.reshape(-1, CONDITIONS, CONDITIONS)

    def places(self, classes: dict[str, np.ndarray]) -> np.ndarray:
        """For each row of classes, its place in `flat`."""
        place = np.zeros_like(classes["supply"])
        for axis in self.axes:
            place *= SIZES[axis]
            place += classes[axis]
        return place

    def scaled(self, prior: "OddsFactor", places: np.ndarray, seen: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """One step of iterative scaling: the `flat` odds at which each class has as many moves as were `seen`.

        `seen` and `expected` are rows by conditions by conditions, and `places` has each row's class.
        """
        classes = np.arange(len(self.flat))
        in_class = classes[:, None] == places  # classes by rows
        in_class = in_class.astype(np.float32)
        happened = np.tensordot(in_class, seen, 1)
        exposure = np.tensordot(in_class, expected, 1) / self.flat

        is_free = np.isin(list(Condition), self.learned_for)
        prior_moves = np.where(is_free, PRIOR_MOVES, FIRM_MOVES)
        prior_exposure = prior_moves / prior.flat
        fitted = (happened + prior_moves) / (exposure + prior_exposure)
        return fitted.astype(np.float32)


def prior_factors(priors: Priors) -> tuple[OddsFactor, ...]:
    """All factors. The neutral ones carry no belief, and are left to the data."""
    return (
        _plain_odds(priors),
        _by_books(priors),
        _by_supply(),
        _by_yesterday(),
        _by_display(priors),
        _by_end_sign(),
        _by_sell_outs(),
        OddsFactor.neutral("pace"),
        OddsFactor.neutral("drift", learned_for=(Condition.SLOW, Condition.ENDED)),
        OddsFactor.neutral("gaps"),
        OddsFactor.neutral("sisters"),
        OddsFactor.neutral("sister_sell_outs", learned_for=(Condition.SOLD_OUT,)),
    )


def _plain_odds(priors: Priors) -> OddsFactor:
    """The odds of each move on a day of which nothing is known. All other factors multiply these."""
    factor = OddsFactor.neutral(learned_for=tuple(Condition))
    odds = factor.odds
    to_selling = odds[:, Condition.SELLING]  # A view, which follows the changes below.

    spells = {
        Condition.SLOW: "demand_drop",
        Condition.EMPTY: "shelf_oos",
        Condition.BACKROOM: "backroom",
        Condition.RESET: "not_carried",
        Condition.ENDED: "ended",
    }
    for condition, state in spells.items():
        starts, ends = priors.spell(state)
        odds[:, condition] = starts
        to_selling[condition] = ends
        odds[condition, condition] = 1

    sells_out = priors.sold_out_per_year / DAYS_A_YEAR
    odds[:, Condition.SOLD_OUT] = sells_out * to_selling
    after_sell_out = odds[Condition.SOLD_OUT]
    after_sell_out[Condition.SOLD_OUT] *= 5  # One sell-out makes another likelier.
    # Half of the gaps begin with a day on which the shelf sells out. The others begin overnight.
    for condition in SOLD_DOWN:
        odds[STOCKED, condition] /= 2
        after_sell_out[condition] /= 2 * sells_out

    # A product that returns from a reset has to be delivered first, as often as not.
    after_reset = odds[Condition.RESET]
    after_reset[Condition.SELLING] /= 2
    after_reset[Condition.EMPTY] = after_reset[Condition.SELLING]
    after_reset[Condition.BACKROOM] /= 10

    odds[Condition.ENDED, BARE] /= 100  # An ended product comes back by selling.

    # These are the odds on a display's first day. `_by_display` corrects them for the other days.
    not_built = priors.displays_not_built
    odds[:, Condition.NO_DISPLAY] = to_selling * not_built / (1 - not_built)
    return factor


def _by_books(priors: Priors) -> OddsFactor:
    """Without stock a shelf is empty, a delivery fills it, and stock on the books mostly keeps it as it is."""
    factor = OddsFactor.neutral("books")
    in_store = [*BEGAN_STOCKED, Condition.BACKROOM]
    empty = Condition.EMPTY
    # To divide by one of these plain odds makes its move as likely as staying was.
    runs_out, refills = priors.spell("shelf_oos")

    out = factor.odds[Books.OUT]
    out[:, in_store] = 0.02
    out[in_store, empty] = 1 / runs_out
    out[Condition.RESET, empty] = 2

    delivery = factor.odds[Books.DELIVERY]
    delivery[empty, in_store] = 1 / refills
    delivery[empty, empty] = 0.05
    delivery[empty, Condition.BACKROOM] *= 2
    delivery[BEGAN_STOCKED, empty] = 0.1
    delivery[:, Condition.ENDED] = 0.05

    stock = factor.odds[Books.STOCK :]
    stock[:, BEGAN_STOCKED, empty] = 0.4
    stock[:, empty, BEGAN_STOCKED] = 0.1
    stock[:, Condition.RESET, [*in_store, empty]] = 0.3
    return factor


def _by_supply() -> OddsFactor:
    """A store that gets nothing runs out and stays out. Where the books are known, they tell that already."""
    factor = OddsFactor.neutral("books", "supply")
    cut_off = factor.odds[Books.UNKNOWN, Supply.BLOCKED :]
    cut_off[:, BEGAN_STOCKED, Condition.EMPTY] = 10
    cut_off[:, Condition.EMPTY, BEGAN_STOCKED] = 0.1
    return factor


def _by_yesterday() -> OddsFactor:
    """A shelf runs bare by selling its last unit."""
    factor = OddsFactor.neutral("yesterday")
    after_no_sale = factor.odds[YesterdaySales.NO_SALE]
    for condition in SOLD_DOWN:
        after_no_sale[STOCKED, condition] = 0.2
    return factor


def _by_display(priors: Priors) -> OddsFactor:
    """Whether a display gets built is settled on its first day, and seldom changes."""
    factor = OddsFactor.neutral("display")
    built = Condition.SELLING
    missing = Condition.NO_DISPLAY
    factor.odds[DisplayDay.NONE, :, missing] = 1e-9  # What is not planned cannot be missing.

    continues = factor.odds[DisplayDay.CONTINUES]
    continues[built, missing] = 0.02
    continues[missing, built] = 0.02
    continues[missing, missing] = 1 / priors.displays_not_built - 1
    return factor


def _by_end_sign() -> OddsFactor:
    """Products end together with their other stores and their category, and when they did last year."""
    factor = OddsFactor.neutral("end_sign")
    odds_of_ending = {
        EndSign.SELLS_ELSEWHERE: 0.1,
        EndSign.STOPPED_LAST_YEAR: 30,
        EndSign.HARDLY_SOLD: 30,
        EndSign.SEASON_OVER: 30,
        EndSign.STOPPED_EVERYWHERE: 5,
    }
    not_yet_ended = slice(Condition.ENDED)
    for end_sign, odds in odds_of_ending.items():
        factor.odds[end_sign, not_yet_ended, Condition.ENDED] = odds
    return factor


def _by_sell_outs() -> OddsFactor:
    """A shelf that has often sold out will do so again."""
    factor = OddsFactor.neutral("sell_outs")
    # The first two classes have no till times, or hardly a sell-out on their record.
    often = factor.odds[2:]
    by_class = np.array([15, 40, 80])
    often[:, :, Condition.SOLD_OUT] = by_class[:, None]
    often[:, Condition.SOLD_OUT, Condition.SOLD_OUT] /= 3  # The plain odds have counted the repeat already.
    return factor
