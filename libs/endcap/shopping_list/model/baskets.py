"""Many shoppers' purchase histories as flat arrays. All else in the model is computed from these.

There are three levels, and each lies in the order of the one above:

    shopper     0              1
    visit       0        1     2          in order of time
    purchase    0  1  2  3  4  5  6  7    in order of product

So a shopper's visits, and a visit's purchases, are a slice. `first_visit` and `visit_start` hold the slices' bounds.
"""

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
    """Some shoppers' visits and purchases. A purchase is one product in one basket, whatever its quantity."""

    shopper_ids: np.ndarray
    """A shopper's number is the place of their id here."""
    product_count: int
    """The products in the catalogue, whether or not they were bought."""
    visit_shopper: np.ndarray
    """For each visit, its shopper's number."""
    visit_day: np.ndarray
    """For each visit, its day, counted from 1970."""
    visit_size: np.ndarray
    """For each visit, how many purchases its basket holds: one at least."""
    product: np.ndarray
    """For each purchase, its product's number in the catalogue."""
    spend: np.ndarray
    """For each purchase, the money paid, less returns; NaN where the till gave none."""

    def until(self, day: int) -> "Baskets":
        """What was known at the close of `day`. Features see nothing else, so the future cannot reach them."""
        return self.only_visits(self.visit_day <= day)

    def only_visits(self, kept: np.ndarray) -> "Baskets":
        """The visits that `kept` marks. The shoppers keep their numbers, so some may be left without a visit."""
        if kept.all():
            return self
        kept_purchases = self.on_purchases(kept)
        return replace(
            self,
            visit_shopper=self.visit_shopper[kept],
            visit_day=self.visit_day[kept],
            visit_size=self.visit_size[kept],
            product=self.product[kept_purchases],
            spend=self.spend[kept_purchases],
        )

    def only_shoppers(self, chosen: np.ndarray) -> "Baskets":
        """The shoppers whose numbers `chosen` holds, in rising order. They are numbered anew, from 0."""
        theirs = self.only_visits(np.isin(self.visit_shopper, chosen))
        new_number = np.searchsorted(chosen, theirs.visit_shopper)
        return replace(
            theirs,
            shopper_ids=self.shopper_ids[chosen],
            visit_shopper=new_number.astype(np.int32),
        )

    def only_purchases(self, kept: np.ndarray) -> "Baskets":
        """The purchases that `kept` marks. A basket that is left empty is no visit."""
        if kept.all():
            return self
        size = self.per_visit(kept, np.int64)
        kept_visits = size > 0
        return replace(
            self,
            visit_shopper=self.visit_shopper[kept_visits],
            visit_day=self.visit_day[kept_visits],
            visit_size=size[kept_visits],
            product=self.product[kept],
            spend=self.spend[kept],
        )

    @property
    def shopper_count(self) -> int:
        return len(self.shopper_ids)

    # A value for each shopper

    @cached_property
    def first_visit(self) -> np.ndarray:
        """Where each shopper's visits begin, and then where the last one's end."""
        return starts(self.visit_shopper, self.shopper_count)

    @cached_property
    def visits(self) -> np.ndarray:
        """How many each shopper has made."""
        return np.diff(self.first_visit)

    @cached_property
    def shopping_days(self) -> np.ndarray:
        """The days with a visit. Several visits on one day count once."""
        return self.per_shopper(self.first_of_day)

    @property
    def days_spanned(self) -> np.ndarray:
        """The days from each shopper's first visit to their last."""
        return self.per_shopper(np.nan_to_num(self.visit_gap))

    def per_shopper(self, visit_values: np.ndarray) -> np.ndarray:
        """Each shopper's sum over their visits."""
        return np.bincount(self.visit_shopper, visit_values, self.shopper_count)

    def on_last_visit(self, visit_values: np.ndarray) -> np.ndarray:
        """Each shopper's last value; 0 for one without visits."""
        is_last = self.visits_since == 0
        return self.per_shopper(visit_values * is_last)

    # A value for each visit

    @cached_property
    def visit_start(self) -> np.ndarray:
        """Where each visit's purchases begin, and then where the last one's end."""
        return np.append(0, np.cumsum(self.visit_size))

    @cached_property
    def visits_since(self) -> np.ndarray:
        """How many visits the shopper has made since this one."""
        last_visit = self.first_visit[1:] - 1
        visit = np.arange(len(self.visit_shopper))
        return last_visit[self.visit_shopper] - visit

    @cached_property
    def visit_gap(self) -> np.ndarray:
        """The days since the shopper's previous visit; NaN on the first."""
        is_first = changes(self.visit_shopper)
        gap = np.diff(self.visit_day, prepend=0)
        return np.where(is_first, np.nan, gap)

    @property
    def first_of_day(self) -> np.ndarray:
        """Whether it is the shopper's first visit of its day. That holds for their very first, whose gap is NaN."""
        return self.visit_gap != 0

    @cached_property
    def visit_basket_share(self) -> np.ndarray:
        """How much of the basket one product is: 1 / size, and no less than in a `FULL_BASKET`."""
        return 1 / np.minimum(self.visit_size, FULL_BASKET)

    def per_visit(self, purchase_values: np.ndarray, dtype: type | None = None) -> np.ndarray:
        """Each visit's sum over its purchases, added up in `dtype`."""
        return np.add.reduceat(purchase_values, self.visit_start[:-1], dtype=dtype)

    def share_of_basket(self, marked: np.ndarray) -> np.ndarray:
        """For each visit, the share of its purchases that are marked."""
        return self.per_visit(marked, np.int32) / self.visit_size

    def matrix(self, purchase_values: np.ndarray | None = None) -> sparse.csr_array:
        """Visits by products, with each purchase's value, or else with 1."""
        if purchase_values is None:
            cells = np.ones(len(self.product), np.float32)
        else:
            cells = purchase_values.astype(np.float32, copy=False)
        # The purchases already lie as a compressed sparse matrix stores its cells, so nothing is sorted.
        row_starts = self.visit_start.astype(np.int32)
        shape = (len(self.visit_size), self.product_count)
        return sparse.csr_array((cells, self.product, row_starts), shape)

    # A value for each purchase

    def on_purchases(self, visit_values: np.ndarray) -> np.ndarray:
        """Each visit's value, repeated for every purchase in it."""
        return np.repeat(visit_values, self.visit_size)

    @cached_property
    def visit(self) -> np.ndarray:
        visit_numbers = np.arange(len(self.visit_size), dtype=np.int32)
        return self.on_purchases(visit_numbers)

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
        has_previous = self.previous >= 0
        return (self.day - self.day[self.previous]) * has_previous

    @cached_property
    def pairs(self) -> "Pairs":
        """The purchases by shopper and product."""
        return Pairs.of(self.previous)

    def previous_of(self, key: np.ndarray) -> np.ndarray:
        """The shopper's previous purchase with the same key, such as its section; -1 for the first."""
        # No level of the hierarchy has more keys than there are products.
        latest = np.full(self.product_count, -1, np.int32)
        previous = np.empty(len(key), np.int32)
        _fill_previous(self.shopper, key, latest, previous)
        return previous


