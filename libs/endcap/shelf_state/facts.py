"""The one long table in which all inputs reach the model, and its division into batches of products."""

from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

import numpy as np
import pandas as pd

from endcap.shelf_state.store_calendar import Calendar


class Kind(IntEnum):
    """The input that a fact comes from, and so what its `until`, `amount` and `extra` hold."""

    DAILY_SALES = 0  # amount: units; extra: their value
    INVENTORY = 1  # amount: book stock at close
    ORDERS = 2  # until: the day of delivery; amount: units ordered; extra: units received
    ASSORTMENT = 3  # until: the last day
    PROMOTIONS = 4  # until: the last day; amount: 1 with a display
    SHELF_REPORTS = 5  # amount: the finding's number; extra: the source's


EVERY_STORE = -1
NOT_YET = 30_000
BATCH_SERIES_DAYS = 100_000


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
    by_name, size = np.argsort(product_ids), max(BATCH_SERIES_DAYS // calendar.traffic.size, 1)
    batch, place = np.divmod(np.argsort(by_name).astype(np.int32), size)
    product, store = frame.product_id.cat.codes.to_numpy(), frame.store_id.cat.codes.to_numpy()
    numbers = pd.Index(calendar.store_ids).get_indexer(frame.store_id.cat.categories)
    count = -(-len(product_ids) // size)
    pile = batch[product] * len(Kind) + frame.kind.to_numpy()
    pile[np.append(numbers < 0, False)[store]] = count * len(Kind)
    order = np.argsort(pile.astype(np.min_scalar_type(count * len(Kind))), kind="stable")
    piles = np.split(order, np.cumsum(np.bincount(pile, minlength=count * len(Kind))))
    columns = (frame[name].to_numpy() for name in ("day", "until", "amount", "extra"))
    facts = Facts(place[product], np.append(numbers, EVERY_STORE).astype(np.int32)[store], *columns)
    for number in range(count):
        own = [facts.take(piles[number * len(Kind) + kind]) for kind in Kind]
        if any(len(rows.day) for rows in own[: Kind.PROMOTIONS]):
            yield product_ids[by_name[number * size : (number + 1) * size]], own
