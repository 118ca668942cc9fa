"""The demand ahead of some shelves, and what it will take from their stock.

    demand in a week = level x life cycle(age) x season(week) x lift(discount)

Over several weeks, its variance is dispersion x mean + relative variance x mean squared. The second part is the doubt
about today's level and about its drift from here on.
"""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import gammaincinv

from endcap.sell_through.model.common import WEEK, Array, Flags, Numbers, ratio
from endcap.sell_through.model.shelves.books import MATURE, StockBooks
from endcap.sell_through.model.shelves.category import CategoryDemand
from endcap.sell_through.model.shelves.levels import DemandLevels
from endcap.sell_through.model.shelves.sales import SalesCurve, expected_sold, units_sold
from endcap.sell_through.model.shelves.terms import FEW_LEFT, Axis, percent

FADE_DAMPING = 0.9
"""Past the oldest age on record, each week keeps this share of the fade of the week before."""
COUNT_MARGIN = 0.1
"""An interval takes in the whole numbers that lie within it, or this near. Rounded outwards, it would hold too much."""


@dataclass(frozen=True)
class DemandForecast:
    """Arrays are by shelf."""

    category: CategoryDemand
    stock: Array
    """The units on hand."""
    age: Numbers
    """In weeks, in the first week ahead."""
    level: Array
    """The weekly demand where all curves are 1."""
    level_variance: Array
    """The doubt about today's level, relative to its square."""
    drift: Array
    """What each week ahead adds to that."""
    dispersion: Array
    """The variance of sales at a known level, over their mean."""
    is_counted: Flags
    """Whether the product sells in whole units."""
    widening: float = 1.0
    """By how much the backtest has shown that intervals must be widened."""

    @classmethod
    def of(
        cls, books: StockBooks, category: CategoryDemand, levels: DemandLevels, widening: float = 1.0
    ) -> "DemandForecast":
        """For every shelf of the books, from the week after their last."""
        has_sold_fractions = (books.ledger.sold % 1 != 0).any(axis=1)
        is_weighed = books.product_total(has_sold_fractions) > 0
        next_week = np.array([books.weeks])
        return cls(
            category,
            stock=books.on_hand,
            age=books.ages(next_week)[:, 0],
            level=levels.level,
            level_variance=levels.variance,
            drift=levels.drift,
            dispersion=levels.dispersion,
            is_counted=~is_weighed,
            widening=widening,
        )

    def only(self, shelves: np.ndarray) -> "DemandForecast":
        """Some of the shelves, by their numbers or by flags."""
        arrays = {}
        for name, values in vars(self).items():
            if isinstance(values, np.ndarray):
                arrays[name] = values[shelves]
        return replace(self, **arrays)

    def lift(self, discount: Array) -> Array:
        """What each discount multiplies demand by."""
        return self.category.curves.lift[percent(discount)]

    def weekly_demand(self, days: Numbers) -> Array:
        """[shelf, week ahead]: at the list price, within each shelf's next so many days."""
        curves = self.category.curves
        weeks = math.ceil(days.max(initial=0) / WEEK)
        ahead = np.arange(max(weeks, 1))
        # Of the calendar's effects, only those that come back every year are carried forward.
        log_season = curves.table(Axis.WEEK, "season", "holidays")[curves.weeks + ahead]
        age = np.minimum(self.age[:, None] + ahead, MATURE)
        log_life_cycle = self._life_cycle()[age]
        multiplier = np.exp(log_life_cycle + log_season)
        share_of_week = (days[:, None] / WEEK - ahead).clip(0, 1)
        return self.level[:, None] * multiplier * share_of_week

    def next_week_demand(self) -> Array:
        """By shelf, at the list price."""
        one_week = np.full(len(self.stock), WEEK)
        return self.weekly_demand(one_week)[:, 0]

    def variance(self, days: Numbers) -> Array:
        """The relative variance of the mean level over so many days. A random walk's mean has a third of its end's."""
        # The half week is the drift from the middle of the books' last week to today.
        weeks_of_drift = days / WEEK / 3 + 0.5
        return self.level_variance + self.drift * weeks_of_drift

    def sales_curve(self, days: Numbers) -> SalesCurve:
        """For sales within so many days."""
        # The curve was measured on a week's opening stock, and the week's sales are made from less: by half of them.
        half_week = self.next_week_demand() / 2
        floors = np.append(0, FEW_LEFT) - half_week[:, None]
        return SalesCurve(
            stock=self.stock,
            floors=floors.clip(min=0),
            few_left=self.category.curves.few_left,
            dispersion=self.dispersion,
            variance=self.variance(days),
        )

    def sold(self, demand: Array, days: Numbers) -> Array:
        """[shelf, case]: the expected sales, from the demand of so many days in each case."""
        return expected_sold(self.sales_curve(days), np.ascontiguousarray(demand))

    def interval(self, demand: Array, days: Numbers) -> tuple[Array, Array]:
        """The 80% interval of the sales, for a gamma distribution of demand."""
        relative_variance = ratio(self.dispersion, demand, 1.0) + self.variance(days)
        factors = np.column_stack(self.widened(1 / relative_variance))
        low, high = units_sold(self.sales_curve(days), demand[:, None] * factors).T
        low = np.where(self.is_counted, np.ceil(low - COUNT_MARGIN), low)
        high = np.where(self.is_counted, np.floor(high + COUNT_MARGIN), high)

        # Rounding inwards may have crossed the ends.
        high = np.minimum(np.maximum(low, high), self.stock)
        low = np.minimum(low, high).clip(min=0)
        return low, high

    def widened(self, shape: Array) -> tuple[Array, Array]:
        """The ends of the middle 80% of a gamma distribution with a mean of 1, moved out by the widening."""
        low = gammaincinv(shape, 0.1) / shape
        high = gammaincinv(shape, 0.9) / shape
        # The low end moves on the log scale, so that it stays above zero.
        widened_low = low**self.widening
        widened_high = np.maximum(high, 1 + self.widening * (high - 1))
        return widened_low, widened_high

    def _life_cycle(self) -> Array:
        """By age, the log of its multiplier. Past the oldest on record, a fade dies away and nothing grows."""
        oldest = self.category.oldest
        curves = self.category.curves
        life = curves.table(Axis.AGE).copy()
        if oldest < MATURE:
            trend = curves.table(Axis.AGE, "fade", "knots")
            last_slope = trend[oldest + 1] - trend[oldest]
            fade = min(last_slope, 0)
            damping = FADE_DAMPING ** np.arange(MATURE - oldest)
            further_fade = fade * damping.cumsum()
            life[oldest + 1 :] = trend[oldest] + further_fade
        return life