@dataclass(frozen=True)
class Pairs:
    """Purchases grouped by shopper and key. The pairs are numbered in order of their first purchases."""

    of_purchase: np.ndarray
    """For each purchase, its pair."""
    first: np.ndarray
    """For each pair, its first purchase."""
    last: np.ndarray
    """For each pair, its latest purchase."""

    @classmethod
    def of(cls, previous: np.ndarray) -> "Pairs":
        """From the result of `Baskets.previous_of`, which chains each pair's purchases."""
        first = np.flatnonzero(previous < 0)
        of_purchase = np.empty(len(previous), np.int32)
        last = np.empty_like(first)
        _fill_pairs(previous, of_purchase, last)
        return cls(of_purchase, first, last)

    def total(self, purchase_values: np.ndarray | None = None) -> np.ndarray:
        """Each pair's sum over its purchases, or else their number."""
        return np.bincount(self.of_purchase, purchase_values, len(self.first))


@kernel
def _fill_previous(shopper: np.ndarray, key: np.ndarray, latest: np.ndarray, previous: np.ndarray) -> None:
    """`latest` holds the last purchase seen of each key. It is never cleared, so that may be an earlier shopper's."""
    shopper_start = 0
    for purchase in range(len(key)):
        if shopper[purchase] != shopper[shopper_start]:
            shopper_start = purchase
        before = latest[key[purchase]]
        previous[purchase] = before if before >= shopper_start else -1
        latest[key[purchase]] = purchase


@kernel
def _fill_pairs(previous: np.ndarray, pair: np.ndarray, last: np.ndarray) -> None:
    """Fill each purchase's `pair`, and each pair's `last` purchase."""
    pair_count = 0
    for purchase in range(len(previous)):
        before = previous[purchase]
        if before < 0:
            pair[purchase] = pair_count
            pair_count += 1
        else:
            pair[purchase] = pair[before]
        last[pair[purchase]] = purchase
