"""How fast each product and each shelf sells now, once the category's curves are taken out.

    a shelf's level = its product's level x its store's factor x its own share

The product's level and the shelf's share each drift from week to week, and now and then jump, as when goods stop
selling. `dynamics` follows each.
"""

from dataclasses import dataclass

import numpy as np

from endcap.sell_through.model.common import ROUNDING_ERROR, Array, ratio, sum_by
from endcap.sell_through.model.shelves.books import StockBooks, time_to_sell_out, weekly_rate
from endcap.sell_through.model.shelves.curves import Curves
from endcap.sell_through.model.shelves.dynamics import SHELF_GUESS, Dynamics, LevelSeries
from endcap.sell_through.model.shelves.noise import dispersion
from endcap.sell_through.model.shelves.terms import Axis, percent, stock_band

STORE_PURCHASES = 5
"""A store's factor is pulled towards 1 as by this many purchases."""
DEPTH_PURCHASES = 4
"""The same for the power of a shelf's first stock, towards 0."""
SHARE_ROUNDS = 5
"""The turns that those two take."""
LARGEST_DEPTH = 2
"""The log of a shelf's first stock counts up to this far from its product's usual one."""
LEVEL_WITHOUT_SALES = 0.1
"""In units a week, where neither the category nor the chain has sold anything."""
LARGEST_WEEK_EFFECT = 0.4
"""Only so much of one week's log effect is put down to the week. If all goods stop selling, their levels must fall."""


@dataclass(frozen=True)
class DemandLevels:
    """By shelf: weekly demand where all curves are 1, and what makes the coming weeks uncertain."""

    level: Array
    """In units a week."""
    variance: Array
    """Relative to the level's square."""
    drift: Array
    """What each week ahead adds to that."""
    dispersion: Array
    """The variance of sales at a known level, over their mean."""
    product_level: Array
    """By product, in an average store."""
    product_variance: Array
    """By product, relative to that level's square."""


class LevelEvidence:
    """What the books say about the levels, given the curves.

    `products` and `shelves` are the series to follow. By shelf, `usual_share` is the share of its product's level that
    its store and its first stock promise.
    """

    def __init__(self, books: StockBooks, curves: Curves, usual_level: float | None = None) -> None:
        """Without a `usual_level` for the category, that of these products is taken."""
        self._books = books
        self.product = books.movements.product
        self.store = books.movements.store

        # [shelf, week]: the sales that a level of 1 would give.
        exposure = books.exposure * past_multipliers(books, curves)
        least = least_dispersion(books)
        product_dispersion = dispersion(
            units=books.units,
            expected=exposure * ~books.sold_out,  # A week that sold out scatters less than its demand did.
            product=self.product,
            least=least,
        )
        self.dispersion = _by_size(books, product_dispersion, least)
        """By shelf."""
        self._shorten_sold_out_weeks(exposure)
        exposure *= books.weight
        units = books.weight * books.units

        self.usual_share, own_share = self._shares(
            units=units.sum(axis=1),
            exposure=exposure.sum(axis=1),
        )
        exposure *= self.usual_share[:, None]

        # [product, week]
        product_units = books.by_product(units)
        product_exposure = books.by_product(exposure * own_share[:, None])
        total_units = product_units.sum(axis=1)
        total_exposure = product_exposure.sum(axis=1)

        # A shelf is compared with its product's sales of the same week, so a good week for all is no news about it.
        product_rate = ratio(product_units, product_exposure)
        expected = exposure * product_rate[self.product]
        own_exposure = exposure.sum(axis=1) * own_share
        self._part_of_product = ratio(own_exposure, total_exposure[self.product])
        self._has_peers = self._part_of_product < 1 - ROUNDING_ERROR
        self.shelves = self._shelf_series(units, expected, own_share)

        self.usual_level = usual_level or _median_level(total_units, total_exposure)
        # One purchase at the category's usual level keeps a product with a short history near that.
        usual = (total_units + least) / (total_exposure + least / self.usual_level)
        # A product's stores have good weeks together, so their sum scatters more than they do.
        dispersion_of_sum = dispersion(
            units=product_units,
            expected=product_exposure,
            product=np.arange(len(least)),
            least=product_dispersion,
        )
        self.products = LevelSeries(
            purchases=product_units / dispersion_of_sum[:, None],
            exposure=product_exposure / dispersion_of_sum[:, None],
            usual=usual,
            start=usual,
        )

    def levels(self, of_products: Dynamics, of_shelves: Dynamics) -> DemandLevels:
        """Today's levels, if products' levels and shelves' shares move in these ways.

        A product's only shelf has no share of its own to follow.
        """
        products = self.products.follow(of_products)
        shelves = self.shelves.follow(of_shelves)
        share = np.ones(len(self.product))
        share[self._has_peers] = shelves.level
        share_variance = np.zeros(len(self.product))
        share_variance[self._has_peers] = shelves.variance

        # As far as a shelf makes up its product's sales, the doubt about it is in the product's level already.
        apart = 1 - self._part_of_product
        return DemandLevels(
            level=products.level[self.product] * self.usual_share * share,
            variance=products.variance[self.product] + apart * share_variance,
            drift=of_products.weekly_variance + apart * of_shelves.weekly_variance,
            dispersion=self.dispersion,
            product_level=products.level,
            product_variance=products.variance,
        )

    def _shorten_sold_out_weeks(self, exposure: Array) -> None:
        """A week in which the shelf sold out counts until it did. This changes `exposure` in place."""
        units = self._books.units
        level = weekly_rate(units, exposure)
        shelf, week = np.nonzero(self._books.sold_out & (units > 0))
        units_per_purchase = self.dispersion[shelf]
        purchases = units[shelf, week] / units_per_purchase
        demand = exposure[shelf, week] * level[shelf] / units_per_purchase
        exposure[shelf, week] *= time_to_sell_out(purchases, demand)

    def _shelf_series(self, units: Array, expected: Array, own_share: Array) -> LevelSeries:
        """The shelves whose product is in other stores too, in purchases.

        `expected` is [shelf, week]: what the shelf would have sold with just its usual share of the product's sales.
        """
        followed = self._has_peers
        units_per_purchase = self.dispersion[followed, None]
        return LevelSeries(
            purchases=units[followed] / units_per_purchase,
            exposure=expected[followed] / units_per_purchase,
            usual=own_share[followed],
            start=np.ones(followed.sum()),
        )

    def _shares(self, units: Array, exposure: Array) -> tuple[Array, Array]:
        """From each shelf's totals: the share that its store and its first stock promise, and its own beyond that."""
        store = self.store
        stores = len(self._books.movements.store_ids)
        purchases = units / self.dispersion
        exposure = exposure / self.dispersion
        product_purchases = self._books.product_total(purchases)
        prior = 1 / SHELF_GUESS.spread
        depth = _relative_depth(self._books)

        def expected_at(share: Array) -> tuple[Array, Array]:
            """Each shelf's purchases, and its weight: one busy shelf does not speak for its store."""
            exposed = exposure * share
            product_level = ratio(product_purchases, self._books.product_total(exposed))
            expected = exposed * product_level
            weight = prior / (prior + expected)
            return expected, weight

        def share_at(store_factor: Array, power: float) -> Array:
            """By shelf: its store's factor x its relative first stock ^ power."""
            return store_factor[store] * np.exp(power * depth)

        # Take turns at a Newton step for the power, and at the factors.
        store_factor = np.ones(stores)
        power = 0.0
        for _ in range(SHARE_ROUNDS):
            expected, weight = expected_at(share_at(store_factor, power))
            residual = weight * (purchases - expected)
            slope = residual @ depth - power * DEPTH_PURCHASES
            curvature = (weight * expected) @ depth**2 + DEPTH_PURCHASES
            power = float(np.clip(power + slope / curvature, 0, 1))

            expected, weight = expected_at(share_at(store_factor, power))
            sold = sum_by(store, weight * purchases, stores)
            expected_if_average = sum_by(store, weight * expected, stores) / store_factor
            store_factor = (sold + STORE_PURCHASES) / (expected_if_average + STORE_PURCHASES)

        usual_share = share_at(store_factor, power)
        expected, _ = expected_at(usual_share)
        own_share = (purchases + prior) / (expected + prior)
        return usual_share, own_share


