"""The markdown plan: each shelf's discounts from tomorrow to its last day, within the buyer's rules, and their gain.

    earnings = sales x their prices + what is left x its value - holding costs
    gain = earnings with the plan - earnings at today's price

The stock is what is on hand and what open orders bring by the last day. Its cost is the same on every path.

This module lays the problem out for `search`, and then works out exactly what the path that it found will earn.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import gammaincinv, ndtri

from endcap.sell_through.model.common import (
    SAME_DISCOUNT,
    TINY,
    WEEK,
    Array,
    Flags,
    Numbers,
    deepest_allowed,
    group_starts,
)
from endcap.sell_through.model.shelves.forecast import DemandForecast
from endcap.sell_through.model.shelves.incoming import expected_sold_with, idle_demand, units_sold_with
from endcap.sell_through.model.shelves.search import SearchRules, SearchShelves, best_paths, sales_grid
from endcap.sell_through.settings import SellThroughSettings

MOST_PERIODS = 16
"""Prices change at the start of a week. A longer season than this is planned in periods of several weeks."""
LEAST_CUT = 0.025
"""A markdown takes at least this many points off today's price."""
STEP_WORTH = 0.0005
"""A change of price must earn this share of what the stock is expected to bring, or it is not worth the labels."""
SHORTFALL_PRICES = 20
"""A unit short of the wanted sell-through weighs as much as this many list prices, so that the aim comes first."""

# Even draws of two uniform numbers, for the gain's interval. Two neighbouring Fibonacci numbers make such a lattice.
_DRAWS = 34
_STRIDE = 21
_DEMAND_DRAWS = (np.arange(_DRAWS) + 0.5) / _DRAWS
_RESPONSE_DRAWS = (np.arange(_DRAWS) * _STRIDE % _DRAWS + 0.5) / _DRAWS


@dataclass(frozen=True)
class MarkdownPlan:
    """The discounts of some shelves, and what they are expected to bring."""

    period_days: Numbers
    """By shelf, the length of its periods: whole weeks, of which the first begins tomorrow."""
    discount: Array
    """[shelf, period]. Periods past a shelf's last day have no sales, and keep its last discount."""
    units: Array
    """[shelf, period]: the expected sales."""
    earnings: Array
    """By shelf: revenue and leftover value, less holding costs."""
    gain: Array
    """By shelf, over keeping today's price. The next two are the ends of its 80% interval."""
    gain_low: Array
    gain_high: Array


def plan_markdowns(forecast: DemandForecast, shelves: pd.DataFrame, settings: SellThroughSettings) -> MarkdownPlan:
    """`shelves` has a row for each of the forecast's, in the order of their product, with these columns:

    product, list_price, discount   its number, its price, and today's discount
    days                            how many are left to sell in
    leftover_value                  what a unit brings after them
    deepest                         the deepest discount that it may be given
    days_at_price                   for how long today's discount has held
    sold_so_far                     in units
    incoming_units, next_delivery   what open orders bring within those days, and the day of the first
    """
    days = shelves.days.to_numpy()
    today = shelves.discount.to_numpy()
    weeks = days / WEEK
    weeks_per_period = np.ceil(weeks / MOST_PERIODS).astype(int).clip(min=1)
    period_days = WEEK * weeks_per_period
    demand = _by_period(forecast.weekly_demand(days), weeks_per_period)
    money = _Money(forecast, shelves, period_days, demand.shape[1], settings)
    curve = forecast.sales_curve(days)

    def sold_by_end_of_period(discount: Array) -> Array:
        """[shelf, period]: all the sales from tomorrow on."""
        demand_so_far = (demand * forecast.lift(discount)).cumsum(axis=1)
        return expected_sold_with(money.incoming, curve, demand_so_far)

    held = np.broadcast_to(today[:, None], demand.shape)
    held_earnings = money.earnings(held, sold_by_end_of_period(held))

    shelves = shelves.assign(
        stock=forecast.stock,
        period_days=period_days,
        worth=held_earnings,
    )
    discount = _best_discounts(forecast, shelves, demand, money, settings)
    sold = sold_by_end_of_period(discount)
    earnings = money.earnings(discount, sold)
    gain = earnings - held_earnings

    # A shelf that keeps its price gains exactly nothing.
    low = np.zeros(len(shelves))
    high = np.zeros(len(shelves))
    cut = np.flatnonzero(discount[:, -1] > today)
    forecast_of_cut = forecast.only(cut)
    low[cut], high[cut] = _gain_interval(
        forecast=forecast_of_cut,
        money=_Money(forecast_of_cut, shelves.iloc[cut], period_days[cut], demand.shape[1], settings),
        demand=demand[cut],
        discount=discount[cut],
        held=held[cut],
    )
    return MarkdownPlan(
        period_days=period_days,
        discount=discount,
        units=np.diff(sold, axis=1, prepend=0),
        earnings=earnings,
        gain=gain,
        gain_low=np.minimum(low, gain),
        gain_high=np.maximum(high, gain),
    )


