"""The goods, and their way from the order to the sale."""

from endcap.lake.contract import Column, Rule, Table
from endcap.lake.inputs.columns import (
    DATE,
    PRODUCT,
    STARTS,
    STORE,
    amount,
    identifier,
    later_day,
    text,
)

PRODUCTS = Table(
    "products",
    "The catalogue",
    PRODUCT,
    text("name", "What people call the product"),
    text("department", "The widest group, such as grocery"),
    text("category", "The group within the department, such as yogurt"),
    text("section", "The narrowest group, such as drinking yogurt"),
    text("brand", "The brand"),
    text("manufacturer", "The maker"),
    text("size", "The pack's size, as text"),
    amount("list_price", "A unit's price before any discount, in money", optional=True),
    amount("unit_cost", "What a unit cost the retailer, in money", optional=True),
    amount("salvage_value", "What a unit that is left at the season's end still brings, in money", optional=True),
    Column("season_ends_on", "date", "The last day on which it is to be sold", optional=True),
)
INVENTORY = Table(
    "inventory",
    "Book stock per day",
    STORE,
    PRODUCT,
    DATE,
    Column("on_hand", "double", "Units on the books at close; it can be wrong or negative"),
    day="date",
)
ORDERS = Table(
    "orders",
    "The stores' orders and what came of them",
    STORE,
    PRODUCT,
    Column("ordered_on", "date", "The day of the order", key=True),
    identifier("order_id", "Tells two orders of one day apart", optional=True),
    amount("ordered_units", "Units ordered"),
    later_day("received_on", "ordered_on", "The day of delivery; empty while open", optional=True, outcome=True),
    amount("received_units", "Units delivered", optional=True, outcome_of="received_on"),
    day="ordered_on",
)
STOCK_UNITS = Table(
    "stock_units",
    "Single units, from listing to sale",
    identifier("unit_id", "The unit"),
    identifier("product_id", "The product", key=False),
    identifier("store_id", "The store", key=False, optional=True),
    Column("listed_on", "date", "The day on which it was first on offer"),
    later_day("sold_on", "listed_on", "The day of its sale", optional=True, outcome=True),
    later_day("removed_on", "listed_on", "The day on which it left unsold", optional=True, outcome=True),
    amount("list_price", "The price before any discount, in money", optional=True),
    day="listed_on",
)
MARKDOWNS = Table(
    "markdowns",
    "Discounts on single units, each in force until the next",
    identifier("unit_id", "The unit"),
    STARTS,
    Column(
        "discount",
        "double",
        "A share of the list price",
        rule=Rule("discount BETWEEN 0 AND 1", "must be a share between 0 and 1: write 30% as 0.3"),
    ),
    day="starts_on",
)
