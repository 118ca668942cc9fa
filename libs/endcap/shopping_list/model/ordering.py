"""Which of a shopper's scored candidates make the list, and in what order.

claim to a place = probability * basket_share ^ BASKET_SHARE_IN_CHOICE
order            = probability * basket_share, the share of the basket that the product is expected to be
"""

import numpy as np

from endcap.shopping_list.model.arrays import place_in_run

BASKET_SHARE_IN_CHOICE = 0.7
"""Below 1, so that the chance of a purchase weighs more in winning a place than in the order."""


def by_claim(shopper: np.ndarray, probability: np.ndarray, basket_share: np.ndarray) -> np.ndarray:
    """All rows, by shopper and then by their claim to a place on the list."""
    claim = probability * basket_share**BASKET_SHARE_IN_CHOICE
    return np.lexsort((-claim, shopper))


def best_in_order(rows: np.ndarray, shopper: np.ndarray, expected_share: np.ndarray, length: int) -> np.ndarray:
    """Each shopper's first `length` of `rows`, which come `by_claim`, ordered by their expected share of the basket."""
    best = rows[place_in_run(shopper[rows]) < length]
    return best[np.lexsort((-expected_share[best], shopper[best]))]
