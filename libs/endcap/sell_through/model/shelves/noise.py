"""How far sales scatter around their rate, whatever they are counted in.

    variance of a week's sales = dispersion x their mean

Single purchases at random times have a dispersion of 1. Goods that go in sixes have 6, and goods counted in grams have
hundreds. Sales over their dispersion behave like Poisson counts (quasi-likelihood; Wedderburn, 1974).
"""

import numpy as np

from endcap.sell_through.model.common import Array, Numbers, ratio, sum_by

RECENT_WEEKS = 52
"""Only these are compared."""
LEAST_SHARE = 0.02
"""Of a pair's sales, neither week is expected to have less. The variance that is divided by would vanish."""
PRIOR_PAIRS = 6
"""What is usual for a product of its size counts as this many pairs of its own weeks."""
OUTLIER = 10
"""A pair of weeks counts for at most this many times the dispersion. More is a change of level, or a one-off."""


def dispersion(units: Array, expected: Array, product: Numbers, least: Array) -> Array:
    """By product, from [series, week] arrays and each series' product. `least` is a floor for each product.

    It compares each week with the next, so that a level which drifts is not taken for noise. So `expected` need only
    be right in the ratio of neighbouring weeks. A week in which it is 0 is left out.
    """
    # By pair of weeks.
    recent = slice(-RECENT_WEEKS, None)
    series, both, squares = _pairs_of_weeks(units[:, recent], expected[:, recent])
    product = product[series]

    products = len(least)
    pairs = np.bincount(product, minlength=products)

    def mean_by_product(values: Array) -> Array:
        return ratio(sum_by(product, values, products), pairs)

    own = mean_by_product(squares)
    for _ in range(2):  # The first cap is itself raised by the outliers.
        capped = np.minimum(squares, OUTLIER * own[product])
        own = mean_by_product(capped)

    # Busy products scatter more. The usual excess over the floor, per unit of sales, is the prior.
    size = mean_by_product(both)
    excess = ratio(own - least, size)[pairs > 0]
    usual_excess = max(np.median(excess), 0) if len(excess) else 0
    usual = least + size * usual_excess
    shrunk = (pairs * own + PRIOR_PAIRS * usual) / (pairs + PRIOR_PAIRS)
    return np.maximum(shrunk, least)


def _pairs_of_weeks(units: Array, expected: Array) -> tuple[Numbers, Array, Array]:
    """For each two neighbouring weeks on offer that had a sale: their series, their sales, and a squared residual.

    Given their sum, the first week's sales are binomial. The residual is in standard deviations of that.
    """
    both = units[:, :-1] + units[:, 1:]
    is_on_offer = expected > 0
    were_on_offer = is_on_offer[:, :-1] & is_on_offer[:, 1:]

    # From here on, by pair of weeks.
    series, week = np.nonzero(were_on_offer & (both > 0))
    both = both[series, week]
    expected_first = expected[series, week]
    expected_second = expected[series, week + 1]
    share = expected_first / (expected_first + expected_second)
    share = share.clip(LEAST_SHARE, 1 - LEAST_SHARE)
    residual = units[series, week] - share * both
    binomial_variance = both * share * (1 - share)
    return series, both, residual**2 / binomial_variance
