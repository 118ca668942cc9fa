"""The simulated markets of `endcap.demo.media`.

`forecast_rmse` is relative to a forecaster who knows all but the noise and the future drift, so 1 is the limit.
`attribution_error` is the summed absolute error of the channels' sales, over the true total from media. `coverage_90`
is the share of true returns inside their intervals. `budget_gain` is the share of the best possible gain that the plan
earns, moving the last 365 days' money between channels, each within half and twice its spend.

Peer: PyMC-Marketing with its default priors and nutpie, given the same controls. Its default curve and linear trend
differ from the simulator's Hill curve and drifting level, and its time includes compiling.
"""

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from benchmarks.cases import Loop, StoredCase
from benchmarks.yardsticks import Answer
from endcap.demo import media

SIZES = {"small": {"markets": 1, "days": 400}, "usual": {}, "large": {"markets": 80}, "scale": {"markets": 32}}
TABLES = ("media_channels", "media_fit", "media_budget")
make = media.simulate

_CHANNELS = list(media.CHANNELS)
_SLACK = 0.05
"""A return of exactly 0 lies just outside every interval of a positive parameter."""


def figures(case: StoredCase, answer: Answer, sampled: bool) -> dict[str, float]:
    how, returns = "inner" if sampled else "left", answer["media_channels"].drop(columns="spend", errors="ignore")
    both = case.truth("channels").merge(returns, how, ["market", "channel"], suffixes=("_true", ""), validate="1:1")
    fit = answer["media_fit"][["market", "date", "predicted"]].astype({"date": "datetime64[ns]"})
    future = case.truth("future").merge(fit, how, validate="1:1")
    if both.roi.isna().any() or future.predicted.isna().any():
        raise ValueError("A channel has no return, or a day has no forecast.")

    def rmse(guess: pd.Series) -> pd.Series:
        return ((guess - future.sales) ** 2).groupby(future.market).mean() ** 0.5

    def sales(roi: pd.Series) -> pd.Series:
        return (roi * both.spend).groupby(both.market).sum()

    result = {
        "forecast_rmse": (rmse(future.predicted) / rmse(future.best)).mean(),
        "attribution_error": (sales((both.roi - both.roi_true).abs()) / sales(both.roi_true)).mean(),
        "coverage_90": both.roi_true.between(both.roi_low - _SLACK, both.roi_high).mean(),
        "least_roi_ess": both.groupby("market").ess.min().median(),
    }
    if "media_budget" in answer:
        spend, plans = _wide(case, "media_spend", "channel", "spend"), answer["media_budget"].groupby("market")
        gains = [
            _gains(spend.loc[market].loc[: case.as_of].tail(365), curves, plans.get_group(market))
            for market, curves in case.truth("channels").groupby("market")
        ]
        result["budget_gain"] = np.divide(*np.sum(gains, axis=0))
    return {name: float(value) for name, value in result.items()}


def _gains(daily: pd.DataFrame, curves: pd.DataFrame, plan: pd.DataFrame) -> tuple[float, float]:
    """By how much the plan's shares raise one market's sales from media, and by how much the best shares would."""
    spend, truths = daily[curves.channel].to_numpy(), curves.to_dict("records")
    now = spend.sum(axis=0) / spend.sum()

    def sales(shares: np.ndarray) -> float:
        return sum(media.effect(*channel).sum() for channel in zip((spend * shares / now).T, truths, strict=True))

    today = sales(now)
    limits = {
        "bounds": np.column_stack([now / 2, now * 2]),
        "constraints": {"type": "eq", "fun": lambda x: x.sum() - 1},
    }
    starts = np.random.default_rng(0).dirichlet(np.ones(len(now)), 8)
    best = max(sales(minimize(lambda shares: -sales(shares) / today, start, **limits).x) for start in starts)
    planned = plan.set_index("channel").planned_spend[curves.channel].to_numpy()
    return sales(planned / planned.sum()) / today - 1, best / today - 1


def _wide(case: StoredCase, table: str, names: str, values: str) -> pd.DataFrame:
    return case.input(table).pivot(index=["market", "date"], columns=names, values=values)


def _pymc_marketing(case: StoredCase, loop: Loop) -> Answer:
    table = _wide(case, "media_spend", "channel", "spend").join(_wide(case, "market_factors", "factor", "value"))
    markets = list(table.reset_index().merge(case.input("market_sales"), "left").groupby("market"))
    fits = [_pymc_fit(name, days.reset_index(drop=True)) for name, days in loop.over(markets, "markets", most=8)]
    return dict(zip(TABLES, map(pd.concat, zip(*fits, strict=True)), strict=False))


def _pymc_fit(market: str, days: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    import arviz
    from pymc_marketing.mmm import MMM, GeometricAdstock, LogisticSaturation

    dates = pd.DatetimeIndex(days.date)
    controls = {name: (days[name] - days[name].mean()) / days[name].std() for name in ("sunshine", "eur_usd")}
    controls |= {f"weekday_{day}": 1.0 * (dates.day_of_week == day) for day in range(1, 7)}
    controls |= {f"month_{month}": 1.0 * (dates.month % 3 == month) for month in (1, 2)}
    controls |= {"black_friday": media.black_friday(dates), "trend": np.linspace(-1, 1, len(dates))}
    model = MMM(
        date_column="date",
        target_column="sales",
        channel_columns=_CHANNELS,
        control_columns=list(controls),
        adstock=GeometricAdstock(l_max=28),
        saturation=LogisticSaturation(),
        yearly_seasonality=3,
    )
    x, y = days[_CHANNELS].assign(date=dates, **controls), days.sales.dropna()
    sampling = {"nuts_sampler": "nutpie", "chains": 4, "cores": 1, "draws": 500, "tune": 500, "random_seed": 0}
    posterior = model.fit(x.loc[y.index], y, progressbar=False, **sampling).posterior
    caused = posterior["channel_contribution"].sum("date").sel(channel=_CHANNELS).transpose("chain", "draw", "channel")
    roi = caused.to_numpy() * y.max() / x.loc[y.index, _CHANNELS].sum().to_numpy()
    low, high = np.quantile(roi, [0.05, 0.95], axis=(0, 1))
    ess = [float(arviz.ess(roi[:, :, channel])) for channel in range(len(_CHANNELS))]
    returns = {"channel": _CHANNELS, "roi": roi.mean(axis=(0, 1)), "roi_low": low, "roi_high": high, "ess": ess}
    predicted = model.sample_posterior_predictive(x, extend_idata=False, progressbar=False)["y"].mean("sample")
    forecast = {"date": dates, "predicted": predicted.to_numpy() * y.max()}
    return pd.DataFrame({"market": market, **returns}), pd.DataFrame({"market": market, **forecast})


PEERS = {"pymc_marketing": _pymc_marketing}
