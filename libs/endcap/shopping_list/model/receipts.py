"""Till lines into baskets: a receipt's lines of one product are added up, and returns undo what they return."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa

from endcap.shopping_list.model.arrays import MILLIONTHS, changes, in_millionths, numbered
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.catalogue import Catalogue

LINE_COLUMNS = ["shopper_id", "store_id", "basket_id", "sold_at", "product_id", "quantity", "sales_value"]
HOME_HALF_LIFE = 60
"""Days. A shopper's home store is the one most visited, with this weight on recent visits."""
_MICROSECONDS_A_DAY = 86_400 * 10**6


def read_baskets(lines: pa.Table, catalogue: Catalogue) -> Baskets:
    """The baskets in `lines`, whatever their order. Products that are unknown, or are no goods, are passed over."""
    if not len(lines):
        none = np.empty(0, np.int32)
        return Baskets(np.empty(0, object), len(catalogue), none, none, none, none, np.empty(0, np.float32))
    product = catalogue.find(lines["product_id"])
    shopper, shopper_ids = numbered(lines["shopper_id"])
    visit, visit_shopper, visit_day = _visits(lines, shopper)

    is_good = (product >= 0) & catalogue.goods[product]
    read = np.flatnonzero(is_good)
    # Sorted by visit and product, the lines of one purchase form a run. `opens` is where each run begins.
    key = visit[read] * len(catalogue) + product[read]
    by_key = np.argsort(key)
    order = read[by_key]
    opens = np.flatnonzero(changes(key[by_key]))
    quantity = _add_up(lines["quantity"].to_numpy()[order], opens)
    spend = _add_up(lines["sales_value"].to_numpy()[order], opens)

    first_line = order[opens]  # Of each purchase.
    size = np.bincount(visit[first_line], minlength=len(visit_day))
    has_goods = size > 0
    with_returns = Baskets(
        shopper_ids=shopper_ids.to_numpy(zero_copy_only=False),
        product_count=len(catalogue),
        visit_shopper=visit_shopper[has_goods].astype(np.int32),
        visit_day=visit_day[has_goods].astype(np.int32),
        visit_size=size[has_goods],
        product=product[first_line],
        spend=spend,
    )

    # What was returned takes its share of the spend with it.
    kept = _after_returns(with_returns, quantity)
    kept_share = np.divide(kept, quantity, out=np.zeros(len(kept)), where=kept > 0)
    kept_spend = spend * kept_share / MILLIONTHS
    netted = replace(with_returns, spend=kept_spend.astype(np.float32))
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
        combined = receipt * (part.max() + 1) + part
        receipt, distinct = pd.factorize(combined)

    a_line = np.empty(len(distinct), int)  # Any one line of each receipt.
    a_line[receipt] = np.arange(len(receipt))
    opened_at = time[a_line]
    np.minimum.at(opened_at, receipt, time)

    # Visits are the receipts in order: by shopper and then time, with the ids breaking ties.
    order = np.lexsort((basket[a_line], store[a_line], opened_at, shopper[a_line]))
    visit_of_receipt = np.argsort(order)
    line_of_visit = a_line[order]
    return visit_of_receipt[receipt], shopper[line_of_visit], day[line_of_visit]


def _add_up(values: np.ndarray, opens: np.ndarray) -> np.ndarray:
    """The sum of each run of lines, in whole millionths."""
    return np.add.reduceat(in_millionths(values), opens)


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
