"""Which products are scored for each shopper, given what the shopper's store offers."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.shopping_list.advice.knowledge import Knowledge
from endcap.shopping_list.advice.shelves import StoreShelves
from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.shortlist import OFFERED, SPARE, UNAVAILABLE, Candidates, shortlist

STAND_INS = 3
"""How many of the store's best sellers in its group, and in its section, are tried for an unavailable product."""


@dataclass(frozen=True)
class ShoppersInStores:
    """Some shoppers, each with the shelves of the store for which their list is made."""

    knowledge: Knowledge
    shoppers: Shoppers
    stores: Sequence[StoreShelves]
    store: np.ndarray
    """Each shopper's place in `stores`."""
    states: np.ndarray
    """Stores by products, with values such as `OFFERED`."""

    def state_of(self, candidates: Candidates) -> np.ndarray:
        """What each candidate's store says of its product."""
        return self.states[self.store[candidates.shopper], candidates.product]

    def listable(self, own: Candidates) -> Candidates:
        """The shortlists, stand-ins for what is unavailable on them, and best sellers where one may run short.

        `own` is all that the shoppers have bought.
        """
        baskets = self.shoppers.baskets
        rules = self.knowledge.rules
        known = np.flatnonzero(baskets.visits > 0)
        best = shortlist(self.shoppers, known, rules.length + SPARE, self.states, self.store[known])

        state = self.state_of(best)
        offered_count = np.bincount(best.shopper[state == OFFERED], minlength=baskets.shopper_count)
        # With one product a group, any shortlist may run short.
        short = known if rules.one_per_group else known[offered_count[known] < rules.length]
        return best.union(self._fillers(short), *self._stand_ins(best[state == UNAVAILABLE], own))

    def _fillers(self, shoppers: np.ndarray) -> Candidates:
        """For each of these shoppers, a whole list of their store's best sellers."""
        pairs = [np.empty((2, 0), np.int32)]  # Two rows: the shopper, and the product.
        for store in np.unique(self.store[shoppers]):
            shelves = self.stores[store]
            theirs = shoppers[self.store[shoppers] == store]
            popular = shelves.best_sellers[self.knowledge.fillers(shelves)]
            pairs.append(np.stack([theirs.repeat(len(popular)), np.tile(popular, len(theirs))]))
        return Candidates(*np.concatenate(pairs, axis=1))

    def _stand_ins(self, lost: Candidates, own: Candidates) -> list[Candidates]:
        """For each unavailable product: the shopper's own of its section, and the store's best sellers like it."""
        if not len(lost):
            return []
        section = self.knowledge.demand.catalogue.section
        own_sections = Candidates(own.shopper, section[own.product])
        lost_sections = Candidates(lost.shopper, section[lost.product])
        alike = own[pd.Index(own_sections.key).isin(lost_sections.key)]
        return [
            alike[self.state_of(alike) == OFFERED],
            self._best_sellers_like(lost, self.knowledge.group),
            self._best_sellers_like(lost, section),
        ]

    def _best_sellers_like(self, lost: Candidates, level: np.ndarray) -> Candidates:
        """`level` gives each product's number at one level, such as its section."""
        by_store = [shelves.best_sellers for shelves in self.stores]
        product = np.concatenate(by_store)
        store = np.repeat(np.arange(len(by_store)), [len(products) for products in by_store])
        on_shelf = pd.DataFrame({"store": store, "key": level[product], "stand_in": product})

        wanted = pd.DataFrame({"store": self.store[lost.shopper], "key": level[lost.product], "shopper": lost.shopper})
        best = on_shelf[on_shelf.key.isin(wanted.key)].groupby(["store", "key"]).head(STAND_INS)
        pairs = wanted.merge(best)
        return Candidates(pairs.shopper.to_numpy(), pairs.stand_in.to_numpy())