def _median_level(units: Array, exposure: Array) -> float:
    """Over the products that have sold, from each one's totals."""
    levels = ratio(units, exposure)[units > 0]
    return float(np.median(levels)) if len(levels) else LEVEL_WITHOUT_SALES


def _relative_depth(books: StockBooks) -> Array:
    """By shelf: the log of its first stock over its product's usual one. Buyers send more where they expect to sell."""
    first_stock = books.first_stock
    is_known = (first_stock > 0) & np.isfinite(first_stock)
    log_stock = np.log(np.where(is_known, first_stock, 1))
    usual = ratio(books.product_total(log_stock), books.product_total(is_known))
    return is_known * (log_stock - usual).clip(-LARGEST_DEPTH, LARGEST_DEPTH)


def _by_size(books: StockBooks, of_product: Array, least: Array) -> Array:
    """By shelf, from each product's dispersion. Half of the excess over the floor is taken to grow with the sales."""
    product = books.movements.product
    weeks_on_offer = (books.exposure > 0).sum(axis=1)
    rate = ratio(books.units.sum(axis=1), weeks_on_offer)
    usual = ratio(books.product_total(rate), books.product_total(rate > 0))
    size = (1 + ratio(rate, usual, 1.0)) / 2
    excess = of_product - least
    return least[product] + excess[product] * size


def least_dispersion(books: StockBooks) -> Array:
    """By product: 1, or for goods that are weighed, their smallest sale if that is less."""
    sold = books.ledger.sold
    smallest = np.where(sold > 0, sold, 1).min(axis=1)
    least = np.ones(len(books.movements.products))
    np.minimum.at(least, books.movements.product, smallest)
    return least


def past_multipliers(books: StockBooks, curves: Curves) -> Array:
    """[shelf, week]: what the curves make of a level of 1. Slow swings are left for the levels to follow."""
    passing = curves.table(Axis.WEEK, "weeks").clip(-LARGEST_WEEK_EFFECT, LARGEST_WEEK_EFFECT)
    yearly = curves.table(Axis.WEEK, "season", "holidays")
    calendar = np.exp(yearly + passing)[: books.weeks]
    life_by_age = np.exp(curves.table(Axis.AGE))
    life = life_by_age[books.ages(np.arange(books.weeks))]
    lift = curves.lift[percent(books.prices.discount)]
    few_left = curves.few_left[stock_band(books.supply)]
    return life * calendar * lift * few_left
