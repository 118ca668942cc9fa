"""Sales as the posterior has them, in the fitted periods and under the plan, and the parts they are made of.

Arrays of sales are in money, and are (period, draw) unless they say otherwise.
"""

import numpy as np
import pandas as pd
from scipy.special import exprel

from endcap.marketing_mix.model.chain import Draws
from endcap.marketing_mix.model.market import Market
from endcap.marketing_mix.model.posterior import contributions, interval
from endcap.marketing_mix.model.priors import NOISE_FREEDOM


def predict(market: Market, draws: Draws, rng: np.random.Generator) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The rows of `media_fit` and of `media_contributions`."""
    model = market.model
    dates = market.periods.starts
    unit = market.unit

    # Means come from the expected index. What cannot be foreseen, and the noise, only widen the intervals.
    index = _held_level(market, draws) + model.features @ draws.coefficients.T
    expected_baseline = unit * model.form.baseline(index).mean(axis=1)
    index[market.end :] += _unforeseen(market, draws, rng)
    baseline = unit * model.form.baseline(index)

    # Sales as they might turn out: the baseline, the noise, and each channel.
    noise_scale = unit * np.outer(model.form.noise_scale, draws.noise)
    sales = baseline + noise_scale * rng.standard_t(NOISE_FREEDOM, baseline.shape)
    expected_by_channel = {}
    for c, name in enumerate(market.channels):
        added = unit * contributions(model, draws, c)
        sales += added
        expected_by_channel[name] = added.mean(axis=1)
    expected = expected_baseline + sum(expected_by_channel.values())

    # Sales can be negative only where they have been.
    floor = 0 if np.nanmin(market.actual) >= 0 else -np.inf
    baseline_low, baseline_high = interval(baseline, axis=1)
    low, high = interval(sales, axis=1).clip(floor)
    by_period = pd.DataFrame(
        {
            "date": dates,
            "actual": market.actual,
            "baseline": expected_baseline,
            "baseline_low": baseline_low,
            "baseline_high": baseline_high,
            "predicted": expected.clip(floor),
            "low": low,
            "high": high,
            "forecast": np.arange(len(dates)) >= market.end,
            "assumed_factors": market.assumed_factors.to_numpy(),
        }
    )
    return _shown(market, by_period), _contribution_rows(market, expected_by_channel)


def baseline_rows(market: Market, draws: Draws) -> pd.DataFrame:
    """The rows of `media_baseline`."""
    frames = []
    for (kind, name), sales in _baseline_parts(market, draws).items():
        columns = {
            "date": market.periods.starts,
            "kind": kind,
            "component": name,
            "sales": market.unit * sales,
        }
        frames.append(_shown(market, pd.DataFrame(columns)).reset_index(drop=True))
    rows = pd.concat(frames)
    outside_its_days = rows.kind.isin(["holiday", "event"]) & (rows.sales == 0)
    return rows[~outside_its_days]


def _baseline_parts(market: Market, draws: Draws) -> dict[tuple[str, str], np.ndarray]:
    """Expected sales (period) in the model's units, by kind and component. They add up to the baseline.

    Parts that multiply are turned into parts that add up by the logarithmic mean (Ang 2005): each feature gets its
    share of the index's distance from the level, times the sales per unit of that distance.
    """
    model = market.model
    coefficients = draws.coefficients.mean(axis=0)
    level = _held_level(market, draws).mean(axis=1)
    above_level = model.features @ coefficients
    baseline = model.form.baseline(level + above_level)
    sales_per_index = 1.0
    if model.form.multiplies:
        sales_per_index = np.exp(level) * exprel(above_level)

    # Several families may share a component, as the season's waves do.
    parts = {("level", "level"): baseline - sales_per_index * above_level}
    for number, family in enumerate(market.families):
        own_coefficients = coefficients[model.family == number]
        index = family.columns @ own_coefficients
        key = (family.kind, family.name)
        parts[key] = parts.get(key, 0) + sales_per_index * index
    return parts


def _contribution_rows(market: Market, expected_by_channel: dict[str, np.ndarray]) -> pd.DataFrame:
    """The rows of `media_contributions`, from each channel's expected sales (period)."""
    frames = []
    for name, expected in expected_by_channel.items():
        columns = {
            "date": market.periods.starts,
            "channel": name,
            "spend": market.spend[name].to_numpy(),
            "contribution": expected,
        }
        frames.append(_shown(market, pd.DataFrame(columns)))
    return pd.concat(frames)


def _shown(market: Market, by_period: pd.DataFrame) -> pd.DataFrame:
    """Without the periods before the first sales, which are there only for their carry-over."""
    return by_period[market.first :]


def _held_level(market: Market, draws: Draws) -> np.ndarray:
    """The level (period, draw), which is expected to stay where it last was."""
    ahead = len(market.actual) - market.end
    past = draws.level.T.astype(float)
    after_last_period = ((0, ahead), (0, 0))
    return np.pad(past, after_last_period, mode="edge")


def _unforeseen(market: Market, draws: Draws, rng: np.random.Generator) -> np.ndarray:
    """What may move the index (period of the plan, draw): the level's drift, and shocks that all markets share."""
    ahead = len(market.actual) - market.end
    size = (ahead, len(draws.drift))
    steps = draws.drift * rng.standard_normal(size)
    unforeseen = steps.cumsum(axis=0)
    if market.has_shared_shock:
        past_shocks = market.families[-1].columns[: market.end]
        shock_size = past_shocks.std() * draws.coefficients[:, -1]
        unforeseen += shock_size * rng.standard_normal(size)
    return unforeseen
