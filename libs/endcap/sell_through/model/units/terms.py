"""The terms of the hazard that a category's products share, and what is believed of them before any data."""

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
DISCOUNT, UNIT_PRICE, PRODUCT_PRICE, READINESS = range(AGE.stop, AGE.stop + 4)
COVARIATES = slice(AGE.stop, AGE.stop + 4)
NAMES = ["level", "age", *(f"knot_{age}" for age in KNOTS), "discount", "unit_price", "product_price", "readiness"]
TERMS = len(NAMES)

# Standard deviations: of the chain's mean around zero, and a first guess at that of the categories around the mean.
CHAIN_DEVIATION = np.array([10, 1, *[0.3] * len(KNOTS), 5, 1, 0.5, 0.5])
CATEGORY_DEVIATION = np.array([0.5, 0.15, *[0.04] * len(KNOTS), 1, 0.3, 0.05, 0.05])


def age_basis(age: NDArray) -> Array:
    """[age, term]: the level, the slope, and the knots."""
    log_age = np.log1p(age)[:, None]
    level = np.ones_like(log_age)
    slope = log_age - np.log1p(PIVOT)
    away_from_pivot = np.where(KNOTS < PIVOT, -1, 1)
    past_knots = (away_from_pivot * (log_age - np.log1p(KNOTS))).clip(min=0)
    return np.hstack([level, slope, past_knots])


class AgeCurve:
    """The hazard by age in steps of half a day, because a unit that sells was on offer for half of its last day."""

    def __init__(self, coefficients: Array, days: int) -> None:
        self.basis = age_basis(np.arange(2 * days) // 2)
        """[half day, term]."""
        self.hazard = np.exp(self.basis @ coefficients[AGE]) / 2
        """By half day."""
        gradient = self.hazard[:, None] * self.basis
        self.total = np.vstack([np.zeros(AGE.stop), gradient.cumsum(axis=0)])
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
