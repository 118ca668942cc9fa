"""Sales as the posterior has them, in the fitted periods and under the plan, and the parts they are made of."""

import numpy as np
import pandas as pd
from scipy.special import exprel

from endcap.marketing_mix.model.chain import Draws
from endcap.marketing_mix.model.market import Market
from endcap.marketing_mix.model.posterior import contributions, interval
from endcap.marketing_mix.model.priors import NOISE_FREEDOM
from endcap.marketing_mix.model.shocks import SHARED


def predict(market: Market, draws: Draws, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of `media_fit` and of `media_contributions`. Arrays of sales are (period, draw)."""
    model = market.model
    dates = market.periods.starts
    unit = market.unit

    # Means come from the expected index. Surprises and noise only widen the intervals.
    index = _held_level(market, draws) + model.features @ draws.coefficients.T
    expected_baseline = unit * model.form.baseline(index).mean(axis=1)
    index[market.end :] += _surprises(market, draws, rng)
    baseline = unit * model.form.baseline(index)

    noise_scale = unit * np.outer(model.form.noise_scale, draws.noise)
    sales = baseline + noise_scale * rng.standard_t(NOISE_FREEDOM, baseline.shape)
    by_channel = {}
    for c, name in enumerate(market.channels):
        added = unit * contributions(model, draws, c)
        sales += added
        by_channel[name] = added.mean(axis=1)

    floor = 0 if np.nanmin(market.actual) >= 0 else -np.inf  # Sales can be negative only where they have been.
    baseline_low, baseline_high = interval(baseline, axis=1)
    low, high = interval(sales, axis=1).clip(floor)
    by_period = pd.DataFrame(
        {
            "date": dates,
            "actual": market.actual,
            "baseline": expected_baseline,
            "baseline_low": baseline_low,
            "baseline_high": baseline_high,
            "predicted": (expected_baseline + sum(by_channel.values())).clip(floor),
            "low": low,
            "high": high,
            "forecast": np.arange(len(dates)) >= market.end,
            "assumed_factors": market.assumed_factors.to_numpy(),
        }
    )
    # The periods before the first sales are there only for their carry-over.
    shown = slice(market.first, None)
    channel_rows = []
    for name, added in by_channel.items():
        spend = market.spend[name].to_numpy()
        rows = pd.DataFrame({"date": dates, "channel": name, "spend": spend, "contribution": added})
        channel_rows.append(rows[shown])
    return by_period[shown], pd.concat(channel_rows)


def baseline_rows(market: Market, draws: Draws) -> pd.DataFrame:
    """The rows of `media_baseline`.

    Parts that multiply are turned into parts that add up by the logarithmic mean (Ang 2005).
    """
    model = market.model
    coefficients = draws.coefficients.mean(axis=0)
    level = _held_level(market, draws).mean(axis=1)
    above_level = model.features @ coefficients
    sales_per_index = np.exp(level) * exprel(above_level) if model.form.multiplies else 1.0
    baseline = model.form.baseline((level + above_level)[:, None])[:, 0]

    # Sales by period, for each kind and component. Several families may share one, as the season's waves do.
    parts = {("level", "level"): baseline - sales_per_index * above_level}
    for number, family in enumerate(market.families):
        key = family.kind, family.name
        index = family.columns @ coefficients[model.family == number]
        parts[key] = parts.get(key, 0) + sales_per_index * index

    dates = market.periods.starts[market.first :]
    rows = pd.concat(
        pd.DataFrame({"date": dates, "kind": kind, "component": name, "sales": market.unit * values[market.first :]})
        for (kind, name), values in parts.items()
    )
    outside_its_days = rows.kind.isin(["holiday", "event"]) & (rows.sales == 0)
    return rows[~outside_its_days]


def _held_level(market: Market, draws: Draws) -> np.ndarray:
    """The level (period, draw), which is expected to stay where it last was."""
    ahead = len(market.actual) - market.end
    past = draws.level.T.astype(float)
    return np.pad(past, ((0, ahead), (0, 0)), mode="edge")


def _surprises(market: Market, draws: Draws, rng: np.random.Generator) -> np.ndarray:
    """What may move the index (period of the plan, draw): the level's drift, and shocks that all markets share."""
    shape = len(market.actual) - market.end, len(draws.drift)
    surprises = (draws.drift * rng.standard_normal(shape)).cumsum(axis=0)
    last = market.families[-1]
    if last.kind == SHARED:
        shock_size = last.columns[: market.end].std() * draws.coefficients[:, -1]
        surprises += shock_size * rng.standard_normal(shape)
    return surprises
