"""The terms of the hazard that a category's products share, and what is believed of them before any data."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from endcap.sell_through.model.common import Array

# The age curve is a broken line in log(1 + age), with ages in days. Its level is read at the pivot. Each knot changes
# the slope on its far side from the pivot, so that none of them moves the level.
PIVOT = 20
KNOTS = np.array([1, 4, 10, 20, 45, 100, 220, 500])

# The places of the coefficients. Those of age are the level, the slope, and one for each knot.
LEVEL = 0
AGE = slice(0, 2 + len(KNOTS))
DISCOUNT = AGE.stop
"""Of the discount, as a share of the list price."""
UNIT_PRICE = DISCOUNT + 1
"""Of the log of a unit's list price over its product's usual one."""
PRODUCT_PRICE = UNIT_PRICE + 1
"""Of the log of that usual price over its category's."""
READINESS = PRODUCT_PRICE + 1
"""Of how readily the retailer marks the product down."""
COVARIATES = slice(DISCOUNT, READINESS + 1)


class _TermPrior(NamedTuple):
    """A coefficient's standard deviations before any data."""

    name: str
    chain: float
    """Of the chain's mean around zero."""
    category: float
    """A first guess at that of the categories around the mean."""


_PRIORS = [
    _TermPrior("level", chain=10, category=0.5),
    _TermPrior("age", chain=1, category=0.15),
    *(_TermPrior(f"knot_{age}", chain=0.3, category=0.04) for age in KNOTS),
    _TermPrior("discount", chain=5, category=1),
    _TermPrior("unit_price", chain=1, category=0.3),
    _TermPrior("product_price", chain=0.5, category=0.05),
    _TermPrior("readiness", chain=0.5, category=0.05),
]
TERMS = len(_PRIORS)
NAMES = [prior.name for prior in _PRIORS]
CHAIN_DEVIATION = np.array([prior.chain for prior in _PRIORS])
CATEGORY_DEVIATION = np.array([prior.category for prior in _PRIORS])


def age_basis(age: NDArray) -> Array:
    """[age, term]: the level, the slope, and the knots."""
    log_age = np.log1p(age)[:, None]
    level = np.ones_like(log_age)
    slope = log_age - np.log1p(PIVOT)
    away_from_pivot = np.where(KNOTS < PIVOT, -1, 1)
    from_knots = log_age - np.log1p(KNOTS)
    past_knots = (away_from_pivot * from_knots).clip(min=0)
    return np.hstack([level, slope, past_knots])


class AgeCurve:
    """The hazard by age in steps of half a day, because a unit that sells was on offer for half of its last day."""

    def __init__(self, coefficients: Array, days: int) -> None:
        age_of_half_day = np.arange(2 * days) // 2
        self.basis = age_basis(age_of_half_day)
        """[half day, term]."""
        self.hazard = np.exp(self.basis @ coefficients[AGE]) / 2
        """By half day."""
        gradient = self.hazard[:, None] * self.basis
        at_listing = np.zeros(AGE.stop)
        self.total = np.vstack([at_listing, gradient.cumsum(axis=0)])
        """[half day, term], at its start: the hazard so far in column `LEVEL`, and as a whole that sum's gradient."""

    def between(self, start: NDArray, stop: NDArray) -> Array:
        """The hazard summed from one half day to another."""
        total = self.total[:, LEVEL]
        return total.take(stop) - total.take(start)

    def gradient_between(self, start: NDArray, stop: NDArray) -> Array:
        """That sum's gradient in the coefficients of age."""
        return self.total.take(stop, axis=0) - self.total.take(start, axis=0)


def half_days(spells: pd.DataFrame) -> tuple[NDArray, NDArray]:
    """Each spell's start and stop on the `AgeCurve`."""
    start = 2 * spells.start.to_numpy()
    stop = 2 * spells.stop.to_numpy() - spells.sold.to_numpy()
    return start, stop
