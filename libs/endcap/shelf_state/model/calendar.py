"""Which stores traded on which days and at which hours, and how busy they were.

    traffic = products that sold that day / products that sell on the store's usual day

The driver builds the calendar once from its survey of the chain, and every worker gets it.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

WEEK = 7
HOURS = 24
USUAL_DAYS = 57  # A usual day is the median of the four weeks on either side.
# Added to a day's products and to the usual ones, so that a small store's own outages do not pass for a quiet day.
STEADYING_PRODUCTS = 20
LEAST_TRAFFIC = 1 / 3  # A quieter day was half closed or half loaded.
# Where one hour holds more of a store's till lines than this, the times are those of an export and not of the sales.
MOST_IN_ONE_HOUR = 0.5
# A till rings on days that follow each other. Where under this share of a store's days do, they are delivery days.
LEAST_DAYS_IN_A_ROW = 0.4
# To tell that, a store needs so many days with sales, and so many products on each.
FEWEST_DELIVERIES = 4
FEWEST_DELIVERED_PRODUCTS = 3


@dataclass(frozen=True)
class Calendar:
    """The chain's stores by the window's days. Stores of one distribution centre stand next to each other."""

    first_day: np.datetime64
    """The date of the day 0."""
    store_ids: np.ndarray
    """A store's number is its place here."""
    centre: np.ndarray
    """By store: the number of its distribution centre. A store without one has a number of its own."""
    products: np.ndarray
    """Stores by days: the number of products that sold."""
    delivered_to: np.ndarray
    """By store: whether its sales look like deliveries to it, which say nothing of its shelves."""
    traffic: np.ndarray
    """Stores by days: 1 on a usual day, and 0 where the store was closed or sent no till sales."""
    ordering: np.ndarray
    """Stores by days: whether the store's orders are known."""
    last_hour: np.ndarray
    """Stores by days: the hour of the store's last sale, or -1 without till times."""
    hour_shares: np.ndarray
    """Stores by weekdays by hours: the share of the day's trade. Weekdays count from the window's first day."""

    @classmethod
    def of(
        cls, store_days: pd.DataFrame, first_day: np.datetime64, days: int, store_hours: pd.DataFrame | None = None
    ) -> "Calendar":
        """The calendar of a window of so many `days`.

        store_days: store_id, dc_id, day, the numbers of `products` sold and `orders` placed, and any `last_hour`.
            These may stand in rows of their own.
        store_hours: store_id, weekday, hour, and the number of till `lines`.
        """
        stores = store_days[["dc_id", "store_id"]].drop_duplicates()
        stores = stores.sort_values(["dc_id", "store_id"])
        store_ids = pd.Index(stores.store_id)
        begins_a_centre = stores.dc_id.isna() | ~stores.dc_id.duplicated()

        def grid(column: str, absent: int) -> np.ndarray:
            """The column as stores by days, with `absent` where no row has it."""
            values = np.full((len(stores), days), absent, np.float32)
            if column in store_days:
                known = store_days.dropna(subset=column)
                store = store_ids.get_indexer(known.store_id)
                day = known.day.to_numpy(int)
                values[store, day] = known[column]
            return values

        products = grid("products", absent=0)
        delivered_to = _looks_like_deliveries(products)

        hour_shares = _hour_shares(store_ids, store_hours)
        has_times = hour_shares.max(axis=(1, 2)) > 0
        last_hour = grid("last_hour", absent=-1)
        last_hour[~has_times] = -1
        return cls(
            first_day=first_day,
            store_ids=store_ids.to_numpy(),
            centre=np.cumsum(begins_a_centre.to_numpy()),
            products=products,
            delivered_to=delivered_to,
            traffic=_traffic(products) * ~delivered_to[:, None],
            ordering=grid("orders", absent=0) > 0,
            last_hour=last_hour.astype(np.int8),
            hour_shares=hour_shares,
        )

    @property
    def days(self) -> int:
        return self.traffic.shape[1]

    def dates(self, days: np.ndarray) -> np.ndarray:
        """The dates of days that are counted from the window's first."""
        return (self.first_day + days).astype("datetime64[s]")

    @cached_property
    def sizes(self) -> np.ndarray:
        """By store: its trade against the average store's, measured by the products that sell on an open day."""
        open_days = (self.products > 0).sum(axis=1)
        products_a_day = self.products.sum(axis=1) / np.maximum(open_days, 1)
        size = products_a_day + 1  # No store has the size 0.
        relative_size = size / size.mean()
        return relative_size.astype(np.float32)


def _looks_like_deliveries(products: np.ndarray) -> np.ndarray:
    """By store: whether its days with sales stand apart. `products` is stores by days."""
    traded = products > 0
    days = traded.sum(axis=1)
    traded_again = traded[:, 1:] & traded[:, :-1]
    days_in_a_row = traded_again.sum(axis=1)

    enough_days = days >= FEWEST_DELIVERIES
    enough_products = products.sum(axis=1) >= FEWEST_DELIVERED_PRODUCTS * days
    stand_apart = days_in_a_row < LEAST_DAYS_IN_A_ROW * (days - 1)
    return enough_days & enough_products & stand_apart


def _traffic(products: np.ndarray) -> np.ndarray:
    """Stores by days: the number of products that sold, against the store's usual number."""
    is_open = products > 0
    on_open_days = np.where(is_open, products, np.nan)
    days_by_stores = pd.DataFrame(on_open_days.T)
    around = days_by_stores.rolling(USUAL_DAYS, min_periods=1, center=True)
    usual = around.median().to_numpy().T

    traffic = (products + STEADYING_PRODUCTS) / (usual + STEADYING_PRODUCTS)
    trading = is_open & (traffic > LEAST_TRAFFIC)
    return np.where(trading, traffic, 0).astype(np.float32)


def _hour_shares(store_ids: pd.Index, store_hours: pd.DataFrame | None) -> np.ndarray:
    """Stores by weekdays by hours. All is 0 for a store whose till times are missing or not those of the sales."""
    lines = np.zeros((len(store_ids), WEEK, HOURS), np.float32)
    if store_hours is not None:
        known = store_hours[store_hours.store_id.isin(store_ids)]
        store = store_ids.get_indexer(known.store_id)
        weekday = known.weekday.to_numpy(int)
        hour = known.hour.to_numpy(int)
        lines[store, weekday, hour] = known.lines

    by_hour = lines.sum(axis=1)
    in_busiest_hour = by_hour.max(axis=1)
    bears_export_time = in_busiest_hour > MOST_IN_ONE_HOUR * by_hour.sum(axis=1)
    lines[bears_export_time] = 0

    in_whole_day = lines.sum(axis=2, keepdims=True)
    return lines / np.maximum(in_whole_day, 1)
