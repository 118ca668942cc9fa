"""The `marketing_mix` job: gather each market's rows, fit the markets in parallel, and sum up."""

from collections.abc import Collection
from datetime import timedelta
from functools import partial

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.contract import Table
from endcap.lake.inputs import LIFT_TESTS, MARKET_FACTORS, MARKET_SALES, MEDIA_SPEND
from endcap.marketing_mix.settings import MarketingMixSettings
from endcap.marketing_mix.tables import ONLY_MARKET, OUTPUTS, SUMMARY
from endcap.running.groups import Group, Results, fit_groups
from endcap.running.run import Run

BEFORE, AHEAD = timedelta(days=366), timedelta(days=731)
"""Spend and factors are read this far before the first sales, and this far after the run's day."""


def answer(run: Run[MarketingMixSettings]) -> None:
    with run.step("Check markets and channels"):
        inputs = _inputs(run)
        _check_names(run, inputs)
    with run.step("Sample each market's posterior"):
        results = fit_groups(run, inputs, ["market"], partial(_fit, run.settings), [*OUTPUTS, SUMMARY])
        _sum_up(run, results[SUMMARY.name])
    for table in OUTPUTS:
        run.write(table, results[table.name])


def _inputs(run: Run[MarketingMixSettings]) -> dict[str, DataFrame]:
    def named(table: Table) -> DataFrame:
        return run.read(table).fillna(ONLY_MARKET, "market")

    near = F.col("date").between(run.first_day - BEFORE, run.as_of + AHEAD)
    sales = named(MARKET_SALES).where(F.col("date") >= run.first_day)
    factors = run.read(MARKET_FACTORS).where(near)
    if run.has(MARKET_FACTORS):  # A factor without a market, such as an exchange rate, holds for all.
        shared = factors.where(F.col("market").isNull()).drop("market").crossJoin(sales.select("market").distinct())
        own = factors.where(F.col("market").isNotNull())
        factors = own.withColumn("shared", F.lit(False)).unionByName(shared.withColumn("shared", F.lit(True)))
    return {
        MARKET_SALES.name: sales,
        MEDIA_SPEND.name: named(MEDIA_SPEND).where(near),
        MARKET_FACTORS.name: factors,
        LIFT_TESTS.name: named(LIFT_TESTS),
    }


def _check_names(run: Run[MarketingMixSettings], inputs: dict[str, DataFrame]) -> None:
    """A misspelt market or channel would otherwise be passed over in silence."""
    settings, sales = run.settings, inputs[MARKET_SALES.name]
    for table in filter(run.has, (MEDIA_SPEND, MARKET_FACTORS, LIFT_TESTS)):
        run.check_ids("market", {table.name: inputs[table.name], MARKET_SALES.name: sales})
    channels = {*settings.priors, *settings.bounds, *(name for kept in settings.subsets.values() for name in kept)}
    markets = {*settings.market_countries, *(settings.budget if isinstance(settings.budget, dict) else ())}
    _check_known(channels, "channel", inputs[MEDIA_SPEND.name], MEDIA_SPEND)
    _check_known(markets, "market", sales, MARKET_SALES)


def _check_known(names: Collection[str], column: str, frame: DataFrame, table: Table) -> None:
    if not names:
        return
    named = F.when(F.col(column).isin(*names), F.col(column))
    found, example = frame.select(F.collect_set(named), F.min(column)).collect()[0]
    if unknown := set(names) - set(found):
        raise EndcapError(
            f"The settings of marketing_mix name the {column} {min(unknown)!r}, which {table.name} lacks. "
            f"Write it as it is there, such as {example!r}."
        )


def _fit(settings: MarketingMixSettings, group: Group) -> Results:
    from endcap.marketing_mix.analysis import analyse_market  # The driver has no need of numba.

    factors = group[MARKET_FACTORS.name]
    if "shared" in factors:  # A market's own values of a factor take the place of the shared ones.
        factors = factors[~(factors.shared & factors.factor.isin(factors.factor[~factors.shared]))]
    sales, spend, tests = (group[table.name] for table in (MARKET_SALES, MEDIA_SPEND, LIFT_TESTS))
    return analyse_market(group.key[0], sales, spend, factors, tests, settings, group.seed)


def _sum_up(run: Run[MarketingMixSettings], summary: DataFrame) -> None:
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
