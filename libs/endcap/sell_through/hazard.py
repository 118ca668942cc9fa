"""The hazard of a sale within one category.

    log hazard = age curve + discount + list price + readiness to be marked down + product + store

The coefficients are the category's, with a normal prior from the chain. Products are normal random effects, and stores
are the chain's. The likelihood is that of a piecewise exponential model, which is Poisson (Holford, 1980).
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy import sparse

from endcap.sell_through.habit import Habit
from endcap.sell_through.shrinkage import Array, Effects, at_risk, learn_variance, shrink, sum_by
from endcap.sell_through.terms import AGE, COVARIATES, DISCOUNT, LEVEL, NAMES, READINESS, TERMS, AgeCurve, age_basis

MOST_STEPS = 40
TOLERANCE = 2e-3
CHAIN_WEIGHT = 10
"""The chain's variance of products counts as this many of a category's own products."""
LEAST_EVIDENCE = 5
"""A category's discounts count as tried once this many units have been offered at them."""


@dataclass(frozen=True)
class Chain:
    """What all categories share: a prior for their coefficients, the variance of products, and the stores' effects."""

    mean: Array
    covariance: Array
    product_variance: float
    stores: pd.DataFrame
    store_variance: float

    def store_effects(self, store_ids: pd.Series) -> tuple[Array, Array]:
        """Means and variances. A store without history, or no store, is an average one."""
        known = self.stores.reindex([*store_ids.cat.categories, None])
        codes = store_ids.cat.codes.to_numpy()
        return known["mean"].fillna(0.0).to_numpy()[codes], known.variance.fillna(self.store_variance).to_numpy()[codes]

    def summary(self) -> dict[str, object]:
        return {
            "terms": NAMES,
            "mean": self.mean.tolist(),
            "covariance": self.covariance.tolist(),
            "product_variance": self.product_variance,
            "store_variance": self.store_variance,
        }


@dataclass(frozen=True)
class Category:
    """A category's fitted hazard, without its products. `deepest` is the deepest discount tried, or 0."""

    coefficients: Array
    covariance: Array
    product_variance: float
    habit: Habit
    log_price: float
    deepest: float
    has_history: bool

    @classmethod
    def before_fit(cls, spells: pd.DataFrame, chain: Chain) -> "Category":
        marked_down = spells[spells.discount > 0]
        tried = marked_down.unit.nunique() >= LEAST_EVIDENCE and spells.discount.nunique() > 1
        log_price = _log_price(spells).groupby(spells.product_id, observed=True).mean().mean()
        deepest = marked_down.discount.max() if tried else 0.0
        habit = Habit.fit(spells)
        return cls(chain.mean, chain.covariance, chain.product_variance, habit, log_price, deepest, not spells.empty)


class History:
    """Spells as the arrays that the likelihood needs. The products are the categories of `product_id`."""

    def __init__(self, spells: pd.DataFrame, category: Category) -> None:
        self.store_ids = spells.store_id
        self.product = spells.product_id.cat.codes.to_numpy()
        self.sold = spells.sold.to_numpy(int)
        self.start, self.stop = 2 * spells.start.to_numpy(), 2 * spells.stop.to_numpy() - self.sold
        self.days = int(spells.stop.to_numpy().max(initial=1))
        self.log_prices = _log_price(spells).groupby(spells.product_id, observed=False).mean().to_numpy()
        self.dearness = np.nan_to_num(self.log_prices - category.log_price)
        self.readiness = category.habit.readiness(spells)
        self.covariates = self.covariates_of(spells)

        products, rows = len(self.log_prices), np.arange(len(spells))
        self.by_product = sparse.csr_array((np.ones(len(rows)), (self.product, rows)), shape=(products, len(rows)))
        self.sales = sum_by(self.product, self.sold, products)
        sales_by_age = sum_by(spells.stop.to_numpy() - 1, self.sold, self.days)
        self.observed = np.append(sales_by_age @ age_basis(np.arange(self.days)), self.sold @ self.covariates)

    def covariates_of(self, units: pd.DataFrame) -> Array:
        """A dear product and a dear unit of a product are different things, so price has two terms."""
        product = units.product_id.cat.codes.to_numpy()
        premium = np.nan_to_num(_log_price(units).to_numpy() - self.log_prices[product])
        return np.column_stack([units.discount, premium, self.dearness[product], self.readiness.mean[product]])


