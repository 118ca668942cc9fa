"""Which of a shopper's scored candidates make the list, and in what order.

    priority       = probability * basket_share ^ BASKET_SHARE_IN_PRIORITY    decides which make the list
    expected share = probability * basket_share                               decides their order

The second is the share of the next basket that the product is expected to be. A row is a candidate.
"""

import numpy as np

from endcap.shopping_list.model.arrays import place_in_run

BASKET_SHARE_IN_PRIORITY = 0.7
"""Below 1, so that the chance of a purchase weighs more in winning a place than in the order."""


def by_priority(shopper: np.ndarray, probability: np.ndarray, basket_share: np.ndarray) -> np.ndarray:
    """All rows, by shopper and then by falling priority."""
    priority = probability * basket_share**BASKET_SHARE_IN_PRIORITY
    return np.lexsort((-priority, shopper))


def best_in_order(rows: np.ndarray, shopper: np.ndarray, expected_share: np.ndarray, length: int) -> np.ndarray:
    """Each shopper's first `length` of `rows`, which come `by_priority`, ordered by their expected share."""
    place = place_in_run(shopper[rows])
    best = rows[place < length]
    order = np.lexsort((-expected_share[best], shopper[best]))
    return best[order]
