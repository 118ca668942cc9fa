"""Small simulated markets whose true returns are known."""

from datetime import date

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from endcap.marketing_mix.analysis import analyse_market
from endcap.marketing_mix.model.market import MarketRows, build_market
from endcap.marketing_mix.settings import MarketingMixSettings

AS_OF = date(2025, 6, 29)
RETURNS = {"radio": 0.8, "search": 3.0, "tv": 2.0}
DECAYS = {"radio": 0.5, "search": 0.1, "tv": 0.7}
NO_TESTS = pd.DataFrame(columns=["channel", "starts_on", "ends_on", "extra_spend", "extra_sales", "standard_error"])


def hill(money, decay):
    stock = lfilter([1 - decay], [1, -decay], money) ** 1.5
    return stock / (stock + money[money > 0].mean() ** 1.5)


def simulate(days=210, plan=14, seed=0, noise=20, flight=7, effect=hill):
    """One market's sales, spend and factors. Its last day with sales is AS_OF, a Sunday."""
    rng = np.random.default_rng(seed)
    dates = pd.date_range(end=pd.Timestamp(AS_OF) + pd.Timedelta(days=plan), periods=days + plan)
    flights = np.arange(len(dates)) // flight
    rain = rng.normal(5, 2, len(dates))
    sales = 1000 + 80 * (dates.day_of_week == 5) - 8 * rain + rng.normal(0, noise, len(dates))
    spend = []
    for channel, roi in RETURNS.items():
        money = ((rng.random(len(dates)) < 0.55) * rng.lognormal(4.5, 0.4, len(dates)))[flights]
        added = effect(money, DECAYS[channel])
        sales = sales + added * roi * money[:days].sum() / added[:days].sum()
        spend.append(pd.DataFrame({"date": dates, "channel": channel, "spend": money, "impressions": 100 * money}))
    return {
        "sales": pd.DataFrame({"date": dates, "sales": sales})[:days],
        "spend": pd.concat(spend, ignore_index=True),
        "factors": pd.DataFrame({"date": dates, "factor": "rain", "value": rain}),
        "tests": NO_TESTS,
    }


def build(inputs, **settings):
    return build_market("north", MarketRows(**inputs), MarketingMixSettings(**settings))


def quick(**settings):
    """Settings for a shorter run than the defaults ask for."""
    short = {"chains": 2, "most_draws": 1000, "least_ess": 100, "most_r_hat": 1.05, "holdout_days": 0}
    return MarketingMixSettings(**short | settings)


def analyse(inputs, name="north", pool=None, **settings):
    return analyse_market(name, **inputs, settings=quick(**settings), pool=pool)


def channels(result):
    return result["media_channels"].set_index("channel")


def plan(result):
    return result["media_budget"].set_index("channel")


def causes(result):
    return " ".join(result["problems"].cause)


def weekly(sales, spend, factors=None):
    """Inputs from arrays by week: the sales, and dictionaries by channel and by factor."""
    dates = pd.date_range(end=pd.Timestamp(AS_OF) - pd.Timedelta(days=6), periods=len(sales), freq="7D")
    return {
        "sales": pd.DataFrame({"date": dates, "sales": sales}),
        "spend": pd.DataFrame({"date": dates, **spend}).melt("date", var_name="channel", value_name="spend"),
        "factors": pd.DataFrame({"date": dates, **(factors or {})}).melt("date", var_name="factor"),
        "tests": NO_TESTS,
    }


def brings(money, roi, decay=0.3):
    """The sales by period of a channel with this return."""
    effect = hill(money, decay)
    return effect * roi * money.sum() / effect.sum()


def flights(rng, usual, weeks=156):
    return usual * (rng.random(weeks) < 0.5) * rng.lognormal(0, 0.4, weeks)


def tiny_case():
    markets = {"north": simulate(seed=0), "south": simulate(seed=1)}
    tables = {"market_sales": "sales", "media_spend": "spend", "market_factors": "factors"}
    return {
        table: pd.concat([inputs[part].assign(market=name) for name, inputs in markets.items()], ignore_index=True)
        for table, part in tables.items()
    }
