"""What the shelves of a category share.

    log demand = shelf + life cycle(age) + calendar(week) + lift(discount) + few left(stock)

Sales are Poisson up to a dispersion. Each product has a free level for each half year, so a discount is judged against
the same product at another price, and the slow sellers that get the markdowns do not make these look useless. A
shelf's level has a gamma prior around its product's (the random effects of Hausman, Hall and Griliches, 1984). Were it
free too, a shelf that is low on stock after a chance run of sales would seem to be slowed by its low stock. The priors'
variances are learned by MacKay's (1992) fixed point.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd
from scipy import sparse

from endcap.sell_through.model.common import Array, Flags, Numbers, ratio, sum_by
from endcap.sell_through.model.shelves.books import StockBooks, time_to_sell_out, weekly_rate
from endcap.sell_through.model.shelves.terms import Axis, Terms, percent, stock_band, terms_for

LEVEL_WEEKS = 26
"""A product's level is free again after so many weeks."""
MOST_STEPS = 15
TOLERANCE = 0.01
"""A fit ends once no value of a curve moves by this much."""
# The rounds of three inner fixed points.
SELL_OUT_ROUNDS = 3
LEVEL_ROUNDS = 5
VARIANCE_ROUNDS = 2
GUESS_WEIGHT = 1.0
"""A block's guessed variance counts as this many well-measured coefficients."""
FIXED_PRIORS = ("fade", "launch", "elasticity")
"""Blocks of one coefficient, which cannot show their own variance."""
UNLIKELY_SILENCE = 10
"""A product has paused or stopped once it has sold nowhere for as long as this many purchases would take."""


@dataclass(frozen=True)
class Curves:
    """The fitted coefficients of `Terms`, and the look-up tables that they make."""

    weeks: int
    """The length of the books, which decides the terms."""
    coefficients: Array
    covariance: Array
    """[coefficient, coefficient]."""

    @classmethod
    def flat(cls, weeks: int) -> "Curves":
        """Curves that change nothing, from which the chain's fit starts."""
        count = len(terms_for(weeks).block_of)
        return cls(weeks, np.zeros(count), np.zeros((count, count)))

    @property
    def terms(self) -> Terms:
        return terms_for(self.weeks)

    def table(self, axis: Axis, *blocks: str) -> Array:
        """The log of demand's multiplier along an axis: all of it, or the part that these blocks make."""
        coefficients = self.coefficients * self.terms.within(*blocks) if blocks else self.coefficients
        return self.terms.tables(coefficients)[axis]

    @cached_property
    def lift(self) -> Array:
        """By percent off. Whatever noise says, a lower price does not drive shoppers away."""
        return np.exp(np.maximum.accumulate(self.table(Axis.DISCOUNT)))

    @cached_property
    def few_left(self) -> Array:
        """By band of stock. A thinner shelf never sells better."""
        from_full_to_empty = self.table(Axis.STOCK)[::-1]
        return np.exp(np.minimum.accumulate(from_full_to_empty)[::-1])

    def contrast(self, axis: Axis, value: int, against: int) -> tuple[float, float]:
        """The log of the ratio of demand at two values of an axis, and its variance."""
        basis = self.terms.basis_of(axis)
        weights = basis[value] - basis[against]
        return float(weights @ self.coefficients), float(weights @ self.covariance @ weights)


