"""Who is due to buy again: buyers counted by their days since the last purchase and by their chance of another.

A shopper's chance in a category is that of buying any of their own products in it again, taken as independent:

    chance = 1 - product over those products of (1 - the product's chance)
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from endcap.shopping_list.model.arrays import as_text, in_millionths
from endcap.shopping_list.model.catalogue import Catalogue

# The edges of the bands. A band holds its lower edge, and not its upper.
DAY_BANDS = np.array([0, 8, 15, 29, 57, 92, 183, 365])
SCORE_BANDS = np.array([0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.4, 1])


@dataclass(frozen=True)
class Bought:
    """Each array has a value for each shopper and product that they have bought."""

    shopper: np.ndarray
    product: np.ndarray
    days_since: np.ndarray
    """Since their last purchase of it."""
    chance: np.ndarray
    """That their next basket holds it."""


def pivot_cells(bought: Bought, catalogue: Catalogue, named: np.ndarray) -> pd.DataFrame:
    """These shoppers' share of repurchase_pivot: the cells of all categories, and of the `named` products.

    `expected_buyers` is in whole millionths, until the cells of all shoppers have been added up.
    """
    recent = np.flatnonzero(bought.days_since < DAY_BANDS[-1])
    by_category = _category_cells(bought, recent, catalogue)

    of_named = recent[np.isin(bought.product[recent], named)]
    by_product = _cells(
        subject=bought.product[of_named],
        days_since=bought.days_since[of_named],
        chance=bought.chance[of_named],
        names=catalogue.ids,
    )
    return pd.concat([by_category.assign(level="category"), by_product.assign(level="product")])


def _category_cells(bought: Bought, rows: np.ndarray, catalogue: Catalogue) -> pd.DataFrame:
    """The cells from these `rows` of `bought`. A buyer is a pair of a shopper and a category, and counts once."""
    category_count = len(catalogue.categories)
    shopper = bought.shopper[rows].astype(np.int64)
    category = catalogue.category[bought.product[rows]]
    buyer, buyer_keys = pd.factorize(shopper * category_count + category)
    buyer_count = len(buyer_keys)

    days_since = np.full(buyer_count, DAY_BANDS[-1], bought.days_since.dtype)
    np.minimum.at(days_since, buyer, bought.days_since[rows])
    log_chance_of_none = np.bincount(buyer, np.log1p(-bought.chance[rows]), buyer_count)
    return _cells(
        subject=buyer_keys % category_count,
        days_since=days_since,
        chance=-np.expm1(log_chance_of_none),
        names=catalogue.categories,
    )


def _cells(subject: np.ndarray, days_since: np.ndarray, chance: np.ndarray, names: pa.Array) -> pd.DataFrame:
    """A row per cell that has a buyer. The three arrays have a value per buyer, and `subject` is a place in `names`."""
    day_band = np.digitize(days_since, DAY_BANDS[1:-1])
    score_band = np.digitize(chance, SCORE_BANDS[1:-1])
    shape = (len(names), len(DAY_BANDS), len(SCORE_BANDS))
    keys = np.ravel_multi_index((subject, day_band, score_band), shape)
    cell_of_buyer, cell_keys = pd.factorize(keys)

    cell_subject, cell_days, cell_score = np.unravel_index(cell_keys, shape)
    return pd.DataFrame(
        {
            "subject": as_text(names, cell_subject),
            "days_from": DAY_BANDS[cell_days],
            "days_to": DAY_BANDS[cell_days + 1] - 1,
            "score_from": SCORE_BANDS[cell_score],
            "score_to": SCORE_BANDS[cell_score + 1],
            "shoppers": np.bincount(cell_of_buyer),
            "expected_buyers": np.bincount(cell_of_buyer, in_millionths(chance)),
        }
    )
