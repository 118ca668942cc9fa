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


def simulate(seed: int = 0, markets: int = 6, days: int = 1092, growth: float = 0.25, noise: float = 0.02) -> Case:
    """`growth` is that of a year. The truth is the `channels`' returns, and the `weeks`' parts of their sales."""
    rng = np.random.default_rng(seed)
    dates = pd.date_range(end=LAST_DAY - timedelta(6), periods=days // 7, freq="7D")
    size = (1 + growth) ** (np.arange(len(dates)) / 52)
    sales = []
    weeks = []
    for market in labels("M", markets):
        angle = 2 * np.pi * (dates.day_of_year.to_numpy() - rng.uniform(290, 350)) / 365.25
        season = 1 + 0.7 * np.exp(7 * (np.cos(angle) - 1))
        baseline = rng.lognormal(np.log(2e5), 0.5) * size * season
        total = baseline.copy()
        for channel, share in _spend_shares(rng, len(dates)).items():
            spend = (share * baseline).round(2)
            roi = rng.lognormal(np.log(1.5), 0.5)
            strength = season * roi * spend.sum() / (season * _effect(spend, channel)).sum()
            total += strength * _effect(spend, channel)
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
    return {
        "display": 0.015 * rng.lognormal(0, 0.5, weeks)[week // 4],
        "search": 0.03 * rng.lognormal(0, 0.15, weeks),
        "tv": 0.06 * ((rng.random(weeks) < 0.4) * rng.lognormal(0, 0.3, weeks))[week // 2],
    }


def _effect(spend: np.ndarray, channel: str) -> np.ndarray:
    decay = DECAYS[channel]
    return np.sqrt(lfilter([1 - decay], [1, -decay], spend))
