"""Simulated markets whose true return on each of five channels is known: years by day, then 91 days to forecast.

    sales = size x (1 + season + weekday + Black Friday + sunshine + exchange rate + level + noise) + channels' effects
    a channel's effect = ceiling x adstock^steepness / (adstock^steepness + half^steepness)
    adstock today = decay x adstock yesterday + (1 - decay) x spend today

So each channel carries over geometrically and saturates along a Hill curve; one does nothing. Spend rises in the high
season, as real spend does. Arrays are by day. The order of the random draws defines a seed's case.
"""

from collections.abc import Mapping
from datetime import date, timedelta
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from endcap.demo.case import LAST_DAY, Case, labels

OFFLINE = ("tv", "radio", "ooh")
"""These are on air about half of the time, and carry over for longer."""
CHANNELS = (*OFFLINE, "search", "display")
FORECAST_DAYS = 91
"""Spend and factors reach so many days past the last sales, as a media plan does."""

_MEDIAN_SIZE = 5e4
"""A market's daily base sales, in money."""
_MEDIAN_RETURN = 1.6
"""The sales that a working channel brings for 1 spent."""
_USUAL_SUNSHINE = 6
"""Hours a day."""
_FIRST_EUR_USD = 1.1
_BLACK_FRIDAY_EFFECT = 1.2
_SUNSHINE_EFFECT = 0.01
_EXCHANGE_RATE_EFFECT = -0.3
"""Shares of base sales: on that day, for an hour of sunshine, and for a unit of the exchange rate."""
_NOISE_DEGREES_OF_FREEDOM = 8
"""The noise follows Student's t, so that there are some outliers."""


class _MarketTables(NamedTuple):
    """One market's rows, or those of all."""

    spend: pd.DataFrame
    sales: pd.DataFrame
    """With the days to forecast, and the `best` possible forecast."""
    factors: pd.DataFrame
    channels: pd.DataFrame
    """The true curves and returns."""


def effect(spend: np.ndarray, curve: Mapping[str, float]) -> np.ndarray:
    """The sales that a channel's daily spend brings on each day, by the formula above."""
    decay = curve["decay"]
    steepness = curve["steepness"]
    adstock = lfilter([1 - decay], [1, -decay], spend)
    raised = adstock**steepness
    raised_half = curve["half"] ** steepness
    return curve["ceiling"] * raised / (raised + raised_half)


def black_friday(dates: pd.DatetimeIndex) -> np.ndarray:
    """1 on the day after November's fourth Thursday, else 0."""
    is_november = dates.month == 11
    in_its_week = (dates.day >= 23) & (dates.day <= 29)
    is_friday = dates.day_of_week == 4
    return (is_november & in_its_week & is_friday).astype(float)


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

    noise: the scale of a day's noise, as a share of base sales.
    drift: the standard deviation of the level's daily step, likewise.
    """
    rng = np.random.default_rng(seed)
    last_planned_day = last_day + timedelta(FORECAST_DAYS)
    dates = pd.date_range(end=last_planned_day, periods=days + FORECAST_DAYS)
    by_market = {}
    for market in labels("M", markets):
        by_market[market] = _market(rng, dates, noise, drift)
    tables = _stacked(by_market)

    is_past = tables.sales.date <= last_day
    inputs = {
        "media_spend": tables.spend,
        "market_sales": tables.sales[is_past].drop(columns="best"),
        "market_factors": tables.factors,
    }
    truth = {
        "channels": tables.channels,
        "future": tables.sales[~is_past],
    }
    return Case(inputs, truth, last_day)


def _stacked(by_market: dict[str, _MarketTables]) -> _MarketTables:
    """Each table with all markets' rows, and a column that names the market."""
    stacked = []
    for table in _MarketTables._fields:
        parts = {market: getattr(tables, table) for market, tables in by_market.items()}
        rows = pd.concat(parts, names=["market", None])
        stacked.append(rows.reset_index("market"))
    return _MarketTables(*stacked)


