"""Which of a shopper's scored candidates make the list, and in what order."""

import numpy as np

from endcap.shopping_list.model.arrays import place_in_run

BASKET_SHARE_IN_CHOICE = 0.7
"""A place on the list goes mostly by the chance of a purchase, and the order wholly by the share of the basket."""


def by_claim(shopper: np.ndarray, probability: np.ndarray, basket_share: np.ndarray) -> np.ndarray:
    """All rows, by shopper and then by their claim to a place on the list."""
    return np.lexsort((-probability * basket_share**BASKET_SHARE_IN_CHOICE, shopper))


def best_in_order(rows: np.ndarray, shopper: np.ndarray, share: np.ndarray, length: int) -> np.ndarray:
    """Each shopper's first of `rows`, which come `by_claim`, ordered by their expected `share` of the basket."""
    best = rows[place_in_run(shopper[rows]) < length]
    return best[np.lexsort((-share[best], shopper[best]))]
