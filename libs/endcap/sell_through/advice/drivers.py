"""The fitted models as ratios that a category manager can read."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from endcap.sell_through.model.common import Z_80, Array
from endcap.sell_through.model.units.hazard import ChainPrior, HazardFit
from endcap.sell_through.model.units.terms import AGE, COVARIATES, DISCOUNT, PRODUCT_PRICE, TERMS, UNIT_PRICE, age_basis

if TYPE_CHECKING:
    from endcap.sell_through.model.shelves.books import StockBooks
    from endcap.sell_through.model.shelves.category import CategoryDemand
    from endcap.sell_through.model.shelves.levels import DemandLevels

AGES = (30, 60, 90, 180)
YOUNG = 7
SHELF_AGES = (4, 8, 13, 26)
"""In weeks."""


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
        if (np.abs(covariate) > 1e-9).any():
            contrasts[driver, contrast] = change * one_of[term]

    for age in AGES:
        if age < fit.design.days:
            young, old = age_basis(np.array([YOUNG, age]))
            contrasts["age", f"{age} days listed against {YOUNG}"] = (old - young) @ one_of[AGE]

    weights = np.reshape(list(contrasts.values()), (-1, TERMS))
    variance = ((weights @ fit.category.covariance) * weights).sum(axis=1)
    names = pd.DataFrame(list(contrasts), columns=["driver", "contrast"])
    return names.assign(**_ratios(weights @ fit.category.coefficients, variance))


def store_drivers(chain: ChainPrior) -> pd.DataFrame:
    """Each store against the average one."""
    ratios = _ratios(chain.stores["mean"].to_numpy(), chain.stores.variance.to_numpy())
    return pd.DataFrame({"category": "(all)", "driver": "store", "contrast": chain.stores.index, **ratios})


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
    contrasts["few_left", "a shelf with 3 left against a full one"] = curves.contrast(
        Axis.STOCK, FEW_LEFT.tolist().index(3), len(FEW_LEFT)
    )
    names = pd.DataFrame(list(contrasts), columns=["driver", "contrast"])
    return names.assign(**_ratios(*np.transpose(list(contrasts.values()))))


def shelf_store_drivers(books: StockBooks, levels: DemandLevels) -> pd.DataFrame:
    """Each store against the average one: the mean, over its products, of its log level less the product's."""
    movements = books.movements
    shelves = pd.DataFrame({"product": movements.product, "store": movements.store_ids[movements.store]})
    shelves = shelves.assign(log_level=np.log(levels.level))[books.units.any(axis=1) & (shelves.store != "")]
    gaps = (shelves.log_level - shelves.groupby("product").log_level.transform("mean")).groupby(shelves.store)
    ratios = _ratios(gaps.mean().to_numpy(), gaps.sem().fillna(1).to_numpy() ** 2)
    return pd.DataFrame({"category": "(all)", "driver": "store", "contrast": gaps.mean().index, **ratios})


def _ratios(mean: Array, variance: Array) -> dict[str, Array]:
    margin = Z_80 * np.sqrt(variance)
    return {"hazard_ratio": np.exp(mean), "low": np.exp(mean - margin), "high": np.exp(mean + margin)}
