"""The hazard of a sale within one category.

    log hazard = age curve + discount + list price + readiness to be marked down + product + store

The coefficients are the category's, with a normal prior from the chain. Products are normal random effects, and stores
are the chain's. The likelihood is that of a piecewise exponential model, which is Poisson (Holford, 1980).
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse

from endcap.sell_through.model.common import Array, Numbers, ratio, sum_by
from endcap.sell_through.model.units.readiness import MarkdownRate
from endcap.sell_through.model.units.shrinkage import Effects, learn_variance, shrink
from endcap.sell_through.model.units.stock import product_numbers
from endcap.sell_through.model.units.terms import (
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
"""Of Newton's method."""
TOLERANCE = 2e-3
"""A fit ends once no coefficient moves by this much."""
CHAIN_WEIGHT = 10
"""The chain's variance of products counts as this many of a category's own products."""
TRIED_UNITS = 5
"""A discount counts as tried once this many units have been offered at it or deeper."""
TRIED_SHARE = 0.01
"""And at least this share of the units that were marked down."""


@dataclass(frozen=True)
class ChainPrior:
    """What all categories share: a prior for their coefficients, the variance of products, and the stores' effects."""

    mean: Array
    """By term."""
    covariance: Array
    """[term, term]."""
    product_variance: float
    """Of the products' effects within a category."""
    stores: pd.DataFrame
    """By store_id, the mean and the variance of its effect."""
    store_variance: float
    """Of the stores' effects around zero."""

    def store_numbers(self, store_ids: pd.Series) -> Numbers:
        """Each store's row of `stores`; -1 for a store without history, or no store."""
        ids = store_ids.array
        row_of_category = self.stores.index.get_indexer(ids.categories)
        return np.append(row_of_category, -1).take(ids.codes)

    def store_means(self, numbers: Numbers) -> Array:
        """Store -1 is an average one."""
        return np.append(self.stores["mean"].to_numpy(), 0.0).take(numbers)

    def store_variances(self, numbers: Numbers) -> Array:
        """Store -1 may be any store, so it has the variance between stores."""
        return np.append(self.stores.variance.to_numpy(), self.store_variance).take(numbers)

    def summary(self) -> dict[str, object]:
        """As plain values, for MLflow."""
        return {
            "terms": NAMES,
            "mean": self.mean.tolist(),
            "covariance": self.covariance.tolist(),
            "product_variance": self.product_variance,
            "store_variance": self.store_variance,
        }


@dataclass(frozen=True)
class CategoryHazard:
    """A category's fitted hazard, without its products."""

    coefficients: Array
    """By term."""
    covariance: Array
    """[term, term]."""
    product_variance: float
    """Of its products' effects."""
    markdown_rate: MarkdownRate
    """How soon its units get their first markdown."""
    log_price: float
    """The mean, over its products, of the log of the list price."""
    deepest_tried: float
    """0 where it has tried no discount."""
    has_history: bool
    """Whether it has any spell. Without one, its coefficients are the chain's."""

    @classmethod
    def before_fit(cls, spells: pd.DataFrame, chain: ChainPrior) -> "CategoryHazard":
        """The chain's coefficients, with all that the spells show without a fit."""
        return cls(
            coefficients=chain.mean,
            covariance=chain.covariance,
            product_variance=chain.product_variance,
            markdown_rate=MarkdownRate.fit(spells),
            log_price=pd.Series(_usual_log_prices(spells)).mean(),
            deepest_tried=_deepest_tried(spells),
            has_history=not spells.empty,
        )


