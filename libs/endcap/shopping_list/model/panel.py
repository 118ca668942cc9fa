"""The sample of shoppers that is learned from, as it stood on any day, and what those shoppers bought next."""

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
"""A visit after a longer wait is not learned from, nor measured."""


@dataclass(frozen=True)
class Panel:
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
        return self.last_day - self.first_day + 1

    def on(self, day: int, companions: Companions | None = None) -> Shoppers:
        """The panel at the close of `day`. Companions change slowly, so those of an earlier day may be given."""
        past = self.baskets.until(day)
        companions = companions or Companions.of(past, day)
        return Shoppers(past, ChainDemand.of(past, self.offers, self.catalogue, companions, day))

    def companions_on(self, day: int) -> Companions:
        return Companions.of(self.baskets.until(day), day)

    def next_baskets(self, day: int, last_day: int, count: int) -> list[Baskets]:
        """Each shopper's first basket after `day`, then the first of their next shopping day, and so on."""
        baskets = self.baskets
        within = (baskets.visit_day > day) & (baskets.visit_day <= last_day)
        first_of_day = baskets.visit_gap != 0
        ahead = np.flatnonzero(within & first_of_day)
        # For each visit, its place among the shopper's coming ones; `count` for one that is not wanted.
        turn = np.full(len(baskets.visit_day), count)
        turn[ahead] = place_in_run(baskets.visit_shopper[ahead])
        wanted = turn < count
        coming = baskets.only_visits(wanted)
        return [coming.only_visits(turn[wanted] == number) for number in range(count)]


def anywhere_shortlist(shoppers: Shoppers, chosen: np.ndarray, length: int, listable: np.ndarray) -> Candidates:
    """Shortlists for past days, whose shelves are not known: every `listable` product counts as offered."""
    shelves = np.where(listable, OFFERED, NOT_CARRIED).astype(np.int8)[None, :]
    return shortlist(shoppers, chosen, length, shelves, store=np.zeros(len(chosen), int))


def came_within(shoppers: Shoppers, next_basket: Baskets, days: int = VISIT_DAYS) -> np.ndarray:
    """For each shopper, whether the next basket came within so many days."""
    return next_basket.per_shopper(next_basket.visit_day <= shoppers.demand.day + days) > 0


def holds(baskets: Baskets, candidates: Candidates) -> np.ndarray:
    """For each candidate, whether its shopper's baskets hold its product."""
    return pd.Index(candidates.key).isin(Candidates(baskets.shopper, baskets.product).key)
