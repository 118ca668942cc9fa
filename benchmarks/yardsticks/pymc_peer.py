"""Marketing mix's peer: PyMC-Marketing with its default priors and nutpie, market by market.

It gets the factors, a linear trend and a yearly season, and with daily sales also the weekday, the month of the quarter
and Black Friday. Its default curve is logistic, where the daily simulator's is Hill's. Its time includes compiling.
"""

import numpy as np
import pandas as pd

from benchmarks.cases import Loop, StoredCase
from benchmarks.yardsticks import Answer
from endcap.demo.media import black_friday

SAMPLING = {"nuts_sampler": "nutpie", "chains": 4, "cores": 1, "draws": 500, "tune": 500, "random_seed": 0}


def answer(case: StoredCase, loop: Loop) -> Answer:
    def wide(table: str, names: str, values: str) -> pd.DataFrame:
        return case.input(table).pivot(index=["market", "date"], columns=names, values=values)

    spend = wide("media_spend", "channel", "spend").fillna(0.0)
    factors = wide("market_factors", "factor", "value") if "market_factors" in case.rows() else spend[[]]
    factors = factors.reindex(spend.index)
    sales = case.input("market_sales").set_index(["market", "date"]).sales.reindex(spend.index)

    def fitted(market: str) -> list[pd.DataFrame]:
        tables = _fit(spend.loc[market], factors.loc[market], sales.loc[market])
        return [rows.assign(market=market) for rows in tables]

    markets = list(spend.index.unique("market"))
    by_market = loop.map(fitted, markets, "markets", most=8)
    returns, forecasts = zip(*by_market, strict=True)
    return {"media_channels": pd.concat(returns), "media_fit": pd.concat(forecasts)}


def _fit(spend: pd.DataFrame, factors: pd.DataFrame, sales: pd.Series) -> tuple[pd.DataFrame, pd.DataFrame]:
    """One market's returns and its forecast. The three arguments are by date, and go on through the plan."""
    import arviz
    from pymc_marketing.mmm import MMM, GeometricAdstock, LogisticSaturation

    dates = pd.DatetimeIndex(spend.index)
    daily = (dates[1] - dates[0]).days == 1
    channels = list(spend)
    controls = _controls(factors, dates, daily)
    model = MMM(
        date_column="date",
        target_column="sales",
        channel_columns=channels,
        control_columns=list(controls),
        adstock=GeometricAdstock(l_max=28 if daily else 8),
        saturation=LogisticSaturation(),
        yearly_seasonality=3 if daily else 6,
    )
    x = spend.join(controls).reset_index()
    y = sales.reset_index(drop=True).dropna()
    posterior = model.fit(x.loc[y.index], y, progressbar=False, **SAMPLING).posterior

    caused = posterior["channel_contribution"].sum("date").sel(channel=channels).transpose("chain", "draw", "channel")
    spent = x.loc[y.index, channels].sum().to_numpy()
    roi = caused.to_numpy() * y.max() / spent  # The library's sales are shares of the largest.
    low, median, high = np.quantile(roi, [0.05, 0.5, 0.95], axis=(0, 1))
    ess = [float(arviz.ess(roi[:, :, channel])) for channel in range(len(channels))]
    returns = pd.DataFrame({"channel": channels, "roi": median, "roi_low": low, "roi_high": high, "ess": ess})

    predicted = model.sample_posterior_predictive(x, extend_idata=False, progressbar=False)["y"].mean("sample")
    return returns, pd.DataFrame({"date": dates, "predicted": predicted.to_numpy() * y.max()})


def _controls(factors: pd.DataFrame, dates: pd.DatetimeIndex, daily: bool) -> pd.DataFrame:
    """By date: the standardised factors that vary, the trend, and the calendar of daily sales."""
    controls = ((factors - factors.mean()) / factors.std()).dropna(axis=1)
    controls["trend"] = np.linspace(-1, 1, len(dates))
    if daily:
        controls["black_friday"] = black_friday(dates)
        for day in range(1, 7):
            controls[f"weekday_{day}"] = 1.0 * (dates.day_of_week == day)
        for month in (1, 2):
            controls[f"month_{month}"] = 1.0 * (dates.month % 3 == month)
    return controls
