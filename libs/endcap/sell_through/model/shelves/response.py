"""Whether a category's own sales show that a lower price sells more, and how far its products differ in that.

    elasticity = the slope of log demand in -log(1 - discount)

The curves always have a response to price, since they borrow the chain's. Advice needs more than that: a one-sided
test of the elasticity against zero, on the category's own weeks alone.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.sell_through.model.common import TINY, Z_EVIDENT, Array, ratio, sum_by
from endcap.sell_through.model.shelves.curves import Curves
from endcap.sell_through.model.shelves.likelihood import ShelfWeeks
from endcap.sell_through.model.shelves.terms import PERCENTS, Axis, log_price_cut

TRIED_WEEKS = 3
"""A discount counts as tried once shelves have spent this many weeks at it or deeper."""
TRIED_SHARE = 0.01
"""And at least this share of all their weeks at a discount."""
GUESSED_PRODUCT_DEVIATION = 0.4
"""Of a product's elasticity around its category's."""
GUESS_PRODUCTS = 3
"""That guess counts as this many products."""
LEAST_PRECISION = 1e-6
"""A product whose elasticity is known less well has had only one price."""


@dataclass(frozen=True)
class PriceResponse:
    """How far a category's markdowns can be trusted as a guide to the next."""

    deepest_tried: float
    """0 where no shelf has changed its price."""
    is_evident: bool
    """Whether the category's own sales show that a lower price sells more."""
    deviation: float
    """The standard deviation of one product's elasticity around the category's curve."""


NO_RESPONSE = PriceResponse(deepest_tried=0.0, is_evident=False, deviation=0.0)


def price_response(weeks: ShelfWeeks, curves: Curves) -> PriceResponse:
    """From a category's weeks, and the curves that were fitted to them."""
    deepest = _deepest_tried(weeks)
    if not deepest:
        return NO_RESPONSE
    elasticity, precision, prior_precision = _own_elasticity(weeks, curves)

    # Products differ, and the stores of one product are not independent, so the error has a term for each product.
    departures, weight = _product_elasticities(weeks, curves)
    between = _variance_between(departures, weight)
    squared_total = max(weight.sum() ** 2, TINY**2)
    from_products = between * (weight**2).sum() / squared_total
    variance = 1 / precision + from_products
    is_evident = elasticity > Z_EVIDENT * np.sqrt(variance)

    # One product's doubt is its distance from the category, and the doubt about that, which the prior caps.
    of_category = min(variance, 1 / prior_precision)
    return PriceResponse(
        deepest_tried=deepest,
        is_evident=bool(is_evident),
        deviation=float(np.sqrt(between + of_category)),
    )


def _own_elasticity(weeks: ShelfWeeks, curves: Curves) -> tuple[float, float, float]:
    """The elasticity without its prior, the precision of that, and the prior's precision.

    The other curves stay free to move within their own priors.
    """
    term = int(curves.terms.within("elasticity").argmax())
    slope, information = weeks.slope_and_information(curves.coefficients)

    # `curves.covariance` has the prior in it, so that is taken out again.
    with_priors = np.linalg.inv(curves.covariance)
    prior_precision = with_priors[term, term] - information[term, term]
    posterior_precision = 1 / curves.covariance[term, term]
    precision = max(posterior_precision - prior_precision, TINY)
    elasticity = curves.coefficients[term] + slope[term] / precision
    return elasticity, precision, prior_precision


def _deepest_tried(weeks: ShelfWeeks) -> float:
    """Among the shelves that have had more than one price."""
    percents = pd.Series(weeks.values[Axis.DISCOUNT])
    least_of_shelf = percents.groupby(weeks.shelf).transform("min")
    cuts = percents[percents > least_of_shelf]
    needed = max(TRIED_WEEKS, int(TRIED_SHARE * len(cuts)))
    if len(cuts) < needed:
        return 0.0
    deepest_percent = cuts.nlargest(needed).iloc[-1]
    return float(deepest_percent) / PERCENTS


def _product_elasticities(weeks: ShelfWeeks, curves: Curves) -> tuple[Array, Array]:
    """For each product whose price has changed: its elasticity less the category's, and the precision of that."""
    expected = weeks.expected(curves.coefficients)
    discount = weeks.values[Axis.DISCOUNT] / PERCENTS
    cut = log_price_cut(discount)

    # A stretch's level absorbs its mean cut, so only the changes within a stretch count.
    weighted_cut = sum_by(weeks.stretch, expected * cut, weeks.stretches)
    mean_cut = ratio(weighted_cut, weeks.stretch_units)
    cut -= mean_cut[weeks.stretch]

    # One step of Newton's method for each product.
    residual = weeks.weight * weeks.units - expected
    slope = sum_by(weeks.product, residual * cut, 0)
    precision = sum_by(weeks.product, expected * cut**2, 0)
    has_changed = precision > LEAST_PRECISION
    precision = precision[has_changed]
    return slope[has_changed] / precision, precision


def _variance_between(estimates: Array, precision: Array) -> float:
    """The variance of the true values behind noisy estimates (DerSimonian and Laird, 1986), pulled towards a guess."""
    guess = GUESSED_PRODUCT_DEVIATION**2
    degrees_of_freedom = len(estimates) - 1
    if degrees_of_freedom < 1:
        return guess

    total = precision.sum()
    mean = precision @ estimates / total
    squares = precision @ (estimates - mean) ** 2  # Cochran's Q. Noise alone would make it the degrees of freedom.
    scale = max(total - precision @ precision / total, TINY)
    measured = max((squares - degrees_of_freedom) / scale, 0)
    pooled = degrees_of_freedom * measured + GUESS_PRODUCTS * guess
    return float(pooled / (degrees_of_freedom + GUESS_PRODUCTS))
