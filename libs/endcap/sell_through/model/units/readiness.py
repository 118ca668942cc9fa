"""How readily the retailer marks each product down.

    first markdowns ~ Poisson(rate by age x exp(product's readiness))

Retailers mark down what sells slowly. A model that shrinks a thin product towards its category would blame the
discount for the slowness that is left over. So each product's readiness to be marked down is measured, and predicts its
rate of sale beside the discount itself: a correlated random effect, after Mundlak (1978).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.sell_through.model.common import Array, sum_by
from endcap.sell_through.model.units.shrinkage import Effects, at_risk, learn_variance, shrink
from endcap.sell_through.model.units.stock import product_numbers

ROUNDS = 8
"""The turns that the rate by age and the products take."""
FEWEST_WAITING = 1e-6
"""A floor for an age at which no unit waits, so that its rate is 0."""
GUESSED_VARIANCE = 0.25
"""Of the products' readiness, before any data."""


@dataclass(frozen=True)
class MarkdownRate:
    """A category's daily rate of first markdowns by age, and the variance of its products around that."""

    rate: Array
    """By age in days."""
    variance: float

    @classmethod
    def fit(cls, spells: pd.DataFrame) -> "MarkdownRate":
        """From all of a category's spells, in the order of unit and age."""
        waits = _Waits(spells)
        ages = int(waits.stop.max(initial=1))
        markdowns = sum_by(waits.start, waits.marked, ages)

        # Take turns at the rate by age and at the products' multipliers of it.
        factor = np.ones(waits.products)
        variance = GUESSED_VARIANCE
        for _ in range(ROUNDS):
            waiting = at_risk(waits.start, waits.stop, factor[waits.product], ages)
            rate = markdowns / waiting.clip(min=FEWEST_WAITING)
            effects = waits.readiness(rate, variance)
            factor = effects.factor
            variance = float(learn_variance(effects, variance, GUESSED_VARIANCE, weight=1))
        return cls(rate, variance)

    def readiness(self, spells: pd.DataFrame) -> Effects:
        """Per product, the log of how much more readily it is marked down than its category."""
        return _Waits(spells).readiness(self.rate, self.variance)


class _Waits:
    """The days that units spent at full price, and the first day of each markdown that ended such a wait."""

    def __init__(self, spells: pd.DataFrame) -> None:
        # By spell: whether it is its unit's first markdown. A unit may be marked down on its listing day.
        unit = spells.unit.to_numpy()
        start = spells.start.to_numpy()
        full_price = spells.discount.to_numpy() == 0
        follows_wait = np.zeros_like(full_price)
        is_same_unit = unit[1:] == unit[:-1]
        follows_wait[1:] = full_price[:-1] & is_same_unit
        is_listing_day = start == 0
        marked = ~full_price & (follows_wait | is_listing_day)

        # By wait. A first markdown is at risk for one day, on which it happens.
        waits = full_price | marked
        self.marked = marked[waits]
        self.product = product_numbers(spells)[waits]
        self.start = start[waits]
        end_of_spell = spells.stop.to_numpy()[waits]
        self.stop = np.where(self.marked, self.start + 1, end_of_spell)
        self.products = len(spells.product_id.cat.categories)

    def readiness(self, rate: Array, variance: float) -> Effects:
        """By product, its first markdowns against those that the `rate` by age would give."""
        # Past the oldest age that has a rate, the sum stays level.
        rate_so_far = np.append(0, rate.cumsum())
        by_start = rate_so_far.take(self.start, mode="clip")
        by_stop = rate_so_far.take(self.stop, mode="clip")
        expected = by_stop - by_start
        markdowns = sum_by(self.product, self.marked, self.products)
        expected_markdowns = sum_by(self.product, expected, self.products)
        return shrink(markdowns, expected_markdowns, variance)
