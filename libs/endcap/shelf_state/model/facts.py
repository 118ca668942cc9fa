"""The one long table in which all inputs reach the model, and its division into batches of products."""

import math
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from endcap.shelf_state.model.calendar import Calendar


class Kind(IntEnum):
    """Where a fact comes from, and so what its `until`, `amount` and `extra` hold."""

    DAILY_SALES = 0  # amount: units; extra: their value
    INVENTORY = 1  # amount: book stock at close
    ORDERS = 2  # until: the day of delivery; amount: units ordered; extra: units received
    ASSORTMENT = 3  # until: the last day
    PROMOTIONS = 4  # until: the last day; amount: 1 with a display
    SHELF_REPORTS = 5  # amount: the finding's number; extra: the source's
    HOURS = 6  # amount: a bit for each hour with a sale; extra: the units of those till lines
    CATEGORY = 7  # day: a week's last; amount: that week's days with a sale, over the category's other shelves
    YEAR_AGO = 8  # amount: the days with a sale, over all stores, in the weeks up to this time last year
    SEASON_END = 9  # day: the season's last


MAKE_A_SERIES = (Kind.DAILY_SALES, Kind.INVENTORY, Kind.ORDERS, Kind.ASSORTMENT)
YEAR = 364
YEAR_AGO_DAYS = (YEAR + 28, YEAR - 7)
"""The first and the last day that `Kind.YEAR_AGO` covers, counted back from the run's day."""
EVERY_STORE = -1
NOT_YET = 30_000
BATCH_SERIES_DAYS = 200_000


class Facts(NamedTuple):
    """Facts of one kind. Days count from the window's first; plans may begin before it and end after it."""

    product: np.ndarray
    store: np.ndarray
    day: np.ndarray
    until: np.ndarray
    amount: np.ndarray
    extra: np.ndarray

    def take(self, rows: np.ndarray | slice) -> "Facts":
        return Facts(*(column[rows] for column in self))


def batches(frame: pd.DataFrame, calendar: Calendar) -> Iterator[tuple[np.ndarray, list[Facts]]]:
    """A few products' ids at a time, with their facts by kind. Stores that never sold anything are left out.

    The frame has product_id, store_id (both categorical), kind, day, until, amount and extra.
    """
    product_ids = frame.product_id.cat.categories.to_numpy()
    sorted_ids = np.sort(product_ids)
    products_per_batch = max(BATCH_SERIES_DAYS // calendar.traffic.size, 1)
    batch_count = math.ceil(len(product_ids) / products_per_batch)
    rank = sorted_ids.searchsorted(product_ids).astype(np.int32)
    batch_of, place_in_batch = np.divmod(rank, products_per_batch)

    # A row without a store has the code -1, and so picks the value that is appended last.
    product = frame.product_id.cat.codes.to_numpy()
    store = frame.store_id.cat.codes.to_numpy()
    store_numbers = pd.Index(calendar.store_ids).get_indexer(frame.store_id.cat.categories)
    in_unknown_store = np.append(store_numbers < 0, False)[store]
    facts = Facts(
        place_in_batch[product],
        np.append(store_numbers, EVERY_STORE).astype(np.int32)[store],
        *(frame[name].to_numpy() for name in ("day", "until", "amount", "extra")),
    )

    # One pile of rows for each batch and kind, and a last one for the rows that are left out.
    left_out = batch_count * len(Kind)
    pile = batch_of[product] * len(Kind) + frame.kind.to_numpy()
    pile[in_unknown_store] = left_out
    order = np.argsort(pile.astype(np.min_scalar_type(left_out)), kind="stable")
    piles = np.split(order, np.cumsum(np.bincount(pile, minlength=left_out)))

    for batch in range(batch_count):
        own = [facts.take(piles[batch * len(Kind) + kind]) for kind in Kind]
        if any(len(own[kind].day) for kind in MAKE_A_SERIES):
            first = batch * products_per_batch
            yield sorted_ids[first : first + products_per_batch], own
