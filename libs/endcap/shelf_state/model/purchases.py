"""A day's sales as a number of purchases, and the chance of each number.

    purchases = units / size of a purchase          ~ negative binomial(mean, shape)
    P(n | the shelf ran out that day) = P(demand ≥ n) / mean,  for n ≥ 1

The second line holds if the stock that was left is as likely to be any number as another (the equilibrium
distribution of renewal theory; Cox 1962). The size is read from the sales, so no answer depends on their unit.
Chances are looked up in tables, since each day needs them at a dozen means.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import digamma

from endcap.shelf_state.model.calendar import HOURS
from endcap.shelf_state.model.shelves import Shelves

MOST_USUAL_PURCHASES = 30  # A faster product is counted in larger lots, which loses nothing.
MOST_PURCHASES = 255
# A purchase is taken to be at least this share of the variance over the mean; the rest is the swing of the whole day.
LEAST_SIZE = 1 / 4

SHAPES = np.geomspace(0.2, 50, 17)
"""The negative binomial's shapes in the tables: the variance is mean + mean² / shape."""
STEPS_PER_DOUBLING = 8
LEAST_LOG2_MEAN = -14
MOST_LOG2_MEAN = 9
MEANS = np.exp2(np.arange(LEAST_LOG2_MEAN, MOST_LOG2_MEAN, 1 / STEPS_PER_DOUBLING))
"""The means in the tables. They are evenly spaced in logs, so that multiplying a mean is adding to its place."""
LEAST_CHANCE = 1e-12


class PurchaseTables(NamedTuple):
    """Each is shapes by purchases by means."""

    stocked: np.ndarray
    """The chance of so many purchases from a shelf that is stocked all day."""
    sold_out: np.ndarray
    """The same from a shelf that ran out that day."""
    unmet: np.ndarray
    """The purchases that a shelf is expected to have missed, if it ran out after so many."""


@cache
def purchase_tables() -> PurchaseTables:
    """Built once in each process, on first use."""
    shape = SHAPES[:, None, None]
    count = np.arange(MOST_PURCHASES + 1)[:, None]
    success = MEANS / (MEANS + shape)

    # Each chance follows from the one before: P(n + 1) = P(n) · success · (shape + n) / (n + 1).
    factors = success * (shape + count - 1) / np.maximum(count, 1)
    factors[:, :1] = (1 - success) ** shape
    exactly = np.cumprod(factors, axis=1)
    at_least = np.maximum(1 - np.cumsum(exactly, axis=1) + exactly, exactly)
    exactly[:, -1] = at_least[:, -1]  # The last count stands for all greater ones.

    sold_out = at_least / MEANS * (count > 0)
    met = np.cumsum(at_least * (count > 0), axis=1)  # E[min(demand, n)]
    unmet = np.clip((MEANS - met) / np.maximum(at_least, 1e-6), 0, MEANS)
    return PurchaseTables(*(np.maximum(table, LEAST_CHANCE).astype(np.float32) for table in (exactly, sold_out, unmet)))


def mean_index(mean: np.ndarray) -> np.ndarray:
    """The place of the nearest of the `MEANS`."""
    log_mean = np.log2(np.maximum(mean, np.float32(MEANS[0])))
    place = (log_mean - LEAST_LOG2_MEAN) * STEPS_PER_DOUBLING
    return np.minimum(place + 0.5, len(MEANS) - 1).astype(np.int16)


def count_purchases(shelves: Shelves, selling: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The purchases by series and day, and by series the mean units of one. `selling` marks the days to learn from.

    The smallest day's sales are one purchase, where the product is slow enough to have such days. For a fast product
    the swings from day to day tell: with Poisson arrivals, the variance over the mean is the size of a purchase.
    Till times, where there are any, show when purchases are larger than either says.
    """
    units = shelves.units * shelves.sold
    smallest = _smallest_day(shelves, units)
    # From here on all is in multiples of the smallest day, so that even the rounding is the same in any unit.
    amounts = np.round(units / smallest[:, None], 3)

    dispersion = _variance_over_mean(shelves, amounts, selling)
    size = np.clip(1, LEAST_SIZE * dispersion, dispersion)
    selling_days = selling.sum(axis=1, dtype=np.float32)
    usual = (amounts * selling).sum(axis=1) / np.maximum(selling_days, 1)
    size = np.maximum(size, usual / MOST_USUAL_PURCHASES)
    size = np.maximum(size, _size_by_hours(shelves, amounts))

    purchases = np.rint(amounts / size[:, None])
    purchases = np.clip(purchases, 1, MOST_PURCHASES) * shelves.sold

    # One more purchase of that size keeps a series without sales from having none.
    mean_size = (amounts.sum(axis=1) + size) / (purchases.sum(axis=1) + 1)
    return purchases, mean_size * smallest


def _size_by_hours(shelves: Shelves, amounts: np.ndarray) -> np.ndarray:
    """By series, over its product: the size of a purchase as the till times show it; 0 without them.

    Purchases fall into hours as balls into bins. So if h of a day's H hours have a sale, there were about
    -H · log(1 - h / H) of them (linear counting; Whang and others 1990).
    """
    series, day = np.nonzero(shelves.hours)
    hours_with_sales = np.bitwise_count(shelves.hours[series, day])
    # Busy hours take more than their share, so a store has in effect fewer hours than it is open.
    shares = shelves.calendar.hour_shares.mean(axis=1)
    store_hours = 1 / np.maximum((shares**2).sum(axis=1), 1 / HOURS)
    hours = np.maximum(store_hours[shelves.store[series]], hours_with_sales)
    # This form of the logarithm counts one hour as one purchase exactly, and stays finite for a full day.
    purchases = hours * (digamma(hours + 1) - digamma(hours - hours_with_sales + 1))

    def total(values: np.ndarray) -> np.ndarray:
        return shelves.per_product(np.bincount(series, values, shelves.shape[0]))

    return total(amounts[series, day]) / np.maximum(total(purchases), 1)


def _smallest_day(shelves: Shelves, units: np.ndarray) -> np.ndarray:
    """By series: the least that its product sold on a day with a sale, in any store; 1 if it never sold."""
    in_store = np.where(shelves.sold, units, np.inf).min(axis=1)
    anywhere = shelves.per_product(in_store, np.minimum)
    return np.where(np.isfinite(anywhere), anywhere, np.float32(1))


def _variance_over_mean(shelves: Shelves, amounts: np.ndarray, selling: np.ndarray) -> np.ndarray:
    """By series, over its product. Neighbouring days share their level, so their difference shows the swing alone."""
    pairs = selling[:, 1:] & selling[:, :-1]
    swings = shelves.product_total(np.diff(amounts) ** 2 * pairs)
    totals = shelves.product_total((amounts[:, 1:] + amounts[:, :-1]) * pairs)
    return (swings + 1) / (totals + 1)
