"""What the report takes from the inputs: names, categories, regions' outlines, and how far the facts reach."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta
from functools import partial
from itertools import chain
from threading import Lock
from typing import TYPE_CHECKING

import pandas as pd

from endcap import jobs
from endcap.errors import EndcapError
from endcap.lake.contract import Table
from endcap.lake.inputs import DAILY_SALES, PRODUCTS, REGIONS, STORES, TRANSACTIONS
from endcap.lake.warehouse import Warehouse
from endcap.running.settings import InputSource

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_COLUMNS = {PRODUCTS: ["name", "category"], STORES: ["name"], REGIONS: ["geometry"]}


class InputCatalogue:
    """Looks up only the ids that a report shows, and remembers them. Its sections' threads share it."""

    def __init__(self, warehouse: Warehouse, inputs: Mapping[str, InputSource]):
        from endcap.running.sources import Sources

        self._spark = warehouse.spark
        self._sources_of = partial(Sources, warehouse, named=inputs)
        self._sources = self._sources_of(_COLUMNS)
        self._known = {table: pd.DataFrame(columns=columns, dtype=object) for table, columns in _COLUMNS.items()}
        self._lock = Lock()

    def read(self, table: Table) -> DataFrame | None:
        """An input as it is today, or None if the warehouse lacks it."""
        return self._sources.read(table, None, date.today()) if self._sources.has(table) else None

    def named(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows with the names of their stores and products, and the products' categories.

        Where a `level` says what an `item_id` is, such as a product or a brand, they gain an `item` that names it.
        """
        if "item_id" in rows:
            rows = rows.assign(product_id=rows.item_id.where(rows.level == "product", None))
        if "product_id" in rows:
            products = self._look_up(PRODUCTS, rows.product_id)
            rows = rows.assign(product_name=_names(rows.product_id, products, "Product"))
            if "category" not in rows:
                rows = rows.assign(category=rows.product_id.map(products.category).astype(object))
        if "item_id" in rows:
            items = zip(rows.level, rows.item_id, rows.product_name, strict=True)
            rows = rows.assign(
                item=pd.Series([_item(*one) for one in items], rows.index, object),
                category=rows.category.mask(rows.level == "category", rows.item_id),
            )
        if "store_id" in rows:
            stores = self._look_up(STORES, rows.store_id)
            rows = rows.assign(store_name=_names(rows.store_id, stores, "Store"))
        return rows

    def outlines(self, region_ids: pd.Series) -> pd.Series:
        """By id, for those that the table of regions still has."""
        return self._look_up(REGIONS, region_ids).geometry.dropna()

    def last_fact_after(self, job: str, day: date) -> date | None:
        """The last day with facts for the job, if that is a later one and this reader may see the facts."""
        facts = jobs.job(job).facts
        with suppress(EndcapError):
            sources = self._sources_of(facts)
            tables = [table for table in facts if sources.has(table)][:1]
            if tables == [DAILY_SALES]:  # They may be made of till lines, or carried on by them.
                tables.append(TRANSACTIONS)
            later = [sources.facts_per_day(table, day + timedelta(1), date.today()) for table in tables]
            return max(chain(*later), default=None)
        return None

    def _look_up(self, table: Table, ids: pd.Series) -> pd.DataFrame:
        """A row for each distinct id. The table is asked for each id once."""
        wanted = pd.Index(ids.dropna().unique(), dtype=object)
        with self._lock:
            new = wanted.difference(self._known[table].index)
            rows = self.read(table) if len(new) else None
            if rows is not None:
                key = table.key[0]
                asked = self._spark.createDataFrame(pd.DataFrame({key: new}))
                matching = rows.join(asked, key, "semi").select(key, *_COLUMNS[table])
                found = matching.toArrow().to_pandas()
                # An id that the table lacks gets an empty row, so that it is not asked for again.
                found = found.drop_duplicates(key).set_index(key).reindex(new)
                self._known[table] = pd.concat([self._known[table], found.astype(object)])
            return self._known[table].reindex(wanted)


def labelled(name: str, product_id: str) -> str:
    """Products often share a name, so a label holds the id too."""
    return name if name in (product_id, f"Product {product_id}") else f"{name} ({product_id})"


def _item(level: str, item_id: str, product_name: str) -> str:
    if level == "product":
        return labelled(product_name, item_id)
    return "The whole range" if level == "range" else f"{item_id} ({level})"


def _names(ids: pd.Series, known: pd.DataFrame, kind: str) -> pd.Series:
    """One without a name goes by its kind and its id."""
    names = known["name"].where(known["name"].notna(), f"{kind} " + known.index.to_series())
    return ids.map(names).astype(object)