def deepest_discount(forecast: DemandForecast, settings: SellThroughSettings) -> float:
    """The deepest discount that the category's evidence supports."""
    response = forecast.category.response
    if not response.is_evident:
        return 0.0
    return deepest_allowed(np.array(settings.discounts), response.deepest_tried, settings.steps_past_tried)


class _Money:
    """What sales earn on some shelves, whose days are cut into so many `periods` of their own `period_days`."""

    def __init__(
        self,
        forecast: DemandForecast,
        shelves: pd.DataFrame,
        period_days: Numbers,
        periods: int,
        settings: SellThroughSettings,
    ) -> None:
        self.days = shelves.days.to_numpy()
        self.incoming = forecast.incoming(self.days, period_days, periods)
        self._on_hand = forecast.stock
        self._to_sell = forecast.stock + shelves.incoming_units.to_numpy()
        self._list_price = shelves.list_price.to_numpy()
        self._leftover_value = shelves.leftover_value.to_numpy()
        self._period_days = period_days
        self._holding_cost = settings.holding_cost_per_day or 0.0

    def margins(self, discount: Array) -> Array:
        """[shelf, any]: what a sale brings over a leftover."""
        price = self._list_price[:, None] * (1 - discount)
        return price - self._leftover_value[:, None]

    def earnings(self, discount: Array, sold: Array) -> Array:
        """By shelf, from the discount and the sales so far by [shelf, period]."""
        units = np.diff(sold, axis=1, prepend=0)
        from_sales = (self.margins(discount) * units).sum(axis=1)
        earnings = from_sales + self._leftover_value * self._to_sell
        if not self._holding_cost:
            return earnings
        period_days = self._period_days[:, None]
        days_before = period_days * np.arange(sold.shape[1])
        days = (self.days[:, None] - days_before).clip(0, period_days)
        # A delivery is held only for the part of its period that comes after it.
        not_yet_come = self.incoming.units * self.incoming.share_before
        mean_delivered = self.incoming.units.cumsum(axis=1) - not_yet_come
        mean_stock = self._on_hand[:, None] + mean_delivered - sold + units / 2
        unit_days = (days * mean_stock).sum(axis=1)
        return earnings - self._holding_cost * unit_days


def _best_discounts(
    forecast: DemandForecast, shelves: pd.DataFrame, demand: Array, money: _Money, settings: SellThroughSettings
) -> Array:
    """[shelf, period]. `shelves` also has its stock, its period_days, and its `worth` at today's price."""
    # [shelf, step]: a step that a shelf is past already, or may not take, leaves its discount as it is.
    ladder = np.array(settings.discounts)
    today = shelves.discount.to_numpy()[:, None]
    deepest = shelves.deepest.to_numpy()[:, None]
    is_cut = ladder >= today + LEAST_CUT
    is_open = is_cut & (ladder <= deepest + SAME_DISCOUNT)
    discounts = np.maximum.accumulate(np.where(is_open, ladder, today), axis=1)

    lift = forecast.lift(discounts)
    most_demand = demand.sum(axis=1) * lift[:, -1]
    curve = forecast.sales_curve(money.days)
    searched = SearchShelves(
        stock=forecast.stock,
        sales_rate=sales_grid(curve, most_demand),
        demand=demand,
        lift=lift,
        margin=money.margins(discounts),
    )

    group = np.arange(len(shelves))
    if settings.one_price_per_product:
        group, _ = pd.factorize(shelves["product"].to_numpy())
    rules = _rules(shelves, group, is_open, settings)
    paths = best_paths(searched, rules, settings.most_steps, money.incoming, curve)
    return np.take_along_axis(discounts, paths[group], axis=1)


