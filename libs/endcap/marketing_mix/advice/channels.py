"""What the posterior says of each channel, and how far the data back it."""

import numpy as np
import pandas as pd

from endcap.marketing_mix.model.fit import MarketFit
from endcap.marketing_mix.model.periods import DAY
from endcap.marketing_mix.model.posterior import INTERVAL, contributions, interval
from endcap.marketing_mix.model.priors import prior_quantiles

CONFUSED = -0.5
"""Two returns whose posterior correlation is below this are largely traded against each other."""
MARGINAL_STEP = 0.01
"""The share by which spend is raised and lowered, to find the marginal return."""
_PER_UNIT_SPENT = ["roi", "roi_low", "roi_high", "marginal_roi"]
"""The columns that mean nothing for a channel without spend."""


def channel_rows(fit: MarketFit, unbacked: list[int], predicted_sales: float, outcome: str) -> pd.DataFrame:
    """The rows of `media_channels`. `unbacked` are the channels that follow demand and have no lift test to stand on.

    `predicted_sales` is the model's total over the fitted period, in money.
    """
    market = fit.market
    estimates = _estimates(fit, predicted_sales)
    if outcome == "conversions":  # The cost is lowest where the return is highest.
        estimates["cost_per_conversion"] = 1 / estimates.roi
        estimates["cost_per_conversion_low"] = 1 / estimates.roi_high
        estimates["cost_per_conversion_high"] = 1 / estimates.roi_low

    # Channels that were never on air get a row too, with their spend alone.
    spend = market.spend.iloc[market.first : market.end].sum()
    rows = spend.to_frame("spend").join(estimates)
    rows = rows.rename_axis("channel").reset_index()
    unbacked_names = [market.channels[c] for c in unbacked]
    return rows.assign(
        follows_demand=rows.channel.isin(unbacked_names),
        national=rows.channel.isin(market.national),
        form="multiplicative" if market.model.form.multiplies else "additive",
        first_day=market.periods.edges[market.first],
        last_day=market.periods.edges[market.end] - DAY,
    )


def weak_evidence_sentences(rows: pd.DataFrame) -> list[str]:
    """For `problems`: the channels of `media_channels` that the data can hardly tell apart, or hardly see."""
    named = rows[["channel", "confused_with"]].dropna().to_numpy()
    pairs = {tuple(sorted(pair)) for pair in named}  # Two channels that name each other are one pair.
    sentences = []
    for one, other in sorted(pairs):
        sentences.append(
            f"The data can hardly tell {one} from {other}: their sum is surer than either. "
            "Vary them apart, or add a lift test."
        )

    # A channel that follows demand has a sentence of its own.
    unseen = rows.mostly_prior.eq(True) & ~rows.follows_demand
    for channel in rows.channel[unseen]:
        sentences.append(f"The effect of {channel} is mostly prior: it is too small or too steady to show in sales.")
    return sentences


def _estimates(fit: MarketFit, predicted_sales: float) -> pd.DataFrame:
    """The columns that come from the posterior, for the channels that are in the model."""
    market = fit.market
    model = market.model
    posterior = fit.posterior
    shapes = posterior.draws.shapes
    channels = range(model.channel_count)

    # The median, since a weak channel's posterior is skewed by its floor at 0.
    roi = np.median(posterior.returns, axis=0)
    low, high = interval(posterior.returns, axis=0)
    cost = model.spend * market.unit
    contribution = roi * cost

    # Of the prior before pooling: what was borrowed from other markets is evidence too.
    prior_intervals = [prior_quantiles(prior, INTERVAL) for prior in fit.own_prior]
    prior_widths = np.ptp(prior_intervals, axis=1)
    half_lives = model.response.half_life_days(shapes)
    peaks = [model.response.peak_days(shapes[:, c]) for c in channels]
    estimates = pd.DataFrame(
        {
            "contribution": contribution,
            "contribution_low": low * cost,
            "contribution_high": high * cost,
            "roi": roi,
            "roi_low": low,
            "roi_high": high,
            "marginal_roi": [_marginal_return(fit, c) for c in channels],
            "half_life_days": np.median(half_lives, axis=0),
            "peak_days": np.median(peaks, axis=1),
            "sales_drop": contribution / predicted_sales,
            "mostly_prior": high - low > prior_widths / 2,
            "confused_with": _confusions(posterior.returns, market.channels),
            "ess": posterior.ess,
            "r_hat": posterior.r_hat,
        },
        index=market.channels,
    )
    estimates.loc[~market.paid, _PER_UNIT_SPENT] = np.nan
    return estimates


def _marginal_return(fit: MarketFit, channel: int) -> float:
    """The sales from a further unit of the fitted period's spend, by a central difference."""
    model = fit.market.model
    exposure = model.exposure[: model.end, channel]

    def sales(change: float) -> np.ndarray:
        """(draw): what the channel brings in the fitted period, with its exposure there changed by this share."""
        changed = exposure * (1 + change * model.fitted)
        by_period = contributions(model, fit.posterior.draws, channel, changed)
        return model.fitted @ by_period

    extra_sales = sales(MARGINAL_STEP) - sales(-MARGINAL_STEP)
    extra_spend = 2 * MARGINAL_STEP * model.spend[channel]
    return float(np.median(extra_sales) / extra_spend)


def _confusions(returns: np.ndarray, channels: list[str]) -> list[str | None]:
    """For each channel, the one that its `returns` (draw, channel) are most traded against, if there is one."""
    correlations = np.atleast_2d(np.corrcoef(returns.T))
    confusions = []
    for row in correlations:
        other = row.argmin()
        confusions.append(channels[other] if row[other] < CONFUSED else None)
    return confusions
