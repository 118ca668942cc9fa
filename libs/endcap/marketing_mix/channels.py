"""What the posterior says of each channel, and how far the data back it."""

import numpy as np
import pandas as pd
from scipy.special import ndtr

from endcap.marketing_mix.market import Market
from endcap.marketing_mix.periods import DAY
from endcap.marketing_mix.posterior import INTERVAL, Posterior, contributions, interval

CONFUSED = -0.5
"""Two returns whose posterior correlation is below this are largely traded against each other."""


def channel_rows(market: Market, posterior: Posterior, predicted_sales: float) -> pd.DataFrame:
    model, shapes = market.model, posterior.draws.shapes
    # The median, since a weak channel's posterior is skewed by its floor at 0.
    roi, (low, high) = np.median(posterior.returns, axis=0), interval(posterior.returns, axis=0)
    contribution = roi * model.spend * market.unit
    fitted = pd.DataFrame(
        {
            "contribution": contribution,
            "roi": roi,
            "roi_low": low,
            "roi_high": high,
            "marginal_roi": [_marginal_return(market, posterior, c) for c in range(len(roi))],
            "half_life_days": np.median(model.response.half_life_days(shapes), axis=0),
            "peak_days": [np.median(model.response.peak_days(shapes[:, c])) for c in range(len(roi))],
            "sales_drop": contribution / predicted_sales,
            "mostly_prior": high - low > np.array([_prior_width(prior) for prior in model.prior]) / 2,
            "confused_with": _confusions(posterior.returns, market.channels),
            "ess": posterior.ess,
            "r_hat": posterior.r_hat,
        },
        index=market.channels,
    )
    spend = market.spend.iloc[market.first : market.end].sum()
    rows = spend.to_frame("spend").join(fitted).rename_axis("channel").reset_index()
    edges = market.periods.edges
    return rows.assign(first_day=edges[market.first], last_day=edges[market.end] - DAY)


def doubts(rows: pd.DataFrame) -> list[str]:
    """Sentences for `problems`, from the rows above."""
    pairs = {tuple(sorted(pair)) for pair in rows[["channel", "confused_with"]].dropna().to_numpy()}
    confused = [
        f"The data can hardly tell {one} from {other}: their sum is surer than either. "
        "Vary them apart, or add a lift test."
        for one, other in sorted(pairs)
    ]
    return confused + [
        f"The return of {channel} is mostly prior: its spend is too small or too steady to show in sales."
        for channel in rows.channel[rows.mostly_prior.eq(True)]
    ]


def _marginal_return(market: Market, posterior: Posterior, channel: int) -> float:
    model, step = market.model, 1e-4
    pressure = model.pressure[:, channel]
    now, raised = (
        model.fitted @ contributions(model, posterior.draws, pressure * (1 + more * model.fitted), channel)
        for more in (0, step)
    )
    return float(np.median(raised - now) / (step * model.spend[channel]))


def _prior_width(prior: np.ndarray) -> float:
    """Of the 90% interval of a mixture of cut normals."""
    log_weight, mean, sd = prior.T
    values = np.linspace(0, (mean + 5 * sd).max(), 2000)[:, None]
    below = (ndtr((values - mean) / sd) - ndtr(-mean / sd)) @ np.exp(log_weight)
    low, high = np.interp(INTERVAL, below / below[-1], values[:, 0])
    return high - low


def _confusions(returns: np.ndarray, channels: list[str]) -> list[str | None]:
    correlation = np.atleast_2d(np.corrcoef(returns.T))
    return [channels[row.argmin()] if row.min() < CONFUSED else None for row in correlation]
