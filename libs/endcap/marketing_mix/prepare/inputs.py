"""Each market's rows of the four inputs, with the rows that hold for all markets shared out.

share[market] = its sales per day / those of all markets
"""

from datetime import timedelta

from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.lake.contract import Table
from endcap.lake.frames import stacked
from endcap.lake.inputs import LIFT_TESTS, MARKET_FACTORS, MARKET_SALES, MEDIA_SPEND
from endcap.marketing_mix.settings import MarketingMixSettings
from endcap.marketing_mix.tables import ONLY_MARKET
from endcap.running.run import Run

MixRun = Run[MarketingMixSettings]

BEFORE = timedelta(days=366)
AHEAD = timedelta(days=731)
"""Spend and factors are read this far before the first sales, and this far after the run's day."""


def market_inputs(run: MixRun) -> dict[str, DataFrame]:
    """By the names of `analyse_market`'s arguments. Rows that named no market have `national` set."""
    in_history = F.col("date") >= run.first_day
    sales = run.read(MARKET_SALES).fillna(ONLY_MARKET, "market").where(in_history)
    shares = run.keep(_shares(sales))
    share = F.col("share")

    # A market without a share gets no copy of the national spend or tests.
    sharing = shares.where(share > 0)
    spend = _shared_out(
        near_rows(run, MEDIA_SPEND),
        sharing,
        spend=F.col("spend") * share,
        impressions=F.col("impressions") * share,
        national=share < 1,
    )
    # The root of the share, so that the markets' errors add up to the test's own.
    tests = _shared_out(
        run.read(LIFT_TESTS),
        sharing,
        extra_spend=F.col("extra_spend") * share,
        extra_sales=F.col("extra_sales") * share,
        standard_error=F.col("standard_error") * F.sqrt(share),
    )
    factors = _shared_out(near_rows(run, MARKET_FACTORS), shares)
    return {"sales": sales, "spend": spend, "factors": factors, "tests": tests}


def near_rows(run: MixRun, table: Table) -> DataFrame:
    """The rows of spend or factors that can bear on the run's sales or on its forecast."""
    is_near = F.col("date").between(run.first_day - BEFORE, run.as_of + AHEAD)
    return run.read(table).where(is_near)


def _shares(sales: DataFrame) -> DataFrame:
    """Each market's `share` of what names no market. It goes by sales per day, since histories differ in length."""
    days = F.datediff(F.max("date"), F.min("date")) + 1
    sales_per_day = F.greatest(F.sum("sales") / days, F.lit(0.0))
    sizes = sales.groupBy("market").agg(sales_per_day.alias("size"))
    unnamed = F.col("market") == ONLY_MARKET
    totals = sizes.agg(
        F.sum("size").alias("total"),
        F.max(unnamed).alias("has_unnamed"),
    )

    # Rounded, since the last digits of a sum depend on the order of its rows.
    total = F.col("total")
    rounded = F.round(F.col("size") / total, 10)
    by_size = F.when(total > 0, rounded)
    # Spend that names no market belongs to the sales that name none, if there are any.
    all_or_nothing = unnamed.cast("double")
    share = F.when(F.col("has_unnamed"), all_or_nothing).otherwise(by_size)
    return sizes.crossJoin(totals).select("market", share.alias("share"))


def _shared_out(rows: DataFrame, shares: DataFrame, **changes: Column) -> DataFrame:
    """The rows with a market, and a copy of the others for each market of `shares`, with the given changes."""
    names_market = F.col("market").isNotNull()
    own = rows.where(names_market).withColumn("national", F.lit(False))
    copies = (
        rows.where(~names_market)
        .drop("market")
        .crossJoin(shares)
        .withColumns({"national": F.lit(True), **changes})
        .drop("share")
    )
    return stacked([own, copies])
