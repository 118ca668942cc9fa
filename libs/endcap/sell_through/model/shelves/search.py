"""The search for the path of discounts that earns most, for a group of shelves that take one path together.

A path gives each period a step of the ladder, and never goes back down. With prices p and expected sales so far S,

    earnings = sum over periods of (p - leftover value) x (S at its end - S at its start) - holding costs

S depends only on the demand so far (see `sales`), so it is worked out once for each shelf, on a grid. From today's
price, the search keeps making the best move until none gains. A move gives one period another step, or makes all
changes of price from some period on a period sooner or later.

A delivery on the way makes S depend on when the demand comes. A group that has one is followed anew for each path (see
`incoming`), which is far slower than the grid.
"""

from typing import NamedTuple

import numpy as np

from endcap.running.compiled import kernel
from endcap.sell_through.model.common import ROUNDING_ERROR, Array, Numbers, ratio
from endcap.sell_through.model.shelves.incoming import IncomingStock, follow_shelf
from endcap.sell_through.model.shelves.sales import SalesCurve, expected_sold

GRID = 40
"""The steps of a shelf's grid of sales."""
GRID_MARGIN = 1e-6
"""The grid's ends keep this far from no demand and from an infinite one."""
MOST_MOVES = 30

# The two moves that are no step of the ladder.
SOONER = -2
LATER = -1


class SearchShelves(NamedTuple):
    """By shelf. The shelves of a group lie together."""

    stock: Array
    sales_rate: Array
    """[shelf, point]: see `sales_grid`."""
    demand: Array
    """[shelf, period], at the list price."""
    lift: Array
    """[shelf, step]."""
    margin: Array
    """[shelf, step]: the price less what a leftover brings."""


class SearchRules(NamedTuple):
    """The buyer's rules, by group."""

    first_shelf: Numbers
    """With one more at the end, so that a group's shelves stop at the next group's first."""
    periods: Numbers
    """How many are left to sell in."""
    deepest_step: Numbers
    """Of the ladder. 0 allows no markdown."""
    first_period: Numbers
    """The earliest in which the price may change."""
    least_gap: Numbers
    """In periods, between two changes."""
    holding_cost: Array
    """Of one unit for one period."""
    step_cost: Array
    """What a change of price must earn to be made."""
    units_wanted: Array
    """The sales that reach the sell-through that is wanted."""
    shortfall_cost: Array
    """For each unit short of that."""


def sales_grid(sales_curve: SalesCurve, most_demand: Array) -> Array:
    """[shelf, point]: expected sales per unit of demand, at even steps of demand / (demand + stock) up to the most.

    That share runs from 0 to 1 for any demand, and puts most points where the stock begins to run short.
    """
    shares = np.arange(GRID + 1) / GRID
    shares = shares.clip(GRID_MARGIN, 1 - GRID_MARGIN)
    demand = sales_curve.stock[:, None] * shares / (1 - shares)
    # Only the points up to the one past the most demand are ever read. `expected_sold` skips a demand of 0.
    most_share = ratio(most_demand, most_demand + sales_curve.stock)
    is_within_reach = shares <= most_share[:, None] + 1.5 / GRID
    is_needed = is_within_reach & (most_demand[:, None] > 0)
    return ratio(expected_sold(sales_curve, demand * is_needed), demand)


@kernel
def best_paths(
    shelves: SearchShelves, groups: SearchRules, most_steps: int, incoming: IncomingStock, curve: SalesCurve
) -> Numbers:
    """[group, period]: the step. After a group's last period it stays. The last two arguments are by shelf."""
    most_periods = shelves.demand.shape[1]
    paths = np.zeros((len(groups.periods), most_periods), np.int64)
    for group in range(len(paths)):
        periods = groups.periods[group]
        if periods and groups.deepest_step[group]:
            paths[group, :periods] = _best_path(shelves, groups, group, most_steps, incoming, curve)
            paths[group, periods:] = paths[group, periods - 1]
    return paths


