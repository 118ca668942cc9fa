"""How far sales scatter around their rate, whatever they are counted in.

    variance of a week's sales = dispersion x their mean

Single purchases at random times have a dispersion of 1. Goods that go in sixes have 6, and goods counted in grams have
hundreds. Sales over their dispersion behave like Poisson counts (quasi-likelihood; Wedderburn, 1974).
"""

import numpy as np

from endcap.sell_through.model.common import Array, ratio, sum_by

RECENT_WEEKS = 52
PRIOR_PAIRS = 6
"""What is usual for a product of its size counts as this many pairs of its own weeks."""
OUTLIER = 10
"""A pair of weeks counts for at most this many times the dispersion. More is a change of level, or a one-off."""


def dispersion(units: Array, expected: Array, product: np.ndarray, least: Array) -> Array:
    """By product, from [series, week] arrays and each series' product. `least` is a floor for each product.

    It compares each week with the next, so that a level which drifts is not taken for noise.
    """
    units, expected = units[:, -RECENT_WEEKS:], expected[:, -RECENT_WEEKS:]
    both = units[:, :-1] + units[:, 1:]
    series, week = np.nonzero((expected[:, :-1] > 0) & (expected[:, 1:] > 0) & (both > 0))
    both, product = both[series, week], product[series]

    # Given their sum, the first week's sales are binomial.
    share = expected[series, week] / (expected[series, week] + expected[series, week + 1])
    share = share.clip(0.02, 0.98)
    squares = (units[series, week] - share * both) ** 2 / (both * share * (1 - share))

    products = len(least)
    pairs = np.bincount(product, minlength=products)
    own = ratio(sum_by(product, squares, products), pairs)
    for _ in range(2):
        own = ratio(sum_by(product, np.minimum(squares, OUTLIER * own[product]), products), pairs)

    # Busy products scatter more. The usual excess over the floor, per unit of sales, is the prior.
    size = ratio(sum_by(product, both, products), pairs)
    excess = ratio(own - least, size)[pairs > 0]
    usual = least + size * (max(np.median(excess), 0) if len(excess) else 0)
    return np.maximum((pairs * own + PRIOR_PAIRS * usual) / (pairs + PRIOR_PAIRS), least)
