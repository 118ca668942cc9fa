"""What a fitted hazard says about the days ahead of some units.

    chance of a sale = mean of 1 - exp(-hazard summed over the horizon)

The mean is over a normal log hazard, whose variance comes from the delta method.
"""

from itertools import pairwise

import numpy as np
import pandas as pd

from endcap.sell_through.model.common import Z_80, Z_EVIDENT, Array
from endcap.sell_through.model.units.hazard import HazardFit
from endcap.sell_through.model.units.silence import share_still_selling
from endcap.sell_through.model.units.stock import product_numbers
from endcap.sell_through.model.units.terms import COVARIATES, DISCOUNT, LEVEL, AgeCurve

NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
"""Gauss-Hermite quadrature, for a mean over a normal log hazard."""
YEAR = np.array([0, 3, 7, 14, 21, 30, 45, 60, 90, 130, 180, 260, 365])
"""In days ahead: the steps in which a unit's stay on the shelf is followed for its net revenue."""
LEAST_HAZARD = 1e-12
"""A floor for a hazard that is divided by."""


class UnitOutlook:
    """For units with product_id, store_id, list_price, discount, and age: the last one lived, so -1 for a new unit.

    The methods take discounts as [case] or [unit, case], and return [unit, case].
    """

    def __init__(self, fit: HazardFit, units: pd.DataFrame, horizon: int) -> None:
        category = fit.category
        coefficients = category.coefficients
        product = product_numbers(units)
        store = fit.chain.store_numbers(units.store_id)
        covariates = fit.design.covariates_of(units.assign(discount=0.0))

        self.today = units.discount.to_numpy(float)[:, None]
        """[unit, 1]: today's discount."""
        self.deepest_tried = category.deepest_tried
        # Held at zero or above: whatever noise says, a lower price does not drive shoppers away.
        self.effect = max(coefficients[DISCOUNT], 0.0)
        self._effect_variance = category.covariance[DISCOUNT, DISCOUNT]

        # By unit, without a discount: the log multiplier of the age curve. If the discount's effect was raised to
        # zero, the last term keeps the hazard at today's discount as it was fitted.
        product_effect = fit.products.mean + np.log(share_still_selling(fit))
        self._log_multiplier = (
            covariates @ coefficients[COVARIATES]
            + product_effect[product]
            + fit.chain.store_means(store)
            + self.today[:, 0] * (coefficients[DISCOUNT] - self.effect)
        )

        # The age curve, summed over the horizon. It counts in half days.
        age_tomorrow = units.age.to_numpy(int) + 1
        self._tomorrow = 2 * age_tomorrow
        days_ahead = max(horizon, YEAR[-1])
        self._curve = AgeCurve(coefficients, age_tomorrow.max(initial=0) + days_ahead)
        end_of_horizon = self._tomorrow + 2 * horizon
        ahead = self._curve.gradient_between(self._tomorrow, end_of_horizon)  # [unit, term of age]
        log_hazard = self._log_multiplier + np.log(ahead[:, LEVEL])
        self._log_hazard = log_hazard[:, None]

        # [unit, term]: that log hazard's gradient. An error in the coefficients is partly made up for by the product's
        # own effect.
        product_variance = fit.products.variance[product]
        gradient = np.hstack([ahead / ahead[:, [LEVEL]], covariates])
        gradient -= product_variance[:, None] * fit.product_slopes[product]
        covariance = gradient @ category.covariance

        # [unit, 1]: the variance of the log hazard without a discount, and its covariance with the discount's effect.
        from_coefficients = (covariance * gradient).sum(axis=1)
        from_store = fit.chain.store_variances(store)
        variance = from_coefficients + product_variance + from_store
        self._variance = variance[:, None]
        self._covariance = covariance[:, [DISCOUNT]]

    @property
    def discounts_work(self) -> bool:
        """Whether the category has tried discounts, and their effect can be told from none."""
        standard_error = np.sqrt(self._effect_variance)
        is_evident = self.effect > Z_EVIDENT * standard_error
        return bool(self.deepest_tried > 0 and is_evident)

    @property
    def chance_today(self) -> Array:
        """By unit, the chance of a sale if its discount stays."""
        return self.chance(self.today)[:, 0]

    def chance(self, discounts: Array) -> Array:
        """The chance of a sale within the horizon, averaged over what is unknown about the unit's hazard today."""
        log_hazard = self._log_hazard + self.effect * discounts
        deviation = self._deviation(self.today)
        total = np.zeros_like(log_hazard)
        for node, weight in zip(NODES, WEIGHTS, strict=True):
            total += weight * _chance(log_hazard + node * deviation)
        return np.minimum(total / WEIGHTS.sum(), 1)

    def with_interval(self, discounts: Array) -> tuple[Array, Array, Array]:
        """That chance, and the ends of its 80% interval."""
        chance = self.chance(discounts)
        log_hazard = self._log_hazard + self.effect * discounts
        margin = Z_80 * self._deviation(discounts)
        # Close to certainty, a mean can lie outside the middle 80%.
        low = np.minimum(_chance(log_hazard - margin), chance)
        high = np.maximum(_chance(log_hazard + margin), chance)
        return chance, low, high

    def stay(self, discounts: Array) -> tuple[Array, Array]:
        """The chance of a sale within a year, and the expected days on the shelf in that year."""
        log_multiplier = self._log_multiplier[:, None] + self.effect * discounts
        multiplier = np.exp(log_multiplier)
        unsold = np.ones_like(multiplier)
        days = np.zeros_like(multiplier)
        for start, stop in pairwise(YEAR):
            length = stop - start
            first = self._tomorrow + 2 * start  # In half days.
            by_age = self._curve.between(first, first + 2 * length)
            hazard = (multiplier * by_age[:, None]).clip(min=LEAST_HAZARD)
            # At a constant hazard, a unit that begins the step stays for this share of it on average.
            share_of_step = -np.expm1(-hazard) / hazard
            days += unsold * length * share_of_step
            unsold *= np.exp(-hazard)
        return 1 - unsold, days

    def _deviation(self, discounts: Array) -> Array:
        """The standard deviation of the log hazard at those discounts."""
        # The variance of a sum: the log hazard without a discount, and the discount times its effect.
        variance = self._variance + 2 * discounts * self._covariance
        variance += discounts**2 * self._effect_variance
        return np.sqrt(variance)


def _chance(log_hazard: Array) -> Array:
    """Of a sale, from the log of a hazard that is summed over some days."""
    return -np.expm1(-np.exp(log_hazard))