class ShelfWeeks:
    """The shelves' weeks that the curves are fitted to, as flat arrays.

    A span is one product's half year, and a run is one shelf's part of a span.
    """

    def __init__(self, books: StockBooks, dispersion: Array, usual_share: Array, spread: float) -> None:
        """By shelf: its dispersion, and the share expected of it. `spread` is the variance around that share."""
        self.terms = terms_for(books.weeks)
        usable = (books.exposure > 0) & ~_paused(books, dispersion) & ~books.prices.given_away

        # By usable week of a shelf. Units and exposure are in purchases, which are Poisson.
        self.shelf, week = np.nonzero(usable)
        self.product = books.movements.product[self.shelf]
        self.units = books.units[usable] / dispersion[self.shelf]
        self.exposure = books.exposure[usable] * (usual_share / dispersion)[self.shelf]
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

        first_week = (books.by_product(usable) > 0).argmax(axis=1)
        half_year = (week - first_week[self.product]) // LEVEL_WEEKS
        self.run, runs = pd.factorize(self.shelf * books.weeks + half_year)
        run_shelf, run_half_year = np.divmod(runs, books.weeks)
        self.span, spans = pd.factorize(books.movements.product[run_shelf] * books.weeks + run_half_year)
        """By run."""
        self.runs = len(runs)
        self.spans = len(spans)
        self.run_units = sum_by(self.run, self.weight * self.units, self.runs)
        self.prior_units = 1 / spread
        """A run's prior counts as this many purchases."""

    def expected(self, coefficients: Array) -> Array:
        """Each week's sales by the curves and its run's level, times the week's weight."""
        tables = self.terms.tables(coefficients)
        log_multiplier = sum(tables[axis][self.values[axis]] for axis in Axis)
        demand = self.exposure * np.exp(log_multiplier)
        counted = self.weight * demand

        # A week that sold out counts until it did. That time depends on the level, and the level on that time.
        last = self.sold_out
        if len(last):
            for _ in range(SELL_OUT_ROUNDS):
                level = self._levels(counted)[self.run[last]]
                in_stock = time_to_sell_out(self.units[last], demand[last] * level)
                counted[last] = self.weight[last] * demand[last] * in_stock
        return counted * self._levels(counted)[self.run]

    def slope_and_information(self, coefficients: Array) -> tuple[Array, Array]:
        """Of the log likelihood: by coefficient, and [coefficient, coefficient]."""
        expected = self.expected(coefficients)
        slope = self._by_value(self.weight * self.units - expected) @ self.terms.basis

        information = self._information_by_value(expected)
        seen = np.flatnonzero(information.diagonal())
        by_run, by_span = self._absorbed_by_levels(expected, seen)
        information = information[np.ix_(seen, seen)] - by_run.T @ by_run - by_span.T @ by_span
        basis = self.terms.basis[seen]
        return slope, basis.T @ information @ basis

    def _levels(self, demand: Array) -> Array:
        """By run: the posterior mean, with each span at its likeliest level."""
        exposure = sum_by(self.run, demand, self.runs)
        prior = self.prior_units
        weight = np.ones(self.runs)
        for _ in range(LEVEL_ROUNDS):
            sold = sum_by(self.span, weight * self.run_units, self.spans)
            exposed = sum_by(self.span, weight * exposure, self.spans)
            level = ratio(sold, exposed)[self.span]
            weight = prior / (prior + level * exposure)  # One busy shelf does not speak for its product.
        return level * (self.run_units + prior) / (level * exposure + prior)

    def _by_value(self, weights: Array) -> Array:
        """The weeks' weights, summed for each value: a place in the four tables laid end to end."""
        sums = [sum_by(self.values[axis], weights, self.terms.sizes[axis]) for axis in Axis]
        return np.concatenate(sums)

    def _information_by_value(self, expected: Array) -> Array:
        """[value, value]: the expected sales of the weeks that have both. It takes the levels as known."""
        sizes = self.terms.sizes
        starts = np.cumsum([0, *sizes])
        places = [slice(starts[axis], starts[axis + 1]) for axis in Axis]
        information = np.diag(self._by_value(expected))
        for one, other in combinations(Axis, 2):
            both = _cross(self.values[one], sizes[one], self.values[other], sizes[other], expected)
            information[places[one], places[other]] = both
            information[places[other], places[one]] = both.T
        return information

    def _absorbed_by_levels(self, expected: Array, seen: Numbers) -> tuple[Array, Array]:
        """[run, value seen] and [span, value seen]. Each one's X'X is what its levels absorb (a Schur complement)."""
        sizes = self.terms.sizes
        by_run = np.hstack([_cross(self.run, self.runs, self.values[axis], sizes[axis], expected) for axis in Axis])
        by_run = by_run[:, seen]
        run_expected = sum_by(self.run, expected, self.runs)
        run_precision = run_expected + self.prior_units

        # [span, run]: a run informs its span as far as it leans on it.
        leaning = self.prior_units / run_precision
        cells = (self.span, np.arange(self.runs))
        to_span = sparse.csr_array((leaning, cells), shape=(self.spans, self.runs))
        by_span = to_span @ by_run
        span_precision = to_span @ run_expected

        by_span *= ratio(np.ones(self.spans), np.sqrt(span_precision))[:, None]
        by_run /= np.sqrt(run_precision)[:, None]
        return by_run, by_span


def fit_curves(weeks: ShelfWeeks, start: Curves, chain: Curves | None) -> Curves:
    """The chain's curves, or with those given, a category's. Newton's method, learning the priors on the way."""
    terms = weeks.terms
    prior_mean = chain.coefficients if chain else np.zeros(len(terms.block_of))
    # By block.
    deviations = [block.category_deviation if chain else block.chain_deviation for block in terms.blocks]
    guess = np.array(deviations) ** 2
    is_fixed = np.array([block.name in FIXED_PRIORS for block in terms.blocks])

    coefficients = start.coefficients
    variance = guess
    for _ in range(MOST_STEPS):
        slope, information = weeks.slope_and_information(coefficients)
        evidence = slope + information @ (coefficients - prior_mean)
        # With the likelihood taken as normal, the priors' variances can be learned without another pass over the weeks.
        for _ in range(VARIANCE_ROUNDS):
            prior = variance[terms.block_of]
            covariance = np.linalg.inv(information + np.diag(1 / prior))
            departure = covariance @ evidence
            measured = sum_by(terms.block_of, 1 - covariance.diagonal() / prior, len(guess))
            squares = sum_by(terms.block_of, departure**2, len(guess))
            learned = (squares + GUESS_WEIGHT * guess) / (measured + GUESS_WEIGHT)
            variance = np.where(is_fixed, guess, learned)

        # Far from the optimum a full step overshoots: no curve may move by more than a factor of e at once.
        step = prior_mean + departure - coefficients
        moves = zip(terms.tables(step), weeks.values, strict=True)
        reach = max(np.abs(table[values]).max(initial=0) for table, values in moves)
        coefficients = coefficients + step / max(reach, 1)
        if reach < TOLERANCE:
            break
    return Curves(start.weeks, coefficients, covariance)


def _cross(row: Numbers, rows: int, column: Numbers, columns: int, weights: Array) -> Array:
    """[row, column]: the summed weights of each pair."""
    return sum_by(row * columns + column, weights, rows * columns).reshape(rows, columns)


def _paused(books: StockBooks, dispersion: Array) -> Flags:
    """[shelf, week]: whether the product sold nowhere, for too long to be chance.

    That is no doing of its age or its price. The levels account for it.
    """
    purchases = books.by_product(books.units / dispersion[:, None])
    exposure = books.by_product(books.exposure)
    is_silent = purchases == 0
    rate = weekly_rate(purchases, exposure)

    # Number the silences. A week with a sale, and a new product, each begin the next one.
    begins = ~is_silent
    begins[:, 0] = True
    silence = begins.cumsum().reshape(begins.shape)
    due = is_silent * exposure * rate[:, None]
    missed = np.bincount(silence.ravel(), due.ravel())
    is_paused = is_silent & (missed[silence] > UNLIKELY_SILENCE)
    return is_paused[books.movements.product]
