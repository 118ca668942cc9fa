"""What was sold, and where."""

from endcap.lake.contract import Column, Table
from endcap.lake.inputs.columns import DATE, PRODUCT, STORE, VALUE, identifier, position, text

TRANSACTIONS = Table(
    "transactions",
    "Till lines. A basket is a store, a day and a basket_id, which tills may share; a product may stand in it twice",
    identifier("basket_id", "The receipt's number, which may repeat in other stores and on other days"),
    identifier("shopper_id", "The shopper; empty for an anonymous sale", key=False, optional=True),
    STORE,
    PRODUCT,
    Column("sold_at", "timestamp_ntz", "The time on the store's own clock; its day is part of the key", key=True),
    Column("quantity", "double", "Units or weight sold; negative for a return"),
    VALUE,
    day="sold_at",
    repeats=True,
)
STORES = Table(
    "stores",
    "The stores",
    STORE,
    *position(optional=True),
    text("dc_id", "The distribution centre that supplies the store"),
    text("name", "What people call the store"),
)
DAILY_SALES = Table(
    "daily_sales",
    "Sales per day; days without sales are absent. Derived from transactions where this table is missing",
    STORE,
    PRODUCT,
    DATE,
    Column("units", "double", "Units or weight sold, net of returns"),
    VALUE,
    day="date",
)
REJECTED_ROWS = Table(
    "rejected_rows",
    "Bad rows that an ingest with --bad-rows reject set aside. A row stays here until an ingest stores its key",
    Column("table_name", "string", "The input table that the row was meant for", key=True),
    Column("file", "string", "The row's file", key=True),
    Column("place", "bigint", "Its line, row or feature there, from 1; empty in a table without order", optional=True),
    Column("column_name", "string", "The first column at fault; empty where it is the row as a whole", optional=True),
    Column("cause", "string", "What that column must be"),
    Column("value", "string", "What it held", optional=True),
    Column("cells", "string", "The whole row under the file's own names, as JSON"),
    Column("row_key", "string", "The values of its table's key; empty where one could not be read", optional=True),
    repeats=True,
)
