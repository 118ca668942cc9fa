"""Which products are scored for each shopper, given what the shopper's store offers.

The rule's shortlist is not always enough: an unavailable product needs substitutes, and a list must still be full when
many are unavailable. Both are added here, before the model scores anything.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.shopping_list.advice.knowledge import Knowledge
from endcap.shopping_list.advice.shelves import StoreShelves
from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.shortlist import OFFERED, SPARE, UNAVAILABLE, Candidates, shortlist

SUBSTITUTES = 3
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
        store = self.store[candidates.shopper]
        return self.states[store, candidates.product]

    def listable(self, own: Candidates) -> Candidates:
        """The shortlists, substitutes for what is unavailable on them, and best sellers where one may run short.

        `own` is all that the shoppers have bought.
        """
        baskets = self.shoppers.baskets
        rules = self.knowledge.rules
        known = np.flatnonzero(baskets.visits > 0)
        shortlisted = shortlist(
            self.shoppers,
            chosen=known,
            length=rules.length + SPARE,
            shelves=self.states,
            store=self.store[known],
        )
        state = self.state_of(shortlisted)

        if rules.one_per_group:  # However many are offered, they may all be of a few groups.
            may_run_short = known
        else:
            offered = shortlisted[state == OFFERED]
            offered_count = np.bincount(offered.shopper, minlength=baskets.shopper_count)
            may_run_short = known[offered_count[known] < rules.length]

        fillers = self._fillers(may_run_short)
        substitutes = self._substitutes(shortlisted[state == UNAVAILABLE], own)
        return shortlisted.union(*fillers, *substitutes)

    def _fillers(self, shoppers: np.ndarray) -> list[Candidates]:
        """Store by store: for each of these shoppers, a whole list of the store's best sellers."""
        home = self.store[shoppers]
        fillers = []
        for store in np.unique(home):
            shelves = self.stores[store]
            theirs = shoppers[home == store]
            best_sellers = shelves.best_sellers[self.knowledge.fillers(shelves)]
            every_pair = Candidates(
                shopper=theirs.repeat(len(best_sellers)),
                product=np.tile(best_sellers, len(theirs)),
            )
            fillers.append(every_pair)
        return fillers

    def _substitutes(self, unavailable: Candidates, own: Candidates) -> list[Candidates]:
        """For each unavailable product: the shopper's own of its section, and the store's best sellers like it."""
        if not len(unavailable):
            return []
        section = self.knowledge.demand.catalogue.section
        # These pairs have a section in the place of the product, so that their keys match within a section.
        own_sections = Candidates(own.shopper, section[own.product])
        wanted_sections = Candidates(unavailable.shopper, section[unavailable.product])
        in_wanted_section = pd.Index(own_sections.key).isin(wanted_sections.key)
        own_alike = own[in_wanted_section]
        return [
            own_alike[self.state_of(own_alike) == OFFERED],
            self._best_sellers_like(unavailable, self.knowledge.group),
            self._best_sellers_like(unavailable, section),
        ]

    def _best_sellers_like(self, unavailable: Candidates, level: np.ndarray) -> Candidates:
        """For each unavailable product, its store's best sellers with the same key. `level` has each product's key."""
        wanted = pd.DataFrame(
            {
                "store": self.store[unavailable.shopper],
                "key": level[unavailable.product],
                "shopper": unavailable.shopper,
            }
        )
        by_store = [shelves.best_sellers for shelves in self.stores]
        lengths = [len(products) for products in by_store]
        product = np.concatenate(by_store)
        on_shelf = pd.DataFrame(
            {
                "store": np.repeat(np.arange(len(by_store)), lengths),
                "key": level[product],
                "substitute": product,
            }
        )
        alike = on_shelf[on_shelf.key.isin(wanted.key)]
        # A store's best sellers come the best first.
        best = alike.groupby(["store", "key"]).head(SUBSTITUTES)
        pairs = wanted.merge(best, on=["store", "key"])
        return Candidates(pairs.shopper.to_numpy(), pairs.substitute.to_numpy())
