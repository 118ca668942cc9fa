"""How fast each product and each shelf sells now, once the category's curves are taken out.

    a shelf's level = its product's level x its store's factor x its own share

The product's level and the shelf's share each drift from week to week, and now and then jump, as when goods stop
selling. Each is followed by a gamma-Poisson filter with those two cases, merged after every week (a multi-process
dynamic model; West and Harrison, 1997, chapters 12 and 14). How much they drift and how often they jump is learned
from how well each week is foretold.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from endcap.running.compiled import kernel
from endcap.sell_through.model.common import Array, ratio, sum_by
from endcap.sell_through.model.shelves.books import StockBooks, time_to_sell_out
from endcap.sell_through.model.shelves.curves import Curves
from endcap.sell_through.model.shelves.noise import dispersion
from endcap.sell_through.model.shelves.terms import Axis, percent, stock_band

JUMP_SHAPE = 0.7
"""Of the gamma distribution of a level after a jump: it may land anywhere from nothing to several times the usual."""
JUMP_VARIANCE = 0.7
"""The relative variance that a jump counts for in an interval. Much of its true variance lies in the tails."""
LEAST_SHAPE = 0.2
STORE_PURCHASES = 5
"""A store's factor is pulled towards 1 as by this many purchases."""
DEPTH_PURCHASES = 4
"""The same for the power of a shelf's first stock, towards 0."""
LARGEST_WEEK_EFFECT = 0.4
"""Only so much of one week's log effect is put down to the week. If all goods stop selling, their levels must fall."""


class Dynamics(NamedTuple):
    spread: float
    """The relative variance of a level before its first week."""
    drift: float
    """The relative variance that a week adds."""
    jump: float
    """The chance of a jump in a week."""

    @property
    def weekly_variance(self) -> float:
        """What a week adds to the doubt about a level."""
        return self.drift + JUMP_VARIANCE * self.jump


PRODUCT_GUESS = Dynamics(spread=1.0, drift=0.003, jump=0.004)
SHELF_GUESS = Dynamics(spread=0.15, drift=0.001, jump=0.002)
_LEAST = Dynamics(spread=0.005, drift=0.00003, jump=0.0003)
_MOST = Dynamics(spread=2.0, drift=0.3, jump=0.15)
_SEARCH_FACTOR = 2.5
_SEARCH_COST = 1.0
"""Moving a value by that factor must gain this much log likelihood."""


@dataclass(frozen=True)
class Series:
    """What the filter follows. `purchases` and `exposure` are [series, week], and `usual` is each one's mean level."""

    purchases: Array
    exposure: Array
    usual: Array
    start: Array

    def follow(self, dynamics: Dynamics) -> tuple[Array, Array, float]:
        """Each level after the last week, its relative variance, and the log likelihood of all weeks."""
        return _filter(self.purchases, self.exposure, self.usual, self.start, *dynamics)

    def learn(self, dynamics: Dynamics, *names: str) -> Dynamics:
        """The likeliest dynamics near those given: each named value in turn is moved for as long as that pays."""
        best = self.follow(dynamics)[2]
        for name in names:
            for factor in (_SEARCH_FACTOR, 1 / _SEARCH_FACTOR):
                before = dynamics
                while getattr(_LEAST, name) <= (value := getattr(dynamics, name) * factor) <= getattr(_MOST, name):
                    trial = dynamics._replace(**{name: value})
                    likelihood = self.follow(trial)[2]
                    if likelihood < best + _SEARCH_COST:
                        break
                    dynamics, best = trial, likelihood
                if dynamics != before:
                    break
        return dynamics


@dataclass(frozen=True)
class DemandLevels:
    """By shelf: weekly demand where all curves are 1, and what makes the coming weeks uncertain."""

    level: Array
    variance: Array
    """Relative to the level's square."""
    drift: Array
    """What each week ahead adds to that."""
    dispersion: Array
    product_level: Array
    """By product, in an average store."""
    product_variance: Array


