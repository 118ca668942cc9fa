"""P(state): how one day's phase leads to the next.

    P(supply → supply')                 fixed odds
    P(shelf → shelf' | supply', day)    ∝ Π over the factors: factor[the day's class, shelf, shelf']

A shelf empties after a sale, far sooner when the books are low, and fills on a delivery. This is a multinomial logit.
It is fitted to expected counts of moves by iterative scaling (Darroch and Ratcliff 1972), under gamma priors.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from endcap.shelf_state.model.circumstances import AXES, Books, Display, Outlook, Yesterday, classes_of
from endcap.shelf_state.model.states import BARE, PHASES, STOCKED, Shelf, Supply
from endcap.shelf_state.priors import Priors

SIZES = {**AXES, "supply": len(Supply)}
PRIOR_MOVES = 3  # A prior weighs as much as so many moves seen.
FIRM_MOVES = 10_000
# Resets and drops in demand come from outside, whatever the day is like. Left free, their factors drift to explain
# other gaps, since a reset on the day that the books run out looks just like a blocked order.
FREE = tuple(shelf for shelf in Shelf if shelf not in (Shelf.RESET, Shelf.SLOW))
SWEEPS = 2
RAREST = 1e-8  # No move is impossible, or a day's evidence could rule out every phase.

OPEN = [*STOCKED, Shelf.SOLD_OUT]
"""The conditions in which the day began with stock on the shelf."""


NEEDS_CAUSES = np.zeros((len(Shelf), len(Shelf)), bool)
"""The moves that sales alone cannot tell from those of an empty shelf."""
NEEDS_CAUSES[[Shelf.BACKROOM, Shelf.RESET], :] = True
NEEDS_CAUSES[:, Shelf.RESET] = True


@dataclass(frozen=True)
class Factor:
    axes: tuple[str, ...]
    odds: np.ndarray
    """The classes of each axis, by the shelf's condition before, by its condition after."""
    learned_for: tuple[Shelf, ...] = FREE
    """The conditions for which the odds of getting there are learned freely. The prior is firm for the others."""

    @classmethod
    def neutral(cls, *axes: str, learned_for: tuple[Shelf, ...] = FREE) -> "Factor":
        return cls(axes, np.ones([*(SIZES[axis] for axis in axes), len(Shelf), len(Shelf)], np.float32), learned_for)

    def places(self, classes: dict[str, np.ndarray]) -> np.ndarray:
        """For each row of classes, its place in `flat`."""
        place = np.zeros_like(classes["supply"])
        for axis in self.axes:
            place = place * SIZES[axis] + classes[axis]
        return place

    @property
    def flat(self) -> np.ndarray:
        return self.odds.reshape(-1, len(Shelf), len(Shelf))


