"""What a fitted hazard says about the days ahead of some units."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from endcap.sell_through.hazard import Fit
from endcap.sell_through.shrinkage import Array
from endcap.sell_through.stock import product_numbers
from endcap.sell_through.terms import COVARIATES, DISCOUNT, LEVEL, AgeCurve

Z_80 = float(ndtri(0.9))
NODES, WEIGHTS = np.polynomial.hermite_e.hermegauss(7)
"""Gauss-Hermite quadrature, for a mean over a normal log hazard."""
YEAR = np.array([0, 3, 7, 14, 21, 30, 45, 60, 90, 130, 180, 260, 365])
"""The steps in which a unit's stay on the shelf is followed for its net revenue."""


class Outlook:
    """For units with product_id, store_id, list_price, discount, and age: the last one lived, so -1 for a new unit.

    The methods take discounts as one row for all units or a row for each, and return a row for each unit.
    """

    def __init__(self, fit: Fit, units: pd.DataFrame, horizon: int) -> None:
        category, product = fit.category, product_numbers(units)
        covariates = fit.history.covariates_of(units.assign(discount=0.0))
        stores = fit.chain.store_numbers(units.store_id)
        store, store_variance = fit.chain.store_means(stores), fit.chain.store_variances(stores)
        self.today = units.discount.to_numpy(float)[:, None]
        self.deepest = category.deepest
        # Held at zero or above: whatever noise says, a lower price does not drive shoppers away.
        self.effect = max(category.coefficients[DISCOUNT], 0.0)
        self._effect_variance = category.covariance[DISCOUNT, DISCOUNT]

        self._tomorrow = 2 * (units.age.to_numpy(int) + 1)  # In half days, as the curve counts.
        self._curve = AgeCurve(category.coefficients, self._tomorrow.max(initial=0) // 2 + max(horizon, YEAR[-1]))
        ahead = self._curve.gradient_between(self._tomorrow, self._tomorrow + 2 * horizon)
        self._log_pace = covariates @ category.coefficients[COVARIATES] + fit.products.mean[product] + store
        self._log_pace += self.today[:, 0] * (category.coefficients[DISCOUNT] - self.effect)
        self._log_hazard = (self._log_pace + np.log(ahead[:, LEVEL]))[:, None]

        # The delta method. An error in the coefficients is partly made up for by the product's own effect.
        own_variance = fit.products.variance[product]
        gradient = np.hstack([ahead / ahead[:, [LEVEL]], covariates])
        gradient -= own_variance[:, None] * fit.product_slopes[product]
        covariance = gradient @ category.covariance
        self._variance = ((covariance * gradient).sum(axis=1) + own_variance + store_variance)[:, None]
        self._covariance = covariance[:, [DISCOUNT]]

    @property
    def discounts_work(self) -> bool:
        """Whether the category has tried discounts, and their effect can be told from none."""
        return bool(self.deepest > 0 and self.effect > Z_80 * np.sqrt(self._effect_variance))

    def chance(self, discounts: Array) -> Array:
        """The chance of a sale within the horizon, averaged over what is unknown about the unit's hazard today."""
        log_hazard, deviation = self._log_hazard + self.effect * discounts, self._deviation(self.today)
        chances = (weight * _chance(log_hazard + node * deviation) for node, weight in zip(NODES, WEIGHTS, strict=True))
        return np.minimum(sum(chances) / WEIGHTS.sum(), 1)

    def with_interval(self, discounts: Array) -> tuple[Array, Array, Array]:
        """That chance, and the ends of its 80% interval."""
        log_hazard, margin = self._log_hazard + self.effect * discounts, Z_80 * self._deviation(discounts)
        chance = self.chance(discounts)  # Close to certainty, a mean can lie outside the middle 80%.
        low, high = _chance(log_hazard - margin), _chance(log_hazard + margin)
        return chance, np.minimum(low, chance), np.maximum(high, chance)

    def stay(self, discounts: Array) -> tuple[Array, Array]:
        """The chance of a sale within a year, and the expected days on the shelf in that year."""
        pace = np.exp(self._log_pace[:, None] + self.effect * discounts)
        unsold, days = np.ones_like(pace), np.zeros_like(pace)
        for start, length in zip(YEAR[:-1], np.diff(YEAR), strict=True):
            first = self._tomorrow + 2 * start
            hazard = (pace * self._curve.between(first, first + 2 * length)[:, None]).clip(min=1e-12)
            days += unsold * length * -np.expm1(-hazard) / hazard
            unsold *= np.exp(-hazard)
        return 1 - unsold, days

    def _deviation(self, discounts: Array) -> Array:
        return np.sqrt(self._variance + 2 * discounts * self._covariance + discounts**2 * self._effect_variance)


def _chance(log_hazard: Array) -> Array:
    return -np.expm1(-np.exp(log_hazard))