class LevelEvidence:
    """What the books say about the levels, given the curves."""

    def __init__(self, books: StockBooks, curves: Curves, usual_level: float | None = None) -> None:
        self.product, self.store = books.movements.product, books.movements.store
        self._books = books
        units, exposure = books.units, books.exposure * past_multipliers(books, curves)
        least = least_dispersion(books)
        of_product = dispersion(units, exposure * ~books.sold_out, self.product, least)
        self.dispersion = _by_size(books, of_product, least)
        shelf_dispersion = self.dispersion[:, None]

        # A week in which the shelf sold out counts until it did.
        last = books.sold_out & (units > 0)
        demand = exposure * ratio(units.sum(axis=1), exposure.sum(axis=1))[:, None]
        exposure[last] *= time_to_sell_out((units / shelf_dispersion)[last], (demand / shelf_dispersion)[last])
        units, exposure = books.weight * units, books.weight * exposure

        self.usual_share, share = self._shares(units.sum(axis=1), exposure.sum(axis=1))
        exposure *= self.usual_share[:, None]
        product_units = books.by_product(units)
        product_exposure = books.by_product(exposure * share[:, None])

        # A shelf is compared with its product's sales of the same week, so a good week for all is no news about it.
        due = exposure * ratio(product_units, product_exposure)[self.product]
        self._weight = ratio(exposure.sum(axis=1) * share, product_exposure.sum(axis=1)[self.product])
        self._has_company = self._weight < 1 - 1e-9
        company = self._has_company
        purchases, due = (units / shelf_dispersion)[company], (due / shelf_dispersion)[company]
        self.shelves = Series(purchases, due, share[company], np.ones(company.sum()))

        totals, total_exposure = product_units.sum(axis=1), product_exposure.sum(axis=1)
        rates = ratio(totals, total_exposure)[totals > 0]
        self.usual_level = usual_level or (float(np.median(rates)) if len(rates) else 0.1)
        # One purchase at the category's usual level keeps a product with a short history near that.
        usual = (totals + least) / (total_exposure + least / self.usual_level)
        together = dispersion(product_units, product_exposure, np.arange(len(least)), of_product)[:, None]
        self.products = Series(product_units / together, product_exposure / together, usual, usual)

    def levels(self, of_products: Dynamics, of_shelves: Dynamics) -> DemandLevels:
        product_level, product_variance, _ = self.products.follow(of_products)
        share, share_variance = np.ones(len(self.product)), np.zeros(len(self.product))
        share[self._has_company], share_variance[self._has_company], _ = self.shelves.follow(of_shelves)
        # As far as a shelf makes up its product's sales, the doubt about it is in the product's level already.
        apart = 1 - self._weight
        return DemandLevels(
            level=product_level[self.product] * self.usual_share * share,
            variance=product_variance[self.product] + apart * share_variance,
            drift=of_products.weekly_variance + apart * of_shelves.weekly_variance,
            dispersion=self.dispersion,
            product_level=product_level,
            product_variance=product_variance,
        )

    def _shares(self, units: Array, exposure: Array) -> tuple[Array, Array]:
        """From each shelf's totals: the share that its store and its first stock promise, and its own beyond that."""
        product, store, by_product = self.product, self.store, self._books.by_product
        purchases, exposure = units / self.dispersion, exposure / self.dispersion
        stores, prior = len(self._books.movements.store_ids), 1 / SHELF_GUESS.spread
        depth = _relative_depth(self._books)

        def expected_at(share: Array) -> tuple[Array, Array]:
            """Each shelf's purchases, and its weight: one busy shelf does not speak for its store."""
            expected = exposure * share * ratio(by_product(purchases), by_product(exposure * share))[product]
            return expected, prior / (prior + expected)

        store_factor, power = np.ones(stores), 0.0
        for _ in range(5):
            expected, weight = expected_at(store_factor[store] * np.exp(power * depth))
            slope = (weight * (purchases - expected)) @ depth - power * DEPTH_PURCHASES
            curvature = (weight * expected) @ depth**2 + DEPTH_PURCHASES
            power = float(np.clip(power + slope / curvature, 0, 1))

            expected, weight = expected_at(store_factor[store] * np.exp(power * depth))
            sold = sum_by(store, weight * purchases, stores)
            due = sum_by(store, weight * expected, stores) / store_factor
            store_factor = (sold + STORE_PURCHASES) / (due + STORE_PURCHASES)

        usual_share = store_factor[store] * np.exp(power * depth)
        return usual_share, (purchases + prior) / (expected_at(usual_share)[0] + prior)