@dataclass(frozen=True)
class Transitions:
    supply_odds: np.ndarray
    """From, to."""
    factors: tuple[Factor, ...]

    @classmethod
    def believed(cls, priors: Priors) -> "Transitions":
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
            _by_outlook(),
            _by_sell_outs(),
            Factor.neutral("pace"),
            Factor.neutral("drift", learned_for=(Shelf.SLOW, Shelf.ENDED)),
            Factor.neutral("gaps"),
            Factor.neutral("sisters"),
            Factor.neutral("sister_sell_outs", learned_for=(Shelf.SOLD_OUT,)),
        )
        return cls(supply, factors)

    def moves(self, codes: np.ndarray) -> np.ndarray:
        """The circumstances with these codes, by phases by phases."""
        shelf = _normalised(self._odds(_rows(codes))).reshape(-1, len(Supply), len(Shelf), len(Shelf))
        supply = _normalised(self.supply_odds).astype(np.float32)
        # The axes become: circumstance, supply before, shelf before, supply after, shelf after.
        joint = supply[None, :, None, :, None] * shelf.transpose(0, 2, 1, 3)[:, None]
        return np.maximum(joint, RAREST).reshape(-1, PHASES, PHASES)

    @cached_property
    def start(self) -> np.ndarray:
        """The phases a month after a healthy day, with nothing known."""
        return np.linalg.matrix_power(self.moves(np.zeros(1, int))[0], 30)[0]

    def learned(self, prior: "Transitions", codes: np.ndarray, counts: np.ndarray, causes_seen: bool) -> "Transitions":
        """The transitions that explain the expected `counts` of moves, which are shaped like `moves(codes)`.

        Without `causes_seen`, what only tells causes apart keeps its prior. It would else be bent to fit the flaws
        of the demand model.
        """
        counts = counts.reshape(-1, len(Supply), len(Shelf), len(Supply), len(Shelf))
        believed = _normalised(prior.supply_odds)
        supply = counts.sum(axis=(0, 2, 4)) + believed * PRIOR_MOVES / (1 - believed.diagonal())[:, None]

        rows = _rows(codes)
        seen = counts.sum(axis=1).swapaxes(1, 2).reshape(-1, len(Shelf), len(Shelf)).astype(np.float32)
        days = seen.sum(axis=-1, keepdims=True)
        odds = self._odds(rows)
        factors = list(self.factors)
        for _ in range(SWEEPS):
            for at, factor in enumerate(factors):
                if "supply" in factor.axes and not causes_seen:
                    continue
                places = factor.places(rows)
                members = (np.arange(len(factor.flat))[:, None] == places).astype(np.float32)
                happened = np.tensordot(members, seen, 1)
                exposure = np.tensordot(members, days * _normalised(odds), 1) / factor.flat
                weight = np.where(np.isin(list(Shelf), factor.learned_for), PRIOR_MOVES, FIRM_MOVES)
                fitted = ((happened + weight) / (exposure + weight / prior.factors[at].flat)).astype(np.float32)
                if not causes_seen:
                    fitted = np.where(NEEDS_CAUSES, factor.flat, fitted)
                odds *= (fitted / factor.flat)[places]
                factors[at] = replace(factor, odds=fitted.reshape(factor.odds.shape))
        return Transitions(supply if causes_seen else prior.supply_odds, tuple(factors))

    def _odds(self, rows: dict[str, np.ndarray]) -> np.ndarray:
        odds = np.ones((len(rows["supply"]), len(Shelf), len(Shelf)), np.float32)
        for factor in self.factors:
            odds *= factor.flat[factor.places(rows)]
        return odds


def _rows(codes: np.ndarray) -> dict[str, np.ndarray]:
    """The classes of each circumstance under each line of supply."""
    classes = classes_of(np.repeat(codes, len(Supply)))
    return classes | {"supply": np.tile(np.arange(len(Supply)), len(codes))}


def _normalised(odds: np.ndarray) -> np.ndarray:
    return odds / np.einsum("...j->...", odds)[..., None]


def _plain_odds(priors: Priors) -> Factor:
    factor = Factor.neutral(learned_for=tuple(Shelf))
    odds = factor.odds
    spells = {
        Shelf.SLOW: "demand_drop",
        Shelf.EMPTY: "shelf_oos",
        Shelf.BACKROOM: "backroom",
        Shelf.RESET: "not_carried",
        Shelf.ENDED: "ended",
    }
    for shelf, state in spells.items():
        starts, ends = priors.spell(state)
        odds[:, shelf] = starts
        odds[shelf, Shelf.SELLING] = ends
        odds[shelf, shelf] = 1

    # Half of the gaps begin with a day on which the shelf sells out. The others begin overnight.
    sells_out = priors.sold_out_per_year / 365
    odds[:, Shelf.SOLD_OUT] = sells_out * odds[:, Shelf.SELLING]
    odds[Shelf.SOLD_OUT, Shelf.SOLD_OUT] *= 5
    for shelf in (Shelf.EMPTY, Shelf.BACKROOM):
        odds[STOCKED, shelf] /= 2
        odds[Shelf.SOLD_OUT, shelf] /= 2 * sells_out

    # A product that returns from a reset has to be delivered first, as often as not.
    odds[Shelf.RESET, Shelf.SELLING] /= 2
    odds[Shelf.RESET, Shelf.EMPTY] = odds[Shelf.RESET, Shelf.SELLING]
    odds[Shelf.RESET, Shelf.BACKROOM] /= 10
    odds[Shelf.ENDED, BARE] /= 100
    odds[:, Shelf.NO_DISPLAY] = odds[:, Shelf.SELLING] * priors.displays_not_built / (1 - priors.displays_not_built)
    return factor


