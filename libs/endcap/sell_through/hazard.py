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
from endcap.sell_through.stock import product_numbers
from endcap.sell_through.terms import (
    AGE,
    COVARIATES,
    DISCOUNT,
    LEVEL,
    NAMES,
    READINESS,
    TERMS,
    AgeCurve,
    age_basis,
    half_days,
)

MOST_STEPS = 40
TOLERANCE = 2e-3
"""A fit ends once no coefficient moves by this much."""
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

    def store_numbers(self, store_ids: pd.Series) -> np.ndarray:
        """Each store's row of `stores`; -1 for a store without history, or no store."""
        ids = store_ids.array
        return np.append(self.stores.index.get_indexer(ids.categories), -1).take(ids.codes)

    def store_means(self, numbers: np.ndarray) -> Array:
        """Store -1 is an average one."""
        return np.append(self.stores["mean"].to_numpy(), 0.0).take(numbers)

    def store_variances(self, numbers: np.ndarray) -> Array:
        return np.append(self.stores.variance.to_numpy(), self.store_variance).take(numbers)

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
        discount = spells.discount.to_numpy()
        tried = len(pd.unique(spells.unit.to_numpy()[discount > 0])) >= LEAST_EVIDENCE and np.ptp(discount) > 0
        log_price, deepest = pd.Series(_usual_log_prices(spells)).mean(), discount.max() if tried else 0.0
        habit = Habit.fit(spells)
        return cls(chain.mean, chain.covariance, chain.product_variance, habit, log_price, deepest, not spells.empty)


class History:
    """Spells as the arrays that the likelihood needs. The products are the categories of `product_id`."""

    def __init__(self, spells: pd.DataFrame, category: Category, chain: Chain) -> None:
        self.log_prices = _usual_log_prices(spells)
        self.dearness = np.nan_to_num(self.log_prices - category.log_price)
        self.readiness = category.habit.readiness(spells)

        spells = spells.take(np.argsort(product_numbers(spells), kind="stable"))
        self.product, self.store = product_numbers(spells), chain.store_numbers(spells.store_id)
        self.sold = spells.sold.to_numpy(int)
        self.start, self.stop = half_days(spells)
        self.days = int(spells.stop.to_numpy().max(initial=1))
        self.covariates = self.covariates_of(spells)
        self.sales = sum_by(self.product, self.sold, len(self.log_prices))
        sales_by_age = sum_by(spells.stop.to_numpy() - 1, self.sold, self.days)
        self.observed = np.append(sales_by_age @ age_basis(np.arange(self.days)), self.sold @ self.covariates)

        self._first_spell = np.searchsorted(self.product, np.arange(len(self.log_prices) + 1))
        ends, signs = np.column_stack([self.start, self.stop]).ravel(), np.tile([-1.0, 1.0], len(spells))
        # Spells by half days, -1 at the start and 1 at the stop: times a running total, it gives each spell's part.
        self.ends = sparse.csr_array((signs, ends, 2 * np.arange(len(spells) + 1)), (len(spells), 2 * self.days + 1))

    def by_product(self, weight: Array) -> sparse.csr_array:
        """Products by spells: times a spell's values, it gives each product's weighted sum."""
        return sparse.csr_array((weight, np.arange(len(weight)), self._first_spell), (len(self.sales), len(weight)))

    def ends_by_product(self, weight: Array) -> sparse.csr_array:
        """`by_product(weight) @ ends`, which needs no multiplying out since a product's spells lie together."""
        cells = self.ends.data * weight.repeat(2), self.ends.indices, 2 * self._first_spell
        return sparse.csr_array(cells, (len(self.sales), self.ends.shape[1]))

    def covariates_of(self, units: pd.DataFrame) -> Array:
        """A dear product and a dear unit of a product are different things, so price has two terms."""
        product = product_numbers(units)
        premium = np.nan_to_num(_log_price(units) - self.log_prices[product])
        return np.column_stack([units.discount, premium, self.dearness[product], self.readiness.mean[product]])


