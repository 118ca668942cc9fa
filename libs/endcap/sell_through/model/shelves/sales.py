"""From demand to sales: a shelf cannot sell more than it holds, and sells worse once few are left.

In a band of stock whose multiplier is m, it takes 1 / m units of demand to sell one unit. So sales are a broken line
in all the demand so far, however that was spread over time, and the line is a weighted sum of min(demand, limit). Each
such term has a closed mean where demand is lognormal (the limited expected value; Klugman, Panjer and Willmot, "Loss
Models").
"""

import math
from typing import NamedTuple

import numpy as np

from endcap.running.compiled import kernel
from endcap.sell_through.model.common import Array


class SalesCurve(NamedTuple):
    """What turns the demand of some shelves into sales."""

    stock: Array
    """By shelf."""
    floors: Array
    """[shelf, band]: the stock at which the band ends. The first band's is 0."""
    few_left: Array
    """By band, its multiplier."""
    dispersion: Array
    """By shelf."""
    variance: Array
    """By shelf. Demand has the variance dispersion x mean + variance x mean squared."""


def units_sold(sales_curve: SalesCurve, demand: Array) -> Array:
    """[shelf, case]: what exactly so much demand takes from the stock."""
    sold = np.zeros_like(demand)
    # The stock falls through the bands, from the fullest to the last.
    for band in reversed(range(len(sales_curve.few_left))):
        multiplier = sales_curve.few_left[band]
        above_floor = sales_curve.stock - sales_curve.floors[:, band]
        in_band = (above_floor[:, None] - sold).clip(min=0)
        taken = np.minimum(in_band, demand * multiplier)
        sold += taken
        demand = (demand - taken / multiplier).clip(min=0)
    return sold


@kernel
def expected_sold(sales_curve: SalesCurve, demand: Array) -> Array:
    """[shelf, case]: the mean of that, where demand is uncertain and has this mean."""
    sold = np.zeros_like(demand)
    stock, floors, few_left, dispersion, variance = sales_curve
    for shelf in range(len(stock)):
        for case in range(demand.shape[1]):
            mean = demand[shelf, case]
            if not mean > 0:
                continue
            relative_variance = dispersion[shelf] / mean + variance[shelf]
            deviation = math.sqrt(math.log1p(relative_variance))  # Of the log of demand.
            limit = 0.0  # The demand that takes the stock down to the band's floor.
            left = stock[shelf]
            for band in range(len(few_left) - 1, -1, -1):
                floor = floors[shelf, band]
                if left <= floor:
                    continue
                limit += (left - floor) / few_left[band]
                left = floor
                # Past that limit, the line's slope falls to the next band's multiplier, or to 0 on an empty shelf.
                next_multiplier = few_left[band - 1] if left > 0 else 0.0
                weight = few_left[band] - next_multiplier
                if weight > 0:
                    sold[shelf, case] += weight * _limited_mean(mean, deviation, limit)
            sold[shelf, case] = min(sold[shelf, case], stock[shelf])
    return sold


@kernel
def _limited_mean(mean: float, deviation: float, limit: float) -> float:
    """The mean of min(X, limit), for a lognormal X with this mean and this standard deviation of its log."""
    distance = math.log(limit / mean) / deviation
    share_of_mean_below = _normal_tail(-(distance - deviation / 2))
    chance_above = _normal_tail(distance + deviation / 2)
    return mean * share_of_mean_below + limit * chance_above


@kernel
def _normal_tail(score: float) -> float:
    """The chance that a standard normal number lies above the score."""
    return 0.5 * math.erfc(score / math.sqrt(2))
