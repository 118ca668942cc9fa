"""Small simulated markets whose true returns are known."""

from datetime import date

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from endcap.marketing_mix.analysis import analyse_market
from endcap.marketing_mix.market import build_market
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
    return build_market("north", **inputs, settings=MarketingMixSettings(**settings))


def analyse(inputs, **settings):
    """The output tables, from a shorter run than the defaults ask for."""
    quick = {"chains": 2, "most_draws": 1000, "least_ess": 100, "most_r_hat": 1.05, "holdout_days": 0}
    return analyse_market("north", **inputs, settings=MarketingMixSettings(**quick | settings))


def tiny_case():
    markets = {"north": simulate(seed=0), "south": simulate(seed=1)}
    tables = {"market_sales": "sales", "media_spend": "spend", "market_factors": "factors"}
    return {
        table: pd.concat([inputs[part].assign(market=name) for name, inputs in markets.items()], ignore_index=True)
        for table, part in tables.items()
    }
