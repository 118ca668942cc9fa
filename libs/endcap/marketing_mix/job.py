"""Gather each market's rows, learn or take over what the markets share, fit them in parallel, and sum up."""

from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.marketing_mix.advice.findings import findings
from endcap.marketing_mix.analysis import analyse_market, pool_markets
from endcap.marketing_mix.model.pooling import Pool
from endcap.marketing_mix.prepare.inputs import MixRun, market_inputs
from endcap.marketing_mix.prepare.names import check_names
from endcap.marketing_mix.prepare.sample import sampled_markets
from endcap.marketing_mix.resuming import Inheritance
from endcap.marketing_mix.settings import MarketingMixSettings
from endcap.marketing_mix.tables import ANSWERS, MEDIA_CHAINS, SUMMARY
from endcap.running.groups import Group, Results, fit_groups

_BY_MARKET = (*ANSWERS, MEDIA_CHAINS)
"""The tables whose rows come from the workers."""
_SUMMED = ("spend", "contribution", "budget_gain", "profit_gain", "followers", "contradicted_tests")
"""The metrics that are plain sums of the markets' figures."""


def answer(run: MixRun) -> None:
    """Only a sample of the markets passes the driver. All else goes from the engine to the workers and back."""
    with run.step("Check markets and channels"):
        inputs = market_inputs(run)
        check_names(run, inputs)
        inheritance = Inheritance(run)
    with run.step("Learn what the markets share"):
        pool = inheritance.pool or _learn_pool(run, inputs)
        inheritance.pass_on(pool)
    with run.step("Sample each market's posterior"):
        fit_one = partial(_fit, run.settings, pool)
        with_chains = inputs | {"chains": inheritance.chains}
        results = fit_groups(run, with_chains, ["market"], fit_one, [*_BY_MARKET, SUMMARY])
    with run.step("Sum up"):
        _sum_up(run, results[SUMMARY.name])
        run.metric("model", "model_age_days", inheritance.age_days)
    for table in _BY_MARKET:
        run.write(table, results[table.name])


def _learn_pool(run: MixRun, inputs: dict[str, DataFrame]) -> Pool:
    """On the driver, from a sample of the markets."""
    if not run.settings.pool_markets:
        return Pool()
    return pool_markets(sampled_markets(inputs), run.settings)


def _fit(settings: MarketingMixSettings, pool: Pool, group: Group) -> Results:
    """One market, on a worker."""
    (market,) = group.key
    inputs = {name: group[name] for name in group.tables}
    return analyse_market(
        market,
        **inputs,
        settings=settings,
        seed=group.seed,
        pool=pool,
    )


def _sum_up(run: MixRun, summary: DataFrame) -> None:
    """Record the metrics and say the findings, from the markets' summaries."""
    metrics = {
        "markets": F.count("*"),
        "converged_markets": F.sum("converged"),
        "replanned_markets": F.sum("replanned"),
        "resumed_markets": F.sum("resumed"),
        "least_ess": F.min("least_ess"),
        "holdout_error": F.median("holdout_error"),
        **{name: F.sum(name) for name in _SUMMED},
    }
    for_findings = {
        "holdout_error_without_media": F.median("holdout_error_without_media"),
        "measured_spend": F.sum("measured_spend"),
        "measured_contribution": F.sum("measured_contribution"),
        "follower": F.min("follower"),
        "national": F.max("national"),
    }
    figures = metrics | for_findings
    columns = [column.alias(name) for name, column in figures.items()]
    totals = summary.select(*columns).collect()[0].asDict()
    if not totals["markets"]:
        raise EndcapError("market_sales has no rows outside the periods of marketing_mix.leave_out. Leave out less.")

    # A figure is empty where no market has a plan, a margin or a hold-out.
    for name in metrics:
        if totals[name] is not None:
            run.metric("model", name, totals[name])
    if totals["holdout_error"] is not None:
        run.metric("without_media", "holdout_error", totals["holdout_error_without_media"])
    for finding in findings(totals, run.settings.outcome):
        run.say(finding)
