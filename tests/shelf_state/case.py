"""A small simulated chain with one known fault of each kind, all in store S0 or its warehouse."""

from datetime import date

import numpy as np
import pandas as pd

AS_OF = date(2025, 3, 31)
DAYS = pd.date_range(end=AS_OF, periods=60)
STORES = {"S0": "north", "S1": "north", "S2": "north", "S3": "south"}
PRODUCTS = ["steady", "phantom", "backroom", "blocked", "upstream", "ended", "display", "late", "recovered", "<b>'x`"]
CLOSED = DAYS[20]


def tiny_case():
    rng = np.random.default_rng(4)
    rows = pd.MultiIndex.from_product([STORES, PRODUCTS, DAYS], names=["store_id", "product_id", "date"]).to_frame(
        False
    )
    rows["units"] = rng.poisson(6, len(rows)) + 1.0
    here, age = rows.store_id == "S0", (DAYS[-1] - rows.date).dt.days
    north = rows.store_id.map(STORES) == "north"
    stopped = here & rows.product_id.isin(["phantom", "backroom", "blocked", "ended"]) | north & (
        rows.product_id == "upstream"
    )
    unborn = (rows.product_id == "late") & (age > 9)
    gap = here & (rows.product_id == "recovered") & age.between(20, 27)
    rows.loc[stopped & (age < 9) | unborn | gap | (rows.date == CLOSED), "units"] = 0
    rows.loc[~here & (rows.product_id == "display") & (age < 6), "units"] *= 3
    ran_out = stopped & rows.product_id.isin(["blocked", "upstream"]) & (age < 10)
    rows["on_hand"] = np.where(ran_out | unborn, 0, 40)

    orders = rows[(age % 4 == 0) & ~unborn & ~(ran_out & (rows.product_id == "blocked"))]
    orders = orders[orders.product_id.isin(["steady", "blocked", "upstream"])].rename(columns={"date": "ordered_on"})
    orders = orders.assign(ordered_units=24.0, received_on=orders.ordered_on + pd.Timedelta(days=4))
    failing = stopped[orders.index] & (orders.received_on > DAYS[-13])
    orders = orders.assign(received_units=np.where(failing, 0, 24))[~(failing & (orders.product_id == "blocked"))]
    reports = [
        ("S0", None, "backroom", DAYS[-1], "merchandiser", "in_backroom"),
        ("S0", None, "backroom", DAYS[-2], "store", "in_backroom"),
        (None, "north", "upstream", DAYS[-3], "warehouse", "cannot_ship"),
    ]
    return {
        "daily_sales": rows[rows.units > 0].assign(sales_value=2 * rows.units).drop(columns="on_hand"),
        "inventory": rows.drop(columns="units"),
        "orders": orders.drop(columns=["units", "on_hand"]),
        "assortment": pd.DataFrame(
            {"store_id": ["S0"], "product_id": "ended", "starts_on": pd.Timestamp("1900-01-01"), "ends_on": DAYS[-10]}
        ),
        "promotions": pd.DataFrame(
            {"product_id": ["display"], "starts_on": DAYS[-6], "ends_on": pd.Timestamp("2199-01-01"), "display": True}
        ),
        "shelf_reports": pd.DataFrame(
            reports, columns=["store_id", "dc_id", "product_id", "date", "source", "finding"]
        ),
        "stores": pd.DataFrame({"store_id": list(STORES), "dc_id": list(STORES.values())}),
    }
