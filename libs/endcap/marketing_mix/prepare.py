"""Spark's part: each market's rows of the four inputs, with their names checked."""

from collections.abc import Collection
from datetime import timedelta

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.contract import Table
from endcap.lake.inputs import LIFT_TESTS, MARKET_FACTORS, MARKET_SALES, MEDIA_SPEND
from endcap.marketing_mix.settings import MarketingMixSettings
from endcap.marketing_mix.tables import ONLY_MARKET
from endcap.running.ids import Ids
from endcap.running.run import Run

MixRun = Run[MarketingMixSettings]

BEFORE, AHEAD = timedelta(days=366), timedelta(days=731)
"""Spend and factors are read this far before the first sales, and this far after the run's day."""


def prepare(run: MixRun) -> dict[str, DataFrame]:
    def named(table: Table) -> DataFrame:
        return run.read(table).fillna(ONLY_MARKET, "market")

    near = F.col("date").between(run.first_day - BEFORE, run.as_of + AHEAD)
    sales = named(MARKET_SALES).where(F.col("date") >= run.first_day)
    factors = run.read(MARKET_FACTORS).where(near)
    if run.has(MARKET_FACTORS):  # A factor without a market, such as an exchange rate, holds for all.
        shared = factors.where(F.col("market").isNull()).drop("market").crossJoin(sales.select("market").distinct())
        own = factors.where(F.col("market").isNotNull())
        factors = own.withColumn("shared", F.lit(False)).unionByName(shared.withColumn("shared", F.lit(True)))
    inputs = {
        MARKET_SALES.name: sales,
        MEDIA_SPEND.name: named(MEDIA_SPEND).where(near),
        MARKET_FACTORS.name: factors,
        LIFT_TESTS.name: named(LIFT_TESTS),
    }
    _check_names(run, inputs)
    return inputs


def _check_names(run: MixRun, inputs: dict[str, DataFrame]) -> None:
    """A misspelt market or channel would otherwise be passed over in silence."""
    settings, sales = run.settings, inputs[MARKET_SALES.name]
    others = filter(run.has, (MEDIA_SPEND, MARKET_FACTORS, LIFT_TESTS))
    run.check_ids(*(Ids("market", {table.name: inputs[table.name], MARKET_SALES.name: sales}) for table in others))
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