class SpellDesign:
    """Spells as the arrays that the likelihood needs. The products are the categories of `product_id`.

    None of it depends on the coefficients, so one design serves every step of a fit.
    """

    def __init__(self, spells: pd.DataFrame, category: CategoryHazard, chain: ChainPrior) -> None:
        # By product.
        self.log_prices = _usual_log_prices(spells)
        """The log of the usual list price."""
        self.relative_price = np.nan_to_num(self.log_prices - category.log_price)
        """That less the category's; 0 where either is unknown."""
        self.readiness = category.markdown_rate.readiness(spells)
        products = len(self.log_prices)

        # By spell, in the order of their products.
        codes = spells.product_id.array.codes  # Numpy sorts their narrow type in linear time.
        spells = spells.take(np.argsort(codes, kind="stable"))
        self.spells = spells
        self.product = product_numbers(spells)
        self.store = chain.store_numbers(spells.store_id)
        self.sold = spells.sold.to_numpy(int)
        """1 where the spell ended in a sale."""
        self.start, self.stop = half_days(spells)
        """In half days of age."""
        self.covariates = self.covariates_of(spells)
        """[spell, covariate]."""
        self._first_spell = np.searchsorted(self.product, np.arange(products + 1))

        self.days = int(spells.stop.to_numpy().max(initial=1))
        """The greatest age that a spell reaches."""
        self.sales = sum_by(self.product, self.sold, products)
        """By product."""
        last_age = spells.stop.to_numpy() - 1
        sales_by_age = sum_by(last_age, self.sold, self.days)
        observed_age_terms = sales_by_age @ age_basis(np.arange(self.days))
        self.observed = np.append(observed_age_terms, self.sold @ self.covariates)
        """By term, its sum over the sales."""

        self.ends = _ends(self.start, self.stop, self.days)
        """[spell, half day]: -1 at its start and 1 at its stop. Times a running total, it gives each spell's part."""

    def by_product(self, weight: Array) -> sparse.csr_array:
        """[product, spell]: times the spells' values, it gives each product's weighted sum."""
        spells = len(weight)
        cells = (weight, np.arange(spells), self._first_spell)
        return sparse.csr_array(cells, shape=(len(self.sales), spells))

    def ends_by_product(self, weight: Array) -> sparse.csr_array:
        """`by_product(weight) @ ends`, which needs no multiplying out since a product's spells lie together."""
        values = self.ends.data * weight.repeat(2)
        row_starts = 2 * self._first_spell
        shape = (len(self.sales), self.ends.shape[1])
        return sparse.csr_array((values, self.ends.indices, row_starts), shape)

    def covariates_of(self, units: pd.DataFrame) -> Array:
        """[unit, covariate]. A dear product and a dear unit of a product are different, so price has two terms."""
        product = product_numbers(units)
        above_usual_price = _log_price(units) - self.log_prices[product]
        # In the order of the terms.
        covariates = [
            units.discount,
            np.nan_to_num(above_usual_price),
            self.relative_price[product],
            self.readiness.mean[product],
        ]
        return np.column_stack(covariates)


class HazardFit:
    """The products' effects that go with given coefficients, and the likelihood's slope and curvature there."""

    def __init__(self, design: SpellDesign, category: CategoryHazard, chain: ChainPrior) -> None:
        self.design = design
        self.category = category
        self.chain = chain
        coefficients = category.coefficients
        self.curve = AgeCurve(coefficients, design.days)

        # By spell, were its product average: the multiplier of the age curve, and the sales to be expected.
        store_effect = chain.store_means(design.store)
        self.multiplier = np.exp(design.covariates @ coefficients[COVARIATES] + store_effect)
        self._exposure = self.multiplier * self.curve.between(design.start, design.stop)

        # [product, term]: the gradient of those sales. In the column of the level, that is the sales themselves.
        by_age = design.ends_by_product(self.multiplier) @ self.curve.total
        by_covariate = design.by_product(self._exposure) @ design.covariates
        product_slopes = np.hstack([by_age, by_covariate])

        # A product whose readiness is poorly known may lie further from what that readiness predicts.
        from_readiness = coefficients[READINESS] ** 2 * design.readiness.variance
        self.products: Effects = shrink(
            events=design.sales,
            expected=product_slopes[:, LEVEL],
            prior=category.product_variance + from_readiness,
        )
        self.product_slopes = self.products.factor[:, None] * product_slopes
        """[product, term]: the same gradient, with each product's own effect."""

    @classmethod
    def of(cls, spells: pd.DataFrame, category: CategoryHazard, chain: ChainPrior) -> "HazardFit":
        """A fitted category, with the effects of the products in any of its spells."""
        return cls(SpellDesign(spells, category, chain), category, chain)

    @cached_property
    def expected_sales(self) -> Array:
        """By spell."""
        return self.products.factor[self.design.product] * self._exposure

    def expected_in(self, spells: pd.DataFrame) -> Array:
        """The sales to be expected in other spells of the same products."""
        coefficients = self.category.coefficients
        curve = AgeCurve(coefficients, spells.stop.to_numpy().max(initial=1))
        store = self.chain.store_numbers(spells.store_id)
        covariates = self.design.covariates_of(spells)
        store_effect = self.chain.store_means(store)
        multiplier = np.exp(covariates @ coefficients[COVARIATES] + store_effect)
        product_factor = self.products.factor[product_numbers(spells)]
        start, stop = half_days(spells)
        return product_factor * multiplier * curve.between(start, stop)

    def improved(self) -> CategoryHazard:
        """One step of Newton's method on the coefficients."""
        coefficients = self.category.coefficients
        precision = np.linalg.inv(self.chain.covariance)
        pull_of_prior = precision @ (coefficients - self.chain.mean)
        expected = self.product_slopes.sum(axis=0)
        slope = self.design.observed - expected - pull_of_prior
        covariance = np.linalg.inv(self._information() + precision)
        step = covariance @ slope

        # Far from the optimum a full step overshoots: no hazard may move by much more than a factor of e at once.
        reach_of_age = np.abs(self.curve.basis @ step[AGE]).max()
        reach_at_half_price = abs(step[DISCOUNT]) / 2
        step /= max(reach_of_age + reach_at_half_price, 1)
        return replace(self.category, coefficients=coefficients + step, covariance=covariance)

    def _information(self) -> Array:
        """[term, term]: the curvature, less what the products' effects absorb (a Schur complement)."""
        design = self.design
        curve = self.curve
        rate = self.products.factor[design.product] * self.multiplier
        net_leaving = design.ends.T @ rate  # By half day: the rates of the spells that stop, less those that start.
        rate_by_age = -net_leaving.cumsum()[:-1]
        sales_by_age = curve.hazard * rate_by_age
        covariates_by_end = design.ends.T @ (design.covariates * rate[:, None])

        # For a Poisson likelihood the curvature is the sum of expected sales x term x term. The terms of age change
        # within a spell, so they are summed by half day and not by spell.
        information = np.empty((TERMS, TERMS))
        information[AGE, AGE] = (curve.basis.T * sales_by_age) @ curve.basis
        information[COVARIATES, AGE] = covariates_by_end.T @ curve.total
        information[COVARIATES, COVARIATES] = (design.covariates.T * self.expected_sales) @ design.covariates
        information[:, COVARIATES] = information[COVARIATES].T

        absorbed = (self.product_slopes.T * self.products.variance) @ self.product_slopes
        return information - absorbed


