"""Gather each market's rows, fit the markets in parallel, and sum up."""

from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.inputs import LIFT_TESTS, MARKET_FACTORS, MARKET_SALES, MEDIA_SPEND
from endcap.marketing_mix.analysis import analyse_market
from endcap.marketing_mix.prepare import MixRun, prepare
from endcap.marketing_mix.settings import MarketingMixSettings
from endcap.marketing_mix.tables import OUTPUTS, SUMMARY
from endcap.running.groups import Group, Results, fit_groups


def answer(run: MixRun) -> None:
    with run.step("Check markets and channels"):
        inputs = prepare(run)
    with run.step("Sample each market's posterior"):
        results = fit_groups(run, inputs, ["market"], partial(_fit, run.settings), [*OUTPUTS, SUMMARY])
    with run.step("Sum up"):
        _sum_up(run, results[SUMMARY.name])
    for table in OUTPUTS:
        run.write(table, results[table.name])


def _fit(settings: MarketingMixSettings, group: Group) -> Results:
    factors = group[MARKET_FACTORS.name]
    if "shared" in factors:  # A market's own values of a factor take the place of the shared ones.
        factors = factors[~(factors.shared & factors.factor.isin(factors.factor[~factors.shared]))]
    sales, spend, tests = (group[table.name] for table in (MARKET_SALES, MEDIA_SPEND, LIFT_TESTS))
    return analyse_market(group.key[0], sales, spend, factors, tests, settings, group.seed)


def _sum_up(run: MixRun, summary: DataFrame) -> None:
    totals = summary.select(
        F.count("*").alias("markets"),
        F.sum("converged").alias("converged_markets"),
        F.min("least_ess").alias("least_ess"),
        *(F.sum(name).alias(name) for name in ("spend", "contribution", "budget_gain")),
        *(F.median(name).alias(name) for name in ("holdout_error", "holdout_error_without_media")),
    ).collect()[0]
    if not totals.markets:
        raise EndcapError("market_sales has no rows outside the periods of marketing_mix.leave_out. Leave out less.")
    figures = {name: value for name, value in totals.asDict().items() if value is not None}
    if "holdout_error" in figures:
        run.metric("without_media", "holdout_error", figures.pop("holdout_error_without_media"))
    for name, value in figures.items():
        run.metric("model", name, value)

    finding = f"Advertising returned {totals.contribution / totals.spend:.2f} in sales per unit of spend"
    finding += f" across {totals.markets:,} markets." if totals.markets > 1 else "."
    if totals.budget_gain is not None:
        finding += f" The split in media_budget would change a year's sales by {totals.budget_gain:+,.0f}."
    run.say(finding)
    if totals.budget_gain is None:
        run.say("No budget could be split within its bounds: see the table problems.")
    if unsure := totals.markets - totals.converged_markets:
        run.say(
            f"The chains have not converged in {unsure:,.0f} of {totals.markets:,} markets: see the table problems."
        )
