"""Promotions across the chain: in how many stores each product is on offer, day by day."""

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
        """Arrange `promotions`: product_id, first_day, last_day, and the number of `stores` that run it.

        Those of products that the catalogue lacks are passed over.
        """
        if promotions is None:
            no_steps = sparse.csr_array((len(catalogue), 0), dtype=np.float32)
            return cls(no_steps, days=np.empty(0, int))
        product = catalogue.find(promotions["product_id"])
        is_known = product >= 0
        known = promotions.filter(is_known)
        stores = known["stores"].to_numpy().astype(np.float32)
        first_day = known["first_day"].to_numpy()
        last_day = known["last_day"].to_numpy()

        # A promotion makes two steps: up on its first day, and down on the day after its last.
        step_size = np.concatenate([stores, -stores])
        step_day = np.concatenate([first_day, last_day + 1])
        step_product = np.tile(product[is_known], 2)

        days = np.unique(step_day)
        cells = (step_product, np.searchsorted(days, step_day))
        steps = sparse.csr_array((step_size, cells), shape=(len(catalogue), len(days)))
        return cls(steps, days)

    def shares(self, products: np.ndarray, day: int, weeks: int) -> tuple[np.ndarray, np.ndarray]:
        """How widely these products are on offer: products by weeks back from `day`, and products by days ahead.

        A value is the stores with the offer, over the most that had it in any of these weeks and days.
        """
        week_ends = day - 7 * np.arange(weeks)
        days_ahead = day + 1 + np.arange(DAYS_AHEAD)

        # Step days by periods: the share of the period that comes on or after the step.
        step_day = self.days[:, None]
        of_week = (week_ends + 1 - step_day).clip(0, 7) / 7
        of_day = days_ahead >= step_day
        of_period = np.hstack([of_week, of_day]).astype(np.float32)

        stores = self.steps[products] @ of_period  # Products by periods.
        most_stores = stores.max(axis=1, initial=1, keepdims=True)
        share = (stores / most_stores).clip(min=0)  # Rounding may leave a step down larger than its step up.
        by_week = np.ascontiguousarray(share[:, :weeks])
        by_day = np.ascontiguousarray(share[:, weeks:])
        return by_week, by_day
