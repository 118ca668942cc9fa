"""The stores, categories and markets to which a report is narrowed."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from endcap import jobs
from endcap.lake.inputs import PRODUCTS
from endcap.report.catalogue import InputCatalogue
from endcap.wording import listed

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

Names = str | int | Iterable[str | int] | None
"""One name or id, several, or none, as a caller may give them."""

_COLUMNS_OF_KIND = {
    "store": {"store_id"},
    "category": {"category", "product_id", "item_id"},
    "market": {"market"},
}
"""A table with any of these columns can be narrowed by that kind."""


@dataclass(frozen=True)
class Selection:
    """The names of each kind. A kind without names is not narrowed, and neither is a table that lacks its columns."""

    stores: tuple[str, ...] = ()
    categories: tuple[str, ...] = ()
    markets: tuple[str, ...] = ()

    @classmethod
    def of(cls, stores: Names, categories: Names, markets: Names) -> Selection:
        return cls(_texts(stores), _texts(categories), _texts(markets))

    @property
    def kinds(self) -> dict[str, tuple[str, ...]]:
        """The names of each kind that is narrowed."""
        every = {"store": self.stores, "category": self.categories, "market": self.markets}
        return {kind: names for kind, names in every.items() if names}

    def __str__(self) -> str:
        return "; ".join(f"{kind} {listed(names)}" for kind, names in self.kinds.items())

    def concerns(self, job: str) -> bool:
        """Whether the job has a place in this report. Advertising has none in a report on some stores."""
        return not self.kinds or any(speaks_of(job, kind) for kind in self.kinds)

    def narrow(self, rows: DataFrame, catalogue: InputCatalogue) -> DataFrame:
        """The rows of an output table that this report is about."""
        columns = rows.columns
        if self.stores and "store_id" in columns:
            rows = rows.where(rows["store_id"].isin(*self.stores))
        if self.markets and "market" in columns:
            rows = rows.where(rows["market"].isin(*self.markets))
        return self._of_categories(rows, catalogue) if self.categories else rows

    def _of_categories(self, rows: DataFrame, catalogue: InputCatalogue) -> DataFrame:
        """A table names a category itself, or a product, or an item of some `level`, which may be either."""
        from pyspark.sql import functions as F

        columns = set(rows.columns)
        if "category" in columns:
            return rows.where(F.col("category").isin(*self.categories))
        if "product_id" in columns:
            level = F.lit("product")
            item = F.col("product_id")
        elif {"level", "item_id"} <= columns:
            level = F.col("level")
            item = F.col("item_id")
        elif {"level", "subject"} <= columns:
            level = F.col("level")
            item = F.col("subject")
        else:
            return rows

        is_chosen_category = (level == "category") & item.isin(*self.categories)
        products = catalogue.read(PRODUCTS)
        if products is None:
            return rows.where(is_chosen_category)

        # Only the catalogue knows a product's category.
        products = products.where(F.col("category").isin(*self.categories))
        chosen = products.select(F.col("product_id").alias("chosen"))
        marked = rows.join(chosen, item == F.col("chosen"), "left")
        is_chosen_product = (level == "product") & F.col("chosen").isNotNull()
        return marked.where(is_chosen_category | is_chosen_product).drop("chosen")


def speaks_of(job: str, kind: str) -> bool:
    """Whether any of the job's tables names a subject of this kind: store, category or market."""
    columns = _COLUMNS_OF_KIND[kind]
    return any(columns.intersection(table.names) for table in jobs.job(job).outputs)


def _texts(names: Names) -> tuple[str, ...]:
    """The names as text, each once and in the order given."""
    if names is None:
        return ()
    if isinstance(names, str | int):
        return (str(names),)
    return tuple(dict.fromkeys(map(str, names)))
