"""Till lines into the model's arrays, without Spark."""

import numpy as np
import pandas as pd

from endcap.shopping_list.baskets import Baskets
from endcap.shopping_list.catalogue import Catalogue
from endcap.shopping_list.market import Offers
from endcap.shopping_list.panel import Panel
from tests.shopping_list import case

TODAY = int(np.datetime64(case.AS_OF).astype(int))


def purchases(lines):
    return lines.assign(day=lines.sold_at.to_numpy("M8[D]").astype(int), visit=0, spend=lines.sales_value)


def panel(rows, products=None, promotions=None):
    """`rows` has shopper_id, day and product_id."""
    catalogue = Catalogue.of(rows[["product_id"]].drop_duplicates() if products is None else products)
    rows = rows.assign(**{name: 1 for name in ("visit", "spend") if name not in rows})
    return Panel(Baskets.of(rows, catalogue), catalogue, Offers.of(promotions, catalogue))


def bought(*histories):
    """From (shopper, product, days) triples."""
    rows = [(str(shopper), product, day) for shopper, product, days in histories for day in days]
    return pd.DataFrame(rows, columns=["shopper_id", "product_id", "day"])
