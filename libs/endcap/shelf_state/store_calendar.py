"""Which stores traded on which days, and how busy they were."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

USUAL_DAYS = 57  # a usual day is the median of the four weeks on either side
# Added to a day's products and to the usual ones, so that a small store's own outages do not pass for a quiet day.
STEADYING_PRODUCTS = 20
LEAST_TRAFFIC = 1 / 3  # a quieter day was half closed or half loaded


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
        open_days = pd.DataFrame(np.where(products > 0, products, np.nan).T)
        usual = open_days.rolling(USUAL_DAYS, min_periods=1, center=True).median().to_numpy().T
        traffic = (products + STEADYING_PRODUCTS) / (usual + STEADYING_PRODUCTS)
        trading = (products > 0) & (traffic > LEAST_TRAFFIC)
        size = products.sum(axis=1) / np.maximum((products > 0).sum(axis=1), 1) + 1
        alone = stores.dc_id.isna().to_numpy()
        return cls(
            first_day=first_day,
            store_ids=stores.store_id.to_numpy(),
            warehouse=np.cumsum(alone | ~stores.dc_id.duplicated().to_numpy()),
            traffic=np.where(trading, traffic, 0).astype(np.float32),
            ordering=orders > 0,
            size=(size / size.mean()).astype(np.float32),
        )

    def dates(self, days: np.ndarray) -> np.ndarray:
        return (self.first_day + days).astype("datetime64[s]")

    @property
    def days(self) -> int:
        return self.traffic.shape[1]
