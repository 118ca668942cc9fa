"""What the posterior says of each channel, and how far the data back it."""

import numpy as np
import pandas as pd

from endcap.marketing_mix.model.fit import MarketFit
from endcap.marketing_mix.model.periods import DAY
from endcap.marketing_mix.model.posterior import INTERVAL, contributions, interval
from endcap.marketing_mix.model.priors import prior_quantiles

CONFUSED = -0.5
"""Two returns whose posterior correlation is below this are largely traded against each other."""
_PER_UNIT_SPENT = ["roi", "roi_low", "roi_high", "marginal_roi"]


def channel_rows(fit: MarketFit, unbacked: list[int], predicted_sales: float, outcome: str) -> pd.DataFrame:
    """The rows of `media_channels`. `unbacked` are the channels that follow demand and have no lift test to stand on.

    `predicted_sales` is the model's total over the fitted period, in money.
    """
    market = fit.market
    model = market.model
    posterior = fit.posterior
    shapes = posterior.draws.shapes
    channels = range(model.channel_count)

    # The median, since a weak channel's posterior is skewed by its floor at 0.
    roi = np.median(posterior.returns, axis=0)
    low, high = interval(posterior.returns, axis=0)
    cost = model.spend * market.unit
    # Of the prior before pooling: what was borrowed from other markets is evidence too.
    prior_widths = np.array([np.ptp(prior_quantiles(prior, INTERVAL)) for prior in fit.own_prior])
    fitted = pd.DataFrame(
        {
            "contribution": roi * cost,
            "contribution_low": low * cost,
            "contribution_high": high * cost,
            "roi": roi,
            "roi_low": low,
            "roi_high": high,
            "marginal_roi": [_marginal_return(fit, c) for c in channels],
            "half_life_days": np.median(model.response.half_life_days(shapes), axis=0),
            "peak_days": [np.median(model.response.peak_days(shapes[:, c])) for c in channels],
            "sales_drop": roi * cost / predicted_sales,
            "mostly_prior": high - low > prior_widths / 2,
            "confused_with": _confusions(posterior.returns, market.channels),
            "ess": posterior.ess,
            "r_hat": posterior.r_hat,
        },
        index=market.channels,
    )
    fitted.loc[~market.paid, _PER_UNIT_SPENT] = np.nan
    if outcome == "conversions":
        fitted["cost_per_conversion"] = 1 / fitted.roi
        fitted["cost_per_conversion_low"] = 1 / fitted.roi_high
        fitted["cost_per_conversion_high"] = 1 / fitted.roi_low

    # Channels that were never on air get a row too, with their spend alone.
    spend = market.spend.iloc[market.first : market.end].sum()
    rows = spend.to_frame("spend").join(fitted).rename_axis("channel").reset_index()
    return rows.assign(
        follows_demand=rows.channel.isin([market.channels[c] for c in unbacked]),
        national=rows.channel.isin(market.national),
        form="multiplicative" if model.form.multiplies else "additive",
        first_day=market.periods.edges[market.first],
        last_day=market.periods.edges[market.end] - DAY,
    )


def doubts(rows: pd.DataFrame) -> list[str]:
    """Sentences for `problems`, from the rows above."""
    named = rows[["channel", "confused_with"]].dropna().to_numpy()
    pairs = {tuple(sorted(pair)) for pair in named}  # Two channels that name each other are one pair.
    confused = [
        f"The data can hardly tell {one} from {other}: their sum is surer than either. "
        "Vary them apart, or add a lift test."
        for one, other in sorted(pairs)
    ]
    unseen = [
        f"The effect of {channel} is mostly prior: it is too small or too steady to show in sales."
        for channel in rows.channel[rows.mostly_prior.eq(True) & ~rows.follows_demand]
    ]
    return confused + unseen


def _marginal_return(fit: MarketFit, channel: int) -> float:
    """By a central difference of 1% in the fitted period's spend."""
    model = fit.market.model
    step = 0.01
    exposure = model.exposure[: model.end, channel]

    def sales(change: float) -> np.ndarray:
        """(draw): what the channel brings in the fitted period, with its exposure there changed by this share."""
        changed = exposure * (1 + change * model.fitted)
        return model.fitted @ contributions(model, fit.posterior.draws, channel, changed)

    extra_sales = np.median(sales(step) - sales(-step))
    extra_spend = 2 * step * model.spend[channel]
    return float(extra_sales / extra_spend)


def _confusions(returns: np.ndarray, channels: list[str]) -> list[str | None]:
    """For each channel, the one that its `returns` (draw, channel) are most traded against, if there is one."""
    correlation = np.atleast_2d(np.corrcoef(returns.T))
    return [channels[row.argmin()] if row.min() < CONFUSED else None for row in correlation]
