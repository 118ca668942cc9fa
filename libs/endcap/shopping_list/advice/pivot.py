"""Who is due to buy again: buyers counted by their days since the last purchase and by their chance of another."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from endcap.shopping_list.model.arrays import as_text
from endcap.shopping_list.model.catalogue import Catalogue

DAY_BANDS = np.array([0, 8, 15, 29, 57, 92, 183, 365])
SCORE_BANDS = np.array([0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 1])
MILLIONTHS = 1_000_000
"""Expected buyers are counted in these, since whole numbers add up alike in any order."""


@dataclass(frozen=True)
class Bought:
    """A value for each shopper and product that they have bought."""

    shopper: np.ndarray
    product: np.ndarray
    days_since: np.ndarray
    chance: np.ndarray


def pivot_cells(bought: Bought, catalogue: Catalogue, named: np.ndarray) -> pd.DataFrame:
    """The cells of all categories, and of the `named` products.

    A shopper's chance in a category is that of buying any product of it again, taken as independent.
    """
    recent = np.flatnonzero(bought.days_since < DAY_BANDS[-1])
    categories = len(catalogue.categories)
    # A buyer is a pair of a shopper and a category.
    key = bought.shopper[recent].astype(np.int64) * categories + catalogue.category[bought.product[recent]]
    buyer, keys = pd.factorize(key)
    days_since = np.full(len(keys), DAY_BANDS[-1], bought.days_since.dtype)
    np.minimum.at(days_since, buyer, bought.days_since[recent])
    log_chance_of_none = np.bincount(buyer, np.log1p(-bought.chance[recent]), len(keys))
    chance = -np.expm1(log_chance_of_none)
    by_category = _cells(keys % categories, days_since, chance, catalogue.categories)

    chosen = recent[np.isin(bought.product[recent], named)]
    by_product = _cells(bought.product[chosen], bought.days_since[chosen], bought.chance[chosen], catalogue.ids)
    return pd.concat([by_category.assign(level="category"), by_product.assign(level="product")])


def _cells(subject: np.ndarray, days_since: np.ndarray, chance: np.ndarray, names: pa.Array) -> pd.DataFrame:
    """Each of the first three arrays has a value per buyer and subject."""
    shape = (len(names), len(DAY_BANDS), len(SCORE_BANDS))
    bands = (subject, np.digitize(days_since, DAY_BANDS[1:-1]), np.digitize(chance, SCORE_BANDS[1:-1]))
    cell, cells = pd.factorize(np.ravel_multi_index(bands, shape))
    subject, days, score = np.unravel_index(cells, shape)
    return pd.DataFrame(
        {
            "subject": as_text(names, subject),
            "days_from": DAY_BANDS[days],
            "days_to": DAY_BANDS[days + 1] - 1,
            "score_from": SCORE_BANDS[score],
            "score_to": SCORE_BANDS[score + 1],
            "shoppers": np.bincount(cell),
            "expected_buyers": np.bincount(cell, np.rint(chance * MILLIONTHS)),
        }
    )
