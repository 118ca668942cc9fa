"""The markdown plan: each shelf's discounts from tomorrow to its last day, within the buyer's rules, and their gain."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import gammaincinv, ndtri

from endcap.sell_through.model.common import SAME_DISCOUNT, Array, Numbers, deepest_allowed
from endcap.sell_through.model.shelves.forecast import DemandForecast
from endcap.sell_through.model.shelves.movements import WEEK
from endcap.sell_through.model.shelves.sales import units_sold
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

# 34 even draws of two uniform numbers (a Fibonacci lattice), for the gain's interval.
_DEMAND_DRAWS = (np.arange(34) + 0.5) / 34
_RESPONSE_DRAWS = (np.arange(34) * 21 % 34 + 0.5) / 34


@dataclass(frozen=True)
class MarkdownPlan:
    period_days: Numbers
    """By shelf."""
    discount: Array
    """[shelf, period]. Periods past a shelf's last day have no sales, and keep its last discount."""
    units: Array
    """[shelf, period]: the expected sales."""
    earnings: Array
    """By shelf: revenue and leftover value, less holding costs."""
    gain: Array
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
    """
    days, today = shelves.days.to_numpy(), shelves.discount.to_numpy()
    weeks_per_period = np.ceil(days / WEEK / MOST_PERIODS).astype(int).clip(min=1)
    period_days = WEEK * weeks_per_period
    demand = _by_period(forecast.weekly_demand(days), weeks_per_period)

    # [shelf, step]: a step that a shelf is past already, or may not take, leaves its discount as it is.
    ladder = np.array(settings.discounts)
    is_open = (ladder >= today[:, None] + LEAST_CUT) & (ladder <= shelves.deepest.to_numpy()[:, None] + SAME_DISCOUNT)
    discounts = np.maximum.accumulate(np.where(is_open, ladder, today[:, None]), axis=1)

    money = _Money(shelves, period_days, settings)
    held = np.broadcast_to(today[:, None], demand.shape)
    held_earnings = money.earnings(forecast.stock, held, forecast.sold((demand * forecast.lift(held)).cumsum(1), days))

    group = shelves["product"].to_numpy() if settings.one_price_per_product else np.arange(len(shelves))
    group = pd.factorize(group)[0]
    lift = forecast.lift(discounts)
    sales_rate = sales_grid(forecast.sales_curve(days), demand.sum(axis=1) * lift[:, -1])
    rules = shelves.assign(stock=forecast.stock, period_days=period_days, worth=held_earnings)
    paths = best_paths(
        SearchShelves(forecast.stock, sales_rate, demand, lift, money.margins(discounts)),
        _groups(rules, group, is_open, settings),
        settings.most_steps,
    )
    discount = np.take_along_axis(discounts, paths[group], axis=1)

    sold = forecast.sold((demand * forecast.lift(discount)).cumsum(axis=1), days)
    earnings = money.earnings(forecast.stock, discount, sold)
    gain = earnings - held_earnings
    low, high = np.zeros((2, len(shelves)))
    cut = np.flatnonzero(discount[:, -1] > today)
    money_of_cut = _Money(shelves.iloc[cut], period_days[cut], settings)
    low[cut], high[cut] = _gain_interval(forecast.only(cut), money_of_cut, demand[cut], discount[cut], held[cut])
    units = np.diff(sold, axis=1, prepend=0)
    return MarkdownPlan(period_days, discount, units, earnings, gain, np.minimum(low, gain), np.maximum(high, gain))


def deepest_discount(forecast: DemandForecast, settings: SellThroughSettings) -> float:
    """The deepest discount that the category's evidence supports."""
    response = forecast.category.response
    if not response.is_evident:
        return 0.0
    return deepest_allowed(np.array(settings.discounts), response.deepest_tried, settings.steps_past_tried)


