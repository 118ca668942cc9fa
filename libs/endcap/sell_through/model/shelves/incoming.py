"""The sales of a shelf that gets more stock on the way.

    sales = what demand takes from the stock on hand, and then from what is left of it plus each delivery

Demand that meets an empty shelf before a delivery is lost. So sales no longer depend on the demand so far alone, as
they do in `sales`, and the stock is followed from period to period. The mean is taken over quantiles of one lognormal
multiplier of the whole path of demand.

Every `demand` here is all the demand from tomorrow to a period's end, and so is every result that is `sold`.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from endcap.running.compiled import kernel
from endcap.sell_through.model.common import Array, Numbers, ratio, sum_by
from endcap.sell_through.model.shelves.movements import MovementKind, Movements
from endcap.sell_through.model.shelves.sales import SalesCurve, expected_sold, units_sold

QUANTILES = 16
"""Enough for a mean within a percent of the closed form's, and few enough for the search to call it."""
_MIDPOINTS = ndtri((np.arange(QUANTILES) + 0.5) / QUANTILES)
_SCORES = _MIDPOINTS / _MIDPOINTS.std()
"""Equally likely values of a standard normal number. They are scaled, since midpoints miss the tails' variance."""


class IncomingStock(NamedTuple):
    """Arrays are [shelf, period]. The deliveries of one period count as one, on their mean day."""

    units: Array
    share_before: Array
    """The share of the period that passes before they are on sale."""

    @classmethod
    def of(cls, day: Numbers, units: Array, days: Numbers, period_days: Numbers, periods: int) -> "IncomingStock":
        """From a `day` and its `units` by [shelf, delivery]: what comes within each shelf's next so many `days`."""
        shelf, delivery = np.nonzero((units > 0) & (day <= days[:, None]))

        # From here on, by delivery. It is on sale from the start of its day, and the last period may be a short one.
        units = units[shelf, delivery]
        period, days_before = np.divmod(day[shelf, delivery] - 1, period_days[shelf])
        days_left = days[shelf] - period * period_days[shelf]
        share_before = days_before / np.minimum(period_days[shelf], days_left)

        cell = shelf * periods + period
        cells = len(days) * periods
        total = sum_by(cell, units, cells).reshape(-1, periods)
        weighted_share = sum_by(cell, units * share_before, cells).reshape(-1, periods)
        return cls(total, ratio(weighted_share, total))


def expected_deliveries(movements: Movements) -> tuple[Numbers, Array]:
    """[shelf, delivery]: the days and the units of the open orders, earliest first. Spare places hold no units."""
    rows = movements[MovementKind.INCOMING].sort_values(["shelf", "day"])
    shelf = rows.shelf.to_numpy()
    delivery = rows.groupby("shelf").cumcount().to_numpy()
    shape = (movements.shelves, delivery.max(initial=-1) + 1)
    day = np.zeros(shape, np.int64)
    units = np.zeros(shape)
    day[shelf, delivery] = rows.day
    units[shelf, delivery] = rows.units
    return day, units


def units_sold_with(incoming: IncomingStock, curve: SalesCurve, demand: Array) -> Array:
    """[shelf, period]: what exactly so much demand takes from the stock and the deliveries."""
    sold = units_sold(curve, demand)
    shelves = _with_deliveries(incoming)
    if len(shelves):
        sold[shelves] = _follow_each(incoming, curve, shelves, demand, is_certain=True)
    return sold


def expected_sold_with(incoming: IncomingStock, curve: SalesCurve, demand: Array) -> Array:
    """[shelf, period]: the mean of that, where demand is uncertain and has this mean."""
    sold = expected_sold(curve, demand)
    shelves = _with_deliveries(incoming)
    if len(shelves):
        sold[shelves] = _follow_each(incoming, curve, shelves, demand, is_certain=False)
    return sold


def idle_demand(incoming: IncomingStock, curve: SalesCurve, demand: Array) -> Array:
    """By shelf, `_idle_demand`. It is 0 without a delivery."""
    idle = np.zeros(len(demand))
    for shelf in _with_deliveries(incoming):
        idle[shelf] = _idle_demand(
            curve.stock[shelf], incoming.units[shelf], incoming.share_before[shelf], demand[shelf]
        )
    return idle


def _with_deliveries(incoming: IncomingStock) -> Numbers:
    return np.flatnonzero(incoming.units.any(axis=1))


@kernel
def _follow_each(
    incoming: IncomingStock, curve: SalesCurve, shelves: Numbers, demand: Array, is_certain: bool
) -> Array:
    """[one of `shelves`, period]: the sales."""
    sold = np.zeros((len(shelves), demand.shape[1]))
    for row, shelf in enumerate(shelves):
        sold[row] = follow_shelf(incoming, curve, shelf, demand[shelf], is_certain)
    return sold


@kernel
def follow_shelf(incoming: IncomingStock, curve: SalesCurve, shelf: int, demand: Array, is_certain: bool) -> Array:
    """By period, one shelf's sales: at exactly this demand if it `is_certain`, and else on average."""
    units = incoming.units[shelf]
    share_before = incoming.share_before[shelf]
    floors = curve.floors[shelf]
    multipliers = np.ones(1)
    active_demand = demand[-1] - _idle_demand(curve.stock[shelf], units, share_before, demand)
    if active_demand > 0 and not is_certain:
        multipliers = _lognormal_quantiles(curve.dispersion[shelf] / active_demand + curve.variance[shelf])

    sold = np.zeros(len(demand))
    for multiplier in multipliers:
        stock = curve.stock[shelf]
        supplied = stock
        demand_before = 0.0
        for period in range(len(demand)):
            in_period = multiplier * (demand[period] - demand_before)
            demand_before = demand[period]
            if units[period] > 0:
                early = in_period * share_before[period]
                stock = _stock_after(stock, early, floors, curve.few_left) + units[period]
                supplied += units[period]
                in_period -= early
            stock = _stock_after(stock, in_period, floors, curve.few_left)
            sold[period] += (supplied - stock) / len(multipliers)
    return sold


@kernel
def _stock_after(stock: float, demand: float, floors: Array, few_left: Array) -> float:
    """What so much demand leaves of a stock, as that falls through the bands of a `SalesCurve`."""
    for band in range(len(few_left) - 1, -1, -1):
        in_band = stock - floors[band]
        if in_band <= 0:
            continue
        wanted = demand * few_left[band]
        if wanted <= in_band:
            return stock - wanted
        demand -= in_band / few_left[band]
        stock = floors[band]
    return stock


@kernel
def _idle_demand(stock: float, units: Array, share_before: Array, demand: Array) -> float:
    """The demand whose noise has no effect on one shelf's sales, because the shelf runs out before a delivery anyway.

    That is none of the demand before the delivery where the stock just lasts, and all of it where half is lost. It
    rises evenly in between, so that the search finds no jump to gain from.
    """
    idle = 0.0
    demand_before = 0.0
    for period in range(len(demand)):
        if units[period] > 0:
            by_delivery = demand_before + share_before[period] * (demand[period] - demand_before)
            lost = by_delivery - stock
            idle = max(idle, min(2 * lost, by_delivery))
            stock += units[period]
        demand_before = demand[period]
    return idle


@kernel
def _lognormal_quantiles(variance: float) -> Array:
    """Equally likely values of a lognormal multiplier with this variance. Their mean is exactly 1."""
    deviation = math.sqrt(math.log1p(variance))
    quantiles = np.exp(deviation * _SCORES)
    return quantiles / quantiles.mean()