def fit_category(spells: pd.DataFrame, chain: ChainPrior) -> HazardFit:
    """Take turns at a step for the coefficients and one for the variance of products, until the coefficients settle.

    With no spells at all, the answer is the chain's.
    """
    spells = without_absent_products(spells)
    category = CategoryHazard.before_fit(spells, chain)
    design = SpellDesign(spells, category, chain)
    for _ in range(MOST_STEPS):
        fit = HazardFit(design, category, chain)
        variance = learn_variance(
            fit.products,
            current=category.product_variance,
            guess=chain.product_variance,
            weight=CHAIN_WEIGHT,
        )
        category = replace(fit.improved(), product_variance=float(variance))
        moved = np.abs(category.coefficients - fit.category.coefficients).max()
        if moved < TOLERANCE:
            break
    return HazardFit(design, category, chain)


def without_absent_products(spells: pd.DataFrame) -> pd.DataFrame:
    """Number only the products that have a spell, so that the others take no room in a fit."""
    ids = spells.product_id.array
    is_present = np.bincount(ids.codes, minlength=len(ids.categories)) > 0
    if is_present.all():
        return spells
    return spells.assign(product_id=ids.set_categories(ids.categories[is_present]))


def _ends(start: Numbers, stop: Numbers, days: int) -> sparse.csr_array:
    """See `SpellDesign.ends`. Each row has exactly two cells, so the sparse arrays are written directly."""
    spells = len(start)
    signs = np.tile([-1.0, 1.0], spells)
    columns = np.column_stack([start, stop]).ravel()
    row_starts = 2 * np.arange(spells + 1)
    return sparse.csr_array((signs, columns, row_starts), shape=(spells, 2 * days + 1))


def _deepest_tried(spells: pd.DataFrame) -> float:
    """The deepest discount that enough units have had. One giveaway does not make it tried."""
    discount = spells.discount.to_numpy()
    unit = spells.unit.to_numpy()
    deepest_of_unit = np.zeros(unit.max(initial=0) + 1)
    np.maximum.at(deepest_of_unit, unit, discount)
    marked_down = np.sort(deepest_of_unit[deepest_of_unit > 0])

    needed = max(TRIED_UNITS, int(TRIED_SHARE * len(marked_down)))
    if len(marked_down) < needed:
        return 0.0
    # A discount that every unit has always had shows no effect.
    has_varied = np.ptp(discount) > 0
    return float(marked_down[-needed]) if has_varied else 0.0


def _log_price(units: pd.DataFrame) -> Array:
    """Missing for a unit without a positive price."""
    price = units.list_price.to_numpy(float, na_value=np.nan)
    return np.log(np.where(price > 0, price, np.nan))


def _usual_log_prices(spells: pd.DataFrame) -> Array:
    """Each product's mean; missing where it has no price."""
    log_price = _log_price(spells)
    is_priced = ~np.isnan(log_price)
    product = product_numbers(spells)[is_priced]
    products = len(spells.product_id.array.categories)
    total = sum_by(product, log_price[is_priced], products)
    return ratio(total, np.bincount(product, minlength=products), np.nan)