class _Money:
    """What sales earn on some shelves."""

    def __init__(self, shelves: pd.DataFrame, period_days: Numbers, settings: SellThroughSettings) -> None:
        self.days = shelves.days.to_numpy()
        self._list_price = shelves.list_price.to_numpy()
        self._leftover_value = shelves.leftover_value.to_numpy()
        self._period_days = period_days
        self._holding_cost = settings.holding_cost_per_day or 0.0

    def margins(self, discount: Array) -> Array:
        """[shelf, any]: what a sale brings over a leftover."""
        return self._list_price[:, None] * (1 - discount) - self._leftover_value[:, None]

    def earnings(self, stock: Array, discount: Array, sold: Array) -> Array:
        """By shelf, from the discount and the sales so far by [shelf, period]."""
        units = np.diff(sold, axis=1, prepend=0)
        earnings = (self.margins(discount) * units).sum(axis=1) + self._leftover_value * stock
        if not self._holding_cost:
            return earnings
        period_days = self._period_days[:, None]
        days = (self.days[:, None] - period_days * np.arange(sold.shape[1])).clip(0, period_days)
        return earnings - self._holding_cost * (days * (stock[:, None] - sold + units / 2)).sum(axis=1)


def _by_period(weekly: Array, weeks_per_period: Numbers) -> Array:
    """[shelf, week] summed to [shelf, period]."""
    weeks = weekly.shape[1]
    so_far = np.pad(weekly.cumsum(axis=1), [(0, 0), (1, 0)])
    edges = np.minimum(weeks_per_period[:, None] * np.arange(min(weeks, MOST_PERIODS) + 1), weeks)
    return np.diff(np.take_along_axis(so_far, edges, axis=1), axis=1)


def _groups(shelves: pd.DataFrame, group: Numbers, is_open: np.ndarray, settings: SellThroughSettings) -> SearchRules:
    """The buyer's rules for each group of shelves that take one path."""
    firsts = np.flatnonzero(np.diff(group, prepend=-1))

    def of_group(combine: np.ufunc, values: pd.Series | np.ndarray) -> np.ndarray:
        return combine.reduceat(np.asarray(values), firsts)

    period_days = of_group(np.maximum, shelves.period_days)
    days_to_wait = settings.least_days_between_steps - of_group(np.minimum, shelves.days_at_price)
    sold_so_far = of_group(np.add, shelves.sold_so_far)
    bought = sold_so_far + of_group(np.add, shelves.stock)
    return SearchRules(
        first_shelf=np.append(firsts, len(group)),
        periods=np.ceil(of_group(np.maximum, shelves.days) / period_days).astype(np.int64),
        deepest_step=of_group(np.maximum, (is_open * np.arange(is_open.shape[1])).max(axis=1)),
        first_period=np.ceil(days_to_wait.clip(min=0) / period_days).astype(np.int64),
        least_gap=np.ceil(settings.least_days_between_steps / period_days).astype(np.int64),
        holding_cost=(settings.holding_cost_per_day or 0.0) * period_days,
        step_cost=STEP_WORTH * np.abs(of_group(np.add, shelves.worth)),
        units_wanted=(settings.target_sell_through or 0.0) * bought - sold_so_far,
        shortfall_cost=SHORTFALL_PRICES * of_group(np.maximum, shelves.list_price),
    )


def _gain_interval(forecast: DemandForecast, money: _Money, demand: Array, discount: Array, held: Array) -> Array:
    """The 80% interval of the plan's gain, over draws of the demand and of the product's response to price."""
    held_demand = (demand * forecast.lift(held)).cumsum(axis=1)
    planned_demand = demand * forecast.lift(discount)
    relative_variance = forecast.dispersion / planned_demand.sum(axis=1).clip(min=1e-9) + forecast.variance(money.days)
    # Shapes are rounded so that few quantiles need working out.
    shapes, shape_of = np.unique(np.exp(-np.log(relative_variance).round(1)), return_inverse=True)
    factors = (gammaincinv(shapes, _DEMAND_DRAWS[:, None]) / shapes) ** forecast.widening
    cut = np.log((1 - held) / (1 - discount))
    sales_curve = forecast.sales_curve(money.days)

    gains = []
    for factor, response in zip(factors, ndtri(_RESPONSE_DRAWS), strict=True):
        luck = factor[shape_of][:, None]
        drawn = (planned_demand * np.exp(response * forecast.category.response.deviation * cut)).cumsum(axis=1)
        with_plan = money.earnings(sales_curve.stock, discount, units_sold(sales_curve, luck * drawn))
        without = money.earnings(sales_curve.stock, held, units_sold(sales_curve, luck * held_demand))
        gains.append(with_plan - without)
    return np.quantile(gains, [0.1, 0.9], axis=0)
