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

from endcap.shelf_state.model.calendar import HOURS
from endcap.shelf_state.model.grids import where_true
from endcap.shelf_state.model.shelves import Shelves

MOST_USUAL_PURCHASES = 30  # A faster product is counted in larger lots, which loses nothing.
MOST_PURCHASES = 255  # A day's count fits one byte.
# A purchase is taken to be at least this share of the variance over the mean; the rest is the swing of the whole day.
LEAST_SIZE = 1 / 4

SHAPES = np.geomspace(0.2, 50, 17)
"""The negative binomial's shapes in the tables: the variance is mean + mean² / shape."""
STEPS_PER_DOUBLING = 8
LEAST_LOG2_MEAN = -14
MOST_LOG2_MEAN = 9
MEANS = np.exp2(np.arange(LEAST_LOG2_MEAN, MOST_LOG2_MEAN, 1 / STEPS_PER_DOUBLING))
"""The means in the tables. They are evenly spaced in logs, so that multiplying a mean is adding to its place."""
LAST_MEAN = len(MEANS) - 1
LEAST_CHANCE = 1e-12  # No count is impossible, or one odd day could rule out every level.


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
    count = np.arange(MOST_PURCHASES + 1)[:, None]
    exactly = _negative_binomial(count)

    # The floor holds where rounding has eaten the far tail.
    at_most = np.cumsum(exactly, axis=1)
    at_least = np.maximum(1 - at_most + exactly, exactly)
    exactly[:, -1] = at_least[:, -1]  # The last count stands for all greater ones.

    any_sold = count > 0
    sold_out = at_least / MEANS * any_sold
    met = np.cumsum(at_least * any_sold, axis=1)  # E[min(demand, n)]
    unmet = (MEANS - met) / np.maximum(at_least, 1e-6)  # E[demand - n | demand ≥ n]
    unmet = np.clip(unmet, 0, MEANS)
    return PurchaseTables(
        stocked=_as_table(exactly),
        sold_out=_as_table(sold_out),
        unmet=_as_table(unmet),
    )


def _negative_binomial(count: np.ndarray) -> np.ndarray:
    """Shapes by purchases by means: the chance of each `count`, which is a column of 0, 1, 2 and so on."""
    shape = SHAPES[:, None, None]
    success = MEANS / (MEANS + shape)
    # Each chance follows from the one before: P(n) = P(n - 1) · success · (shape + n - 1) / n.
    factors = success * (shape + count - 1) / np.maximum(count, 1)
    factors[:, :1] = (1 - success) ** shape
    return np.cumprod(factors, axis=1)


def _as_table(values: np.ndarray) -> np.ndarray:
    return np.maximum(values, LEAST_CHANCE).astype(np.float32)


def mean_index(mean: np.ndarray) -> np.ndarray:
    """The place of the nearest of the `MEANS`."""
    least_mean = np.float32(MEANS[0])
    log_mean = np.log2(np.maximum(mean, least_mean))
    place = (log_mean - LEAST_LOG2_MEAN) * STEPS_PER_DOUBLING
    place += 0.5  # The cast rounds down.
    return np.minimum(place, LAST_MEAN).astype(np.int16)


def index_steps(multiples: np.ndarray) -> np.ndarray:
    """How many places among the `MEANS` a mean moves when it is multiplied by each of these."""
    steps = np.log2(multiples) * STEPS_PER_DOUBLING
    return np.rint(steps).astype(np.int16)


