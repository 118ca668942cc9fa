"""Sales as the posterior has them, in the fitted periods and under the plan, and the parts they are made of."""

import numpy as np
import pandas as pd

from endcap.marketing_mix.chain import Draws
from endcap.marketing_mix.market import Market
from endcap.marketing_mix.model import NOISE_FREEDOM
from endcap.marketing_mix.posterior import contributions, interval


def predict(market: Market, draws: Draws, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of `media_fit` and of `media_contributions`."""
    dates, unit = market.periods.starts, market.unit
    ahead = len(dates) - market.end
    baseline = _held_level(market, draws) + np.hstack([f.columns for f in market.families]) @ draws.coefficients.T
    expected_baseline = baseline.mean(axis=1)
    baseline[market.end :] += (draws.drift * rng.standard_normal((ahead, len(draws.drift)))).cumsum(axis=0)

    sales, by_channel = baseline + draws.noise * rng.standard_t(NOISE_FREEDOM, baseline.shape), {}
    for c, channel in enumerate(market.channels):
        added = contributions(market.model, draws, market.pressure[:, c], c)
        sales += added
        by_channel[channel] = unit * added.mean(axis=1)

    floor = 0 if np.nanmin(market.actual) >= 0 else -np.inf
    (baseline_low, baseline_high), (low, high) = interval(baseline, axis=1), interval(sales, axis=1)
    fit = pd.DataFrame(
        {
            "date": dates,
            "actual": market.actual,
            "baseline": unit * expected_baseline,
            "baseline_low": unit * baseline_low,
            "baseline_high": unit * baseline_high,
            "predicted": (unit * expected_baseline + sum(by_channel.values())).clip(floor),
            "low": (unit * low).clip(floor),
            "high": (unit * high).clip(floor),
            "forecast": np.arange(len(dates)) >= market.end,
            "assumed_factors": market.assumed_factors.to_numpy(),
        }
    )
    parts = [
        pd.DataFrame({"date": dates, "channel": name, "spend": market.spend[name].to_numpy(), "contribution": values})
        for name, values in by_channel.items()
    ]
    return fit[market.first :], pd.concat(part[market.first :] for part in parts)


def baseline_rows(market: Market, draws: Draws) -> pd.DataFrame:
    coefficients = draws.coefficients.mean(axis=0)
    parts = {("level", "level"): _held_level(market, draws).mean(axis=1)}
    for index, family in enumerate(market.families):
        key = family.kind, family.name
        parts[key] = parts.get(key, 0) + family.columns @ coefficients[market.model.family == index]
    dates = market.periods.starts[market.first :]
    rows = pd.concat(
        pd.DataFrame({"date": dates, "kind": kind, "component": name, "sales": market.unit * values[market.first :]})
        for (kind, name), values in parts.items()
    )
    return rows[(rows.sales != 0) | ~rows.kind.isin(["holiday", "event"])]


def _held_level(market: Market, draws: Draws) -> np.ndarray:
    """The level (period, draw), which is expected to stay where it last was."""
    return np.pad(draws.level.T.astype(float), ((0, len(market.actual) - market.end), (0, 0)), mode="edge")
