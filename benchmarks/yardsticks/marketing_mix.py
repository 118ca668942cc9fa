"""Markets whose true returns are known, from one of three sources.

    (by default)              the daily markets of `endcap.demo.media`, whose curves are of the kind that Endcap fits
    --case source=growing     the weekly markets of `growing_markets`, whose curves are not
    --case folder=DIR         other people's: a CSV file for each input table, and `truth.csv` if there is one, with
                              the columns market, channel, spend and roi

attribution_error   the summed absolute error of the channels' sales, over the true total from media
total_error         the same for each channel's sum over all markets
coverage_90         the share of true returns inside their intervals
forecast_rmse       relative to a forecaster who knows all but the noise and the future drift, so 1 is the limit
marked              the share of channels that are marked as following demand
promised            the gain that the plan promises, over the year's spend
true_gain           what it truly gains, over the same
budget_gain         the true gain's share of the best possible one, with each channel within half and twice its spend
misplaced           the money that the plan adds to channels whose true return lies below their interval, over all spend

The peer is in `pymc_peer`.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.optimize import minimize

from benchmarks.cases import StoredCase
from benchmarks.yardsticks import Answer, growing_markets, pymc_peer
from endcap.demo import media
from endcap.demo.case import Case

SIZES = {
    "small": {"markets": 1, "days": 400},
    "usual": {},
    "large": {"markets": 80},
    "scale": {"markets": 32},
}
TABLES = ("media_channels", "media_fit", "media_budget")
PEERS = {"pymc_marketing": pymc_peer.answer}

TrueSales = Callable[[str, str, float], float]
"""Gives a year's true sales from a market, a channel and a multiple of its spend."""

_KEY = ["market", "channel"]
_MULTIPLES = (0.5, 2)
"""The least and the most of its spend that the best plan may give a channel."""
_STARTS = 8
"""The search for the best plan starts from so many random ones, since an S-shaped curve gives it several peaks."""
_SLACK = 0.05
"""A return of exactly 0 lies just outside every interval of a positive parameter."""


def make(seed: int = 0, source: str = "daily", folder: str | None = None, **options: float) -> Case:
    if folder:
        return _from_folder(Path(folder))
    simulators = {"daily": media.simulate, "growing": growing_markets.simulate}
    return simulators[source](seed, **options)


def _from_folder(folder: Path) -> Case:
    inputs = {file.stem: pd.read_csv(file) for file in sorted(folder.glob("*.csv"))}
    truth = {"channels": inputs.pop("truth")} if "truth" in inputs else {}
    for name, rows in inputs.items():
        inputs[name] = rows.assign(market=rows.get("market", "all"), date=pd.to_datetime(rows.date).dt.date)
    dates = pd.Series(sorted(set(inputs["market_sales"].date)), dtype="datetime64[s]")
    period = dates.diff().median()  # A row is dated by its period's first day.
    last_day = dates.iloc[-1] + period - pd.Timedelta(days=1)
    return Case(inputs, truth, last_day.date())


def figures(case: StoredCase, answer: Answer, sampled: bool) -> dict[str, float]:
    known = {file.stem for file in (case.folder / "truth").glob("*.parquet")}
    found = answer["media_channels"].drop(columns=["spend", "contribution"], errors="ignore")
    plan = answer.get("media_budget")

    result = {"least_roi_ess": found.groupby("market").ess.min().median()}
    if "follows_demand" in found:
        result["marked"] = found.follows_demand.mean()
    if plan is not None:
        result["promised"] = plan.gain.sum() / plan.current_spend.sum()
    if "channels" in known:
        both = case.truth("channels").merge(found, "inner" if sampled else "left", _KEY, suffixes=("_true", ""))
        result |= _attribution(both, plan, each_market_alike="future" in known)
    if "future" in known:
        result["forecast_rmse"] = _forecast_rmse(case, answer["media_fit"], sampled)
    if plan is not None and "future" in known:
        result |= _gains(plan, _daily_sales(case))
    if plan is not None and "weeks" in known:
        result |= _gains(plan, growing_markets.yearly_sales(case.truth("weeks")))
    return {name: float(value) for name, value in result.items()}


