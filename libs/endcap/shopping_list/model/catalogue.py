"""The products, numbered at each level of the hierarchy."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from endcap.shopping_list.model.arrays import numbered

ATTRIBUTES = ["name", "department", "category", "section", "brand"]
UNCATEGORISED = "(no category)"
SIZE_WORDS = r"\S*\d\S*(\s+(fl|oz|lbs?|ct|pk|pack|ga|gal|qt|pt|k?g|[mc]?l|ltr)\b)*"


@dataclass(frozen=True)
class Catalogue:
    """A product's number is its place in `ids`. Every array but `categories` has a value per product."""

    ids: pa.Array
    names: pa.Array
    categories: pa.Array
    """The name of each category."""
    category: np.ndarray
    section: np.ndarray
    brand: np.ndarray
    """The brand within the section."""
    family: np.ndarray
    """The brand within the section, under one name but for the size."""
    goods: np.ndarray
    """False for postage, deposits and the like, whose lines are not read."""
    listable: np.ndarray
    """Goods that the settings do not exclude. An excluded product is still learned from."""

    @classmethod
    def of(cls, products: pa.Table) -> "Catalogue":
        """Number `products`, which has product_id and the `ATTRIBUTES`, and is sorted by the id."""
        count = len(products)
        category, categories = numbered(products["category"].fill_null(UNCATEGORISED))
        section_name, _ = numbered(products["section"])
        section = _within(category, section_name)
        # Two products are not alike just because nothing is known of either, so each gets a section of its own.
        unplaced = pc.and_(products["category"].is_null(), products["section"].is_null()).to_numpy()
        section = _within(section, np.where(unplaced, np.arange(1, count + 1), 0))
        brand_name, _ = numbered(products["brand"])
        brand = _within(section, brand_name)
        name, names = numbered(products["name"])
        stem, _ = numbered(without_size(names))
        return cls(
            ids=products["product_id"].combine_chunks().cast(pa.string()),
            names=names.take(name),
            categories=categories,
            category=category.astype(np.int32),
            section=section,
            brand=brand,
            family=_within(brand, stem[name]),
            goods=np.ones(count, bool),
            listable=np.ones(count, bool),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def find(self, ids: pa.Array | pa.ChunkedArray | list[str]) -> np.ndarray:
        """The number of each product; -1 for an unknown one."""
        if not len(ids):
            return np.empty(0, np.int32)
        wanted = pa.array(ids, pa.string()) if isinstance(ids, list) else ids.cast(pa.string())
        return pc.index_in(wanted, self.ids).fill_null(-1).to_numpy()

    def label(self, product: int) -> str:
        return self.names[product].as_py() or f"product {self.ids[product]}"


def without_size(names: pa.Array) -> pa.Array:
    """Names in lower case, without words such as "12 oz"."""
    return pc.utf8_trim_whitespace(pc.replace_substring_regex(pc.utf8_lower(names), SIZE_WORDS, ""))


def _within(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """A number for each distinct pair."""
    pair = outer.astype(np.int64) * (inner.max() + 1) + inner
    return pd.factorize(pair)[0].astype(np.int32)
