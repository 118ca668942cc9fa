"""Many shoppers' purchase histories as flat arrays. Days are counted from 1970-01-01."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from endcap.shopping_list.catalogue import Catalogue

FULL_BASKET = 10  # A larger basket counts as this many products, as in r-precision@10.


@dataclass(frozen=True)
class Baskets:
    """Visits lie in order of shopper and time, and lines in order of visit.

    A pair is a shopper and a product. Its number is only a label: after `until`, some pairs have no lines.
    """

    shopper_ids: pd.Index
    visit_shopper: np.ndarray
    visit_day: np.ndarray
    visit_size: np.ndarray
    product: np.ndarray
    spend: np.ndarray
    pair: np.ndarray
    pair_shopper: np.ndarray
    pair_product: np.ndarray
    gap: np.ndarray  # Days since the pair's previous line; -1 on its first.

    @classmethod
    def of(cls, purchases: pd.DataFrame, catalogue: Catalogue) -> "Baskets":
        """Arrange `purchases`: shopper_id, day, visit (a number that orders the day's), product_id and spend."""
        shopper, shopper_ids = pd.factorize(purchases.shopper_id, sort=True)
        product = catalogue.ids.get_indexer(purchases.product_id)
        day, visit = purchases.day.to_numpy(np.int32), purchases.visit.to_numpy(np.int64)
        order = np.lexsort((product, visit, day, shopper))
        shopper, product, day, visit = shopper[order], product[order], day[order], visit[order]
        opens = np.flatnonzero(changes(shopper) | changes(day) | changes(visit))
        pair, keys = pd.factorize(shopper * len(catalogue) + product, sort=True)
        return cls(
            shopper_ids=pd.Index(np.asarray(shopper_ids, object)),
            visit_shopper=shopper[opens],
            visit_day=day[opens],
            visit_size=np.diff(opens, append=len(order)),
            product=product,
            spend=purchases.spend.to_numpy(np.float32)[order],
            pair=pair,
            pair_shopper=keys // len(catalogue),
            pair_product=keys % len(catalogue),
            gap=pd.Series(day).groupby(pair).diff().fillna(-1).to_numpy(np.int32),
        )

    def until(self, day: int) -> "Baskets":
        """What was known at the close of `day`. Features see nothing else, so the future cannot reach them."""
        visits = self.visit_day <= day
        lines = self.on_lines(visits)
        return replace(
            self,
            **{name: getattr(self, name)[visits] for name in ("visit_shopper", "visit_day", "visit_size")},
            **{name: getattr(self, name)[lines] for name in ("product", "spend", "pair", "gap")},
        )

    @property
    def shoppers(self) -> int:
        return len(self.shopper_ids)

    @cached_property
    def visit(self) -> np.ndarray:
        """Each line's visit."""
        return self.on_lines(np.arange(len(self.visit_size)))

    @cached_property
    def shopper(self) -> np.ndarray:
        """Each line's shopper."""
        return self.on_lines(self.visit_shopper)

    @cached_property
    def day(self) -> np.ndarray:
        """Each line's day."""
        return self.on_lines(self.visit_day)

    @cached_property
    def visits(self) -> np.ndarray:
        """Each shopper's number of visits."""
        return np.bincount(self.visit_shopper, minlength=self.shoppers)

    @cached_property
    def visits_back(self) -> np.ndarray:
        """For each visit, how many the shopper has made since."""
        return np.cumsum(self.visits)[self.visit_shopper] - 1 - np.arange(len(self.visit_shopper))

    @cached_property
    def visit_gap(self) -> np.ndarray:
        """For each visit, the days since the shopper's previous one; NaN on the first."""
        return np.where(changes(self.visit_shopper), np.nan, np.diff(self.visit_day, prepend=0))

    @cached_property
    def smallness(self) -> np.ndarray:
        """For each visit, the share of the basket that one product is."""
        return 1 / np.minimum(self.visit_size, FULL_BASKET)

    def pair_of(self, shopper: np.ndarray, product: np.ndarray) -> np.ndarray:
        """The number of each pair; -1 where there is none."""
        pairs, wanted = (self.pair_shopper << 32) + self.pair_product, (shopper.astype(np.int64) << 32) + product
        found = np.searchsorted(pairs, wanted).clip(max=len(pairs) - 1)
        return np.where(pairs[found] == wanted, found, -1)

    def on_lines(self, visit_values: np.ndarray) -> np.ndarray:
        return np.repeat(visit_values, self.visit_size)

    def on_last_visit(self, visit_values: np.ndarray) -> np.ndarray:
        """For each shopper; 0 for one without visits."""
        return self.per_shopper(visit_values * (self.visits_back == 0))

    def per_shopper(self, visit_values: np.ndarray) -> np.ndarray:
        return np.bincount(self.visit_shopper, visit_values, self.shoppers)

    def per_pair(self, line_values: np.ndarray | None = None) -> np.ndarray:
        return np.bincount(self.pair, line_values, len(self.pair_product))


def changes(values: np.ndarray) -> np.ndarray:
    """True where a run of equal values begins."""
    return np.concatenate([np.ones(min(len(values), 1), bool), values[1:] != values[:-1]])


def place_in_run(values: np.ndarray) -> np.ndarray:
    """0, 1, 2... along each run of equal values."""
    index = np.arange(len(values))
    return index - np.maximum.accumulate(np.where(changes(values), index, 0))


def fading(age: np.ndarray, half_life: float) -> np.ndarray:
    """The weight of what lies so many days, weeks or visits back."""
    return 0.5 ** (age / half_life)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """A quotient that is unknown, not infinite, where there is nothing to divide by."""
    return top / np.where(bottom > 0, bottom, np.nan)
