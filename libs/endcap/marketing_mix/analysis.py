"""One market from input rows to output rows, on pandas frames alone."""

import numpy as np
import pandas as pd

from endcap.errors import CannotFit
from endcap.marketing_mix import residuals, tables
from endcap.marketing_mix.budget import Year, budget_rows, curve_rows
from endcap.marketing_mix.channels import channel_rows, doubts
from endcap.marketing_mix.market import Market, build_market
from endcap.marketing_mix.posterior import Effort, Posterior, sample
from endcap.marketing_mix.prediction import baseline_rows, predict
from endcap.marketing_mix.settings import ALL_CHANNELS, NO_CHANNELS, MarketingMixSettings
from endcap.marketing_mix.subsets import subset_rows


def analyse_market(
    name: str,
    sales: pd.DataFrame,
    spend: pd.DataFrame,
    factors: pd.DataFrame,
    tests: pd.DataFrame,
    settings: MarketingMixSettings,
    seed: int = 0,
) -> dict[str, pd.DataFrame]:
    """The frames have the columns of the input tables, with dates as datetime64. The result is by table name."""
    market, rng = build_market(name, sales, spend, factors, tests, settings), np.random.default_rng(seed)
    effort = Effort(settings.chains, settings.least_ess, settings.most_r_hat, settings.most_draws)
    posterior = sample(market.model, effort, rng)

    fit, contributions = predict(market, posterior.draws, rng)
    channels = channel_rows(market, posterior, fit.predicted[~fit.forecast].sum())
    year = Year(market, posterior.draws)
    rows = {
        tables.MEDIA_CHANNELS.name: channels,
        tables.MEDIA_FIT.name: fit,
        tables.MEDIA_CONTRIBUTIONS.name: contributions,
        tables.MEDIA_BASELINE.name: baseline_rows(market, posterior.draws),
        tables.MEDIA_CURVES.name: curve_rows(year),
    }
    problems = [*market.problems, *doubts(channels), *residuals.patterns(fit), *residuals.negative_baseline(fit)]
    if not posterior.converged:
        problems.append(_not_converged(posterior, effort))
    if settings.holdout_days:
        rows[tables.MEDIA_SUBSETS.name] = subset_rows(market, posterior, settings, seed)
    try:
        rows[tables.MEDIA_BUDGET.name] = budget_rows(year, name, settings)
    except CannotFit as refusal:  # The returns stand without a plan.
        problems.append(str(refusal))

    return {table: frame.assign(market=name, converged=posterior.converged) for table, frame in rows.items()} | {
        tables.SUMMARY.name: _summary(market, posterior, rows),
        "problems": pd.DataFrame({"subject": f"market {name}", "cause": problems}),
    }


def _not_converged(posterior: Posterior, effort: Effort) -> str:
    return (
        f"The chains have not converged after {effort.most_draws:,} draws each: R-hat is up to "
        f"{posterior.r_hat.max():.3f}, and the effective sample size down to {posterior.ess.min():.0f}. "
        "Raise marketing_mix.most_draws, merge channels that move together, or state priors."
    )


def _summary(market: Market, posterior: Posterior, rows: dict[str, pd.DataFrame]) -> pd.DataFrame:
    summary = dict(rows[tables.MEDIA_CHANNELS.name][["spend", "contribution"]].sum())
    summary |= {"converged": float(posterior.converged), "least_ess": posterior.ess.min()}
    if (budget := rows.get(tables.MEDIA_BUDGET.name)) is not None:
        summary["budget_gain"] = budget.gain.sum()
    if (subsets := rows.get(tables.MEDIA_SUBSETS.name)) is not None:
        errors = subsets.set_index("subset").holdout_rmse / np.nanmean(np.abs(market.actual))
        summary |= {"holdout_error": errors[ALL_CHANNELS], "holdout_error_without_media": errors[NO_CHANNELS]}
    return pd.DataFrame([summary])
