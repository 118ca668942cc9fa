"""The products, numbered at each level of the hierarchy."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

ATTRIBUTES = ["name", "department", "category", "section", "brand"]
UNCATEGORISED = "(no category)"
SIZE_WORDS = r"\S*\d\S*(\s+(fl|oz|lbs?|ct|pk|pack|ga|gal|qt|pt|k?g|[mc]?l|ltr)\b)*"


@dataclass(frozen=True)
class Catalogue:
    """A product's number is its place in `ids`; every array here is indexed by it."""

    ids: pd.Index
    names: np.ndarray
    categories: pd.Index
    department: np.ndarray
    category: np.ndarray
    section: np.ndarray
    brand: np.ndarray  # Brand within section.
    family: np.ndarray  # Brand within section, under one name but for the size.
    listable: np.ndarray

    @classmethod
    def of(cls, products: pd.DataFrame) -> "Catalogue":
        """Number `products`: product_id, any of `ATTRIBUTES`, and `listable` if some must stay off the lists."""
        listable = products.get("listable", True)
        rows = products.reindex(columns=["product_id", *ATTRIBUTES]).astype(object).assign(listable=listable)
        rows = rows.sort_values("product_id", ignore_index=True)
        # Two products are not alike just because nothing is known of either.
        rows["alone"] = rows.product_id.where(rows.section.isna() & rows.category.isna(), "")
        rows["category"] = rows.category.where(rows.category.notna(), UNCATEGORISED)
        names = rows.name.astype("string").str.lower()
        rows["stem"] = names.str.replace(SIZE_WORDS, "", regex=True).str.strip()

        def number(*columns: str) -> np.ndarray:
            return rows.groupby(list(columns), dropna=False).ngroup().to_numpy(np.int32)

        category, categories = pd.factorize(rows.category, sort=True)
        return cls(
            ids=pd.Index(rows.product_id),
            names=rows.name.to_numpy(),
            categories=categories,
            department=number("department"),
            category=category.astype(np.int32),
            section=number("category", "section", "alone"),
            brand=number("category", "section", "alone", "brand"),
            family=number("category", "section", "alone", "brand", "stem"),
            listable=rows.listable.to_numpy(bool),
        )

    def label(self, product: int) -> str:
        name = self.names[product]
        return name if isinstance(name, str) else f"product {self.ids[product]}"

    def __len__(self) -> int:
        return len(self.ids)
