"""The fitted hazard as ratios that a category manager can read."""

import numpy as np
import pandas as pd

from endcap.sell_through.hazard import Chain, Fit
from endcap.sell_through.outlook import Z_80
from endcap.sell_through.shrinkage import Array
from endcap.sell_through.terms import AGE, COVARIATES, DISCOUNT, PRODUCT_PRICE, TERMS, UNIT_PRICE, age_basis

AGES, YOUNG = (30, 60, 90, 180), 7


def category_drivers(fit: Fit) -> pd.DataFrame:
    """Only drivers that varied in the category's own history get a row."""
    unit, contrasts = np.eye(TERMS), {}
    if fit.category.deepest:
        contrasts["discount", "10 points more off"] = 0.1 * unit[DISCOUNT]
    for term, driver, contrast, change in (
        (UNIT_PRICE, "unit_price", "listed 10% above the product's usual price", np.log(1.1)),
        (PRODUCT_PRICE, "product_price", "a product twice as dear", np.log(2)),
    ):
        if (np.abs(fit.history.covariates[:, term - COVARIATES.start]) > 1e-9).any():
            contrasts[driver, contrast] = change * unit[term]
    for age in (age for age in AGES if age < fit.history.days):
        young, old = age_basis(np.array([YOUNG, age]))
        contrasts["age", f"{age} days listed against {YOUNG}"] = (old - young) @ unit[AGE]

    weights = np.reshape(list(contrasts.values()), (-1, TERMS))
    variance = ((weights @ fit.category.covariance) * weights).sum(axis=1)
    names = pd.DataFrame(list(contrasts), columns=["driver", "contrast"])
    return names.assign(**_ratios(weights @ fit.category.coefficients, variance))


def store_drivers(chain: Chain) -> pd.DataFrame:
    """Each store against the average one."""
    ratios = _ratios(chain.stores["mean"].to_numpy(), chain.stores.variance.to_numpy())
    return pd.DataFrame({"category": "(all)", "driver": "store", "contrast": chain.stores.index, **ratios})


def _ratios(mean: Array, variance: Array) -> dict[str, Array]:
    margin = Z_80 * np.sqrt(variance)
    return {"hazard_ratio": np.exp(mean), "low": np.exp(mean - margin), "high": np.exp(mean + margin)}