def count_purchases(shelves: Shelves, selling: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The purchases by series and day, and by series the mean units of one. `selling` marks the days to learn from."""
    units = shelves.units * shelves.sold
    smallest = _smallest_day(shelves, units)
    # From here on all is in multiples of the smallest day, so that even the rounding is the same in any unit.
    amounts = np.round(units / smallest[:, None], 3)
    size = _purchase_size(shelves, amounts, selling)

    purchases = np.rint(amounts / size[:, None])
    purchases = np.clip(purchases, 1, MOST_PURCHASES)
    purchases *= shelves.sold

    # One more purchase of that size keeps a series without sales from having none.
    total_amount = amounts.sum(axis=1) + size
    total_purchases = purchases.sum(axis=1) + 1
    mean_size = total_amount / total_purchases
    return purchases, mean_size * smallest


def _purchase_size(shelves: Shelves, amounts: np.ndarray, selling: np.ndarray) -> np.ndarray:
    """By series: the size of a purchase, in multiples of the product's smallest day as the `amounts` are.

    The smallest day's sales are one purchase, where the product is slow enough to have such days. For a fast product
    the swings from day to day tell: with Poisson arrivals, the variance over the mean is the size of a purchase.
    Till times, where there are any, show when purchases are larger than either says.
    """
    dispersion = _variance_over_mean(shelves, amounts, selling)
    size = np.clip(np.float32(1), LEAST_SIZE * dispersion, dispersion)

    selling_days = selling.sum(axis=1, dtype=np.float32)
    amount_while_selling = (amounts * selling).sum(axis=1)
    usual_amount = amount_while_selling / np.maximum(selling_days, 1)
    size = np.maximum(size, usual_amount / MOST_USUAL_PURCHASES)
    return np.maximum(size, _size_by_hours(shelves, amounts))


def _size_by_hours(shelves: Shelves, amounts: np.ndarray) -> np.ndarray:
    """By series, over its product: the size of a purchase as the till times show it; 0 without them.

    Purchases fall into hours as balls into bins. So if h of a day's H hours have a sale, there were about
    -H · log(1 - h / H) of them (linear counting; Whang and others 1990).
    """
    series, day = where_true(shelves.hours > 0)
    if not len(series):
        return np.zeros(shelves.shape[0], np.float32)
    from scipy.special import digamma  # Slow to load, and needed only with till times.

    hours_with_sales = np.bitwise_count(shelves.hours[series, day])

    # Busy hours take more than their share, so a store has in effect fewer hours than it is open.
    shares = shelves.calendar.hour_shares.mean(axis=1)  # stores by hours
    same_hour_chance = (shares**2).sum(axis=1)
    store_hours = 1 / np.maximum(same_hour_chance, 1 / HOURS)
    store = shelves.store[series]
    hours = np.maximum(store_hours[store], hours_with_sales)

    # This form of the logarithm counts one hour as one purchase exactly, and stays finite for a full day.
    silent_hours = hours - hours_with_sales
    purchases = hours * (digamma(hours + 1) - digamma(silent_hours + 1))

    def product_total(by_timed_day: np.ndarray) -> np.ndarray:
        by_series = np.bincount(series, by_timed_day, shelves.shape[0])
        return shelves.per_product(by_series)

    total_amount = product_total(amounts[series, day])
    total_purchases = product_total(purchases)
    return total_amount / np.maximum(total_purchases, 1)


def _smallest_day(shelves: Shelves, units: np.ndarray) -> np.ndarray:
    """By series: the least that its product sold on a day with a sale, in any store; 1 if it never sold."""
    in_store = np.where(shelves.sold, units, np.inf).min(axis=1)
    anywhere = shelves.per_product(in_store, np.minimum)
    anywhere[np.isinf(anywhere)] = 1
    return anywhere


def _variance_over_mean(shelves: Shelves, amounts: np.ndarray, selling: np.ndarray) -> np.ndarray:
    """By series, over its product. Neighbouring days share their level, so their difference shows the swing alone."""
    today = amounts[:, 1:]
    day_before = amounts[:, :-1]
    both_selling = selling[:, 1:] & selling[:, :-1]
    swings = shelves.product_total((today - day_before) ** 2 * both_selling)
    totals = shelves.product_total((today + day_before) * both_selling)
    return (swings + 1) / (totals + 1)
