"""Till lines into baskets: a receipt's lines of one product are added up, and returns undo what they return."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from endcap.shopping_list.model.arrays import changes, numbered
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.catalogue import Catalogue

LINE_COLUMNS = ["shopper_id", "store_id", "basket_id", "sold_at", "product_id", "quantity", "sales_value"]
HOME_HALF_LIFE = 60
"""Days. A shopper's home store is the one most visited, with this weight on recent visits."""
_MICROSECONDS_A_DAY = 86_400 * 10**6
_MILLIONTHS = 10**6


def read_baskets(lines: pa.Table, catalogue: Catalogue) -> Baskets:
    """The baskets in `lines`, whatever their order. Products that are unknown, or are no goods, are passed over."""
    if not len(lines):
        none = np.empty(0, np.int32)
        return Baskets(np.empty(0, object), len(catalogue), none, none, none, none, np.empty(0, np.float32))
    product = catalogue.find(lines["product_id"])
    shopper, shopper_ids = numbered(lines["shopper_id"])
    visit, visit_shopper, visit_day = _visits(lines, shopper)

    read = np.flatnonzero((product >= 0) & catalogue.goods[product])
    # Sorted by visit and product, the lines of one purchase form a run. `opens` is where each run begins.
    key = visit[read] * len(catalogue) + product[read]
    by_key = np.argsort(key)
    order = read[by_key]
    opens = np.flatnonzero(changes(key[by_key]))
    quantity = _add_up(lines["quantity"].to_numpy()[order], opens)
    spend = _add_up(lines["sales_value"].to_numpy()[order], opens)

    size = np.bincount(visit[order[opens]], minlength=len(visit_day))
    with_returns = Baskets(
        shopper_ids=shopper_ids.to_numpy(zero_copy_only=False),
        product_count=len(catalogue),
        visit_shopper=visit_shopper[size > 0].astype(np.int32),
        visit_day=visit_day[size > 0].astype(np.int32),
        visit_size=size[size > 0],
        product=product[order[opens]],
        spend=spend,
    )
    kept = _after_returns(with_returns, quantity)
    kept_share = np.divide(kept, quantity, out=np.zeros(len(kept)), where=kept > 0)
    netted = replace(with_returns, spend=(spend * kept_share / _MILLIONTHS).astype(np.float32))
    return netted.only_purchases(kept > 0)


def _visits(lines: pa.Table, shopper: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each line's visit, and each visit's shopper and day. A visit is a shopper, a day, a store and a basket_id."""
    time = lines["sold_at"].cast(pa.timestamp("us")).cast(pa.int64()).to_numpy()
    day = time // _MICROSECONDS_A_DAY
    store, _ = numbered(lines["store_id"])
    basket, _ = numbered(lines["basket_id"])
    # Numbering afresh after each part keeps the combined key from overflowing.
    receipt = basket
    for part in (store, shopper, day - day.min()):
        receipt, distinct = pd.factorize(receipt * (part.max() + 1) + part)

    a_line = np.empty(len(distinct), int)  # Any one line of each receipt.
    a_line[receipt] = np.arange(len(receipt))
    opened_at = time[a_line]
    np.minimum.at(opened_at, receipt, time)
    order = np.lexsort((basket[a_line], store[a_line], opened_at, shopper[a_line]))
    return np.argsort(order)[receipt], shopper[a_line[order]], day[a_line[order]]


def _add_up(values: np.ndarray, opens: np.ndarray) -> np.ndarray:
    """The sum of each run of lines, in whole millionths, which add up alike in any order."""
    return np.add.reduceat(np.rint(values * _MILLIONTHS), opens)


def _after_returns(baskets: Baskets, quantity: np.ndarray) -> np.ndarray:
    """What the shopper kept of each purchase. A return undoes the latest purchases of its product, on any receipt."""
    kept = np.where(quantity > 0, quantity, 0)
    for returned in np.flatnonzero(quantity < 0):
        owed = -quantity[returned]
        purchase = baskets.previous[returned]
        while owed > 0 and purchase >= 0:
            undone = min(owed, kept[purchase])
            kept[purchase] -= undone
            owed -= undone
            purchase = baskets.previous[purchase]
    return kept
