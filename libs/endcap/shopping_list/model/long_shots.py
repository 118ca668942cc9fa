"""A shopper's own products that miss the shortlist. The repurchase pivot counts them, at the rule's chance."""

import numpy as np
import pandas as pd

from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.shortlist import Candidates, appeal_of, rule_chance

HIGHEST_CHANCE = 0.95


def own_products(shoppers: Shoppers) -> tuple[Candidates, np.ndarray]:
    """Everything that each shopper has bought, in the order of `Baskets.pairs`, and the rule's chance of each."""
    baskets = shoppers.baskets
    facts = shoppers.demand.facts
    own = Candidates(baskets.shopper[baskets.pairs.first], baskets.product[baskets.pairs.first])
    chance = rule_chance(
        own=baskets.pairs.total(baskets.on_purchases(shoppers.weights["rule"])),
        visits=shoppers.totals["rule"][own.shopper],
        appeal=appeal_of(facts)[own.product],
        popularity=facts["popularity_now"][own.product],
        companions=0,
    )
    return own, chance.clip(max=HIGHEST_CHANCE)


def row_among(wanted: Candidates, candidates: Candidates) -> np.ndarray:
    """The row of each of `wanted` in `candidates`; -1 where it has none."""
    return pd.Index(candidates.key).get_indexer(wanted.key)
