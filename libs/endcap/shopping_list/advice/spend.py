"""The usual spend on one purchase, which turns a probability into an expected value.

Medians keep one huge order from setting it.
"""

import numpy as np

from endcap.shopping_list.model.arrays import lower_medians
from endcap.shopping_list.model.baskets import Baskets

LEAST_PURCHASES = 3
"""A product with fewer shows no usual spend, so its median is held to what most purchases of anything cost."""
ORDINARY_QUANTILE = 0.95
"""What "most" means there."""
SINGLE_PURCHASE_CAP = 3
"""A shopper's only purchase counts for at most this many times the product's usual spend."""


def product_spend(baskets: Baskets) -> np.ndarray:
    """For each product, over all shoppers; NaN where no purchase of it has a known spend."""
    median, count = lower_medians(baskets.product, baskets.spend, baskets.product_count)
    if not count.any():
        return median
    known_spend = baskets.spend[baskets.spend >= 0]
    ordinary = np.quantile(known_spend, ORDINARY_QUANTILE, method="lower")
    capped = np.minimum(median, ordinary)
    return np.where(count >= LEAST_PURCHASES, median, capped)


def shopper_spend(baskets: Baskets, row: np.ndarray, of_product: np.ndarray) -> np.ndarray:
    """For each list row: the shopper's own median, or the product's if they have never bought it.

    row: each purchase's list row, or -1.
    of_product: each list row's `product_spend`.
    """
    is_listed = row >= 0
    median, count = lower_medians(row[is_listed], baskets.spend[is_listed], len(of_product))
    capped = np.fmin(median, SINGLE_PURCHASE_CAP * of_product)
    return np.select([count == 0, count == 1], [of_product, capped], default=median)