def _relative_depth(books: StockBooks) -> Array:
    """By shelf: the log of its first stock over its product's usual one. Buyers send more where they expect to sell."""
    first_stock = books.first_stock
    is_known = (first_stock > 0) & np.isfinite(first_stock)
    log_stock = np.log(np.where(is_known, first_stock, 1))
    usual = ratio(books.by_product(log_stock), books.by_product(is_known))[books.movements.product]
    return is_known * (log_stock - usual).clip(-2, 2)


def _by_size(books: StockBooks, of_product: Array, least: Array) -> Array:
    """By shelf, from each product's dispersion. Half of the excess over the floor is taken to grow with the sales."""
    product = books.movements.product
    rate = ratio(books.units.sum(axis=1), (books.exposure > 0).sum(axis=1))
    usual = ratio(books.by_product(rate), books.by_product(rate > 0))[product]
    size = (1 + ratio(rate, usual, 1.0)) / 2
    return least[product] + (of_product - least)[product] * size


def least_dispersion(books: StockBooks) -> Array:
    """By product: 1, or for goods that are weighed, their smallest sale if that is less."""
    smallest = np.where(books.ledger.sold > 0, books.ledger.sold, 1).min(axis=1)
    least = np.ones(len(books.movements.products))
    np.minimum.at(least, books.movements.product, smallest)
    return least


def past_multipliers(books: StockBooks, curves: Curves) -> Array:
    """[shelf, week]: what the curves make of a level of 1. Slow swings are left for the levels to follow."""
    passing = curves.table(Axis.WEEK, "weeks").clip(-LARGEST_WEEK_EFFECT, LARGEST_WEEK_EFFECT)
    calendar = np.exp(curves.table(Axis.WEEK, "season", "holidays") + passing)[: books.weeks]
    life = np.exp(curves.table(Axis.AGE))[books.ages(np.arange(books.weeks))]
    return life * calendar * curves.lift[percent(books.prices.discount)] * curves.few_left[stock_band(books.supply)]


@kernel
def _filter(
    purchases: Array, exposure: Array, usual: Array, start: Array, spread: float, drift: float, jump: float
) -> tuple[Array, Array, float]:
    levels, variances, likelihood = start.copy(), np.full(len(start), spread), 0.0
    for series in range(len(start)):
        level, variance, has_begun = start[series], spread, False
        for week in range(purchases.shape[1]):
            seen, offered = purchases[series, week], exposure[series, week]
            if has_begun:
                variance = min(variance + drift, 1 / LEAST_SHAPE)
            if offered <= 0:
                continue
            has_begun = True

            steady, steady_level, steady_variance = _update(level, 1 / variance, seen, offered)
            jumped, jumped_level, jumped_variance = _update(max(level, usual[series]), JUMP_SHAPE, seen, offered)
            top = max(steady, jumped)
            steady, jumped = (1 - jump) * math.exp(steady - top), jump * math.exp(jumped - top)
            likelihood += top + math.log(steady + jumped)

            # The one gamma distribution with the mean and the variance of the two together.
            p_jumped = jumped / (steady + jumped)
            gap = jumped_level - steady_level
            level = max(steady_level + p_jumped * gap, 1e-9)
            within = steady_variance + p_jumped * (jumped_variance - steady_variance)
            variance = max((within + p_jumped * (1 - p_jumped) * gap**2) / level**2, 1e-9)
        levels[series], variances[series] = level, min(variance, 1 / LEAST_SHAPE)
    return levels, variances, likelihood


@kernel
def _update(level: float, shape: float, seen: float, offered: float) -> tuple[float, float, float]:
    """For a gamma prior and a Poisson count: the count's log chance up to a constant, and the new mean and variance."""
    rate = shape / level
    log_chance = -shape * math.log1p(offered / rate)
    if seen > 0:
        log_chance += math.lgamma(shape + seen) - math.lgamma(shape) - seen * math.log(rate + offered)
    mean = (shape + seen) / (rate + offered)
    return log_chance, mean, mean / (rate + offered)
