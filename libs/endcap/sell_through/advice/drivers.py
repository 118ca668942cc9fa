"""The fitted models as ratios that a category manager can read: the rows of `sell_through_drivers`.

A contrast is a weighted sum of coefficients on the log scale, such as the log rate at one age less that at another.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from endcap.sell_through.model.common import ROUNDING_ERROR, Z_80, Array
from endcap.sell_through.model.units.hazard import ChainPrior, HazardFit
from endcap.sell_through.model.units.terms import AGE, COVARIATES, DISCOUNT, PRODUCT_PRICE, TERMS, UNIT_PRICE, age_basis

if TYPE_CHECKING:
    from endcap.sell_through.model.shelves.books import StockBooks
    from endcap.sell_through.model.shelves.category import CategoryDemand
    from endcap.sell_through.model.shelves.levels import DemandLevels

AGES = (30, 60, 90, 180)
"""In days. A single unit of each age is compared with a `YOUNG` one."""
YOUNG = 7
SHELF_AGES = (4, 8, 13, 26)
"""In weeks. A shelf of each age is compared with one that is a week old."""
_PRICE_CONTRASTS = (
    (UNIT_PRICE, "unit_price", "listed 10% above the product's usual price", np.log(1.1)),
    (PRODUCT_PRICE, "product_price", "a product twice as dear", np.log(2)),
)
"""For each: the term, the driver, the contrast in words, and its change in the log of the price."""


def unit_drivers(fit: HazardFit) -> pd.DataFrame:
    """Only drivers that varied in the category's own history get a row."""
    category = fit.category
    only_term = np.eye(TERMS)  # Row n picks the coefficient n.
    contrasts = {}  # By driver and contrast: the weight of each coefficient.
    if category.deepest_tried:
        contrasts["discount", "10 points more off"] = 0.1 * only_term[DISCOUNT]

    for term, driver, contrast, change in _PRICE_CONTRASTS:
        covariate = fit.design.covariates[:, term - COVARIATES.start]
        has_varied = (np.abs(covariate) > ROUNDING_ERROR).any()
        if has_varied:
            contrasts[driver, contrast] = change * only_term[term]

    for age in AGES:
        if age < fit.design.days:
            young, old = age_basis(np.array([YOUNG, age]))
            contrast = f"{age} days listed against {YOUNG}"
            contrasts["age", contrast] = (old - young) @ only_term[AGE]

    weights = np.reshape(list(contrasts.values()), (-1, TERMS))  # [contrast, term]
    mean = weights @ category.coefficients
    variance = ((weights @ category.covariance) * weights).sum(axis=1)
    return _contrast_rows(list(contrasts), mean, variance)


def store_drivers(chain: ChainPrior) -> pd.DataFrame:
    """Each store against the average one."""
    return _store_rows(chain.stores["mean"], chain.stores.variance)


def shelf_drivers(category: CategoryDemand) -> pd.DataFrame:
    """The multipliers of a shelf's demand, as far as discounts were tried and ages were seen."""
    from endcap.sell_through.model.shelves.terms import FEW_LEFT, Axis

    curves = category.curves
    contrasts = {}  # By driver and contrast: the log of the ratio, and its variance.
    deepest_percent = round(100 * category.response.deepest_tried)
    for percent in range(10, deepest_percent + 1, 10):
        contrast = f"a shelf at {percent}% off against none"
        contrasts["discount", contrast] = curves.contrast(Axis.DISCOUNT, percent, against=0)

    for age in SHELF_AGES:
        if age <= category.oldest:
            contrast = f"a shelf {age} weeks old against 1"
            contrasts["age", contrast] = curves.contrast(Axis.AGE, age, against=1)

    three_left = FEW_LEFT.tolist().index(3)
    full = len(FEW_LEFT)
    contrast = "a shelf with 3 left against a full one"
    contrasts["few_left", contrast] = curves.contrast(Axis.STOCK, three_left, against=full)

    mean, variance = np.transpose(list(contrasts.values()))
    return _contrast_rows(list(contrasts), mean, variance)


def shelf_store_drivers(books: StockBooks, levels: DemandLevels) -> pd.DataFrame:
    """Each store against the average one: the mean, over its products, of its log level less the product's."""
    movements = books.movements
    shelves = pd.DataFrame(
        {
            "product": movements.product,
            "store": movements.store_ids[movements.store],
            "log_level": np.log(levels.level),
        }
    )
    has_sold = books.units.any(axis=1)
    has_store = shelves.store != ""
    shelves = shelves[has_sold & has_store]

    of_product = shelves.groupby("product").log_level.transform("mean")
    gaps = (shelves.log_level - of_product).groupby(shelves.store)
    standard_error = gaps.sem().fillna(1)  # A store with one product gets a wide interval.
    return _store_rows(gaps.mean(), standard_error**2)


def _contrast_rows(names: list[tuple[str, str]], mean: Array, variance: Array) -> pd.DataFrame:
    """From log effects, each named by its driver and its contrast."""
    rows = pd.DataFrame(names, columns=["driver", "contrast"])
    return rows.assign(**_ratios(mean, variance))


def _store_rows(mean: pd.Series, variance: pd.Series) -> pd.DataFrame:
    """From log effects by store_id."""
    ratios = _ratios(mean.to_numpy(), variance.to_numpy())
    return pd.DataFrame({"category": "(all)", "driver": "store", "contrast": mean.index, **ratios})


def _ratios(mean: Array, variance: Array) -> dict[str, Array]:
    """Normal log effects as multipliers, with their 80% intervals."""
    margin = Z_80 * np.sqrt(variance)
    return {
        "hazard_ratio": np.exp(mean),
        "low": np.exp(mean - margin),
        "high": np.exp(mean + margin),
    }
