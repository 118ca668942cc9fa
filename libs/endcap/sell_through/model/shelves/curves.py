"""What the shelves of a category share.

    log demand = shelf + life cycle(age) + calendar(week) + lift(discount) + few left(stock)

`terms` has the curves' shapes and `likelihood` what the sales say of them. The coefficients have normal priors: a
category's around the chain's, and the chain's around zero. The priors' variances are learned by MacKay's (1992) fixed
point.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from endcap.sell_through.model.common import Array, sum_by
from endcap.sell_through.model.shelves.likelihood import ShelfWeeks
from endcap.sell_through.model.shelves.terms import Axis, Terms, terms_for

MOST_STEPS = 15
"""Of Newton's method."""
TOLERANCE = 0.01
"""A fit ends once no value of a curve moves by this much."""
VARIANCE_ROUNDS = 2
"""Of the fixed point for the priors' variances, within each step."""
GUESS_WEIGHT = 1.0
"""A block's guessed variance counts as this many well-measured coefficients."""
FIXED_PRIORS = ("fade", "launch", "elasticity")
"""Blocks of one coefficient, which cannot show their own variance."""


@dataclass(frozen=True)
class Curves:
    """The fitted coefficients of `Terms`, and the look-up tables that they make."""

    weeks: int
    """The length of the books, which decides the terms."""
    coefficients: Array
    covariance: Array
    """[coefficient, coefficient]."""

    @classmethod
    def flat(cls, weeks: int) -> "Curves":
        """Curves that change nothing, from which the chain's fit starts."""
        count = len(terms_for(weeks).block_of)
        return cls(
            weeks=weeks,
            coefficients=np.zeros(count),
            covariance=np.zeros((count, count)),
        )

    @property
    def terms(self) -> Terms:
        return terms_for(self.weeks)

    def table(self, axis: Axis, *blocks: str) -> Array:
        """The log of demand's multiplier along an axis: all of it, or the part that these blocks make."""
        coefficients = self.coefficients
        if blocks:
            coefficients = coefficients * self.terms.within(*blocks)
        return self.terms.tables(coefficients)[axis]

    @cached_property
    def lift(self) -> Array:
        """By percent off. Whatever noise says, a lower price does not drive shoppers away."""
        never_falling = np.maximum.accumulate(self.table(Axis.DISCOUNT))
        return np.exp(never_falling)

    @cached_property
    def few_left(self) -> Array:
        """By band of stock. A thinner shelf never sells better."""
        from_full_to_empty = self.table(Axis.STOCK)[::-1]
        never_rising = np.minimum.accumulate(from_full_to_empty)
        return np.exp(never_rising[::-1])

    def contrast(self, axis: Axis, value: int, against: int) -> tuple[float, float]:
        """The log of the ratio of demand at two values of an axis, and its variance."""
        basis = self.terms.basis_of(axis)
        weights = basis[value] - basis[against]
        mean = weights @ self.coefficients
        variance = weights @ self.covariance @ weights
        return float(mean), float(variance)


def fit_curves(weeks: ShelfWeeks, start: Curves, chain: Curves | None) -> Curves:
    """The chain's curves, or with those given, a category's. Newton's method, learning the priors on the way."""
    terms = weeks.terms
    if chain:
        prior_mean = chain.coefficients
        deviations = [block.category_deviation for block in terms.blocks]
    else:
        prior_mean = np.zeros(len(terms.block_of))
        deviations = [block.chain_deviation for block in terms.blocks]

    # By block.
    guess = np.array(deviations) ** 2
    variance = guess

    coefficients = start.coefficients
    for _ in range(MOST_STEPS):
        slope, information = weeks.slope_and_information(coefficients)
        slope_at_prior_mean = slope + information @ (coefficients - prior_mean)
        # With the likelihood taken as normal, the priors' variances can be learned without another pass over the weeks.
        for _ in range(VARIANCE_ROUNDS):
            prior = variance[terms.block_of]
            covariance = np.linalg.inv(information + np.diag(1 / prior))
            departure = covariance @ slope_at_prior_mean
            share_measured = 1 - covariance.diagonal() / prior
            variance = _learned_variance(terms, departure, share_measured, guess)

        # Far from the optimum a full step overshoots: no curve may move by more than a factor of e at once.
        step = prior_mean + departure - coefficients
        reach = _reach(weeks, step)
        coefficients = coefficients + step / max(reach, 1)
        if reach < TOLERANCE:
            break
    return Curves(start.weeks, coefficients, covariance)


def _learned_variance(terms: Terms, departure: Array, share_measured: Array, guess: Array) -> Array:
    """By block: its squared departures from the prior's mean, over how many coefficients the data have measured.

    `departure` and `share_measured` are by coefficient, and `guess` is by block.
    """
    blocks = len(terms.blocks)
    measured = sum_by(terms.block_of, share_measured, blocks)
    squares = sum_by(terms.block_of, departure**2, blocks)
    learned = (squares + GUESS_WEIGHT * guess) / (measured + GUESS_WEIGHT)
    is_fixed = [block.name in FIXED_PRIORS for block in terms.blocks]
    return np.where(is_fixed, guess, learned)


def _reach(weeks: ShelfWeeks, step: Array) -> float:
    """The most by which a step of the coefficients moves any curve, at the values that the weeks have."""
    tables = weeks.terms.tables(step)
    moves = []
    for axis in Axis:
        moved = tables[axis][weeks.values[axis]]
        moves.append(np.abs(moved).max(initial=0))
    return max(moves)
