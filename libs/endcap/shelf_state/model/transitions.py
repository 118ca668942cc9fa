"""P(state): how one day's phase leads to the next.

    P(supply → supply')                 fixed odds
    P(shelf → shelf' | supply', day)    ∝ Π over the factors: factor[the day's class, shelf, shelf']

A shelf empties after a sale, far sooner when the books are low, and fills on a delivery. This is a multinomial logit.
It is fitted to expected counts of moves by iterative scaling (Darroch and Ratcliff 1972), under gamma priors.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from endcap.shelf_state.model.circumstances import AXES, Books, DisplayDay, EndSign, YesterdaySales, classes_of
from endcap.shelf_state.model.states import BARE, PHASES, STOCKED, Condition, Supply
from endcap.shelf_state.priors import Priors

SIZES = {**AXES, "supply": len(Supply)}
PRIOR_MOVES = 3  # A prior weighs as much as so many moves seen.
FIRM_MOVES = 10_000  # The same for odds that are not to be learned.
# Resets and drops in demand come from outside, whatever the day is like. Left free, their factors drift to explain
# other gaps, since a reset on the day that the books run out looks just like a blocked order.
FREE = tuple(shelf for shelf in Condition if shelf not in (Condition.RESET, Condition.SLOW))
SWEEPS = 2  # Passes over the factors in each round of learning.
SETTLING_DAYS = 30  # The chain starts so many days after a healthy day.
RAREST = 1e-8  # No move is impossible, or a day's evidence could rule out every phase.

OPEN = [*STOCKED, Condition.SOLD_OUT]
"""The conditions in which the day began with stock on the shelf."""


NEEDS_CAUSES = np.zeros((len(Condition), len(Condition)), bool)
"""The moves that sales alone cannot tell from those of an empty shelf."""
NEEDS_CAUSES[[Condition.BACKROOM, Condition.RESET], :] = True
NEEDS_CAUSES[:, Condition.RESET] = True


@dataclass(frozen=True)
class OddsFactor:
    """What one or two of the day's circumstances multiply the odds of each move by."""

    axes: tuple[str, ...]
    odds: np.ndarray
    """The classes of each axis, by the shelf's condition before, by its condition after."""
    learned_for: tuple[Condition, ...] = FREE
    """The conditions for which the odds of getting there are learned freely. The prior is firm for the others."""

    @classmethod
    def neutral(cls, *axes: str, learned_for: tuple[Condition, ...] = FREE) -> "OddsFactor":
        """A factor of 1 for every class of these axes and every move. Without axes it holds for all days."""
        class_counts = [SIZES[axis] for axis in axes]
        odds = np.ones([*class_counts, len(Condition), len(Condition)], np.float32)
        return cls(axes, odds, learned_for)

    def places(self, classes: dict[str, np.ndarray]) -> np.ndarray:
        """For each row of classes, its place in `flat`."""
        place = np.zeros_like(classes["supply"])
        for axis in self.axes:
            place = place * SIZES[axis] + classes[axis]
        return place

    @property
    def flat(self) -> np.ndarray:
        """The odds, with the axes' classes along a single axis."""
        return self.odds.reshape(-1, len(Condition), len(Condition))

    def scaled(self, prior: "OddsFactor", places: np.ndarray, seen: np.ndarray, expected: np.ndarray) -> np.ndarray:
        """One step of iterative scaling: the `flat` odds at which each class has as many moves as were `seen`.

        `seen` and `expected` are rows by conditions by conditions, and `places` has each row's class.
        """
        in_class = np.arange(len(self.flat))[:, None] == places
        in_class = in_class.astype(np.float32)
        happened = np.tensordot(in_class, seen, 1)
        exposure = np.tensordot(in_class, expected, 1) / self.flat

        is_free = np.isin(list(Condition), self.learned_for)
        weight = np.where(is_free, PRIOR_MOVES, FIRM_MOVES)
        fitted = (happened + weight) / (exposure + weight / prior.flat)
        return fitted.astype(np.float32)