def _attribution(both: pd.DataFrame, plan: pd.DataFrame | None, each_market_alike: bool) -> dict[str, float]:
    """The daily markets differ much in size, so there the error is the mean of the markets' own."""
    if both.roi.isna().any():
        raise ValueError("A channel has no return.")
    true_sales = both.roi_true * both.spend
    miss = both.roi * both.spend - true_sales
    group = both.market if each_market_alike else np.zeros(len(both))
    group_errors = miss.abs().groupby(group).sum() / true_sales.groupby(group).sum()
    channel_misses = miss.groupby(both.channel).sum()
    low = both.roi_low - _SLACK * (both.roi_true == 0)
    result = {
        "attribution_error": group_errors.mean(),
        "total_error": channel_misses.abs().sum() / true_sales.sum(),
        "coverage_90": both.roi_true.between(low, both.roi_high).mean(),
    }
    if plan is not None:
        overrated = both[both.roi_true < low][_KEY].merge(plan)
        added = (overrated.planned_spend - overrated.current_spend).clip(lower=0)
        result["misplaced"] = added.sum() / plan.current_spend.sum()
    return result


def _forecast_rmse(case: StoredCase, fit: pd.DataFrame, sampled: bool) -> float:
    predicted = fit[["market", "date", "predicted"]].astype({"date": "datetime64[ns]"})
    future = case.truth("future").merge(predicted, "inner" if sampled else "left", validate="1:1")
    if future.predicted.isna().any():
        raise ValueError("A day has no forecast.")

    def rmse(guess: pd.Series) -> pd.Series:
        squares = (guess - future.sales) ** 2
        return squares.groupby(future.market).mean() ** 0.5

    return (rmse(future.predicted) / rmse(future.best)).mean()


def _daily_sales(case: StoredCase) -> TrueSales:
    """The true sales of a market's channel in the last 365 days, at a multiple of its spend."""
    spend = case.input("media_spend").pivot(index="date", columns=_KEY, values="spend")
    spend = spend.loc[: case.as_of].tail(365)
    curves = case.truth("channels").set_index(_KEY).to_dict("index")

    def sales(market: str, channel: str, multiple: float) -> float:
        return media.effect(multiple * spend[market, channel].to_numpy(), curves[market, channel]).sum()

    return sales


def _gains(plan: pd.DataFrame, sales: TrueSales) -> dict[str, float]:
    by_market = [_market_sales(rows, sales) for _, rows in plan.groupby("market")]
    planned, best, today = np.transpose(by_market)
    return {
        "true_gain": (planned - today).sum() / plan.current_spend.sum(),
        "budget_gain": (planned / today - 1).sum() / (best / today - 1).sum(),
    }


def _market_sales(plan: pd.DataFrame, sales: TrueSales) -> tuple[float, float, float]:
    """One market's true sales from media: under the plan, under the best plan, and today."""
    shares = (plan.current_spend / plan.current_spend.sum()).to_numpy()

    def total(multiples: np.ndarray) -> float:
        return sum(map(sales, plan.market, plan.channel, multiples))

    today = total(np.ones(len(plan)))
    same_budget = {"type": "eq", "fun": lambda multiples: multiples @ shares - 1}

    def peak_from(start: np.ndarray) -> float:
        found = minimize(
            lambda multiples: -total(multiples) / today,
            start,
            bounds=[_MULTIPLES] * len(plan),
            constraints=same_budget,
        )
        return total(found.x)

    starts = np.random.default_rng(0).uniform(*_MULTIPLES, (_STARTS, len(plan)))
    best = max(peak_from(start) for start in starts)
    planned = total((plan.planned_spend / plan.current_spend).to_numpy())
    return planned, best, today
