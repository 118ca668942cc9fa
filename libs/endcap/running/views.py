"""The views for analysts: each `<table>_latest`, and the shelf actions beside the shopping lists that they touch."""

import hashlib
from collections.abc import Collection

from endcap.lake.location import Location
from endcap.lake.warehouse import OWNER, Warehouse, braced
from endcap.running.record import RUNS

WITH_LISTS = "shelf_actions_with_lists"
ACTIONS_WITH_LISTS = """
    SELECT actions.*, CASE WHEN lists_as_of IS NOT NULL THEN coalesce(shoppers, 0) END AS lists_lost, lists_as_of
    FROM {shelf_actions} actions
    CROSS JOIN (SELECT max(as_of) AS lists_as_of FROM {shopping_lists} lists) made
    LEFT JOIN (
        SELECT store_id, replaces_product_id, count(DISTINCT shopper_id) AS shoppers
        FROM {shopping_lists} lists WHERE replaces_product_id IS NOT NULL GROUP BY store_id, replaces_product_id
    ) lost ON lost.store_id = actions.store_id AND lost.replaces_product_id = actions.product_id
"""
"""The view's query over one run of each job. The report asks it too. Without any lists, the count is unknown."""

_DEFINITION = "endcap.definition"
"""The property that holds a hash of a view's query and columns."""
NO_LISTS = (
    "SELECT CAST(NULL AS date) AS as_of, CAST(NULL AS string) AS shopper_id, CAST(NULL AS string) AS store_id, "
    "CAST(NULL AS string) AS replaces_product_id"
)
"""What stands in for shopping_lists before there are any: one row of nulls."""


def latest(location: Location, table: str) -> str:
    """The query behind a view. A run's id names its job too, so one query serves every table."""
    return (
        f"SELECT * FROM {location.identifier(table)} WHERE run_id IN (SELECT max_by(run_id, struct(as_of, run_id)) "
        f"FROM {location.identifier(RUNS.name)} WHERE status = 'succeeded' GROUP BY job)"
    )


def with_lists(warehouse: Warehouse) -> str | None:
    """The query behind `shelf_actions_with_lists`, once there are shelf actions."""
    if not warehouse.describe("shelf_actions"):
        return None
    lists = latest(warehouse.location, "shopping_lists") if warehouse.describe("shopping_lists") else NO_LISTS
    actions = latest(warehouse.location, "shelf_actions")
    return ACTIONS_WITH_LISTS.format(shelf_actions=f"({actions})", shopping_lists=f"({lists})")


def create_views(warehouse: Warehouse, tables: Collection[str]) -> None:
    """Make, in the warehouse's catalog, the views that show these tables."""
    queries = {f"{table}_latest": latest(warehouse.location, table) for table in tables}
    touches_join = braced(ACTIONS_WITH_LISTS) & set(tables)
    joined = with_lists(warehouse) if touches_join else None
    if joined:
        queries[WITH_LISTS] = joined
    for name, query in queries.items():
        _define(warehouse, name, query)


def _define(warehouse: Warehouse, name: str, query: str) -> None:
    """A view is never replaced, which would drop its grants. It is altered only if its query or columns change."""
    spark = warehouse.spark
    view = warehouse.location.identifier(name)
    columns = spark.sql(query).columns
    described = repr((query, columns))
    definition = hashlib.blake2s(described.encode(), digest_size=8).hexdigest()
    properties = f"TBLPROPERTIES ('{OWNER}' = '{name}', '{_DEFINITION}' = '{definition}')"
    stored = warehouse.claim(name)
    if not stored:
        spark.sql(f"CREATE VIEW IF NOT EXISTS {view} {properties} AS {query}").collect()
    elif stored.properties.get(_DEFINITION) != definition:
        spark.sql(f"ALTER VIEW {view} AS {query}").collect()
        spark.sql(f"ALTER VIEW {view} SET {properties}").collect()
