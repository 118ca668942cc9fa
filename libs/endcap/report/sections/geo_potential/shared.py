"""What the tables and the maps share: the order of the items, and the columns that identify one."""

from endcap.report.parts import Field

_ITEMS = """(
    SELECT level, item_id, level <> 'range' AS is_part, mean_sales * cells AS item_sales
    FROM {geo_models} m WHERE model = 'all_features')"""
"""A row for each mapped item, with the columns that `BY_ITEM` sorts by."""
BY_ITEM = "is_part, item_sales DESC, level, item_id"
"""The whole range comes first, and then the items that sell most."""
ITEM_FIELDS = (Field("level", "Level", on_page=False), Field("item_id", "Item id", on_page=False))


def with_item_order(table: str) -> str:
    """A subquery for the table's rows, with the columns that `BY_ITEM` sorts by."""
    return f"""(
        SELECT t.*, is_part, item_sales FROM {table} t
        JOIN {_ITEMS} i ON i.level = t.level AND i.item_id = t.item_id)"""
