"""Kaplan-Meier and exponential curves for many products or categories at once.

    survival = the product, over the days so far, of 1 - sold / at risk    (Kaplan and Meier, 1958)

Time is days on offer: a spell at ages start <= age < stop is at risk on the days start < day <= stop. The bands are
Greenwood's on the log-log scale, as in lifelines. That library fits one curve at a time, which is far slower.
"""

import math

import numpy as np
import pandas as pd

from endcap.sell_through.model.common import DAY_KEYS, ROUNDING_ERROR

Z_95 = 1.959963984540054
"""The middle 95% of a normal distribution lie within this many standard deviations of its mean."""
HALF = 0.5 + 1e-12
"""A product of fractions can just miss a half."""
DENSE_KEYS = 16
"""Ticking keys off in a table beats sorting them, while the table has at most so many places for each."""


def life_table(item: pd.Series | np.ndarray, spells: pd.DataFrame) -> pd.DataFrame:
    """By numbered item and day: the sales, and by how many the units on offer change after it. Such tables add up."""
    start = spells.start.to_numpy()
    stop = spells.stop.to_numpy()
    # One number stands for an item and a day.
    span = stop.max(initial=0) + 1
    offset = np.asarray(item, np.int64) * span
    both_ends = np.append(offset + start, offset + stop)
    keys, row = _numbered(both_ends)
    enters, leaves = np.split(row, 2)  # By spell, its two rows of the table.

    rows = len(keys)
    entering = np.bincount(enters, minlength=rows)
    leaving = np.bincount(leaves, minlength=rows)
    is_sale = spells.sold.to_numpy()
    columns = {
        "item": keys // span,
        "day": keys % span,
        "change": entering - leaving,
        "sold": np.bincount(leaves[is_sale], minlength=rows),
    }
    return pd.DataFrame(columns)


def _numbered(keys: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct keys in order, and each key's place among them. No key is negative."""
    possible = keys.max(initial=0) + 1
    if possible > DENSE_KEYS * len(keys):
        return np.unique(keys, return_inverse=True)
    is_used = np.zeros(possible, bool)
    is_used[keys] = True
    distinct = np.flatnonzero(is_used)
    place = np.empty(possible, np.int32)
    place[distinct] = np.arange(len(distinct))
    return distinct, place[keys]


def survival_curves(life: pd.DataFrame) -> pd.DataFrame:
    """From a life table in the order of item and day, a row for each day with a sale and for each item's last day."""
    curves = _with_bands(kaplan_meier(life))
    item = curves["item"]
    exponential = _exponential(life).loc[item].set_axis(curves.index)
    exponential_survival = np.exp(-exponential.exponential_rate * curves.day)
    day_if_half_sold = curves.day.where(curves.survival <= HALF)
    gap = (curves.survival - exponential_survival).abs()
    return pd.concat([curves, exponential], axis=1).assign(
        median_days=day_if_half_sold.groupby(item).transform("min"),
        exponential_survival=exponential_survival,
        exponential_gap=gap.groupby(item).transform("max"),
    )


def kaplan_meier(life: pd.DataFrame) -> pd.DataFrame:
    """The same rows, with only item, day, sold, at_risk and survival."""
    is_last_day = ~life["item"].duplicated(keep="last")
    is_step = (life.sold > 0) | is_last_day
    steps = life[["item", "day", "sold"]].assign(at_risk=_at_risk(life))
    steps = steps[is_step].reset_index(drop=True)
    share_unsold = (steps.at_risk - steps.sold) / steps.at_risk
    survival = share_unsold.groupby(steps["item"]).cumprod()
    return steps.assign(survival=survival)


def survival_on(curves: pd.DataFrame, item: np.ndarray, day: np.ndarray) -> np.ndarray:
    """Read numbered items' Kaplan-Meier steps off. A curve is 1 before its first step and level after its last."""
    items = curves["item"].to_numpy()
    keys = items * DAY_KEYS + curves.day.to_numpy()
    wanted = item * DAY_KEYS + day
    step = np.searchsorted(keys, wanted, side="right") - 1
    is_own_step = (step >= 0) & (items[step] == item)
    return np.where(is_own_step, curves.survival.to_numpy()[step], 1.0)


def _at_risk(life: pd.DataFrame) -> np.ndarray:
    """Every unit that enters also leaves, so the running total is back at zero when the next item begins."""
    change = life.change.to_numpy()
    return change.cumsum() - change


def _with_bands(steps: pd.DataFrame) -> pd.DataFrame:
    """Add the 95% band: the survival raised to a power, which is symmetric on the log-log scale."""
    sold = steps.sold.to_numpy()
    at_risk = steps.at_risk.to_numpy()
    survival = steps.survival.to_numpy()
    with np.errstate(divide="ignore", invalid="ignore"):  # At 0 and at 1 a band has no width.
        unsold = at_risk - sold
        terms = np.where(unsold > 0, sold / (at_risk * unsold), 0)
        greenwood = pd.Series(terms).groupby(steps["item"]).cumsum()  # The variance of the survival's log.
        margin = Z_95 * np.sqrt(greenwood.to_numpy())
        power = np.exp(margin / -np.log(survival))
    has_width = (survival > 0) & (survival < 1)
    power = np.where(has_width, power, 1)
    return steps.assign(
        low=survival**power,
        high=survival ** (1 / power),
    )


def _exponential(life: pd.DataFrame) -> pd.DataFrame:
    """Per item the rate, and the Cochran-Armitage test for a trend in the daily chance of a sale.

    The rate is the sales over the days that all units spent on offer.
    """
    number, items = pd.factorize(life["item"])
    day = life.day.to_numpy()
    sold = life.sold.to_numpy()

    def total(values: np.ndarray) -> np.ndarray:
        return np.bincount(number, values)

    # A row stands for the days since the row before. Their ages have this mean and this variance.
    length = np.diff(day, prepend=0)
    middle = day - (length - 1) / 2
    spread = (length**2 - 1) / 12

    # By item, summed over all days of all units: 1, the age, and its square.
    exposure = _at_risk(life) * length
    days = total(exposure)
    age = total(exposure * middle)
    age_squared = total(exposure * (middle**2 + spread))

    rate = total(sold) / days

    # The test asks whether the sales came at other ages than a constant rate would have them.
    excess_age = total(sold * day) - rate * age
    squares_about_mean_age = age_squared - age**2 / days
    variance = rate * (1 - rate) * squares_about_mean_age
    variance = np.where(variance > ROUNDING_ERROR, variance, np.nan)
    trend = excess_age / np.sqrt(variance)
    # Not scipy's, whose import takes longer than all of these curves.
    both_tails = [math.erfc(z) for z in np.abs(trend) / math.sqrt(2)]
    rate_if_any = np.where(rate > 0, rate, np.nan)
    columns = {
        "exponential_rate": rate,
        "exponential_median_days": np.log(2) / rate_if_any,
        "exponential_p_value": both_tails,
    }
    return pd.DataFrame(columns, items)
