"""One market's figures in a single row, from which the run's metrics and findings are summed."""

import numpy as np
import pandas as pd

from endcap.marketing_mix import tables
from endcap.marketing_mix.model.fit import MarketFit
from endcap.marketing_mix.settings import ALL_CHANNELS, NO_CHANNELS


def summary_row(fit: MarketFit, rows: dict[str, pd.DataFrame]) -> pd.DataFrame:
    """`rows` are the market's output tables, by name. It may have no plan, and no subsets."""
    channels = rows[tables.MEDIA_CHANNELS.name]
    paid = channels[channels.spend > 0]
    measured = paid[~paid.follows_demand]
    followers = channels.channel[channels.follows_demand]
    # Flags and counts are doubles like the rest, so that the run can add them all up alike.
    summary = {
        "spend": paid.spend.sum(),
        "contribution": paid.contribution.sum(),
        "measured_spend": measured.spend.sum(),
        "measured_contribution": measured.contribution.sum(),
        "follower": min(followers, default=None),
        "followers": float(len(followers)),
        "national": float(channels.national.any()),
        "contradicted_tests": float(len(fit.contradictions)),
        "converged": float(fit.posterior.converged),
        "resumed": float(fit.posterior.resumptions > 0),
        "least_ess": fit.posterior.ess.min(),
    }

    budget = rows.get(tables.MEDIA_BUDGET.name)
    if budget is not None:
        summary |= _of_plan(budget)
    subsets = rows.get(tables.MEDIA_SUBSETS.name)
    if subsets is not None:
        summary |= _of_holdout(subsets, fit.market.actual)
    return pd.DataFrame([summary])


def _of_plan(budget: pd.DataFrame) -> dict[str, float]:
    """The figures from the market's rows of `media_budget`."""
    moved = budget.planned_spend != budget.current_spend
    return {
        "budget_gain": budget.gain.sum(),
        "profit_gain": budget.profit_gain.sum(min_count=1),  # Without a margin it stays empty.
        "replanned": float(moved.any()),
    }


def _of_holdout(subsets: pd.DataFrame, actual: np.ndarray) -> dict[str, float]:
    """The errors of `media_subsets` as shares of mean sales, so that markets of any size can be compared."""
    mean_sales = np.nanmean(np.abs(actual))
    errors = subsets.set_index("subset").holdout_rmse / mean_sales
    return {
        "holdout_error": errors[ALL_CHANNELS],
        "holdout_error_without_media": errors[NO_CHANNELS],
    }