def _market(rng: np.random.Generator, dates: pd.DatetimeIndex, noise: float, drift: float) -> _MarketTables:
    """One market. `size` is its base sales, and the baseline's parts are shares of that."""
    days = len(dates)
    year_angle = 2 * np.pi * dates.day_of_year.to_numpy() / 365.25
    size = rng.lognormal(np.log(_MEDIAN_SIZE), 0.8)
    season = _season(rng, dates, year_angle)
    sunshine = _sunshine(rng, year_angle)
    eur_usd = _FIRST_EUR_USD + _random_walk(rng, 0.003, days)
    level = _random_walk(rng, drift, days)
    by_weekday = rng.normal(0, 0.07, 7)

    # The sales that could be known ahead: all but the level and the noise.
    from_holiday = _BLACK_FRIDAY_EFFECT * black_friday(dates)
    from_calendar = 1 + season + by_weekday[dates.day_of_week] + from_holiday
    from_sunshine = _SUNSHINE_EFFECT * (sunshine - _USUAL_SUNSHINE)
    from_exchange_rate = _EXCHANGE_RATE_EFFECT * (eur_usd - _FIRST_EUR_USD)
    predictable = size * (from_calendar + from_sunshine + from_exchange_rate)

    idle_channel = rng.choice(CHANNELS)
    spend_rows = []
    true_channels = []
    for name in CHANNELS:
        is_offline = name in OFFLINE
        spend, on_air = _spend(rng, season, size, offline=is_offline)
        curve = _curve(rng, spend, on_air, offline=is_offline, idle=name == idle_channel)
        predictable = predictable + effect(spend, curve)
        true_channels.append({"channel": name, **curve})
        spend_rows.append(_spend_rows(rng, dates, name, spend))

    daily_noise = noise * rng.standard_t(_NOISE_DEGREES_OF_FREEDOM, days)
    observed = predictable + size * (level + daily_noise)
    sales = observed.clip(0).round(2)
    # The best possible forecast also knows the level on the last day with sales.
    last_known_level = level[-FORECAST_DAYS - 1]
    best = predictable + size * last_known_level
    factors = pd.DataFrame({"date": dates.date, "sunshine": sunshine, "eur_usd": eur_usd})
    return _MarketTables(
        spend=pd.concat(spend_rows),
        sales=pd.DataFrame({"date": dates.date, "sales": sales, "best": best}),
        factors=factors.melt("date", var_name="factor"),
        channels=pd.DataFrame(true_channels),
    )


def _random_walk(rng: np.random.Generator, daily_deviation: float, days: int) -> np.ndarray:
    steps = rng.normal(0, daily_deviation, days)
    return np.cumsum(steps)


def _sunshine(rng: np.random.Generator, year_angle: np.ndarray) -> np.ndarray:
    """Hours a day, fewest around the new year."""
    seasonal = _USUAL_SUNSHINE - 4 * np.cos(year_angle)
    weather = rng.normal(0, 2.5, len(year_angle))
    return np.clip(seasonal + weather, 0, None)


def _season(rng: np.random.Generator, dates: pd.DatetimeIndex, year_angle: np.ndarray) -> np.ndarray:
    """A share of base sales: two waves that peak at random times, and a pattern that repeats every three months."""
    full_turn = 6.3  # Radians, roughly.
    yearly_phase = rng.uniform(0, full_turn)
    half_yearly_phase = rng.uniform(0, full_turn)
    yearly = 0.15 * np.sin(year_angle + yearly_phase)
    half_yearly = 0.06 * np.sin(2 * year_angle + half_yearly_phase)
    by_month = 0.04 * (dates.month.to_numpy() % 3 - 1)
    return yearly + half_yearly + by_month


def _spend(
    rng: np.random.Generator, season: np.ndarray, size: float, *, offline: bool
) -> tuple[np.ndarray, np.ndarray]:
    """A channel's daily spend, in flights of one to three weeks, and whether it is on air on each day."""
    days = len(season)
    flight_days = rng.choice([7, 14, 21])
    flight_of_day = np.arange(days) // flight_days
    # A value is drawn for as many flights as there are days, and the first few are used.
    chance_on_air = 0.45 + season if offline else 0.95
    on_air = rng.random(days)[flight_of_day] < chance_on_air
    flight_weight = rng.lognormal(0, 0.45, days)[flight_of_day]
    day_weight = rng.lognormal(0, 0.2, days)
    season_weight = np.exp(2 * season)
    weight = on_air * flight_weight * day_weight * season_weight

    share_of_sales = rng.uniform(0.015, 0.07)
    spend = weight / weight.mean() * size * share_of_sales
    return spend.round(2), on_air


def _curve(
    rng: np.random.Generator, spend: np.ndarray, on_air: np.ndarray, *, offline: bool, idle: bool
) -> dict[str, float]:
    """The terms of a channel's effect, with its past `spend` and the return on that, `roi`."""
    decay = rng.uniform(0.5, 0.9) if offline else rng.uniform(0, 0.4)
    steepness = rng.uniform(0.8, 2.2)
    half = spend[on_air].mean() * rng.lognormal(0, 0.5)
    roi = 0.0 if idle else rng.lognormal(np.log(_MEDIAN_RETURN), 0.6)

    # The ceiling is the one at which the past spend has that return.
    past = slice(-FORECAST_DAYS)
    spent = spend[past].sum()
    curve = {"decay": decay, "steepness": steepness, "half": half, "ceiling": 1.0}
    sales_per_ceiling = effect(spend, curve)[past].sum()
    curve["ceiling"] = roi * spent / sales_per_ceiling
    return {"roi": roi, "spend": spent, **curve}


def _spend_rows(rng: np.random.Generator, dates: pd.DatetimeIndex, channel: str, spend: np.ndarray) -> pd.DataFrame:
    """A channel's rows of `media_spend`. Its impressions have one price on all days."""
    impressions_per_spend = rng.uniform(50, 300)
    impressions = (spend * impressions_per_spend).round()
    return pd.DataFrame({"date": dates.date, "channel": channel, "spend": spend, "impressions": impressions})
