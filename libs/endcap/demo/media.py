"""Simulated markets whose true return on each of five channels is known: years by day, then 91 days to forecast.

Each channel carries over geometrically and saturates along a Hill curve; one does nothing. Spend rises in the high
season, as real spend does. Sales also move with the weekday, the season, Black Friday, a drifting level, sunshine and
an exchange rate. The order of the random draws defines a seed's case.
"""

from collections.abc import Mapping
from datetime import date, timedelta

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from endcap.demo.case import LAST_DAY, Case, labels

OFFLINE = ("tv", "radio", "ooh")
CHANNELS = (*OFFLINE, "search", "display")
FORECAST_DAYS = 91


def effect(spend: np.ndarray, curve: Mapping[str, float]) -> np.ndarray:
    """The sales that a channel's daily spend brings."""
    carried = lfilter([1 - curve["decay"]], [1, -curve["decay"]], spend) ** curve["steepness"]
    return curve["ceiling"] * carried / (carried + curve["half"] ** curve["steepness"])


def black_friday(dates: pd.DatetimeIndex) -> np.ndarray:
    return ((dates.month == 11) & (dates.day_of_week == 4) & (dates.day >= 23) & (dates.day <= 29)).astype(float)


def simulate(
    seed: int = 0,
    markets: int = 8,
    days: int = 1096,
    noise: float = 0.06,
    drift: float = 0.002,
    *,
    last_day: date = LAST_DAY,
) -> Case:
    """The truth is the `channels`' curves and returns, and the `future`'s sales beside the best possible forecast.

    `noise` and `drift`, the level's daily step, are shares of base sales.
    """
    rng = np.random.default_rng(seed)
    dates = pd.date_range(end=last_day + timedelta(FORECAST_DAYS), periods=days + FORECAST_DAYS)
    each = {market: _market(rng, dates, noise, drift) for market in labels("M", markets)}
    spend, sales, factors, channels = (
        pd.concat(dict(zip(each, parts, strict=True)), names=["market", None]).reset_index("market")
        for parts in zip(*each.values(), strict=True)
    )
    past = sales.date <= last_day
    inputs = {"media_spend": spend, "market_sales": sales[past].drop(columns="best"), "market_factors": factors}
    return Case(inputs, {"channels": channels, "future": sales[~past]}, last_day)


def _market(rng: np.random.Generator, dates: pd.DatetimeIndex, noise: float, drift: float) -> tuple[pd.DataFrame, ...]:
    """One market's spend, sales, factors and true curves."""
    days = len(dates)
    year = 2 * np.pi * dates.day_of_year.to_numpy() / 365.25
    size = rng.lognormal(np.log(5e4), 0.8)
    season = 0.15 * np.sin(year + rng.uniform(0, 6.3)) + 0.06 * np.sin(2 * year + rng.uniform(0, 6.3))
    season += 0.04 * (dates.month.to_numpy() % 3 - 1)
    sunshine = np.clip(6 - 4 * np.cos(year) + rng.normal(0, 2.5, days), 0, None)
    eur_usd = 1.1 + np.cumsum(rng.normal(0, 0.003, days))
    level = np.cumsum(rng.normal(0, drift, days))
    weekday = rng.normal(0, 0.07, 7)[dates.day_of_week]
    calendar = 1 + season + weekday + 1.2 * black_friday(dates)
    known = size * (calendar + 0.01 * (sunshine - 6) - 0.3 * (eur_usd - 1.1))

    idle = rng.choice(CHANNELS)
    spend = []
    channels = []
    for name in CHANNELS:
        money, curve = _channel(rng, season, size, offline=name in OFFLINE, idle=name == idle)
        known = known + effect(money, curve)
        channels.append({"channel": name, **curve})
        impressions = (money * rng.uniform(50, 300)).round()
        spend.append(pd.DataFrame({"date": dates.date, "channel": name, "spend": money, "impressions": impressions}))
    observed = known + size * (level + noise * rng.standard_t(8, days))
    best = known + size * level[-FORECAST_DAYS - 1]
    sales = pd.DataFrame({"date": dates.date, "sales": observed.clip(0).round(2), "best": best})
    factors = pd.DataFrame({"date": dates.date, "sunshine": sunshine, "eur_usd": eur_usd})
    return pd.concat(spend), sales, factors.melt("date", var_name="factor"), pd.DataFrame(channels)


def _channel(
    rng: np.random.Generator, season: np.ndarray, size: float, *, offline: bool, idle: bool
) -> tuple[np.ndarray, dict[str, float]]:
    """Daily spend in flights of one to three weeks, and a curve that gives the past spend a drawn return."""
    days = len(season)
    past = slice(-FORECAST_DAYS)
    flight = np.arange(days) // rng.choice([7, 14, 21])
    on_air = rng.random(days)[flight] < (0.45 + season if offline else 0.95)
    money = on_air * rng.lognormal(0, 0.45, days)[flight] * rng.lognormal(0, 0.2, days) * np.exp(2 * season)
    money = (money / money.mean() * size * rng.uniform(0.015, 0.07)).round(2)
    curve = {
        "decay": rng.uniform(0.5, 0.9) if offline else rng.uniform(0, 0.4),
        "steepness": rng.uniform(0.8, 2.2),
        "half": money[on_air].mean() * rng.lognormal(0, 0.5),
        "ceiling": 1.0,
    }
    roi = 0.0 if idle else rng.lognormal(np.log(1.6), 0.6)
    spent = money[past].sum()
    curve["ceiling"] = roi * spent / effect(money, curve)[past].sum()
    return money, {"roi": roi, "spend": spent, **curve}
