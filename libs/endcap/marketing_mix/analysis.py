"""Markets from input rows to output rows, on pandas frames alone. The job calls these, and so can a notebook."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np
import pandas as pd

from endcap.errors import CannotFit
from endcap.marketing_mix import tables
from endcap.marketing_mix.advice import experiments, residuals, stored_curves
from endcap.marketing_mix.advice.budget import budget_rows, curve_rows
from endcap.marketing_mix.advice.channels import channel_rows, weak_evidence_sentences
from endcap.marketing_mix.advice.holdout import subset_rows
from endcap.marketing_mix.advice.prediction import baseline_rows, predict
from endcap.marketing_mix.advice.summary import summary_row
from endcap.marketing_mix.model.curves import Stretch, channel_curve
from endcap.marketing_mix.model.fit import MarketFit, fit_market, resume_market
from endcap.marketing_mix.model.kept import KeptFit
from endcap.marketing_mix.model.market import MarketRows, build_market
from endcap.marketing_mix.model.pooling import Pool, learn_pool
from endcap.marketing_mix.model.subsets import holdout_errors
from endcap.marketing_mix.settings import MarketingMixSettings
from endcap.running.packing import pack, unpack


def pool_markets(markets: Mapping[str, Mapping[str, pd.DataFrame]], settings: MarketingMixSettings) -> Pool:
    """What markets can borrow from these. Each has `sales`, `spend`, `factors` and `tests`, as for `analyse_market`."""
    usable = []
    for name in sorted(markets):
        rows = MarketRows(**markets[name])
        with suppress(CannotFit):  # The market's own fit will report it.
            usable.append(build_market(name, rows, settings))
    return learn_pool(usable, settings)


def analyse_market(
    name: str,
    sales: pd.DataFrame,
    spend: pd.DataFrame,
    factors: pd.DataFrame,
    tests: pd.DataFrame,
    settings: MarketingMixSettings,
    seed: int = 0,
    pool: Pool | None = None,
    chains: pd.DataFrame | None = None,
) -> dict[str, pd.DataFrame]:
    """One market's output tables, by name, with its `summary` and its `problems`.

    The frames have the columns of the input tables, with dates as datetime64. `pool` comes from `pool_markets`;
    without it, the market borrows nothing. `chains` is the table `media_chains` of an earlier call, to go on from. The
    caller must see to it that the settings and the rows of that call still hold, as the job does.
    """
    inputs = MarketRows(sales, spend, factors, tests)
    market = build_market(name, inputs, settings)
    pool = pool or Pool()
    rng = np.random.default_rng(seed)

    # A fresh fit is also the fallback, where the earlier chains do not suit the market or do not converge.
    fit = None
    if chains is not None and len(chains):
        kept = unpack(KeptFit, chains.content.iloc[0])
        fit = resume_market(market, pool, settings, kept, seed)
    if fit is None:
        fit = fit_market(market, pool, settings, rng)

    rows, problems = _advice(fit, settings, rng)
    if settings.holdout_days:
        errors = holdout_errors(fit.market, fit.posterior, settings, seed)
        rows[tables.MEDIA_SUBSETS.name] = subset_rows(market.channels, errors, settings)
    if fit.posterior.converged:
        kept = KeptFit.of(market, fit.followers, fit.contradictions, fit.posterior)
        rows[tables.MEDIA_CHAINS.name] = pd.DataFrame({"content": [pack(kept)]})

    # A table that has no column `converged` drops it when it is stored.
    results = {}
    for table, frame in rows.items():
        results[table] = frame.assign(market=name, converged=fit.posterior.converged)
    results[tables.SUMMARY.name] = summary_row(fit, rows)
    results["problems"] = pd.DataFrame({"subject": f"market {name}", "cause": problems})
    return results


def _advice(
    fit: MarketFit, settings: MarketingMixSettings, rng: np.random.Generator
) -> tuple[dict[str, pd.DataFrame], list[str]]:
    """The tables that follow from the posterior, by name, and the sentences for `problems`."""
    market = fit.market
    posterior = fit.posterior

    # Each paid channel's curve, and its last year, which the plan is made for.
    unbacked = experiments.unbacked_followers(fit)
    held = experiments.reasons_to_hold(fit, unbacked)
    curves = []
    years = []
    for channel in np.flatnonzero(market.paid).tolist():
        curve = channel_curve(market, posterior, channel, held.get(channel))
        curves.append(curve)
        years.append(Stretch(curve, *curve.last_year()))

    by_period, contributions = predict(market, posterior.draws, rng)
    predicted_sales = by_period.predicted[~by_period.forecast].sum()
    channels = channel_rows(fit, unbacked, predicted_sales, settings.outcome)
    pauses = experiments.experiment_rows(fit, unbacked)
    rows = {
        tables.MEDIA_CHANNELS.name: channels,
        tables.MEDIA_FIT.name: by_period,
        tables.MEDIA_CONTRIBUTIONS.name: contributions,
        tables.MEDIA_BASELINE.name: baseline_rows(market, posterior.draws),
        tables.MEDIA_CURVES.name: curve_rows(years),
        tables.MEDIA_EXPERIMENTS.name: pauses,
        tables.MEDIA_DRAWS.name: stored_curves.to_rows(curves, settings.outcome),
    }
    problems = [
        *market.problems,
        *experiments.follower_sentences(fit, unbacked, pauses),
        *experiments.contradiction_sentences(fit),
        *weak_evidence_sentences(channels),
        *residuals.patterns(by_period),
        *residuals.negative_baseline(by_period),
    ]
    if not posterior.converged:
        problems.append(_not_converged(fit, settings))
    try:
        rows[tables.MEDIA_BUDGET.name] = budget_rows(market, years, settings)
    except CannotFit as refusal:  # The returns stand without a plan.
        problems.append(str(refusal))
    return rows, problems


def _not_converged(fit: MarketFit, settings: MarketingMixSettings) -> str:
    """For `problems`: the worst channel's diagnostics, and the cures."""
    r_hat = fit.posterior.r_hat.max()
    ess = fit.posterior.ess.min()
    return (
        f"The chains have not converged after {settings.most_draws:,} draws each: R-hat is up to {r_hat:.3f}, "
        f"and the effective sample size down to {ess:.0f}. "
        "Raise marketing_mix.most_draws, merge channels that move together, or state priors."
    )
