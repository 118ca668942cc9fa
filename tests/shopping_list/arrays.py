"""Till lines into the model's arrays, without an engine."""

import numpy as np
import pandas as pd
import pyarrow as pa

from endcap.lake.inputs import PRODUCTS, TRANSACTIONS
from endcap.shopping_list.model.catalogue import Catalogue
from endcap.shopping_list.model.offers import Offers
from endcap.shopping_list.model.panel import Panel
from endcap.shopping_list.model.receipts import read_baskets
from tests.shopping_list import case

TODAY = int(np.datetime64(case.AS_OF).astype(int))


def catalogue(products):
    return Catalogue.of(PRODUCTS.to_arrow(products).sort_by("product_id"))


def panel(lines, products=None, promotions=None):
    known = catalogue(lines[["product_id"]].drop_duplicates() if products is None else products)
    offers = Offers.of(None if promotions is None else pa.table(promotions), known)
    return Panel(read_baskets(TRANSACTIONS.to_arrow(lines), known), known, offers)


def bought(*histories):
    """Till lines from (shopper, product, days) triples. Days are counted from 1970-01-01."""
    rows = [(str(shopper), product, day) for shopper, product, days in histories for day in days]
    lines = pd.DataFrame(rows, columns=["shopper_id", "product_id", "day"])
    sold_at = pd.to_datetime(lines.day, unit="D")
    return lines.assign(basket_id="1", store_id="S", sold_at=sold_at, quantity=1.0, sales_value=1.0)
