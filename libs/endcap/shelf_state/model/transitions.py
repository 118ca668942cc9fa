"""P(state): how one day's phase leads to the next.

    P(supply → supply')                         fixed odds
    P(condition → condition' | supply', day)    ∝ Π over the factors: factor[the day's class, condition, condition']

A shelf empties after a sale, far sooner when the books are low, and fills on a delivery. This is a multinomial logit,
whose factors stand in `odds`. It is fitted to expected counts of moves by iterative scaling (Darroch and Ratcliff
1972), under gamma priors. A "row" below is one of the circumstances under one line of supply.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from endcap.shelf_state.model.circumstances import classes_of
from endcap.shelf_state.model.odds import PRIOR_MOVES, OddsFactor, prior_factors
from endcap.shelf_state.model.states import CONDITIONS, PHASES, SUPPLIES, UPSTREAM_STATES, Condition, Supply, normalised
from endcap.shelf_state.priors import Priors

SWEEPS = 2  # Passes over the factors in each round of learning.
SETTLING_DAYS = 30  # The chain starts so many days after a healthy day.
RAREST = 1e-8  # No move is impossible, or a day's evidence could rule out every phase.

NEEDS_CAUSES = np.zeros((CONDITIONS, CONDITIONS), bool)
"""The moves that sales alone cannot tell from those of an empty shelf."""
NEEDS_CAUSES[[Condition.BACKROOM, Condition.RESET], :] = True
NEEDS_CAUSES[:, Condition.RESET] = True


@dataclass(frozen=True)
class Transitions:
    """The parameters of the two formulas above."""

    supply_odds: np.ndarray
    """The line of supply before, by that after."""
    factors: tuple[OddsFactor, ...]

    @classmethod
    def from_priors(cls, priors: Priors) -> "Transitions":
        """Before any learning. A fault in supply can begin at any time, and ends in an open line."""
        supply_odds = np.eye(SUPPLIES)
        for state, fault in UPSTREAM_STATES.items():
            starts, ends = priors.spell(state)
            supply_odds[:, fault] = starts
            supply_odds[fault, fault] = 1
            supply_odds[fault, Supply.OPEN] = ends
        return cls(supply_odds, prior_factors(priors))

    def moves(self, codes: np.ndarray) -> np.ndarray:
        """The circumstances with these codes, by the phase before by the phase after."""
        odds = self._odds(_rows(codes))
        condition_moves = normalised(odds).reshape(-1, SUPPLIES, CONDITIONS, CONDITIONS)
        supply_moves = normalised(self.supply_odds).astype(np.float32)

        # The axes become: circumstance, supply before, condition before, supply after, condition after.
        supply_moves = supply_moves[None, :, None, :, None]
        condition_moves = condition_moves.transpose(0, 2, 1, 3)[:, None]
        joint = np.maximum(supply_moves * condition_moves, RAREST)
        return joint.reshape(-1, PHASES, PHASES)

    @cached_property
    def start(self) -> np.ndarray:
        """By phase: the chances a month after a healthy day, with nothing known."""
        nothing_known = np.zeros(1, int)
        (moves,) = self.moves(nothing_known)
        settled = np.linalg.matrix_power(moves, SETTLING_DAYS)
        return settled[0]  # The first phase is the healthy one.

    def learned(self, prior: "Transitions", codes: np.ndarray, counts: np.ndarray, causes_seen: bool) -> "Transitions":
        """The transitions that explain the expected `counts` of moves, which are shaped like `moves(codes)`.

        Without `causes_seen`, what only tells causes apart keeps its prior. It would else be bent to fit the flaws
        of the demand model.
        """
        # The axes become: circumstance, supply before, condition before, supply after, condition after.
        counts = counts.reshape(-1, SUPPLIES, CONDITIONS, SUPPLIES, CONDITIONS)
        factors = self._learned_factors(prior, codes, counts, causes_seen)
        if not causes_seen:
            return Transitions(prior.supply_odds, factors)

        # The prior weighs as much as the days that it takes to leave a line of supply so many times.
        prior_chances = normalised(prior.supply_odds)
        leaves = 1 - prior_chances.diagonal()
        prior_counts = prior_chances * PRIOR_MOVES / leaves[:, None]
        supply_counts = counts.sum(axis=(0, 2, 4))
        return Transitions(supply_counts + prior_counts, factors)

    def _learned_factors(
        self, prior: "Transitions", codes: np.ndarray, counts: np.ndarray, causes_seen: bool
    ) -> tuple[OddsFactor, ...]:
        """Scale each factor in turn, with the others as they stand."""
        rows = _rows(codes)
        # A shelf's move depends on the supply after, and not on that before.
        seen = counts.sum(axis=1).swapaxes(1, 2)
        seen = seen.reshape(-1, CONDITIONS, CONDITIONS)  # rows by conditions by conditions
        seen = seen.astype(np.float32)
        days = seen.sum(axis=-1, keepdims=True)

        odds = self._odds(rows)
        factors = list(self.factors)
        for _ in range(SWEEPS):
            for number, factor in enumerate(factors):
                if "supply" in factor.axes and not causes_seen:
                    continue
                places = factor.places(rows)
                expected = days * normalised(odds)
                fitted = factor.scaled(prior.factors[number], places, seen, expected)
                if not causes_seen:
                    fitted = np.where(NEEDS_CAUSES, factor.flat, fitted)

                change = fitted / factor.flat
                odds *= change[places]
                factors[number] = replace(factor, odds=fitted.reshape(factor.odds.shape))
        return tuple(factors)

    def _odds(self, rows: dict[str, np.ndarray]) -> np.ndarray:
        """Rows by the condition before by the condition after: the product of all factors."""
        row_count = len(rows["supply"])
        odds = np.ones((row_count, CONDITIONS, CONDITIONS), np.float32)
        for factor in self.factors:
            odds *= factor.flat[factor.places(rows)]
        return odds


def _rows(codes: np.ndarray) -> dict[str, np.ndarray]:
    """By axis: the class of each circumstance under each line of supply."""
    rows = classes_of(np.repeat(codes, SUPPLIES))
    rows["supply"] = np.tile(np.arange(SUPPLIES), len(codes))
    return rows
