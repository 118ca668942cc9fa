"""A year's response curves, and the plan that makes the most of a year's budget.

A channel's spend is scaled up or down as a whole: its flights stay where they were in the last 365 days.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.interpolate import PchipInterpolator

from endcap.errors import CannotFit
from endcap.marketing_mix.allocation import Curve, best_split
from endcap.marketing_mix.chain import Draws
from endcap.marketing_mix.market import Market
from endcap.marketing_mix.posterior import interval
from endcap.marketing_mix.settings import MarketingMixSettings

CURVE_MULTIPLES = np.linspace(0, 3, 31)


@dataclass(frozen=True)
class Year:
    """The last 365 days of a market."""

    market: Market
    draws: Draws

    @property
    def periods(self) -> int:
        return round(365 / self.market.periods.length)

    @property
    def spend(self) -> pd.Series:
        return self.market.spend.iloc[: self.market.end].tail(self.periods).sum()

    def flights(self, channel: str) -> tuple[np.ndarray, float]:
        """A year's pressure and what it cost. A channel that has been dark all year takes its last year on air."""
        money = self.market.spend[channel].to_numpy()[: self.market.end]
        end = len(money) if money[-self.periods :].any() else np.flatnonzero(money)[-1] + 1
        year = np.s_[max(end - self.periods, 0) : end]
        return self.market.pressure[year, self.market.channels.index(channel)], money[year].sum()

    def extra_sales(self, channel: str, amounts: np.ndarray) -> np.ndarray:
        """Money (amount, draw) that a channel brings for each amount spent on it."""
        market, draws = self.market, self.draws
        if channel not in market.channels:
            return np.zeros((len(amounts), len(draws.shapes)))
        c, (pressure, cost) = market.channels.index(channel), self.flights(channel)
        effects = [market.model.total_effect(pressure * amount / cost, draws.shapes[:, c]) for amount in amounts]
        return np.array(effects) * draws.ceilings[:, c] * market.unit


def curve_rows(year: Year) -> pd.DataFrame:
    def curve(channel: str) -> pd.DataFrame:
        amounts = CURVE_MULTIPLES * year.flights(channel)[1]
        sales = year.extra_sales(channel, amounts)
        low, high = interval(sales, axis=1)
        columns = {"spend": amounts, "extra_sales": sales.mean(axis=1), "low": low, "high": high}
        return pd.DataFrame({"channel": channel, **columns})

    return pd.concat(map(curve, year.market.channels))


def budget_rows(year: Year, name: str, settings: MarketingMixSettings) -> pd.DataFrame:
    current = year.spend
    stated = settings.budget.get(name) if isinstance(settings.budget, dict) else settings.budget
    budget = current.sum() if stated is None else stated
    least, most = _bounds(year, budget, settings)
    curves = [
        _expected_curve(year, channel, low, min(high, budget))
        for channel, low, high in zip(current.index, least, most, strict=True)
    ]
    planned = best_split(curves, least, most, budget)
    amounts = zip(current.index, np.column_stack([current, planned]), strict=True)
    before, after = np.stack([year.extra_sales(channel, both) for channel, both in amounts], axis=1)
    gain = after - before
    low, high = interval(gain.sum(axis=0), axis=0)
    return pd.DataFrame(
        {
            "channel": current.index,
            "current_spend": current.to_numpy(),
            "planned_spend": planned,
            "least_spend": least,
            "most_spend": most,
            "current_sales": before.mean(axis=1),
            "planned_sales": after.mean(axis=1),
            "gain": gain.mean(axis=1),
            "market_gain": gain.sum(axis=0).mean(),
            "market_gain_low": low,
            "market_gain_high": high,
        }
    )


def _bounds(year: Year, budget: float, settings: MarketingMixSettings) -> np.ndarray:
    """The least and the most for each channel. A budget of 0 lifts the floor of `spend_range`."""
    floor, cap = settings.spend_range
    bounds = []
    for channel, spent in year.spend.items():
        least, most = settings.bounds.get(channel, (floor * spent if budget else 0.0, cap * spent))
        if channel not in year.market.channels and least > 0:
            raise CannotFit(f"The bounds give {channel} at least {least:,.0f}, but it has no past spend to learn from.")
        bounds.append((least, most if channel in year.market.channels else 0.0))
    return np.array(bounds, float).T


def _expected_curve(year: Year, channel: str, least: float, most: float) -> Curve:
    if most <= least * (1 + 1e-9):
        return np.zeros_like
    amounts = least + (most - least) * np.linspace(0, 1, 25) ** 1.5  # Closer together where a curve bends most.
    return PchipInterpolator(amounts, year.extra_sales(channel, amounts).mean(axis=1))
