"""What the report takes from the inputs: names, categories, regions' outlines, and how far the facts reach."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from datetime import date, timedelta
from functools import partial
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
"""What is looked up in each input, by its id."""


class InputCatalogue:
    """Looks up only the ids that a report shows, and remembers them. Its sections' threads share it."""

    def __init__(self, warehouse: Warehouse, inputs: Mapping[str, InputSource]):
        from endcap.running.sources import Sources

        self._spark = warehouse.spark
        self._sources_of = partial(Sources, warehouse, named=inputs)
        self._sources = self._sources_of(_COLUMNS)
        self._known = {table: pd.DataFrame(columns=columns, dtype=object) for table, columns in _COLUMNS.items()}
        """By table: the ids that have been looked up, with what was found."""
        self._lock = Lock()

    def read(self, table: Table) -> DataFrame | None:
        """An input as it is today, or None if the warehouse lacks it."""
        return self._sources.read(table, None, date.today()) if self._sources.has(table) else None

    def named(self, rows: pd.DataFrame) -> pd.DataFrame:
        """The rows with further columns, by the ids that they have:

        store_id         store_name
        product_id       product_name, and category unless they have one
        level, item_id   item, which names a product, a brand or the like; and a product's own columns
        """
        if "item_id" in rows:
            is_product = rows.level == "product"
            rows = rows.assign(product_id=rows.item_id.where(is_product, None))
        if "product_id" in rows:
            products = self._look_up(PRODUCTS, rows.product_id)
            rows = rows.assign(product_name=_names(rows.product_id, products, "Product"))
            if "category" not in rows:
                categories = rows.product_id.map(products.category)
                rows = rows.assign(category=categories.astype(object))
        if "item_id" in rows:
            labels = list(map(_item_label, rows.level, rows.item_id, rows.product_name))
            is_category = rows.level == "category"
            rows = rows.assign(
                item=pd.Series(labels, rows.index, object),
                category=rows.category.mask(is_category, rows.item_id),
            )
        if "store_id" in rows:
            stores = self._look_up(STORES, rows.store_id)
            rows = rows.assign(store_name=_names(rows.store_id, stores, "Store"))
        return rows

    def outlines(self, region_ids: pd.Series) -> pd.Series:
        """Each region's WKT or GeoJSON by id, for those that the table of regions still has."""
        return self._look_up(REGIONS, region_ids).geometry.dropna()

    def last_fact_after(self, job: str, day: date) -> date | None:
        """The last day with facts for the job, if that is a later one and this reader may see the facts."""
        facts = jobs.job(job).facts
        with suppress(EndcapError):
            sources = self._sources_of(facts)
            present = [table for table in facts if sources.has(table)]
            tables = present[:1]  # The first one sets a run's day.
            if tables == [DAILY_SALES]:  # They may be made of till lines, or carried on by them.
                tables.append(TRANSACTIONS)
            later_days: list[date] = []
            for table in tables:
                later_days += sources.facts_per_day(table, day + timedelta(1), date.today())
            return max(later_days, default=None)
        return None

    def _look_up(self, table: Table, ids: pd.Series) -> pd.DataFrame:
        """A row for each distinct id, by that id. The table is asked for each id once."""
        wanted = pd.Index(ids.dropna().unique(), dtype=object)
        with self._lock:
            new_ids = wanted.difference(self._known[table].index)
            rows = self.read(table) if len(new_ids) else None
            if rows is not None:
                found = self._fetch(table, rows, new_ids)
                self._known[table] = pd.concat([self._known[table], found])
            return self._known[table].reindex(wanted)

    def _fetch(self, table: Table, rows: DataFrame, ids: pd.Index) -> pd.DataFrame:
        """These ids' rows. An id that the table lacks gets an empty one, so that it is not asked for again."""
        key = table.key[0]
        asked = self._spark.createDataFrame(pd.DataFrame({key: ids}))
        matching = rows.join(asked, key, "semi").select(key, *_COLUMNS[table])
        found = matching.toArrow().to_pandas()
        by_id = found.drop_duplicates(key).set_index(key)
        return by_id.reindex(ids).astype(object)


def labelled(name: str, product_id: str) -> str:
    """Products often share a name, so a label holds the id too."""
    return name if name in (product_id, f"Product {product_id}") else f"{name} ({product_id})"


def _item_label(level: str, item_id: str, product_name: str) -> str:
    if level == "product":
        return labelled(product_name, item_id)
    return "The whole range" if level == "range" else f"{item_id} ({level})"


def _names(ids: pd.Series, known: pd.DataFrame, kind: str) -> pd.Series:
    """Each id's name. One without a name goes by its kind and its id, such as "Store 12"."""
    stand_ins = f"{kind} " + known.index.to_series()
    names = known["name"].where(known["name"].notna(), stand_ins)
    return ids.map(names).astype(object)
