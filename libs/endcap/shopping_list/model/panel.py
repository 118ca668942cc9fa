"""The sample of shoppers that is learned from, as it stood on any day, and what those shoppers bought next.

Training and the trial both go back to a past day: `Panel.on` gives what was known then, and `Panel.next_baskets` what
followed.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.shopping_list.model.arrays import place_in_run
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.catalogue import Catalogue
from endcap.shopping_list.model.companions import Companions
from endcap.shopping_list.model.demand import ChainDemand
from endcap.shopping_list.model.offers import Offers
from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.shortlist import NOT_CARRIED, OFFERED, Candidates, shortlist
from endcap.shopping_list.model.visits import VISIT_DAYS

HORIZON = 28
"""Days. A visit after a longer wait is not learned from, nor measured."""


@dataclass(frozen=True)
class Panel:
    """The whole histories of as many shoppers as the driver can hold."""

    baskets: Baskets
    catalogue: Catalogue
    offers: Offers

    @property
    def first_day(self) -> int:
        return int(self.baskets.visit_day.min())

    @property
    def last_day(self) -> int:
        return int(self.baskets.visit_day.max())

    @property
    def days(self) -> int:
        """From the first visit to the last, both included."""
        return self.last_day - self.first_day + 1

    def on(self, day: int, companions: Companions | None = None) -> Shoppers:
        """The panel at the close of `day`. Companions change slowly, so those of an earlier day may be given."""
        past = self.baskets.until(day)
        if companions is None:
            companions = Companions.of(past, day)
        demand = ChainDemand.of(past, self.offers, self.catalogue, companions, day)
        return Shoppers(past, demand)

    def companions_on(self, day: int) -> Companions:
        return Companions.of(self.baskets.until(day), day)

    def next_baskets(self, day: int, last_day: int, count: int) -> list[Baskets]:
        """Each shopper's first basket after `day`, then the first of their next shopping day, and so on.

        Each of the `count` results holds at most one visit a shopper, and none after `last_day`.
        """
        baskets = self.baskets
        within = (baskets.visit_day > day) & (baskets.visit_day <= last_day)
        ahead = np.flatnonzero(within & baskets.first_of_day)

        # For each visit, its place among the shopper's coming ones; `count` for one that is not among them.
        place = np.full(len(baskets.visit_day), count)
        place[ahead] = place_in_run(baskets.visit_shopper[ahead])
        wanted = place < count
        coming = baskets.only_visits(wanted)
        coming_place = place[wanted]
        return [coming.only_visits(coming_place == number) for number in range(count)]


def anywhere_shortlist(shoppers: Shoppers, chosen: np.ndarray, length: int, listable: np.ndarray) -> Candidates:
    """Shortlists for past days, whose shelves are not known: every `listable` product counts as offered."""
    states = np.where(listable, OFFERED, NOT_CARRIED).astype(np.int8)
    one_store_for_all = np.zeros(len(chosen), int)
    return shortlist(shoppers, chosen, length, shelves=states[None, :], store=one_store_for_all)


def came_within(shoppers: Shoppers, next_basket: Baskets, days: int = VISIT_DAYS) -> np.ndarray:
    """For each shopper, whether the next basket came within so many days."""
    in_time = next_basket.visit_day <= shoppers.demand.day + days
    return next_basket.per_shopper(in_time) > 0


def holds(baskets: Baskets, candidates: Candidates) -> np.ndarray:
    """For each candidate, whether its shopper's baskets hold its product."""
    purchases = Candidates(baskets.shopper, baskets.product)
    return pd.Index(candidates.key).isin(purchases.key)
