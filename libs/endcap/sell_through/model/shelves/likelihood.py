"""What the shelves' weeks say of a category's curves, once their levels are taken out.

    purchases ~ Poisson(exposure x level x the curves' multiplier),  purchases = units / dispersion

Each product has a free level for each half year, so a discount is judged against the same product at another price, and
the slow sellers that get the markdowns do not make these look useless. A shelf's level has a gamma prior around its
product's (the random effects of Hausman, Hall and Griliches, 1984). Were it free too, a shelf that is low on stock
after a chance run of sales would seem to be slowed by its low stock.
"""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from endcap.sell_through.model.common import Array, Flags, Numbers, ratio, sum_by
from endcap.sell_through.model.shelves.books import StockBooks, time_to_sell_out, weekly_rate
from endcap.sell_through.model.shelves.terms import Axis, percent, stock_band, terms_for

LEVEL_WEEKS = 26
"""A product's level is free again after so many weeks."""
# The rounds of two inner fixed points.
SELL_OUT_ROUNDS = 3
LEVEL_ROUNDS = 5
UNLIKELY_SILENCE = 10
"""A product has paused or stopped once it has sold nowhere for as long as this many purchases would take."""


class ShelfWeeks:
    """The shelves' weeks that the curves are fitted to, as flat arrays.

    A span is one product's half year, and a stretch is one shelf's part of a span. A value is a place in the four
    look-up tables, laid end to end.
    """

    def __init__(self, books: StockBooks, dispersion: Array, usual_share: Array, spread: float) -> None:
        """By shelf: its dispersion, and the share expected of it. `spread` is the variance around that share."""
        self.terms = terms_for(books.weeks)
        is_on_offer = books.exposure > 0
        usable = is_on_offer & ~_paused(books, dispersion) & ~books.prices.given_away

        # By usable week of a shelf. Units and exposure are in purchases, which are Poisson.
        self.shelf, week = np.nonzero(usable)
        self.product = books.movements.product[self.shelf]
        self.units = books.units[usable] / dispersion[self.shelf]
        share_in_purchases = usual_share / dispersion
        self.exposure = books.exposure[usable] * share_in_purchases[self.shelf]
        self.weight = books.weight[usable]
        self.sold_out = np.flatnonzero(books.sold_out[usable] & (self.units > 0))
        """The places of the weeks that took the last unit."""
        self.values = (
            books.ages(np.arange(books.weeks))[usable],
            week,
            percent(books.prices.discount[usable]),
            stock_band(books.supply[usable]),
        )
        """For each axis, every week's place on it."""

        # One key stands for a half year and its shelf, or its product.
        first_week = (books.by_product(usable) > 0).argmax(axis=1)
        half_year = (week - first_week[self.product]) // LEVEL_WEEKS
        self.stretch, stretch_keys = pd.factorize(self.shelf * books.weeks + half_year)
        self.stretches = len(stretch_keys)

        # By stretch.
        shelf, half_year = np.divmod(stretch_keys, books.weeks)
        product = books.movements.product[shelf]
        self.span, span_keys = pd.factorize(product * books.weeks + half_year)
        self.spans = len(span_keys)
        self.stretch_units = sum_by(self.stretch, self.weight * self.units, self.stretches)
        self.prior_units = 1 / spread
        """A stretch's prior counts as this many purchases."""

    def expected(self, coefficients: Array) -> Array:
        """Each week's sales by the curves and its stretch's level, times the week's weight."""
        tables = self.terms.tables(coefficients)
        log_multiplier = sum(tables[axis][self.values[axis]] for axis in Axis)
        demand = self.exposure * np.exp(log_multiplier)
        counted = self.weight * demand

        # A week that sold out counts until it did. That time depends on the level, and the level on that time.
        last = self.sold_out
        if len(last):
            for _ in range(SELL_OUT_ROUNDS):
                level = self._levels(counted)[self.stretch[last]]
                in_stock = time_to_sell_out(self.units[last], demand[last] * level)
                counted[last] = self.weight[last] * demand[last] * in_stock
        return counted * self._levels(counted)[self.stretch]

    def slope_and_information(self, coefficients: Array) -> tuple[Array, Array]:
        """Of the log likelihood: by coefficient, and [coefficient, coefficient]."""
        expected = self.expected(coefficients)
        residual = self.weight * self.units - expected
        slope = self._by_value(residual) @ self.terms.basis

        # Most values never occur, and leaving them out keeps the matrices small.
        information = self._information_by_value(expected)
        seen = np.flatnonzero(information.diagonal())
        information = information[np.ix_(seen, seen)]
        by_stretch, by_span = self._absorbed_by_levels(expected, seen)
        information -= by_stretch.T @ by_stretch
        information -= by_span.T @ by_span
        basis = self.terms.basis[seen]
        return slope, basis.T @ information @ basis

    def _levels(self, demand: Array) -> Array:
        """By stretch: the posterior mean, with each span at its likeliest level. `demand` is that of a level of 1."""
        exposure = sum_by(self.stretch, demand, self.stretches)
        prior = self.prior_units
        weight = np.ones(self.stretches)
        for _ in range(LEVEL_ROUNDS):
            sold = sum_by(self.span, weight * self.stretch_units, self.spans)
            exposed = sum_by(self.span, weight * exposure, self.spans)
            span_level = ratio(sold, exposed)[self.span]
            expected = span_level * exposure
            weight = prior / (prior + expected)  # One busy shelf does not speak for its product.
        return span_level * (self.stretch_units + prior) / (expected + prior)

    def _by_value(self, weights: Array) -> Array:
        """The weeks' weights, summed for each value."""
        sums = [sum_by(self.values[axis], weights, self.terms.sizes[axis]) for axis in Axis]
        return np.concatenate(sums)

    def _information_by_value(self, expected: Array) -> Array:
        """[value, value]: the expected sales of the weeks that have both. It takes the levels as known."""
        sizes = self.terms.sizes
        starts = np.cumsum([0, *sizes])
        places = [slice(starts[axis], starts[axis + 1]) for axis in Axis]
        # A week has one value on each axis, so two values of one axis never meet.
        information = np.diag(self._by_value(expected))
        for one, other in combinations(Axis, 2):
            both = self._by_group_and_place(self.values[one], sizes[one], other, expected)
            information[places[one], places[other]] = both
            information[places[other], places[one]] = both.T
        return information

    def _absorbed_by_levels(self, expected: Array, seen: Numbers) -> tuple[Array, Array]:
        """[stretch, value seen] and [span, value seen]. Each one's X'X is what its levels absorb.

        Taking both from the information gives its Schur complement.
        """
        by_axis = (self._by_group_and_place(self.stretch, self.stretches, axis, expected) for axis in Axis)
        by_stretch = np.hstack(list(by_axis))[:, seen]
        stretch_expected = sum_by(self.stretch, expected, self.stretches)
        stretch_precision = stretch_expected + self.prior_units

        # [span, stretch]: a stretch informs its span as far as it leans on it.
        leaning = self.prior_units / stretch_precision
        cells = (self.span, np.arange(self.stretches))
        to_span = sparse.csr_array((leaning, cells), shape=(self.spans, self.stretches))
        by_span = to_span @ by_stretch
        span_precision = to_span @ stretch_expected

        span_deviation = ratio(np.ones(self.spans), np.sqrt(span_precision))
        by_span *= span_deviation[:, None]
        by_stretch /= np.sqrt(stretch_precision)[:, None]
        return by_stretch, by_span

    def _by_group_and_place(self, group: Numbers, groups: int, axis: Axis, weights: Array) -> Array:
        """[group, place on the axis]: the summed weights of the weeks that have both."""
        places = self.terms.sizes[axis]
        cell = group * places + self.values[axis]
        return sum_by(cell, weights, groups * places).reshape(groups, places)


def _paused(books: StockBooks, dispersion: Array) -> Flags:
    """[shelf, week]: whether the product sold nowhere, for too long to be chance.

    That is no doing of its age or its price. The levels account for it.
    """
    # [product, week]
    purchases = books.by_product(books.units / dispersion[:, None])
    exposure = books.by_product(books.exposure)
    is_silent = purchases == 0
    rate = weekly_rate(purchases, exposure)
    missed = is_silent * exposure * rate[:, None]

    # Number the silences. A week with a sale, and a new product, each begin the next one.
    begins = ~is_silent
    begins[:, 0] = True
    silence = begins.cumsum().reshape(begins.shape)
    missed_in_silence = np.bincount(silence.ravel(), missed.ravel())
    is_unlikely = missed_in_silence[silence] > UNLIKELY_SILENCE
    is_paused = is_silent & is_unlikely
    return is_paused[books.movements.product]