class Fit:
    """The products' effects that go with given coefficients, and the likelihood's slope and curvature there."""

    def __init__(self, history: History, category: Category, chain: Chain) -> None:
        self.history, self.category, self.chain = history, category, chain
        coefficients = category.coefficients
        self.curve = AgeCurve(coefficients, history.days)
        self.pace = np.exp(history.covariates @ coefficients[COVARIATES] + chain.store_effects(history.store_ids)[0])
        # Each spell's expected sales, were its product average, and their gradient in the coefficients.
        by_age = self.curve.between(history.start, history.stop)
        by_age *= self.pace[:, None]
        self._exposure, self._slopes = by_age[:, LEVEL], (by_age, by_age[:, [LEVEL]] * history.covariates)
        product_slopes = np.hstack([history.by_product @ part for part in self._slopes])
        # A product whose readiness is poorly known may lie further from what that readiness predicts.
        prior = category.product_variance + coefficients[READINESS] ** 2 * history.readiness.variance
        self.products: Effects = shrink(history.sales, product_slopes[:, LEVEL], prior)
        self.product_slopes = self.products.factor[:, None] * product_slopes

    @property
    def expected_sales(self) -> Array:
        return self.products.factor[self.history.product] * self._exposure

    def applied_to(self, spells: pd.DataFrame) -> "Fit":
        """The same coefficients, with the effects of the products in other spells of the category."""
        return Fit(History(spells, self.category), self.category, self.chain)

    def expected_in(self, spells: pd.DataFrame) -> Array:
        """The sales to be expected in later spells of the same products."""
        coefficients, stop = self.category.coefficients, spells.stop.to_numpy()
        curve = AgeCurve(coefficients, stop.max(initial=1))
        exposure = curve.between(2 * spells.start.to_numpy(), 2 * stop - spells.sold.to_numpy())[:, LEVEL]
        store, _ = self.chain.store_effects(spells.store_id)
        pace = np.exp(self.history.covariates_of(spells) @ coefficients[COVARIATES] + store)
        return self.products.factor[spells.product_id.cat.codes] * pace * exposure

    def improved(self) -> Category:
        """One step of Newton's method on the coefficients."""
        precision = np.linalg.inv(self.chain.covariance)
        pull = precision @ (self.category.coefficients - self.chain.mean)
        covariance = np.linalg.inv(self._information() + precision)
        step = covariance @ (self.history.observed - self.product_slopes.sum(axis=0) - pull)
        # Far from the optimum a full step overshoots: no hazard may move by much more than a factor of e at once.
        reach = np.abs(self.curve.basis @ step[AGE]).max() + abs(step[DISCOUNT]) / 2
        return replace(
            self.category, coefficients=self.category.coefficients + step / max(reach, 1), covariance=covariance
        )

    def _information(self) -> Array:
        """The curvature in the coefficients, less what the products' effects absorb (a Schur complement)."""
        history, curve = self.history, self.curve
        factor = self.products.factor[history.product]
        sales_by_age = curve.hazard * at_risk(history.start, history.stop, factor * self.pace, len(curve.hazard))
        information = np.empty((TERMS, TERMS))
        information[AGE, AGE] = (curve.basis.T * sales_by_age) @ curve.basis
        information[COVARIATES] = np.hstack([(history.covariates.T * factor) @ part for part in self._slopes])
        information[:, COVARIATES] = information[COVARIATES].T
        return information - (self.product_slopes.T * self.products.variance) @ self.product_slopes


def fit_category(spells: pd.DataFrame, chain: Chain) -> Fit:
    """With no spells at all, the answer is the chain's."""
    spells = without_absent_products(spells)
    category = Category.before_fit(spells, chain)
    history = History(spells, category)
    for _ in range(MOST_STEPS):
        fit = Fit(history, category, chain)
        variance = learn_variance(fit.products, category.product_variance, chain.product_variance, CHAIN_WEIGHT)
        category = replace(fit.improved(), product_variance=float(variance))
        if np.abs(category.coefficients - fit.category.coefficients).max() < TOLERANCE:
            break
    return Fit(history, category, chain)


def without_absent_products(spells: pd.DataFrame) -> pd.DataFrame:
    return spells.assign(product_id=spells.product_id.cat.remove_unused_categories())


def _log_price(units: pd.DataFrame) -> pd.Series:
    return np.log(units.list_price.where(units.list_price > 0).astype(float))
