"""Many shoppers' purchase histories as flat arrays."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from endcap.running.compiled import kernel
from endcap.shopping_list.model.arrays import changes, starts

FULL_BASKET = 10
"""A larger basket counts as this many products, as in r-precision@10."""


@dataclass(frozen=True)
class Baskets:
    """Visits lie in order of shopper and time, and purchases in order of visit and product.

    A purchase is one product in one basket, whatever its quantity. An array has a value per visit if its name says so,
    and otherwise one per purchase.
    """

    shopper_ids: np.ndarray
    product_count: int
    visit_shopper: np.ndarray
    visit_day: np.ndarray
    """Counted from 1970."""
    visit_size: np.ndarray
    """How many purchases the basket holds."""
    product: np.ndarray
    spend: np.ndarray

    def until(self, day: int) -> "Baskets":
        """What was known at the close of `day`. Features see nothing else, so the future cannot reach them."""
        return self.only_visits(self.visit_day <= day)

    def only_visits(self, kept: np.ndarray) -> "Baskets":
        """The shoppers keep their numbers, so some may be left without a visit."""
        if kept.all():
            return self
        purchases = self.on_purchases(kept)
        return replace(
            self,
            visit_shopper=self.visit_shopper[kept],
            visit_day=self.visit_day[kept],
            visit_size=self.visit_size[kept],
            product=self.product[purchases],
            spend=self.spend[purchases],
        )

    def only_shoppers(self, chosen: np.ndarray) -> "Baskets":
        """These shoppers, whose numbers are sorted, numbered anew."""
        theirs = self.only_visits(np.isin(self.visit_shopper, chosen))
        number = np.searchsorted(chosen, theirs.visit_shopper).astype(np.int32)
        return replace(theirs, shopper_ids=self.shopper_ids[chosen], visit_shopper=number)

    def only_purchases(self, kept: np.ndarray) -> "Baskets":
        """A basket that is left empty is no visit."""
        if kept.all():
            return self
        size = np.add.reduceat(kept, self.visit_start[:-1], dtype=np.int64)
        return replace(
            self,
            visit_shopper=self.visit_shopper[size > 0],
            visit_day=self.visit_day[size > 0],
            visit_size=size[size > 0],
            product=self.product[kept],
            spend=self.spend[kept],
        )

    @property
    def shopper_count(self) -> int:
        return len(self.shopper_ids)

    # By shopper

    @cached_property
    def first_visit(self) -> np.ndarray:
        """Where each shopper's visits begin, and then where the last one's end."""
        return starts(self.visit_shopper, self.shopper_count)

    @cached_property
    def visits(self) -> np.ndarray:
        return np.diff(self.first_visit)

    @cached_property
    def shopping_days(self) -> np.ndarray:
        """The days with a visit. Several visits on one day count once."""
        return self.per_shopper(self.visit_gap != 0)

    def per_shopper(self, visit_values: np.ndarray) -> np.ndarray:
        """Each shopper's sum over their visits."""
        return np.bincount(self.visit_shopper, visit_values, self.shopper_count)

    def on_last_visit(self, visit_values: np.ndarray) -> np.ndarray:
        """Each shopper's last value; 0 for one without visits."""
        return self.per_shopper(visit_values * (self.visits_since == 0))

    # By visit

    @cached_property
    def visit_start(self) -> np.ndarray:
        """Where each visit's purchases begin, and then where the last one's end."""
        return np.append(0, np.cumsum(self.visit_size))

    @cached_property
    def visits_since(self) -> np.ndarray:
        """For each visit, how many the shopper has made since."""
        last_visit = self.first_visit[1:] - 1
        return last_visit[self.visit_shopper] - np.arange(len(self.visit_shopper))

    @cached_property
    def visit_gap(self) -> np.ndarray:
        """The days since the shopper's previous visit; NaN on the first."""
        return np.where(changes(self.visit_shopper), np.nan, np.diff(self.visit_day, prepend=0))

    @cached_property
    def visit_basket_share(self) -> np.ndarray:
        """How much of the basket one product is: 1 / size, and no less than in a `FULL_BASKET`."""
        return 1 / np.minimum(self.visit_size, FULL_BASKET)

    def share_of_basket(self, marked: np.ndarray) -> np.ndarray:
        """For each visit, the share of its purchases that are marked."""
        return np.add.reduceat(marked, self.visit_start[:-1], dtype=np.int32) / self.visit_size

    def matrix(self, values: np.ndarray | None = None) -> sparse.csr_array:
        """Visits by products, with each purchase's value, or else with 1."""
        cells = np.ones(len(self.product), np.float32) if values is None else values.astype(np.float32, copy=False)
        shape = (len(self.visit_size), self.product_count)
        return sparse.csr_array((cells, self.product, self.visit_start.astype(np.int32)), shape)

    # By purchase

    def on_purchases(self, visit_values: np.ndarray) -> np.ndarray:
        """Each visit's value, repeated for every purchase in it."""
        return np.repeat(visit_values, self.visit_size)

    @cached_property
    def visit(self) -> np.ndarray:
        return self.on_purchases(np.arange(len(self.visit_size), dtype=np.int32))

    @cached_property
    def shopper(self) -> np.ndarray:
        return self.on_purchases(self.visit_shopper)

    @cached_property
    def day(self) -> np.ndarray:
        return self.on_purchases(self.visit_day)

    @cached_property
    def previous(self) -> np.ndarray:
        """The shopper's previous purchase of the same product; -1 for the first."""
        return self.previous_of(self.product)

    @cached_property
    def days_between(self) -> np.ndarray:
        """The days since that purchase; 0 for the first."""
        return (self.day - self.day[self.previous]) * (self.previous >= 0)

    @cached_property
    def pairs(self) -> "Pairs":
        """The purchases by shopper and product."""
        return Pairs.of(self.previous)

    def previous_of(self, key: np.ndarray) -> np.ndarray:
        """The shopper's previous purchase with the same key, such as its section; -1 for the first."""
        previous = np.empty(len(key), np.int32)
        _link(self.shopper, key, np.full(self.product_count, -1, np.int32), previous)
        return previous


