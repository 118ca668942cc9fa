"""Gather each market's rows, learn what the markets share, fit them in parallel, and sum up."""

from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from threadpoolctl import threadpool_limits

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


def answer(run: MixRun) -> None:
    with run.step("Check markets and channels"):
        inputs = market_inputs(run)
        check_names(run, inputs)
    # One thread, since the matrices are small, and more threads would change the last digits.
    with run.step("Learn what the markets share"), threadpool_limits(1):
        pool = pool_markets(sampled_markets(inputs), run.settings) if run.settings.pool_markets else Pool()
    with run.step("Sample each market's posterior"):
        results = fit_groups(run, inputs, ["market"], partial(_fit, run.settings, pool), [*OUTPUTS, SUMMARY])
    with run.step("Sum up"):
        _sum_up(run, results[SUMMARY.name])
    for table in OUTPUTS:
        run.write(table, results[table.name])


def _fit(settings: MarketingMixSettings, pool: Pool, group: Group) -> Results:
    inputs = {name: group[name] for name in group.tables}
    return analyse_market(group.key[0], **inputs, settings=settings, seed=group.seed, pool=pool)


def _sum_up(run: MixRun, summary: DataFrame) -> None:
    metrics = [
        F.count("*").alias("markets"),
        F.sum("converged").alias("converged_markets"),
        F.sum("replanned").alias("replanned_markets"),
        F.min("least_ess").alias("least_ess"),
        F.median("holdout_error").alias("holdout_error"),
        *(F.sum(name).alias(name) for name in _SUMMED),
    ]
    for_findings = [
        F.median("holdout_error_without_media").alias("holdout_error_without_media"),
        F.sum("measured_spend").alias("measured_spend"),
        F.sum("measured_contribution").alias("measured_contribution"),
        F.min("follower").alias("follower"),
        F.max("national").alias("national"),
    ]
    totals = summary.select(*metrics, *for_findings).collect()[0].asDict()
    if not totals["markets"]:
        raise EndcapError("market_sales has no rows outside the periods of marketing_mix.leave_out. Leave out less.")

    for name in list(totals)[: len(metrics)]:
        if totals[name] is not None:
            run.metric("model", name, totals[name])
    if totals["holdout_error"] is not None:
        run.metric("without_media", "holdout_error", totals["holdout_error_without_media"])
    for finding in findings(totals, run.settings.outcome):
        run.say(finding)
