"""The one long table in which all inputs reach the model, and its division into batches of products."""

import math
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from endcap.shelf_state.model.calendar import Calendar


class FactKind(IntEnum):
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


MAKE_A_SERIES = (FactKind.DAILY_SALES, FactKind.INVENTORY, FactKind.ORDERS, FactKind.ASSORTMENT)
"""A product has a series in each store for which it has a fact of one of these kinds."""
YEAR = 364  # Whole weeks, so that the weekdays match.
YEAR_AGO_DAYS = (YEAR + 28, YEAR - 7)
"""The first and the last day that `FactKind.YEAR_AGO` covers, counted back from the run's day."""
EVERY_STORE = -1  # The store of a fact that holds for the whole chain.
NOT_YET = 30_000  # A day after any window, which still fits 16 bits.
BATCH_SERIES_DAYS = 200_000  # Bounds a batch's memory, unless one product alone has more.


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
    store_count = max(len(frame.store_id.cat.categories), 1)  # A sample has only some of the calendar's stores.
    products_per_batch = max(BATCH_SERIES_DAYS // (store_count * calendar.days), 1)
    batch_count = math.ceil(len(product_ids) / products_per_batch)
    rank = sorted_ids.searchsorted(product_ids).astype(np.int32)
    batch_of, place_in_batch = np.divmod(rank, products_per_batch)

    product = frame.product_id.cat.codes.to_numpy()
    store, in_unknown_store = _store_numbers(frame.store_id, calendar)
    facts = Facts(
        product=place_in_batch[product],
        store=store,
        day=frame["day"].to_numpy(),
        until=frame["until"].to_numpy(),
        amount=frame["amount"].to_numpy(),
        extra=frame["extra"].to_numpy(),
    )

    # One pile of rows for each batch and kind, and a last one for the rows that are left out.
    left_out = batch_count * len(FactKind)
    pile = batch_of[product] * len(FactKind) + frame.kind.to_numpy()
    pile[in_unknown_store] = left_out
    piles = _rows_by_pile(pile, left_out)

    for batch in range(batch_count):
        first_pile = batch * len(FactKind)
        own = [facts.take(piles[first_pile + kind]) for kind in FactKind]
        if any(len(own[kind].day) for kind in MAKE_A_SERIES):
            first = batch * products_per_batch
            yield sorted_ids[first : first + products_per_batch], own


def _store_numbers(store_ids: pd.Series, calendar: Calendar) -> tuple[np.ndarray, np.ndarray]:
    """By row: its store's place in the calendar, and whether it names a store that the calendar lacks."""
    numbers = pd.Index(calendar.store_ids).get_indexer(store_ids.cat.categories)
    # A row without a store has the code -1, and so picks the value that is appended last.
    is_unknown = np.append(numbers < 0, False)
    numbers = np.append(numbers, EVERY_STORE).astype(np.int32)
    code = store_ids.cat.codes.to_numpy()
    return numbers[code], is_unknown[code]


def _rows_by_pile(pile: np.ndarray, last_pile: int) -> list[np.ndarray]:
    """For each pile, the numbers of its rows in their order."""
    narrowest = np.min_scalar_type(last_pile)  # NumPy sorts small integers by radix, which is faster.
    order = np.argsort(pile.astype(narrowest), kind="stable")
    sizes = np.bincount(pile, minlength=last_pile)
    return np.split(order, np.cumsum(sizes))