class Fit:
    """The products' effects that go with given coefficients, and the likelihood's slope and curvature there."""

    def __init__(self, history: History, category: Category, chain: Chain) -> None:
        self.history, self.category, self.chain = history, category, chain
        coefficients = category.coefficients
        self.curve = AgeCurve(coefficients, history.days)
        self.pace = np.exp(history.covariates @ coefficients[COVARIATES] + chain.store_means(history.store))
        # Each spell's expected sales, were its product average, and their gradient in the coefficients by product.
        self._exposure = self.pace * self.curve.between(history.start, history.stop)
        by_age = history.ends_by_product(self.pace) @ self.curve.total
        product_slopes = np.hstack([by_age, history.by_product(self._exposure) @ history.covariates])
        # A product whose readiness is poorly known may lie further from what that readiness predicts.
        prior = category.product_variance + coefficients[READINESS] ** 2 * history.readiness.variance
        self.products: Effects = shrink(history.sales, product_slopes[:, LEVEL], prior)
        self.product_slopes = self.products.factor[:, None] * product_slopes

    @property
    def expected_sales(self) -> Array:
        return self.products.factor[self.history.product] * self._exposure

    def applied_to(self, spells: pd.DataFrame) -> "Fit":
        """The same coefficients, with the effects of the products in other spells of the category."""
        return Fit(History(spells, self.category, self.chain), self.category, self.chain)

    def expected_in(self, spells: pd.DataFrame) -> Array:
        """The sales to be expected in later spells of the same products."""
        coefficients, chain = self.category.coefficients, self.chain
        exposure = AgeCurve(coefficients, spells.stop.to_numpy().max(initial=1)).between(*half_days(spells))
        store = chain.store_means(chain.store_numbers(spells.store_id))
        pace = np.exp(self.history.covariates_of(spells) @ coefficients[COVARIATES] + store)
        return self.products.factor[product_numbers(spells)] * pace * exposure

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
        rate = factor * self.pace
        sales_by_age = curve.hazard * at_risk(history.start, history.stop, rate, len(curve.hazard))
        weighted = history.covariates * rate[:, None]
        information = np.empty((TERMS, TERMS))
        information[AGE, AGE] = (curve.basis.T * sales_by_age) @ curve.basis
        information[COVARIATES, AGE] = (history.ends.T @ weighted).T @ curve.total
        information[COVARIATES, COVARIATES] = (history.covariates.T * (factor * self._exposure)) @ history.covariates
        information[:, COVARIATES] = information[COVARIATES].T
        return information - (self.product_slopes.T * self.products.variance) @ self.product_slopes


def fit_category(spells: pd.DataFrame, chain: Chain) -> Fit:
    """With no spells at all, the answer is the chain's."""
    spells = without_absent_products(spells)
    category = Category.before_fit(spells, chain)
    history = History(spells, category, chain)
    for _ in range(MOST_STEPS):
        fit = Fit(history, category, chain)
        variance = learn_variance(fit.products, category.product_variance, chain.product_variance, CHAIN_WEIGHT)
        category = replace(fit.improved(), product_variance=float(variance))
        if np.abs(category.coefficients - fit.category.coefficients).max() < TOLERANCE:
            break
    return Fit(history, category, chain)


def without_absent_products(spells: pd.DataFrame) -> pd.DataFrame:
    return spells.assign(product_id=spells.product_id.cat.remove_unused_categories())


def _log_price(units: pd.DataFrame) -> Array:
    price = units.list_price.to_numpy(float, na_value=np.nan)
    return np.log(np.where(price > 0, price, np.nan))


def _usual_log_prices(spells: pd.DataFrame) -> Array:
    """Each product's mean; missing where it has no price."""
    return pd.Series(_log_price(spells)).groupby(spells.product_id.array, observed=False).mean().to_numpy()
