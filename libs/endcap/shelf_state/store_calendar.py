"""Which stores traded on which days, and how busy they were."""

from dataclasses import dataclass

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Calendar:
    """The chain's stores by the window's days. Stores of one warehouse stand next to each other."""

    first_day: np.datetime64
    store_ids: np.ndarray
    warehouse: np.ndarray
    traffic: np.ndarray  # 1 on a usual day; 0 where the store was closed or sent no sales
    ordering: np.ndarray  # whether the store's orders of the day are known
    size: np.ndarray  # the store's trade against the average store's

    @classmethod
    def of(cls, store_days: pd.DataFrame, first_day: np.datetime64, days: int) -> "Calendar":
        """From rows of store_id, dc_id, day, and the numbers of `products` sold and `orders` placed."""
        stores = store_days[["dc_id", "store_id"]].drop_duplicates().sort_values(["dc_id", "store_id"])
        products, orders = np.zeros((2, len(stores), days), np.float32)
        at = pd.Index(stores.store_id).get_indexer(store_days.store_id), store_days.day.to_numpy(int)
        products[at], orders[at] = store_days.products, store_days.orders
        usual = pd.DataFrame(np.where(products > 0, products, np.nan).T).rolling(57, 1, center=True).median().T
        # The 20 products added to both sides keep a small store's own outages from passing for a quiet day.
        traffic = (products + 20) / (usual.to_numpy() + 20)
        trading = (products > 0) & (traffic > 1 / 3)
        size = products.sum(axis=1) / np.maximum((products > 0).sum(axis=1), 1) + 1
        alone = stores.dc_id.isna().to_numpy()
        return cls(
            first_day,
            stores.store_id.to_numpy(),
            np.cumsum(alone | ~stores.dc_id.duplicated().to_numpy()),
            np.where(trading, traffic, 0).astype(np.float32),
            orders > 0,
            (size / size.mean()).astype(np.float32),
        )

    def dates(self, days: np.ndarray) -> np.ndarray:
        return (self.first_day + days).astype("datetime64[s]")

    @property
    def days(self) -> int:
        return self.traffic.shape[1]