@dataclass(frozen=True)
class Transitions:
    """The parameters of the two formulas above."""

    supply_odds: np.ndarray
    """From, to."""
    factors: tuple[OddsFactor, ...]

    @classmethod
    def believed(cls, priors: Priors) -> "Transitions":
        """Before any learning. The neutral factors carry no belief, and are left to the data."""
        supply = np.eye(len(Supply))
        for line, state in ((Supply.BLOCKED, "not_orderable"), (Supply.DC_OUT, "dc_oos")):
            starts, ends = priors.spell(state)
            supply[np.arange(len(Supply)) != line, line] = starts
            supply[line, Supply.OPEN] = ends
        factors = (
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
        return cls(supply, factors)

    def moves(self, codes: np.ndarray) -> np.ndarray:
        """The circumstances with these codes, by phases by phases."""
        shelf = _normalised(self._odds(_rows(codes)))
        shelf = shelf.reshape(-1, len(Supply), len(Condition), len(Condition))
        supply = _normalised(self.supply_odds).astype(np.float32)
        # The axes become: circumstance, supply before, shelf before, supply after, shelf after.
        supply_move = supply[None, :, None, :, None]
        shelf_move = shelf.transpose(0, 2, 1, 3)[:, None]
        joint = supply_move * shelf_move
        return np.maximum(joint, RAREST).reshape(-1, PHASES, PHASES)

    @cached_property
    def start(self) -> np.ndarray:
        """The phases a month after a healthy day, with nothing known."""
        nothing_known = np.zeros(1, int)
        moves = self.moves(nothing_known)[0]
        return np.linalg.matrix_power(moves, SETTLING_DAYS)[0]

    def learned(self, prior: "Transitions", codes: np.ndarray, counts: np.ndarray, causes_seen: bool) -> "Transitions":
        """The transitions that explain the expected `counts` of moves, which are shaped like `moves(codes)`.

        Without `causes_seen`, what only tells causes apart keeps its prior. It would else be bent to fit the flaws
        of the demand model.
        """
        # The axes become: circumstance, supply before, shelf before, supply after, shelf after.
        counts = counts.reshape(-1, len(Supply), len(Condition), len(Supply), len(Condition))
        factors = self._learned_factors(prior, codes, counts, causes_seen)
        if not causes_seen:
            return Transitions(prior.supply_odds, factors)

        # The prior weighs as much as the days that it takes to leave a line of supply so many times.
        believed = _normalised(prior.supply_odds)
        leaves = 1 - believed.diagonal()
        prior_counts = believed * PRIOR_MOVES / leaves[:, None]
        return Transitions(counts.sum(axis=(0, 2, 4)) + prior_counts, factors)

    def _learned_factors(
        self, prior: "Transitions", codes: np.ndarray, counts: np.ndarray, causes_seen: bool
    ) -> tuple[OddsFactor, ...]:
        """Scale each factor in turn, with the others as they stand."""
        rows = _rows(codes)
        # A shelf's move depends on the supply after, and not on that before.
        seen = counts.sum(axis=1).swapaxes(1, 2)
        seen = seen.reshape(-1, len(Condition), len(Condition)).astype(np.float32)
        days = seen.sum(axis=-1, keepdims=True)

        odds = self._odds(rows)
        factors = list(self.factors)
        for _ in range(SWEEPS):
            for at, factor in enumerate(factors):
                if "supply" in factor.axes and not causes_seen:
                    continue
                places = factor.places(rows)
                fitted = factor.scaled(prior.factors[at], places, seen, expected=days * _normalised(odds))
                if not causes_seen:
                    fitted = np.where(NEEDS_CAUSES, factor.flat, fitted)
                odds *= (fitted / factor.flat)[places]
                factors[at] = replace(factor, odds=fitted.reshape(factor.odds.shape))
        return tuple(factors)

    def _odds(self, rows: dict[str, np.ndarray]) -> np.ndarray:
        """Rows by the condition before by the condition after: the product of all factors."""
        odds = np.ones((len(rows["supply"]), len(Condition), len(Condition)), np.float32)
        for factor in self.factors:
            odds *= factor.flat[factor.places(rows)]
        return odds


def _rows(codes: np.ndarray) -> dict[str, np.ndarray]:
    """The classes of each circumstance under each line of supply."""
    classes = classes_of(np.repeat(codes, len(Supply)))
    return classes | {"supply": np.tile(np.arange(len(Supply)), len(codes))}


def _normalised(odds: np.ndarray) -> np.ndarray:
    return odds / np.einsum("...j->...", odds)[..., None]


def _plain_odds(priors: Priors) -> OddsFactor:
    """The odds of each move on a day of which nothing is known. All other factors multiply these."""
    factor = OddsFactor.neutral(learned_for=tuple(Condition))
    odds = factor.odds
    spells = {
        Condition.SLOW: "demand_drop",
        Condition.EMPTY: "shelf_oos",
        Condition.BACKROOM: "backroom",
        Condition.RESET: "not_carried",
        Condition.ENDED: "ended",
    }
    for shelf, state in spells.items():
        starts, ends = priors.spell(state)
        odds[:, shelf] = starts
        odds[shelf, Condition.SELLING] = ends
        odds[shelf, shelf] = 1

    # Half of the gaps begin with a day on which the shelf sells out. The others begin overnight.
    sells_out = priors.sold_out_per_year / 365
    odds[:, Condition.SOLD_OUT] = sells_out * odds[:, Condition.SELLING]
    odds[Condition.SOLD_OUT, Condition.SOLD_OUT] *= 5  # One sell-out makes another likelier.
    for shelf in (Condition.EMPTY, Condition.BACKROOM):
        odds[STOCKED, shelf] /= 2
        odds[Condition.SOLD_OUT, shelf] /= 2 * sells_out

    # A product that returns from a reset has to be delivered first, as often as not.
    odds[Condition.RESET, Condition.SELLING] /= 2
    odds[Condition.RESET, Condition.EMPTY] = odds[Condition.RESET, Condition.SELLING]
    odds[Condition.RESET, Condition.BACKROOM] /= 10
    odds[Condition.ENDED, BARE] /= 100  # An ended product comes back by selling.
    not_built = priors.displays_not_built
    odds[:, Condition.NO_DISPLAY] = odds[:, Condition.SELLING] * not_built / (1 - not_built)
    return factor


def _by_books(priors: Priors) -> OddsFactor:
    """Without stock a shelf is empty, a delivery fills it, and stock on the books mostly keeps it as it is."""
    factor = OddsFactor.neutral("books")
    in_store = [*OPEN, Condition.BACKROOM]
    runs_out, refills = priors.spell("shelf_oos")

    out = factor.odds[Books.OUT]
    out[:, in_store] = 0.02
    out[in_store, Condition.EMPTY] = 1 / runs_out
    out[Condition.RESET, Condition.EMPTY] = 2

    delivery = factor.odds[Books.DELIVERY]
    delivery[Condition.EMPTY, in_store] = 1 / refills
    delivery[Condition.EMPTY, Condition.EMPTY] = 0.05
    delivery[Condition.EMPTY, Condition.BACKROOM] *= 2
    delivery[OPEN, Condition.EMPTY] = 0.1
    delivery[:, Condition.ENDED] = 0.05

    stock = factor.odds[Books.STOCK :]
    stock[:, OPEN, Condition.EMPTY] = 0.4
    stock[:, Condition.EMPTY, OPEN] = 0.1
    stock[:, Condition.RESET, [*in_store, Condition.EMPTY]] = 0.3
    return factor


def _by_supply() -> OddsFactor:
    """A store that gets nothing runs out and stays out. Where the books are known, they tell that already."""
    factor = OddsFactor.neutral("books", "supply")
    cut_off = factor.odds[Books.UNKNOWN, Supply.BLOCKED :]
    cut_off[:, OPEN, Condition.EMPTY] = 10
    cut_off[:, Condition.EMPTY, OPEN] = 0.1
    return factor


def _by_yesterday() -> OddsFactor:
    """A shelf runs bare by selling its last unit."""
    factor = OddsFactor.neutral("yesterday")
    for shelf in (Condition.EMPTY, Condition.BACKROOM):
        factor.odds[YesterdaySales.NO_SALE, STOCKED, shelf] = 0.2
    return factor


def _by_display(priors: Priors) -> OddsFactor:
    """Whether a display gets built is settled on its first day, and seldom changes."""
    factor = OddsFactor.neutral("display")
    factor.odds[DisplayDay.NONE, :, Condition.NO_DISPLAY] = 1e-9
    continues = factor.odds[DisplayDay.CONTINUES]
    continues[Condition.SELLING, Condition.NO_DISPLAY] = 0.02
    continues[Condition.NO_DISPLAY, Condition.SELLING] = 0.02
    continues[Condition.NO_DISPLAY, Condition.NO_DISPLAY] = 1 / priors.displays_not_built - 1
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
    for end_sign, odds in odds_of_ending.items():
        factor.odds[end_sign, : Condition.ENDED, Condition.ENDED] = odds
    return factor


def _by_sell_outs() -> OddsFactor:
    """A shelf that has often sold out will do so again."""
    factor = OddsFactor.neutral("sell_outs")
    # The first two classes have no till times, or hardly a sell-out on their record.
    often = factor.odds[2:]
    often[:, :, Condition.SOLD_OUT] = np.array([15, 40, 80])[:, None]
    often[:, Condition.SOLD_OUT, Condition.SOLD_OUT] /= 3  # The plain odds have counted the repeat already.
    return factor
