"""What the categories share, learned from all of them at once by empirical Bayes (Efron and Morris, 1973).

    a category's coefficients ~ Normal(the chain's mean, a variance for each term)

The variance of products and the stores' effects are learned on the way.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from endcap.sell_through.model.common import Array, sum_by
from endcap.sell_through.model.units.hazard import (
    CategoryHazard,
    ChainPrior,
    HazardFit,
    SpellDesign,
    without_absent_products,
)
from endcap.sell_through.model.units.shrinkage import Effects, learn_variance, shrink
from endcap.sell_through.model.units.terms import CATEGORY_DEVIATION, CHAIN_DEVIATION, LEVEL, TERMS

ROUNDS = 20
"""Each takes one step for every category, and one for all that they share."""
BACKTEST_ROUNDS = 8
"""Further rounds change a chance in its fourth digit, which a backtest cannot show."""
# Of the effects on the log rate, before any data.
GUESSED_PRODUCT_VARIANCE = 0.25
GUESSED_STORE_VARIANCE = 0.05
GUESS_WEIGHT = 2
"""A guessed variance counts as this many well-measured stores or categories."""
PRODUCT_GUESS_WEIGHT = 0.5
"""And as this many products."""


def fit_chain(spells: Sequence[pd.DataFrame], rounds: int) -> ChainPrior:
    """Take turns at the categories, the stores and the priors. One frame per category, all of one `Stock`."""
    spells = [without_absent_products(own) for own in spells]
    chain = _first_guess(spells)
    categories = []
    designs = []
    for own in spells:
        category = CategoryHazard.before_fit(own, chain)
        categories.append(category)
        designs.append(SpellDesign(own, category, chain))
    for _ in range(rounds):
        fits = []
        for design, category in zip(designs, categories, strict=True):
            # Here all categories have one variance of products. Each learns its own in `fit_category`.
            pooled = replace(category, product_variance=chain.product_variance)
            fits.append(HazardFit(design, pooled, chain))
        categories = [fit.improved() for fit in fits]
        chain = _learn_products(chain, fits)
        chain = _learn_stores(chain, fits)
        chain, uncertainty = _learn_prior(chain, categories)
    # A category may differ from the chain's mean, and that mean is itself in doubt.
    return replace(chain, covariance=chain.covariance + uncertainty)


def _first_guess(spells: Sequence[pd.DataFrame]) -> ChainPrior:
    """One constant rate for all units. Half a sale and a day are added, so that its log is finite."""
    sales = sum(own.sold.sum() for own in spells)
    days = sum((own.stop - own.start).sum() for own in spells)
    mean = np.zeros(TERMS)
    mean[LEVEL] = np.log((sales + 0.5) / (days + 1))
    store_ids = spells[0].store_id.cat.categories
    return ChainPrior(
        mean=mean,
        covariance=np.diag(CATEGORY_DEVIATION**2),
        product_variance=GUESSED_PRODUCT_VARIANCE,
        stores=pd.DataFrame({"mean": 0.0, "variance": 0.0}, index=store_ids),
        store_variance=GUESSED_STORE_VARIANCE,
    )


def _learn_products(chain: ChainPrior, fits: Sequence[HazardFit]) -> ChainPrior:
    """One step towards the variance of products within their categories."""
    side_by_side = np.hstack([fit.products for fit in fits])  # [field of `Effects`, product]
    variance = learn_variance(
        Effects(*side_by_side),
        current=chain.product_variance,
        guess=GUESSED_PRODUCT_VARIANCE,
        weight=PRODUCT_GUESS_WEIGHT,
    )
    return replace(chain, product_variance=float(variance))


def _learn_stores(chain: ChainPrior, fits: Sequence[HazardFit]) -> ChainPrior:
    """One step towards each store's effect, from its sales in all categories, and towards the variance of stores."""
    if chain.stores.empty:
        return replace(chain, store_variance=0.0)
    store_count = len(chain.stores)
    sold = np.zeros(store_count)
    expected = np.zeros(store_count)
    bins = store_count + 1
    for fit in fits:
        store = fit.design.store + 1  # Bin 0 takes the spells without a store.
        sold += sum_by(store, fit.design.sold, bins)[1:]
        expected += sum_by(store, fit.expected_sales, bins)[1:]

    store_factor = np.exp(chain.stores["mean"].to_numpy())
    expected_if_average = expected / store_factor
    effects = shrink(sold, expected_if_average, chain.store_variance)
    centred = effects.mean - effects.mean.mean()  # The level belongs to the categories.
    effects = effects._replace(mean=centred)
    variance = learn_variance(
        effects,
        current=chain.store_variance,
        guess=GUESSED_STORE_VARIANCE,
        weight=GUESS_WEIGHT,
    )
    stores = chain.stores.assign(mean=effects.mean, variance=effects.variance)
    return replace(chain, stores=stores, store_variance=float(variance))


def _learn_prior(chain: ChainPrior, categories: Sequence[CategoryHazard]) -> tuple[ChainPrior, Array]:
    """The categories' mean by generalised least squares, their variances around it, and that mean's covariance."""
    variance = np.diag(chain.covariance)
    coefficients = np.array([category.coefficients for category in categories])  # [category, term]
    gaps = coefficients - chain.mean
    covariances = np.array([category.covariance for category in categories])  # [category, term, term]

    # Newton's step for the mean. A category informs it as far as its own data have narrowed its prior.
    narrowing = (chain.covariance - covariances).sum(axis=0)
    information = narrowing / np.outer(variance, variance)
    prior_precision = np.diag(CHAIN_DEVIATION**-2.0)
    uncertainty = np.linalg.inv(information + prior_precision)
    pull_of_categories = gaps.sum(axis=0) / variance
    pull_of_prior = chain.mean / CHAIN_DEVIATION**2
    step = uncertainty @ (pull_of_categories - pull_of_prior)
    step /= max(np.abs(step).max(), 1)  # Far from the optimum a full step overshoots.

    gaps += (covariances / variance) @ step - step  # Each category follows the mean as far as it leans on it.
    effects = Effects(
        mean=gaps,
        variance=np.diagonal(covariances, axis1=1, axis2=2),
        prior=variance,
    )
    variance = learn_variance(
        effects,
        current=variance,
        guess=CATEGORY_DEVIATION**2,
        weight=GUESS_WEIGHT,
    )
    chain = replace(chain, mean=chain.mean + step, covariance=np.diag(variance))
    return chain, uncertainty