def _by_books(priors: Priors) -> Factor:
    """Without stock a shelf is empty, a delivery fills it, and stock on the books mostly keeps it as it is."""
    factor = Factor.neutral("books")
    in_store = [*OPEN, Shelf.BACKROOM]
    runs_out, refills = priors.spell("shelf_oos")

    out = factor.odds[Books.OUT]
    out[:, in_store] = 0.02
    out[in_store, Shelf.EMPTY] = 1 / runs_out
    out[Shelf.RESET, Shelf.EMPTY] = 2

    delivery = factor.odds[Books.DELIVERY]
    delivery[Shelf.EMPTY, in_store] = 1 / refills
    delivery[Shelf.EMPTY, Shelf.EMPTY] = 0.05
    delivery[Shelf.EMPTY, Shelf.BACKROOM] *= 2
    delivery[OPEN, Shelf.EMPTY] = 0.1
    delivery[:, Shelf.ENDED] = 0.05

    stock = factor.odds[Books.STOCK :]
    stock[:, OPEN, Shelf.EMPTY] = 0.4
    stock[:, Shelf.EMPTY, OPEN] = 0.1
    stock[:, Shelf.RESET, [*in_store, Shelf.EMPTY]] = 0.3
    return factor


def _by_supply() -> Factor:
    """A store that gets nothing runs out and stays out. Where the books are known, they tell that already."""
    factor = Factor.neutral("books", "supply")
    cut_off = factor.odds[Books.UNKNOWN, Supply.BLOCKED :]
    cut_off[:, OPEN, Shelf.EMPTY] = 10
    cut_off[:, Shelf.EMPTY, OPEN] = 0.1
    return factor


def _by_yesterday() -> Factor:
    """A shelf runs bare by selling its last unit."""
    factor = Factor.neutral("yesterday")
    for shelf in (Shelf.EMPTY, Shelf.BACKROOM):
        factor.odds[Yesterday.NO_SALE, STOCKED, shelf] = 0.2
    return factor


def _by_display(priors: Priors) -> Factor:
    """Whether a display gets built is settled on its first day, and seldom changes."""
    factor = Factor.neutral("display")
    factor.odds[Display.NONE, :, Shelf.NO_DISPLAY] = 1e-9
    continues = factor.odds[Display.CONTINUES]
    continues[Shelf.SELLING, Shelf.NO_DISPLAY] = 0.02
    continues[Shelf.NO_DISPLAY, Shelf.SELLING] = 0.02
    continues[Shelf.NO_DISPLAY, Shelf.NO_DISPLAY] = 1 / priors.displays_not_built - 1
    return factor


def _by_outlook() -> Factor:
    """Products end together with their other stores and their category, and when they did last year."""
    factor = Factor.neutral("outlook")
    odds_of_ending = {
        Outlook.SELLS_ELSEWHERE: 0.1,
        Outlook.STOPPED_LAST_YEAR: 30,
        Outlook.HARDLY_SOLD: 30,
        Outlook.SEASON_OVER: 30,
        Outlook.STOPPED_EVERYWHERE: 5,
    }
    for outlook, odds in odds_of_ending.items():
        factor.odds[outlook, : Shelf.ENDED, Shelf.ENDED] = odds
    return factor


def _by_sell_outs() -> Factor:
    """A shelf that has often sold out will do so again."""
    factor = Factor.neutral("sell_outs")
    factor.odds[2:, :, Shelf.SOLD_OUT] = np.array([15, 40, 80])[:, None]
    factor.odds[2:, Shelf.SOLD_OUT, Shelf.SOLD_OUT] /= 3
    return factor
