"""Simulated weekly markets that grow, and whose sales peak in the autumn.

The season multiplies the baseline and the advertising. Budgets are planned for it and grow with the business, but they
do not follow its weekly ups and downs. A channel's effect is the square root of its stock, which is no Hill curve.
"""

from collections.abc import Callable
from datetime import timedelta

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from endcap.demo.case import LAST_DAY, Case, labels

DECAYS = {"display": 0.25, "search": 0.15, "tv": 0.55}
"""The share of a channel's stock that is left a week later."""


def simulate(seed: int = 0, markets: int = 6, days: int = 1092, growth: float = 0.25, noise: float = 0.02) -> Case:
    """`growth` is that of a year. The truth is the `channels`' returns, and the `weeks`' parts of their sales."""
    rng = np.random.default_rng(seed)
    dates = pd.date_range(end=LAST_DAY - timedelta(6), periods=days // 7, freq="7D")
    size = (1 + growth) ** (np.arange(len(dates)) / 52)
    sales = []
    weeks = []
    for market in labels("M", markets):
        peak_day = rng.uniform(290, 350)  # Of the year: mid-October to mid-December.
        angle = 2 * np.pi * (dates.day_of_year.to_numpy() - peak_day) / 365.25
        season = 1 + 0.7 * np.exp(7 * (np.cos(angle) - 1))
        baseline = rng.lognormal(np.log(2e5), 0.5) * size * season
        total = baseline.copy()
        for channel, share in _spend_shares(rng, len(dates)).items():
            spend = (share * baseline).round(2)
            roi = rng.lognormal(np.log(1.5), 0.5)
            effect = _effect(spend, channel)
            # Scaled so that all the channel's sales, over all its spend, are its return.
            strength = season * roi * spend.sum() / (season * effect).sum()
            total += strength * effect
            columns = {"market": market, "date": dates.date, "channel": channel, "spend": spend}
            weeks.append(pd.DataFrame(columns | {"strength": strength, "roi": roi}))
        noisy = total * rng.lognormal(0, noise, len(dates))
        sales.append(pd.DataFrame({"market": market, "date": dates.date, "sales": noisy.round(2)}))

    by_week = pd.concat(weeks)
    channels = by_week.groupby(["market", "channel"], as_index=False).agg({"spend": "sum", "roi": "first"})
    inputs = {"market_sales": pd.concat(sales), "media_spend": by_week.drop(columns=["strength", "roi"])}
    return Case(inputs, {"channels": channels, "weeks": by_week}, LAST_DAY)


def yearly_sales(weeks: pd.DataFrame) -> Callable[[str, str, float], float]:
    """The true sales of a market's channel in its last 52 weeks, at a multiple of its spend."""
    years = {key: rows.tail(52) for key, rows in weeks.groupby(["market", "channel"])}

    def sales(market: str, channel: str, multiple: float) -> float:
        year = years[market, channel]
        return year.strength.to_numpy() @ _effect(multiple * year.spend.to_numpy(), channel)

    return sales


def _spend_shares(rng: np.random.Generator, weeks: int) -> dict[str, np.ndarray]:
    """Of the baseline: display is set by the month, search is nearly steady, and tv runs in flights of two weeks."""
    week = np.arange(weeks)
    by_month = rng.lognormal(0, 0.5, weeks)
    by_week = rng.lognormal(0, 0.15, weeks)
    is_on_air = rng.random(weeks) < 0.4
    by_flight = is_on_air * rng.lognormal(0, 0.3, weeks)
    return {
        "display": 0.015 * by_month[week // 4],
        "search": 0.03 * by_week,
        "tv": 0.06 * by_flight[week // 2],
    }


def _effect(spend: np.ndarray, channel: str) -> np.ndarray:
    decay = DECAYS[channel]
    stock = lfilter([1 - decay], [1, -decay], spend)
    return np.sqrt(stock)