def _by_period(weekly: Array, weeks_per_period: Numbers) -> Array:
    """[shelf, week] summed to [shelf, period]."""
    weeks = weekly.shape[1]
    so_far = weekly.cumsum(axis=1)
    so_far = np.pad(so_far, [(0, 0), (1, 0)])  # By each week's start.
    periods = min(weeks, MOST_PERIODS)
    edges = weeks_per_period[:, None] * np.arange(periods + 1)
    so_far_at_edges = np.take_along_axis(so_far, np.minimum(edges, weeks), axis=1)
    return np.diff(so_far_at_edges, axis=1)


def _rules(shelves: pd.DataFrame, group: Numbers, is_open: Flags, settings: SellThroughSettings) -> SearchRules:
    """The buyer's rules for each group of shelves that take one path. `is_open` is [shelf, step]."""
    first_shelves = group_starts(group)

    def of_group(combine: np.ufunc, values: pd.Series | np.ndarray) -> np.ndarray:
        return combine.reduceat(np.asarray(values), first_shelves)

    period_days = of_group(np.maximum, shelves.period_days)

    def in_periods(days: Numbers | int) -> Numbers:
        return np.ceil(days / period_days).astype(np.int64)

    # The shelf whose price has changed last holds its group back.
    days_at_price = of_group(np.minimum, shelves.days_at_price)
    days_to_wait = (settings.least_days_between_steps - days_at_price).clip(min=0)
    # A group without stock keeps its price until the period of its first delivery.
    days_empty = np.where(shelves.stock > 0, 0, shelves.next_delivery - 1)
    periods_empty = of_group(np.minimum, days_empty).astype(np.int64) // period_days
    deepest_step = (is_open * np.arange(is_open.shape[1])).max(axis=1)

    sold_so_far = of_group(np.add, shelves.sold_so_far)
    bought = sold_so_far + of_group(np.add, shelves.stock + shelves.incoming_units)
    target = settings.target_sell_through or 0.0
    holding_cost_per_day = settings.holding_cost_per_day or 0.0
    worth = np.abs(of_group(np.add, shelves.worth))
    return SearchRules(
        first_shelf=np.append(first_shelves, len(group)),
        periods=in_periods(of_group(np.maximum, shelves.days)),
        deepest_step=of_group(np.maximum, deepest_step),
        first_period=np.maximum(in_periods(days_to_wait), periods_empty),
        least_gap=in_periods(settings.least_days_between_steps),
        holding_cost=holding_cost_per_day * period_days,
        step_cost=STEP_WORTH * worth,
        units_wanted=target * bought - sold_so_far,
        shortfall_cost=SHORTFALL_PRICES * of_group(np.maximum, shelves.list_price),
    )


def _gain_interval(forecast: DemandForecast, money: _Money, demand: Array, discount: Array, held: Array) -> Array:
    """[low or high, shelf]: the gain's 80% interval, over draws of the demand and of the product's response to price.

    By [shelf, period], `demand` is that at the list price, `discount` is the plan's and `held` is today's.
    """
    held_demand = (demand * forecast.lift(held)).cumsum(axis=1)
    planned_demand = demand * forecast.lift(discount)
    curve = forecast.sales_curve(money.days)
    idle = idle_demand(money.incoming, curve, planned_demand.cumsum(axis=1))
    active_demand = (planned_demand.sum(axis=1) - idle).clip(min=TINY)
    relative_variance = forecast.dispersion / active_demand + forecast.variance(money.days)

    # [draw, shape]: gamma multipliers of demand. Shapes are rounded so that few quantiles need working out.
    rounded_shape = np.exp(-np.log(relative_variance).round(1))
    shapes, shape_of_shelf = np.unique(rounded_shape, return_inverse=True)
    quantiles = gammaincinv(shapes, _DEMAND_DRAWS[:, None]) / shapes
    factors = quantiles**forecast.widening
    # By draw: the product's elasticity less its category's.
    departures = ndtri(_RESPONSE_DRAWS) * forecast.category.response.deviation
    log_cut = np.log((1 - held) / (1 - discount))

    gains = []
    for factor, departure in zip(factors, departures, strict=True):
        noise = factor[shape_of_shelf][:, None]
        further_lift = np.exp(departure * log_cut)
        drawn_demand = (planned_demand * further_lift).cumsum(axis=1)
        sold_with_plan = units_sold_with(money.incoming, curve, noise * drawn_demand)
        sold_without = units_sold_with(money.incoming, curve, noise * held_demand)
        with_plan = money.earnings(discount, sold_with_plan)
        without = money.earnings(held, sold_without)
        gains.append(with_plan - without)
    return np.quantile(gains, [0.1, 0.9], axis=0)
