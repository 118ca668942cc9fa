"""A small simulated grocer: each shopper has a few staples, and picks other products by their popularity."""

import numpy as np
import pandas as pd

AS_OF = "2025-04-30"
SECTIONS = {
    "milk": "dairy",
    "yogurt": "dairy",
    "bread": "bakery",
    "tea": "drinks",
    "juice": "drinks",
    "cigars": "tobacco",
}


def catalogue():
    rows = [
        (f"{section}-{brand}{size}", f"{brand} {section} {size} l", "grocery", category, section, brand, f"{size} l")
        for section, category in SECTIONS.items()
        for brand in "ABC"
        for size in (1, 2)
    ]
    return pd.DataFrame(rows, columns=["product_id", "name", "department", "category", "section", "brand", "size"])


def transactions(product_ids, shoppers=60, days=120, seed=0):
    random = np.random.default_rng(seed)
    popularity = random.permutation(0.25 / np.arange(1, len(product_ids) + 1) ** 0.5)
    visits = []
    for shopper in range(shoppers):
        chance = np.where(random.random(len(product_ids)) < 0.12, 0.7, popularity / 2)
        for ago in np.flatnonzero(random.random(days) < 0.2):
            sold_at = pd.Timestamp(AS_OF) - pd.Timedelta(days=int(ago), hours=-10)
            bought = np.asarray(product_ids)[random.random(len(product_ids)) < chance]
            visits += [(str(shopper), f"{shopper:03}", f"S{shopper % 2}", product, sold_at) for product in bought]
    lines = pd.DataFrame(visits, columns=["basket_id", "shopper_id", "store_id", "product_id", "sold_at"])
    return lines.assign(quantity=1.0, sales_value=2.5)


def tiny_case():
    products = catalogue()
    starts = pd.date_range(end=AS_OF, periods=6, freq="21D")
    promotions = pd.DataFrame({"product_id": "tea-A1", "starts_on": starts, "ends_on": starts + pd.Timedelta(days=6)})
    return {"transactions": transactions(products.product_id), "products": products, "promotions": promotions}
