"""The untrained rule, and the shortlist of candidates that it picks for each shopper.

    chance = (own * carry_over + POPULARITY_WEIGHT * popularity + COMPANION_WEIGHT * companions)
             / (visits + PRIOR_VISITS)

    own         the shopper's visits with the product, recent ones counting more
    visits      all their visits, counted likewise
    carry_over  higher where buyers come back for the product and where it sells well now, as in TREx (Li and
                others 2024)
    popularity  the share of all shoppers' visits that hold it now
    companions  how much of what goes with the product the shopper buys

So the fewer visits a shopper has, the more others' baskets count.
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
POPULARITY_WEIGHT = 3.8
COMPANION_WEIGHT = 0.7
USUAL_CARRY_OVER = 0.42
CARRY_OVER_POWER = 0.7

SPARE = 25
"""A shortlist is longer than the list by this many."""
BEST_SELLERS = 150
"""Beyond the shortlist's length. They are tried for every shopper, beside their own products and the companions."""
CLOSEST_COMPANIONS = 16
"""Tried for each of the shopper's own products."""
_TRACE = 1e-12
"""Added to every sum, so that a sum of 0 always means that the product has not been met."""

# What a store's shelf says of a product.
OFFERED = 0
UNAVAILABLE = 1  # Carried, but probably not there today.
ELSEWHERE = 2  # It sells well in other stores and never here, so it is only for shoppers who have bought it.
NOT_CARRIED = 3


@dataclass(frozen=True)
class Candidates:
    """Pairs of a shopper's number and a product's, in order of shopper."""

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
        keys = np.concatenate([some.key for some in (self, *others)])
        keys.sort()
        distinct = keys[changes(keys)]
        return Candidates(
            shopper=(distinct >> 32).astype(np.int32),
            product=(distinct % 2**32).astype(np.int32),
        )


@register_jitable
def rule_chance(own: Any, visits: Any, carry_over: Any, popularity: Any, companions: Any) -> Any:
    """The formula above, for numbers in a compiled loop or for arrays outside one."""
    purchases = own * carry_over + POPULARITY_WEIGHT * popularity + COMPANION_WEIGHT * companions
    return purchases / (visits + PRIOR_VISITS)


def candidate_chance(
    shoppers: Shoppers, candidates: Candidates, own: np.ndarray, companions: np.ndarray | float
) -> np.ndarray:
    """The rule's chance of each candidate, given its `own` and `companions` under the visit weight "rule"."""
    facts = shoppers.demand.facts
    return rule_chance(
        own=own,
        visits=shoppers.totals["rule"][candidates.shopper],
        carry_over=_carry_over(facts)[candidates.product],
        popularity=facts["popularity_now"][candidates.product],
        companions=companions,
    )


def _carry_over(facts: Columns) -> np.ndarray:
    """For each product, the share of a shopper's past purchases that is expected to carry on."""
    against_usual = facts["repurchase_rate"] * facts["trend_weeks"]
    return np.minimum(USUAL_CARRY_OVER * against_usual**CARRY_OVER_POWER, 1)


def shortlist(
    shoppers: Shoppers, chosen: np.ndarray, length: int, shelves: np.ndarray, store: np.ndarray
) -> Candidates:
    """The rule's best `length` products for each of the `chosen` shoppers, the best first.

    `shelves` is stores by products, with values such as `OFFERED`. `store` is each chosen shopper's row in it.
    """
    baskets = shoppers.baskets
    facts = shoppers.demand.facts
    companions = shoppers.demand.companions
    best = np.full((len(chosen), length), -1, np.int32)  # A place that nothing fills stays -1.
    _fill_shortlists(
        chosen=chosen.astype(np.int64),
        store=store.astype(np.int64),
        shelves=shelves,
        first_visit=baskets.first_visit,
        visit_start=baskets.visit_start,
        purchased=baskets.product,
        visit_weight=shoppers.weights["rule"],
        carry_over=_carry_over(facts),
        popularity=facts["popularity_now"],
        best_sellers=most(facts["popularity_now"], BEST_SELLERS + length),
        companion_row=companions.row,
        companion=companions.product,
        companion_weight=companions.weight,
        own=np.zeros(baskets.product_count),
        companions=np.zeros(baskets.product_count),
        met=np.zeros(baskets.product_count, np.int32),
        chances=np.zeros(best.shape),
        best=best,
    )
    row, place = np.nonzero(best >= 0)
    return Candidates(
        shopper=chosen[row].astype(np.int32),
        product=best[row, place],
    )


@kernel
def _fill_shortlists(
    chosen: np.ndarray,
    store: np.ndarray,
    shelves: np.ndarray,
    # The shoppers' histories, as in `Baskets`.
    first_visit: np.ndarray,
    visit_start: np.ndarray,
    purchased: np.ndarray,
    visit_weight: np.ndarray,
    # The chain's demand.
    carry_over: np.ndarray,
    popularity: np.ndarray,
    best_sellers: np.ndarray,
    companion_row: np.ndarray,
    companion: np.ndarray,
    companion_weight: np.ndarray,
    # Work space for one shopper: the formula's two sums for each product, and a list of the products met so far.
    own: np.ndarray,
    companions: np.ndarray,
    met: np.ndarray,
    # The results: chosen shoppers by places.
    chances: np.ndarray,
    best: np.ndarray,
) -> None:
    """Fill `best` and `chances`. Only the products met are ranked, so the cost does not grow with the catalogue.

    It is one function that allocates nothing, which makes it compile fast.
    """
    closest = min(CLOSEST_COMPANIONS, companion.shape[1])
    for row in range(len(chosen)):
        shopper = chosen[row]
        met_count = 0

        # 1. The shopper's own products.
        visits = 0.0
        for visit in range(first_visit[shopper], first_visit[shopper + 1]):
            visits += visit_weight[visit]
            for purchase in range(visit_start[visit], visit_start[visit + 1]):
                product = purchased[purchase]
                if own[product] == 0:
                    met[met_count] = product
                    met_count += 1
                own[product] += visit_weight[visit] + _TRACE
        own_count = met_count

        # 2. Their companions.
        for index in range(own_count):
            bought = met[index]
            source = companion_row[bought]
            if source < 0:
                continue
            for place in range(closest):
                product = companion[source, place]
                if own[product] == 0 and companions[product] == 0:
                    met[met_count] = product
                    met_count += 1
                companions[product] += own[bought] * companion_weight[source, place] + _TRACE

        # 3. The chain's best sellers.
        for product in best_sellers:
            if own[product] == 0 and companions[product] == 0:
                met[met_count] = product
                met_count += 1

        # 4. Rank what the store may offer, and clear the work space for the next shopper.
        for index in range(met_count):
            product = met[index]
            shelf = shelves[store[row], product]
            is_carried = shelf < ELSEWHERE
            if is_carried or (shelf == ELSEWHERE and own[product] > 0):
                chance = rule_chance(
                    own=own[product],
                    visits=visits,
                    carry_over=carry_over[product],
                    popularity=popularity[product],
                    companions=companions[product],
                )
                _insert(product, chance, best[row], chances[row])
            own[product] = 0
            companions[product] = 0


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