@kernel
def _best_path(
    shelves: SearchShelves, groups: SearchRules, group: int, most_steps: int, incoming: IncomingStock, curve: SalesCurve
) -> Numbers:
    """By period, one group's step. Each round tries every move on the best path so far."""
    best_path = np.zeros(groups.periods[group], np.int64)
    gets_more = incoming.units[groups.first_shelf[group] : groups.first_shelf[group + 1]].any()
    if gets_more:
        best = _earnings_with_deliveries(incoming, curve, best_path, shelves, groups, group)
    else:
        best = _earnings(best_path, shelves, groups, group)
    trial = best_path.copy()
    for _ in range(MOST_MOVES):
        path = best_path.copy()
        before = best
        for period in range(len(path)):
            for move in range(SOONER, groups.deepest_step[group] + 1):
                if move == path[period]:
                    continue
                _move(path, period, move, trial)
                steps = _steps_taken(trial, groups.first_period[group], groups.least_gap[group])
                if steps > most_steps:
                    continue
                if gets_more:
                    earnings = _earnings_with_deliveries(incoming, curve, trial, shelves, groups, group)
                else:
                    earnings = _earnings(trial, shelves, groups, group)
                earnings -= steps * groups.step_cost[group]
                if earnings > best + ROUNDING_ERROR * abs(best):
                    best = earnings
                    best_path[:] = trial
        if best == before:
            break
    return best_path


@kernel
def _move(path: Numbers, period: int, move: int, moved: Numbers) -> None:
    """Write to `moved` what a move at that period makes of the path.

    A move that is a step changes the other periods just enough that the path never goes back down.
    """
    last = len(path) - 1
    for other in range(last + 1):
        if other < period:
            moved[other] = path[other] if move < 0 else min(path[other], move)
        elif move == SOONER:
            moved[other] = path[min(other + 1, last)]
        elif move == LATER:
            moved[other] = path[other - 1] if other else 0
        else:
            moved[other] = max(path[other], move) if other > period else move


@kernel
def _steps_taken(path: Numbers, first_period: int, least_gap: int) -> float:
    """How often the price changes; infinite if a change comes too soon."""
    steps = 0.0
    earliest = first_period
    before = 0
    for period in range(len(path)):
        if path[period] != before:
            if period < earliest:
                return np.inf
            steps += 1
            earliest = period + least_gap
            before = path[period]
    return steps


@kernel
def _earnings(path: Numbers, shelves: SearchShelves, groups: SearchRules, group: int) -> float:
    """What a group earns on a path, less the cost of falling short of the sell-through that is wanted."""
    holding_cost = groups.holding_cost[group]
    earnings = 0.0
    all_sold = 0.0
    for shelf in range(groups.first_shelf[group], groups.first_shelf[group + 1]):
        stock = shelves.stock[shelf]
        demand = 0.0
        sold = 0.0
        for period in range(len(path)):
            step = path[period]
            demand += shelves.demand[shelf, period] * shelves.lift[shelf, step]
            keeps_price = period + 1 < len(path) and path[period + 1] == step
            if keeps_price and holding_cost == 0:
                continue  # The next period can be added up with this one.

            # Read the sales off the grid, between its two nearest points.
            place = GRID * demand / (demand + stock)
            point = min(int(place), GRID - 1)
            below = shelves.sales_rate[shelf, point]
            above = shelves.sales_rate[shelf, point + 1]
            sales_rate = below + (place - point) * (above - below)
            sold_by_end = min(demand * sales_rate, stock)

            earnings += shelves.margin[shelf, step] * (sold_by_end - sold)
            mean_stock = stock - (sold + sold_by_end) / 2
            earnings -= holding_cost * mean_stock
            sold = sold_by_end
        all_sold += sold
    return earnings - _cost_of_shortfall(all_sold, groups.units_wanted[group], groups.shortfall_cost[group])


@kernel
def _earnings_with_deliveries(
    incoming: IncomingStock, curve: SalesCurve, path: Numbers, shelves: SearchShelves, groups: SearchRules, group: int
) -> float:
    """The same for a group that gets deliveries. It leaves out the cost of holding them, which no path changes."""
    holding_cost = groups.holding_cost[group]
    earnings = 0.0
    all_sold = 0.0
    demand_so_far = np.zeros(len(path))
    for shelf in range(groups.first_shelf[group], groups.first_shelf[group + 1]):
        demand = 0.0
        for period in range(len(path)):
            demand += shelves.demand[shelf, period] * shelves.lift[shelf, path[period]]
            demand_so_far[period] = demand

        sold = 0.0
        for period, sold_by_end in enumerate(follow_shelf(incoming, curve, shelf, demand_so_far, False)):
            earnings += shelves.margin[shelf, path[period]] * (sold_by_end - sold)
            mean_stock = shelves.stock[shelf] - (sold + sold_by_end) / 2
            earnings -= holding_cost * mean_stock
            sold = sold_by_end
        all_sold += sold
    return earnings - _cost_of_shortfall(all_sold, groups.units_wanted[group], groups.shortfall_cost[group])


@kernel
def _cost_of_shortfall(sold: float, wanted: float, cost_per_unit: float) -> float:
    return cost_per_unit * max(wanted - sold, 0.0)
