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
from endcap.sell_through.model.shelves.incoming import (
    IncomingStock,
    expected_deliveries,
    expected_sold_with,
    idle_demand,
    units_sold_with,
)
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
    delivery_day: Numbers
    """[shelf, delivery]: when the stock of open orders is expected."""
    delivery_units: Array
    """[shelf, delivery]: how much of it, in whole units for goods that are counted. Spare places hold none."""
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
        delivery_day, delivery_units = expected_deliveries(books.movements)
        return cls(
            category,
            stock=books.on_hand,
            age=books.ages(next_week)[:, 0],
            level=levels.level,
            level_variance=levels.variance,
            drift=levels.drift,
            dispersion=levels.dispersion,
            is_counted=~is_weighed,
            delivery_day=delivery_day,
            delivery_units=np.where(is_weighed[:, None], delivery_units, np.rint(delivery_units)),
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

    def incoming_units(self, days: Numbers) -> Array:
        """By shelf, what open orders bring within its next so many days."""
        is_in_time = self.delivery_day <= days[:, None]
        return (self.delivery_units * is_in_time).sum(axis=1)

    def next_delivery(self, days: Numbers) -> Array:
        """By shelf, the day on which the first of that comes; missing if none does."""
        day = np.where(self.delivery_units > 0, self.delivery_day, np.inf)
        first = day.min(axis=1, initial=np.inf)
        return np.where(first <= days, first, np.nan)

    def incoming(self, days: Numbers, period_days: Numbers, periods: int) -> IncomingStock:
        """The same stock, laid out on so many periods of each shelf's own length."""
        return IncomingStock.of(self.delivery_day, self.delivery_units, days, period_days, periods)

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
        """[shelf, case]: the expected sales of the stock on hand, from the demand of so many days in each case."""
        return expected_sold(self.sales_curve(days), np.ascontiguousarray(demand))

    def interval(self, demand: Array, days: Numbers) -> tuple[Array, Array]:
        """The 80% interval of those sales, for a gamma distribution of demand."""
        factors = np.column_stack(self.demand_factors(demand, days))
        low, high = units_sold(self.sales_curve(days), demand[:, None] * factors).T
        return self.in_whole_units(low, high, most=self.stock)

    def demand_factors(self, demand: Array, days: Numbers) -> tuple[Array, Array]:
        """The 80% interval of a demand that has this mean over so many days, as multiples of that mean."""
        relative_variance = ratio(self.dispersion, demand, 1.0) + self.variance(days)
        return self.widened(1 / relative_variance)

    def in_whole_units(self, low: Array, high: Array, most: Array) -> tuple[Array, Array]:
        """An interval of sales, rounded inwards for goods that are counted. No more than `most` can sell."""
        low = np.where(self.is_counted, np.ceil(low - COUNT_MARGIN), low)
        high = np.where(self.is_counted, np.floor(high + COUNT_MARGIN), high)

        # Rounding inwards may have crossed the ends.
        high = np.minimum(np.maximum(low, high), most)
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


class SalesAhead:
    """What shelves sell within their next so many days at a steady price, from their stock and their deliveries."""

    def __init__(self, forecast: DemandForecast, lift: Array, days: Numbers) -> None:
        """By shelf: what its price multiplies demand by, and its days."""
        self._forecast = forecast
        self._days = days
        weekly = forecast.weekly_demand(days)
        self._demand = weekly.sum(axis=1) * lift
        self.from_on_hand = forecast.sold(self._demand[:, None], days)[:, 0]
        """By shelf, the expected sales were nothing more to come."""

        # Only the shelves that get more are followed from week to week. The rest is by such a shelf.
        self._gets_more = forecast.incoming_units(days) > 0
        self._refilled = forecast.only(self._gets_more)
        own_days = days[self._gets_more]
        self._curve = self._refilled.sales_curve(own_days)
        self._incoming = self._refilled.incoming(own_days, np.full_like(own_days, WEEK), weekly.shape[1])
        self._demand_so_far = weekly[self._gets_more].cumsum(axis=1) * lift[self._gets_more, None]

    def expected(self) -> Array:
        """By shelf, in units."""
        sold_so_far = expected_sold_with(self._incoming, self._curve, self._demand_so_far)
        expected = self.from_on_hand.copy()
        expected[self._gets_more] = sold_so_far[:, -1]
        return expected

    def interval(self) -> tuple[Array, Array]:
        """By shelf, the ends of the 80% interval. It takes the deliveries as certain."""
        low, high = self._forecast.interval(self._demand, self._days)

        gets_more = self._gets_more
        idle = idle_demand(self._incoming, self._curve, self._demand_so_far)
        ends = []
        for factor in self._refilled.demand_factors(self._demand[gets_more] - idle, self._days[gets_more]):
            sold_so_far = units_sold_with(self._incoming, self._curve, self._demand_so_far * factor[:, None])
            ends.append(sold_so_far[:, -1])
        to_sell = self._refilled.stock + self._incoming.units.sum(axis=1)
        low[gets_more], high[gets_more] = self._refilled.in_whole_units(ends[0], ends[1], most=to_sell)
        return low, high
