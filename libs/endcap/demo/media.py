"""Simulated markets whose true return on each of five channels is known: years by day, then 91 days to forecast.

Each channel carries over geometrically and saturates along a Hill curve; one does nothing. Spend rises in the high
season, as real spend does. Sales also move with the weekday, the season, Black Friday, a drifting level, sunshine and
an exchange rate. The order of the random draws defines a seed's case.
"""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from endcap.demo.case import LAST_DAY, Case, labels

OFFLINE = ("tv", "radio", "ooh")
CHANNELS = (*OFFLINE, "search", "display")
FORECAST_DAYS = 91
_USUAL_SUNSHINE = 6
"""Hours a day."""
_FIRST_EUR_USD = 1.1


class _MarketTables(NamedTuple):
    """One market's rows, or those of all. `channels` holds the true curves and returns."""

    spend: pd.DataFrame
    sales: pd.DataFrame
    factors: pd.DataFrame
    channels: pd.DataFrame


def effect(spend: np.ndarray, curve: Mapping[str, float]) -> np.ndarray:
    """The sales that a channel's daily spend brings."""
    decay = curve["decay"]
    steepness = curve["steepness"]
    stock = lfilter([1 - decay], [1, -decay], spend)
    raised = stock**steepness
    return curve["ceiling"] * raised / (raised + curve["half"] ** steepness)


def black_friday(dates: pd.DatetimeIndex) -> np.ndarray:
    """1 on the day after November's fourth Thursday, else 0."""
    in_its_week = (dates.month == 11) & (dates.day >= 23) & (dates.day <= 29)
    is_friday = dates.day_of_week == 4
    return (in_its_week & is_friday).astype(float)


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
    by_market = {market: _market(rng, dates, noise, drift) for market in labels("M", markets)}
    spend, sales, factors, channels = _stacked(by_market)
    past = sales.date <= last_day
    inputs = {
        "media_spend": spend,
        "market_sales": sales[past].drop(columns="best"),
        "market_factors": factors,
    }
    return Case(inputs, {"channels": channels, "future": sales[~past]}, last_day)


def _stacked(by_market: dict[str, _MarketTables]) -> _MarketTables:
    """Each table with all markets' rows, and a column that names the market."""
    stacked = []
    for table in _MarketTables._fields:
        parts = {market: getattr(tables, table) for market, tables in by_market.items()}
        stacked.append(pd.concat(parts, names=["market", None]).reset_index("market"))
    return _MarketTables(*stacked)


def _market(rng: np.random.Generator, dates: pd.DatetimeIndex, noise: float, drift: float) -> _MarketTables:
    """Arrays are by day. `size` is the market's base sales, and the baseline's parts are shares of it."""
    days = len(dates)
    year_angle = 2 * np.pi * dates.day_of_year.to_numpy() / 365.25
    size = rng.lognormal(np.log(5e4), 0.8)
    season = _season(rng, dates, year_angle)
    seasonal_sunshine = _USUAL_SUNSHINE - 4 * np.cos(year_angle)
    sunshine = np.clip(seasonal_sunshine + rng.normal(0, 2.5, days), 0, None)
    eur_usd = _FIRST_EUR_USD + np.cumsum(rng.normal(0, 0.003, days))
    level = np.cumsum(rng.normal(0, drift, days))
    weekday = rng.normal(0, 0.07, 7)[dates.day_of_week]

    # The sales that could be known ahead: all but the level and the noise.
    calendar = 1 + season + weekday + 1.2 * black_friday(dates)
    from_sunshine = 0.01 * (sunshine - _USUAL_SUNSHINE)
    from_exchange_rate = -0.3 * (eur_usd - _FIRST_EUR_USD)
    known = size * (calendar + from_sunshine + from_exchange_rate)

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
    # The best possible forecast also knows the level on the last day with sales.
    best = known + size * level[-FORECAST_DAYS - 1]
    factors = pd.DataFrame({"date": dates.date, "sunshine": sunshine, "eur_usd": eur_usd})
    return _MarketTables(
        spend=pd.concat(spend),
        sales=pd.DataFrame({"date": dates.date, "sales": observed.clip(0).round(2), "best": best}),
        factors=factors.melt("date", var_name="factor"),
        channels=pd.DataFrame(channels),
    )


def _season(rng: np.random.Generator, dates: pd.DatetimeIndex, year_angle: np.ndarray) -> np.ndarray:
    """Two waves that peak at random times, and a pattern that repeats every three months."""
    yearly = 0.15 * np.sin(year_angle + rng.uniform(0, 6.3))
    half_yearly = 0.06 * np.sin(2 * year_angle + rng.uniform(0, 6.3))
    by_month = 0.04 * (dates.month.to_numpy() % 3 - 1)
    return yearly + half_yearly + by_month


def _channel(
    rng: np.random.Generator, season: np.ndarray, size: float, *, offline: bool, idle: bool
) -> tuple[np.ndarray, dict[str, float]]:
    """Daily spend in flights of one to three weeks, and a curve that gives the past spend a drawn return."""
    days = len(season)
    past = slice(-FORECAST_DAYS)
    flight = np.arange(days) // rng.choice([7, 14, 21])  # Each day's number of flight.
    chance_on_air = 0.45 + season if offline else 0.95
    on_air = rng.random(days)[flight] < chance_on_air
    flight_weight = rng.lognormal(0, 0.45, days)[flight]
    day_weight = rng.lognormal(0, 0.2, days)
    weight = on_air * flight_weight * day_weight * np.exp(2 * season)
    share_of_sales = rng.uniform(0.015, 0.07)
    money = (weight / weight.mean() * size * share_of_sales).round(2)

    curve = {
        "decay": rng.uniform(0.5, 0.9) if offline else rng.uniform(0, 0.4),
        "steepness": rng.uniform(0.8, 2.2),
        "half": money[on_air].mean() * rng.lognormal(0, 0.5),
        "ceiling": 1.0,  # Until the return is drawn.
    }
    roi = 0.0 if idle else rng.lognormal(np.log(1.6), 0.6)
    spent = money[past].sum()
    curve["ceiling"] = roi * spent / effect(money, curve)[past].sum()
    return money, {"roi": roi, "spend": spent, **curve}
