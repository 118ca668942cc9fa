"""What the report takes from the inputs: the names of the products and stores that it shows, and regions' outlines."""

from collections.abc import Mapping
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from endcap.lake.contract import Table
from endcap.lake.inputs import PRODUCTS, REGIONS, STORES
from endcap.lake.warehouse import Warehouse
from endcap.running.settings import InputSource

if TYPE_CHECKING:
    from endcap.running.sources import Sources

TABLES = (PRODUCTS, STORES, REGIONS)


class Catalogue:
    def __init__(self, warehouse: Warehouse, inputs: Mapping[str, InputSource]):
        self._warehouse, self._inputs = warehouse, inputs
        self._known: dict[Table, dict[str, str | None]] = {table: {} for table in TABLES}

    def named(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows with a `product_name` and a `store_name`, as far as they have the ids.

        Products often share a name, so `product_label` holds the id too.
        """
        if "product_id" in rows:
            names = self._look_up(PRODUCTS, "name", rows.product_id)
            rows = rows.assign(
                product_name=rows.product_id.map(lambda one: names.get(one, one)),
                product_label=rows.product_id.map(lambda one: f"{names[one]} ({one})" if one in names else one),
            )
        if "store_id" in rows:
            stores = self._look_up(STORES, "name", rows.store_id)
            rows = rows.assign(store_name=rows.store_id.map(lambda one: stores.get(one, f"Store {one}"), "ignore"))
        return rows

    def items(self, rows: pd.DataFrame, column: str) -> pd.DataFrame:
        """As `named`, where a `level` says if the column holds a product's id or a name, such as a category's."""
        is_product = rows.level == "product"
        rows = self.named(rows.assign(product_id=rows[column].where(is_product, None)))
        return rows.assign(
            item_name=rows.product_name.where(is_product, rows[column]),
            item_label=rows.product_label.where(is_product, rows[column]),
        )

    def outlines(self, region_ids: pd.Series) -> dict[str, str]:
        return self._look_up(REGIONS, "geometry", region_ids)

    def _look_up(self, table: Table, column: str, ids: pd.Series) -> dict[str, str]:
        """Each table is asked for one column only, and for each id once."""
        known, wanted = self._known[table], set(ids.dropna())
        if new := sorted(one for one in wanted if one not in known):
            rows = self._read(table, column, new)
            known |= dict.fromkeys(new) | {row[table.key[0]]: row[column] for row in rows}
        return {one: text for one in wanted if (text := known[one])}

    def _read(self, table: Table, column: str, ids: list[str]) -> list[dict[str, str]]:
        if not self._sources.has(table):
            return []
        rows, key = self._sources.read(table, None, date.today()), table.key[0]
        wanted = self._warehouse.spark.createDataFrame(pd.DataFrame({key: ids}))
        return rows.join(wanted, key, "semi").select(key, column).toArrow().to_pylist()

    @cached_property
    def _sources(self) -> "Sources":
        from endcap.running.sources import Sources

        return Sources(self._warehouse, TABLES, self._inputs)