@dataclass(frozen=True)
class Pairs:
    """Purchases grouped by shopper and key. The pairs are numbered in order of their first purchases."""

    of_purchase: np.ndarray
    first: np.ndarray
    """Each pair's first purchase."""
    last: np.ndarray

    @classmethod
    def of(cls, previous: np.ndarray) -> "Pairs":
        first = np.flatnonzero(previous < 0)
        pairs = cls(np.empty(len(previous), np.int32), first, first.copy())
        _number(previous, pairs.of_purchase, pairs.last)
        return pairs

    def total(self, purchase_values: np.ndarray | None = None) -> np.ndarray:
        """Each pair's sum over its purchases, or else their number."""
        return np.bincount(self.of_purchase, purchase_values, len(self.first))


@kernel
def _link(shopper: np.ndarray, key: np.ndarray, latest: np.ndarray, previous: np.ndarray) -> None:
    """Fill `previous`. `latest` holds the last purchase seen of each key, which may be an earlier shopper's."""
    shopper_start = 0
    for purchase in range(len(key)):
        if shopper[purchase] != shopper[shopper_start]:
            shopper_start = purchase
        before = latest[key[purchase]]
        previous[purchase] = before if before >= shopper_start else -1
        latest[key[purchase]] = purchase


@kernel
def _number(previous: np.ndarray, pair: np.ndarray, last: np.ndarray) -> None:
    """Fill each purchase's `pair`, and each pair's `last` purchase."""
    count = 0
    for purchase in range(len(previous)):
        if previous[purchase] < 0:
            pair[purchase] = count
            count += 1
        else:
            pair[purchase] = pair[previous[purchase]]
        last[pair[purchase]] = purchase
