"""A small simulated chain with one known fault of each kind, all in store S0 or its distribution centre."""

from datetime import date

import numpy as np
import pandas as pd

AS_OF = date(2025, 3, 31)
DAYS = pd.date_range(end=AS_OF, periods=60)
STORES = {"S0": "north", "S1": "north", "S2": "north", "S3": "south"}
PRODUCTS = ["steady", "phantom", "backroom", "blocked", "upstream", "ended", "display", "late", "recovered", "<b>'x`"]
CLOSED = DAYS[20]


def tiny_case():
    """The input tables by name. Each product is named after what happens to it."""
    shelf_days = pd.MultiIndex.from_product([STORES, PRODUCTS, DAYS], names=["store_id", "product_id", "date"])
    rows = shelf_days.to_frame(index=False)
    rows["units"] = np.random.default_rng(4).poisson(6, len(rows)) + 1.0
    product = rows.product_id
    age = (DAYS[-1] - rows.date).dt.days
    here = rows.store_id == "S0"
    north = rows.store_id.map(STORES) == "north"

    stopped = here & product.isin(["phantom", "backroom", "blocked", "ended"])
    stopped |= north & (product == "upstream")
    not_yet_listed = (product == "late") & (age > 9)
    past_gap = here & (product == "recovered") & age.between(20, 27)
    silent = (stopped & (age < 9)) | not_yet_listed | past_gap | (rows.date == CLOSED)
    rows.loc[silent, "units"] = 0
    display_built = ~here & (product == "display") & (age < 6)
    rows.loc[display_built, "units"] *= 3
    ran_out = stopped & product.isin(["blocked", "upstream"]) & (age < 10)
    rows["on_hand"] = np.where(ran_out | not_yet_listed, 0, 40)

    # Three products are ordered every fourth day. Lately, one cannot be ordered and another is not shipped.
    order_days = (age % 4 == 0) & product.isin(["steady", "blocked", "upstream"])
    cannot_order = ran_out & (product == "blocked")
    orders = rows[order_days & ~cannot_order].rename(columns={"date": "ordered_on"})
    orders = orders.assign(ordered_units=24.0, received_on=orders.ordered_on + pd.Timedelta(days=4))
    failing = stopped[orders.index] & (orders.received_on > DAYS[-13])
    orders["received_units"] = np.where(failing, 0, 24)
    orders = orders[~(failing & (orders.product_id == "blocked"))]

    reports = [
        ("S0", None, "backroom", DAYS[-1], "merchandiser", "in_backroom"),
        ("S0", None, "backroom", DAYS[-2], "store", "in_backroom"),
        (None, "north", "upstream", DAYS[-3], "warehouse", "cannot_ship"),
    ]
    report_columns = ["store_id", "dc_id", "product_id", "date", "source", "finding"]
    listing = {"store_id": ["S0"], "product_id": "ended", "starts_on": pd.Timestamp("1900-01-01"), "ends_on": DAYS[-10]}
    display = {"product_id": ["display"], "starts_on": DAYS[-6], "ends_on": pd.Timestamp("2199-01-01"), "display": True}
    return {
        "daily_sales": rows[rows.units > 0].assign(sales_value=2 * rows.units).drop(columns="on_hand"),
        "inventory": rows.drop(columns="units"),
        "orders": orders.drop(columns=["units", "on_hand"]),
        "assortment": pd.DataFrame(listing),
        "promotions": pd.DataFrame(display),
        "shelf_reports": pd.DataFrame(reports, columns=report_columns),
        "stores": pd.DataFrame({"store_id": list(STORES), "dc_id": list(STORES.values())}),
    }
