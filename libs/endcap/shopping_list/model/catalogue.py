"""The products, numbered at each level of the hierarchy.

Each level lies within the one before: category, section, brand, family, product. A name that two categories give to a
section, or two sections to a brand, so gets two numbers.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from endcap.shopping_list.model.arrays import numbered

ATTRIBUTES = ["name", "department", "category", "section", "brand"]
"""The columns of products that the job reads."""
UNCATEGORISED = "(no category)"
SIZE_WORDS = r"\S*\d\S*(\s+(fl|oz|lbs?|ct|pk|pack|ga|gal|qt|pt|k?g|[mc]?l|ltr)\b)*"
"""A word with a digit in it, and any units after it: "12 fl oz", "6x330ml"."""


@dataclass(frozen=True)
class Catalogue:
    """A product's number is its place in `ids`. Every array but `categories` has a value per product."""

    ids: pa.Array
    """Sorted."""
    names: pa.Array
    """Null where the retailer gave none."""
    categories: pa.Array
    """The name of each category."""
    category: np.ndarray
    """The product's place in `categories`."""
    section: np.ndarray
    """A number for the section within the category."""
    brand: np.ndarray
    """A number for the brand within the section."""
    family: np.ndarray
    """A number for the brand's products that have one name but for the size."""
    goods: np.ndarray
    """False for postage, deposits and the like, whose lines are not read."""
    listable: np.ndarray
    """True for goods that the settings do not exclude. An excluded product is still learned from."""

    @classmethod
    def of(cls, products: pa.Table) -> "Catalogue":
        """Number `products`, which has product_id and the `ATTRIBUTES`, and is sorted by the id.

        All count as listable goods, until their sales show which are fees.
        """
        category, categories = numbered(products["category"].fill_null(UNCATEGORISED))
        section = _sections(products, category)
        brand_name, _ = numbered(products["brand"])
        brand = _within(section, brand_name)
        name, distinct_names = numbered(products["name"])
        stem_of_name, _ = numbered(without_size(distinct_names))
        return cls(
            ids=products["product_id"].combine_chunks().cast(pa.string()),
            names=distinct_names.take(name),
            categories=categories,
            category=category.astype(np.int32),
            section=section,
            brand=brand,
            family=_within(brand, stem_of_name[name]),
            goods=np.ones(len(products), bool),
            listable=np.ones(len(products), bool),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def find(self, ids: pa.Array | pa.ChunkedArray | list[str]) -> np.ndarray:
        """The number of each product; -1 for an unknown one."""
        if not len(ids):
            return np.empty(0, np.int32)
        if isinstance(ids, list):
            ids = pa.array(ids, pa.string())
        numbers = pc.index_in(ids.cast(pa.string()), self.ids)
        return numbers.fill_null(-1).to_numpy()

    def label(self, product: int) -> str:
        """What a sentence calls the product: its name, or else its id."""
        return self.names[product].as_py() or f"product {self.ids[product]}"


def without_size(names: pa.Array) -> pa.Array:
    """Names in lower case, without words such as "12 oz"."""
    lower_case = pc.utf8_lower(names)
    stems = pc.replace_substring_regex(lower_case, SIZE_WORDS, "")
    return pc.utf8_trim_whitespace(stems)


def _sections(products: pa.Table, category: np.ndarray) -> np.ndarray:
    """Each product's section. One with neither a category nor a section gets a section of its own.

    Two products are not alike just because nothing is known of either.
    """
    section_name, _ = numbered(products["section"])
    section = _within(category, section_name)
    unplaced = pc.and_(products["category"].is_null(), products["section"].is_null())
    own_number = np.arange(1, len(products) + 1)
    return _within(section, np.where(unplaced.to_numpy(), own_number, 0))


def _within(outer: np.ndarray, inner: np.ndarray) -> np.ndarray:
    """A number from 0 for each distinct pair of an outer and an inner number."""
    inner_count = inner.max() + 1
    pair = outer.astype(np.int64) * inner_count + inner
    numbers, _ = pd.factorize(pair)
    return numbers.astype(np.int32)
