"""A market's response curves and its plan, both for its last 365 days."""

import numpy as np
import pandas as pd

from endcap.errors import CannotFit
from endcap.marketing_mix.advice.plan import best_plan
from endcap.marketing_mix.model.curves import Stretch
from endcap.marketing_mix.model.market import Market
from endcap.marketing_mix.model.posterior import interval
from endcap.marketing_mix.settings import MarketingMixSettings

CURVE_MULTIPLES = np.linspace(0, 3, 31)
"""Of the last year's spend: the points of `media_curves`."""
_OF_THE_MARKET = ["market_gain", "market_gain_low", "market_gain_high"]
"""The columns that are the same in all of a market's rows."""


def curve_rows(years: list[Stretch]) -> pd.DataFrame:
    """The rows of `media_curves`, from each paid channel's last year."""
    curves = []
    for year in years:
        amounts = CURVE_MULTIPLES * year.usual_spend
        sales = year.extra_sales(amounts)
        low, high = interval(sales, axis=1)
        columns = {
            "channel": year.curve.channel,
            "spend": amounts,
            "extra_sales": sales.mean(axis=1),
            "low": low,
            "high": high,
        }
        curves.append(pd.DataFrame(columns))
    return pd.concat(curves)


def budget_rows(market: Market, years: list[Stretch], settings: MarketingMixSettings) -> pd.DataFrame:
    """A row for every channel of the feed. Those without past spend get nothing."""
    _check_bounds(market, years, settings)
    budget = settings.budget_of(market.name)
    plan = best_plan(years, settings, budget=budget).set_index("channel")

    figures = plan.select_dtypes(float)
    rows = figures.reindex(market.spend.columns, fill_value=0.0)
    rows[_OF_THE_MARKET] = plan[_OF_THE_MARKET].iloc[0].to_numpy()
    rows["note"] = plan.note
    if settings.margin is None:
        rows["profit_gain"] = np.nan
    return rows.rename_axis("channel").reset_index()


def _check_bounds(market: Market, years: list[Stretch], settings: MarketingMixSettings) -> None:
    """Refuse bounds that demand money for a channel of the feed that has no curve."""
    with_curves = {year.curve.channel for year in years}
    for name in market.spend.columns:
        least, _ = settings.bounds.get(name, (0, 0))
        if least and name not in with_curves:
            raise CannotFit(f"The bounds give {name} at least {least:,.0f}, but it has no past spend to learn from.")
