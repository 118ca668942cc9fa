"""Kaplan-Meier and exponential curves for many products or categories at once.

Time is days on offer: a spell at ages start <= age < stop is at risk on the days start < day <= stop. The bands are
Greenwood's on the log-log scale, as in lifelines.
"""

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

Z_95 = ndtri(0.975)


def life_table(item: pd.Series | np.ndarray, spells: pd.DataFrame) -> pd.DataFrame:
    """By numbered item and day: the sales, and by how many the units on offer change after it. Such tables add up."""
    span = spells.stop.to_numpy().max(initial=0) + 1
    offset = np.asarray(item, np.int64) * span
    keys, row = np.unique(np.concatenate([offset + spells.start, offset + spells.stop]), return_inverse=True)
    enters, leaves = np.split(row, 2)
    change = np.bincount(enters, minlength=len(keys)) - np.bincount(leaves, minlength=len(keys))
    sold = np.bincount(leaves[spells.sold.to_numpy()], minlength=len(keys))
    return pd.DataFrame({"item": keys // span, "day": keys % span, "change": change, "sold": sold})


def survival_curves(life: pd.DataFrame) -> pd.DataFrame:
    """From a life table in the order of item and day, a row for each day with a sale and for each item's last day."""
    # Every unit that enters also leaves, so the running total is back at zero when the next item begins.
    life = life.assign(at_risk=life.change.cumsum() - life.change)
    exponential = _exponential(life)
    steps = life[(life.sold > 0) | (life["item"] != life["item"].shift(-1))]
    curves = _kaplan_meier(steps.drop(columns="change")).join(exponential, on="item")
    smooth = np.exp(-curves.exponential_rate * curves.day)
    item = curves["item"]
    halved = curves.day.where(curves.survival <= 0.5 + 1e-12)
    return curves.assign(
        median_days=halved.groupby(item).transform("min"),
        exponential_survival=smooth,
        exponential_gap=(curves.survival - smooth).abs().groupby(item).transform("max"),
    )


def survival_on(curves: pd.DataFrame, item: pd.Series, day: pd.Series) -> np.ndarray:
    """Read the Kaplan-Meier steps off. A curve is 1 before its first step and level after its last."""
    asked = pd.DataFrame({"item": item.to_numpy(np.int64), "day": day.to_numpy(np.int64)}).sort_values("day")
    found = pd.merge_asof(asked, curves[["item", "day", "survival"]].sort_values("day"), on="day", by="item")
    return found.survival.fillna(1.0).to_numpy()[np.argsort(asked.index)]


def _kaplan_meier(steps: pd.DataFrame) -> pd.DataFrame:
    item, unsold = steps["item"], steps.at_risk - steps.sold
    survival = (unsold / steps.at_risk).groupby(item).cumprod()
    greenwood = (steps.sold / (steps.at_risk * unsold)).where(unsold > 0, 0.0).groupby(item).cumsum()
    spread = np.exp(Z_95 * np.sqrt(greenwood) / -np.log(survival.where(survival.between(0, 1, "neither")))).fillna(1.0)
    return steps.assign(survival=survival, low=survival**spread, high=survival ** (1 / spread))


def _exponential(life: pd.DataFrame) -> pd.DataFrame:
    """Per item the rate, and the Cochran-Armitage test for a trend in the daily chance of a sale."""
    length = life.day.diff().fillna(0)
    days, middle = life.at_risk * length, life.day - (length - 1) / 2
    moments = {
        "sold": life.sold,
        "sold_age": life.sold * life.day,
        "days": days,
        "age": days * middle,
        "age_squared": days * (middle**2 + (length**2 - 1) / 12),
    }
    total = pd.DataFrame(moments).groupby(life["item"]).sum()
    rate = total.sold / total.days
    variance = rate * (1 - rate) * (total.age_squared - total.age**2 / total.days)
    trend = (total.sold_age - rate * total.age) / np.sqrt(variance.where(variance > 1e-9))
    return pd.DataFrame(
        {
            "exponential_rate": rate,
            "exponential_median_days": np.log(2) / rate.where(rate > 0),
            "exponential_p_value": 2 * ndtr(-trend.abs()),
        }
    )
