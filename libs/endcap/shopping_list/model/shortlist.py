"""The untrained rule, and the shortlist of candidates that it picks for each shopper.

    chance = (own * appeal + POPULAR * popularity + ACCOMPANIED * companions) / (visits + PRIOR_VISITS)

`own` counts the shopper's visits with the product and `visits` all of them, recent ones more. `appeal` is higher where
buyers come back for the product and where it sells well now, as in TREx (Li and others 2024). `companions` is how much
of what goes with the product the shopper buys. So the fewer visits a shopper has, the more others' baskets count.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numba.extending import register_jitable

from endcap.running.compiled import kernel
from endcap.shopping_list.model.arrays import Columns, changes, most
from endcap.shopping_list.model.shoppers import Shoppers

# Fitted once, by likelihood, to a grocer's and a wholesaler's baskets, whole and cut short.
PRIOR_VISITS = 4.0
POPULAR = 3.8
ACCOMPANIED = 0.7
USUAL_APPEAL = 0.42
APPEAL_POWER = 0.7

SPARE = 25
"""A shortlist is longer than the list by this many."""
BEST_SELLERS = 150
"""Tried for every shopper, beside their own products and those products' companions."""
CLOSEST_COMPANIONS = 16

# What a store's shelf says of a product.
OFFERED = 0
UNAVAILABLE = 1  # Carried, but probably not there today.
ELSEWHERE = 2  # It sells well in other stores and never here, so it is only for shoppers who have bought it.
NOT_CARRIED = 3


@dataclass(frozen=True)
class Candidates:
    """Pairs of a shopper and a product, in order of shopper."""

    shopper: np.ndarray
    product: np.ndarray

    def __len__(self) -> int:
        return len(self.shopper)

    def __getitem__(self, rows: np.ndarray) -> "Candidates":
        return Candidates(self.shopper[rows], self.product[rows])

    @property
    def key(self) -> np.ndarray:
        """One number for each pair: the shopper in the high 32 bits, and the product in the low."""
        return (self.shopper.astype(np.int64) << 32) + self.product

    def union(self, *others: "Candidates") -> "Candidates":
        """Each pair once, in order of shopper and product."""
        key = np.sort(np.concatenate([self.key, *(other.key for other in others)]))
        key = key[changes(key)]
        return Candidates((key >> 32).astype(np.int32), (key % 2**32).astype(np.int32))


@register_jitable
def rule_chance(own: Any, visits: Any, appeal: Any, popularity: Any, companions: Any) -> Any:
    """The formula above, for numbers or for arrays."""
    return (own * appeal + POPULAR * popularity + ACCOMPANIED * companions) / (visits + PRIOR_VISITS)


def appeal_of(facts: Columns) -> np.ndarray:
    """For each product, the share of a shopper's past purchases that is expected to carry on."""
    return np.minimum(USUAL_APPEAL * (facts["repurchase_rate"] * facts["trend_weeks"]) ** APPEAL_POWER, 1)


def shortlist(
    shoppers: Shoppers, chosen: np.ndarray, length: int, shelves: np.ndarray, store: np.ndarray
) -> Candidates:
    """The rule's best products for each of the `chosen` shoppers, the best first.

    `shelves` is stores by products, with values such as `OFFERED`. `store` is each chosen shopper's row in it.
    """
    baskets = shoppers.baskets
    facts = shoppers.demand.facts
    companions = shoppers.demand.companions
    best_sellers = most(facts["popularity_now"], BEST_SELLERS + length)
    best = np.full((len(chosen), length), -1, np.int32)  # Chosen shoppers by places.
    _fill_shortlists(
        (chosen.astype(np.int64), baskets.first_visit, baskets.visit_start, baskets.product, shoppers.weights["rule"]),
        (appeal_of(facts), facts["popularity_now"], best_sellers),
        (companions.row, companions.product, companions.weight),
        (shelves, store.astype(np.int64)),
        (np.zeros(baskets.product_count), np.zeros(baskets.product_count), np.zeros(baskets.product_count, np.int32)),
        np.zeros(best.shape),
        best,
    )
    row, place = np.nonzero(best >= 0)
    return Candidates(chosen[row].astype(np.int32), best[row, place])


@kernel
def _fill_shortlists(
    history: tuple, demand: tuple, companions: tuple, stores: tuple, work: tuple, chances: np.ndarray, best: np.ndarray
) -> None:
    """Fill `best` and `chances`, a row for each chosen shopper. It allocates nothing, which makes it compile fast."""
    chosen, first_visit, visit_start, purchased, visit_weight = history
    appeal, popularity, best_sellers = demand
    companion_row, companion, companion_weight = companions
    shelves, store = stores
    # `own` and `accompanying` have a value per product, and `met` lists the products for which either is set.
    own, accompanying, met = work
    trace = 1e-12  # Keeps a product from being met twice.

    for row in range(len(chosen)):
        # The shopper's own products, then their companions, then the best sellers.
        count = 0
        visits = 0.0
        for visit in range(first_visit[chosen[row]], first_visit[chosen[row] + 1]):
            visits += visit_weight[visit]
            for purchase in range(visit_start[visit], visit_start[visit + 1]):
                product = purchased[purchase]
                if own[product] == 0:
                    met[count] = product
                    count += 1
                own[product] += visit_weight[visit] + trace

        for index in range(count):
            source = companion_row[met[index]]
            if source < 0:
                continue
            for place in range(min(CLOSEST_COMPANIONS, companion.shape[1])):
                product = companion[source, place]
                if own[product] == 0 and accompanying[product] == 0:
                    met[count] = product
                    count += 1
                accompanying[product] += own[met[index]] * companion_weight[source, place] + trace

        for product in best_sellers:
            if own[product] == 0 and accompanying[product] == 0:
                met[count] = product
                count += 1

        # Rank what the store may offer, and clear the work arrays for the next shopper.
        for index in range(count):
            product = met[index]
            shelf = shelves[store[row], product]
            if shelf < ELSEWHERE or (shelf == ELSEWHERE and own[product] > 0):
                chance = rule_chance(own[product], visits, appeal[product], popularity[product], accompanying[product])
                _insert(product, chance, best[row], chances[row])
            own[product] = 0
            accompanying[product] = 0


@register_jitable
def _insert(product: int, chance: float, products: np.ndarray, chances: np.ndarray) -> None:
    """Put a product into a list that is sorted by falling chance, if it beats the last one there."""
    place = len(chances) - 1
    if chance <= chances[place]:
        return
    while place > 0 and chances[place - 1] < chance:
        products[place] = products[place - 1]
        chances[place] = chances[place - 1]
        place -= 1
    products[place] = product
    chances[place] = chance
