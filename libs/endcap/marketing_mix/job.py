"""Gather each market's rows, learn what the markets share, fit them in parallel, and sum up."""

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
from endcap.marketing_mix.settings import MarketingMixSettings
from endcap.marketing_mix.tables import OUTPUTS, SUMMARY
from endcap.running.groups import Group, Results, fit_groups

_SUMMED = ("spend", "contribution", "budget_gain", "profit_gain", "followers", "contradicted_tests")
"""The metrics that are plain sums of the markets' figures."""


def answer(run: MixRun) -> None:
    with run.step("Check markets and channels"):
        inputs = market_inputs(run)
        check_names(run, inputs)
    with run.step("Learn what the markets share"):
        pool = pool_markets(sampled_markets(inputs), run.settings) if run.settings.pool_markets else Pool()
    with run.step("Sample each market's posterior"):
        fit_one = partial(_fit, run.settings, pool)
        results = fit_groups(run, inputs, ["market"], fit_one, [*OUTPUTS, SUMMARY])
    with run.step("Sum up"):
        _sum_up(run, results[SUMMARY.name])
    for table in OUTPUTS:
        run.write(table, results[table.name])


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
