"""The fitted models as ratios that a category manager can read."""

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


def unit_drivers(fit: HazardFit) -> pd.DataFrame:
    """Only drivers that varied in the category's own history get a row."""
    one_of = np.eye(TERMS)
    contrasts = {}  # By driver and contrast: the weight of each coefficient.
    if fit.category.deepest_tried:
        contrasts["discount", "10 points more off"] = 0.1 * one_of[DISCOUNT]

    for term, driver, contrast, change in (
        (UNIT_PRICE, "unit_price", "listed 10% above the product's usual price", np.log(1.1)),
        (PRODUCT_PRICE, "product_price", "a product twice as dear", np.log(2)),
    ):
        covariate = fit.design.covariates[:, term - COVARIATES.start]
        if (np.abs(covariate) > ROUNDING_ERROR).any():
            contrasts[driver, contrast] = change * one_of[term]

    for age in AGES:
        if age < fit.design.days:
            young, old = age_basis(np.array([YOUNG, age]))
            contrasts["age", f"{age} days listed against {YOUNG}"] = (old - young) @ one_of[AGE]

    weights = np.reshape(list(contrasts.values()), (-1, TERMS))  # [contrast, term]
    variance = ((weights @ fit.category.covariance) * weights).sum(axis=1)
    names = pd.DataFrame(list(contrasts), columns=["driver", "contrast"])
    return names.assign(**_ratios(weights @ fit.category.coefficients, variance))


def store_drivers(chain: ChainPrior) -> pd.DataFrame:
    """Each store against the average one."""
    return _store_rows(chain.stores["mean"], chain.stores.variance)


def shelf_drivers(category: CategoryDemand) -> pd.DataFrame:
    """The multipliers of a shelf's demand, as far as discounts were tried and ages were seen."""
    from endcap.sell_through.model.shelves.terms import FEW_LEFT, Axis

    curves = category.curves
    contrasts = {}
    for percent in range(10, round(100 * category.response.deepest_tried) + 1, 10):
        contrasts["discount", f"a shelf at {percent}% off against none"] = curves.contrast(Axis.DISCOUNT, percent, 0)
    for age in SHELF_AGES:
        if age <= category.oldest:
            contrasts["age", f"a shelf {age} weeks old against 1"] = curves.contrast(Axis.AGE, age, 1)
    three_left = FEW_LEFT.tolist().index(3)
    full = len(FEW_LEFT)
    contrasts["few_left", "a shelf with 3 left against a full one"] = curves.contrast(Axis.STOCK, three_left, full)

    mean, variance = np.transpose(list(contrasts.values()))
    names = pd.DataFrame(list(contrasts), columns=["driver", "contrast"])
    return names.assign(**_ratios(mean, variance))


def shelf_store_drivers(books: StockBooks, levels: DemandLevels) -> pd.DataFrame:
    """Each store against the average one: the mean, over its products, of its log level less the product's."""
    movements = books.movements
    shelves = pd.DataFrame({"product": movements.product, "store": movements.store_ids[movements.store]})
    shelves = shelves.assign(log_level=np.log(levels.level))
    shelves = shelves[books.units.any(axis=1) & (shelves.store != "")]

    of_product = shelves.groupby("product").log_level.transform("mean")
    gaps = (shelves.log_level - of_product).groupby(shelves.store)
    standard_error = gaps.sem().fillna(1)  # A store with one product gets a wide interval.
    return _store_rows(gaps.mean(), standard_error**2)


def _store_rows(mean: pd.Series, variance: pd.Series) -> pd.DataFrame:
    """From log effects by store_id."""
    ratios = _ratios(mean.to_numpy(), variance.to_numpy())
    return pd.DataFrame({"category": "(all)", "driver": "store", "contrast": mean.index, **ratios})


def _ratios(mean: Array, variance: Array) -> dict[str, Array]:
    """Normal log effects as multipliers, with their 80% intervals."""
    margin = Z_80 * np.sqrt(variance)
    return {"hazard_ratio": np.exp(mean), "low": np.exp(mean - margin), "high": np.exp(mean + margin)}
