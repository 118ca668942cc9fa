"""Promotions across the chain."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
from scipy import sparse

from endcap.shopping_list.model.catalogue import Catalogue

DAYS_AHEAD = 14
"""How far ahead promotion plans are read."""


@dataclass(frozen=True)
class Offers:
    """Only the changes are held, so the size follows the promotions, and not products times days."""

    steps: sparse.csr_array
    """Products by `days`: how many more stores have the product on offer than on the day before."""
    days: np.ndarray
    """Those on which any product's number of stores changes, in order."""

    @classmethod
    def of(cls, promotions: pa.Table | None, catalogue: Catalogue) -> "Offers":
        """Arrange `promotions`: product_id, first_day, last_day, and the number of `stores` that run it."""
        if promotions is None:
            return cls(sparse.csr_array((len(catalogue), 0), dtype=np.float32), np.empty(0, int))
        product = catalogue.find(promotions["product_id"])
        known = promotions.filter(product >= 0)
        stores = known["stores"].to_numpy().astype(np.float32)
        step_days = np.concatenate([known["first_day"].to_numpy(), known["last_day"].to_numpy() + 1])
        days = np.unique(step_days)
        cells = (np.tile(product[product >= 0], 2), np.searchsorted(days, step_days))
        # Up on a promotion's first day, and down on the day after its last.
        steps = np.concatenate([stores, -stores])
        shape = (len(catalogue), len(days))
        return cls(sparse.csr_array((steps, cells), shape), days)

    def shares(self, products: np.ndarray, day: int, weeks: int) -> tuple[np.ndarray, np.ndarray]:
        """The share of its stores that have each product on offer: by week back from `day`, and by day ahead.

        A product's stores are the most that had it on offer in any of these weeks and days.
        """
        week_ends = day - 7 * np.arange(weeks)
        days_ahead = day + 1 + np.arange(DAYS_AHEAD)
        # Step days by periods: the share of the period that comes on or after the step.
        of_week = (week_ends + 1 - self.days[:, None]).clip(0, 7) / 7
        of_day = days_ahead >= self.days[:, None]
        stores = self.steps[products] @ np.hstack([of_week, of_day]).astype(np.float32)
        most_stores = stores.max(axis=1, initial=1, keepdims=True)
        share = (stores / most_stores).clip(min=0)
        return np.ascontiguousarray(share[:, :weeks]), np.ascontiguousarray(share[:, weeks:])
