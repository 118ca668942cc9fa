"""A shopper's own products that miss the shortlist. The repurchase pivot counts them, at the rule's chance."""

import numpy as np
import pandas as pd

from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.shortlist import Candidates, candidate_chance

HIGHEST_CHANCE = 0.95
"""The rule's formula has no bound of its own, and a chance of 1 would have no odds to correct."""


def own_products(shoppers: Shoppers) -> tuple[Candidates, np.ndarray]:
    """Everything that each shopper has bought, in the order of `Baskets.pairs`, and the rule's chance of each.

    That chance does without the product's companions.
    """
    baskets = shoppers.baskets
    pairs = baskets.pairs
    own = Candidates(
        shopper=baskets.shopper[pairs.first],
        product=baskets.product[pairs.first],
    )
    weighted_visits = pairs.total(baskets.on_purchases(shoppers.weights["rule"]))
    chance = candidate_chance(shoppers, own, weighted_visits, companions=0)
    return own, chance.clip(max=HIGHEST_CHANCE)


def row_among(wanted: Candidates, candidates: Candidates) -> np.ndarray:
    """The row of each of `wanted` in `candidates`; -1 where it has none."""
    return pd.Index(candidates.key).get_indexer(wanted.key)
