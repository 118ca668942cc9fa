"""The link to shelf state: the units that bare shelves have lost, so that they do not make an area look poor."""

import pandas as pd
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.geo_potential.prepare.geography import GeoRun
from endcap.running.settings import Period

MOST_LOST = 0.5
"""Lost sales beyond this share of all sales are not believed."""


def with_lost_units(run: GeoRun, totals: DataFrame) -> DataFrame:
    """Add `lost_units` to rows by store and product, which have the store's `first` and `last` day of trade.

    A spell counts as far as it lies in the days whose sales count.
    """
    spells = None
    if run.settings.use_shelf_state:
        spells = run.linked("shelf_state", "shelf_history")
    run.metric("links", "shelf_state", spells is not None)
    if spells is None:
        return totals.withColumn("lost_units", F.lit(0.0))

    spell_days = F.datediff("last_day", "first_day") + 1
    counted_days = _counted_days(
        first=F.greatest("first_day", "first"),
        last=F.least("last_day", "last"),
        leave_out=run.settings.leave_out,
    )
    counted_units = F.col("lost_units") * counted_days / spell_days

    trading_days = totals.select("store_id", "first", "last").distinct()
    is_bare = F.col("state") != "demand_drop"  # What shoppers no longer want, a full shelf would not sell.
    lost = (
        spells.where(is_bare)
        .join(F.broadcast(trading_days), "store_id")
        .groupBy("store_id", "product_id")
        .agg(F.sum(counted_units).alias("lost_units"))
    )
    return totals.join(lost, ["store_id", "product_id"], "left")


def _counted_days(first: Column, last: Column, leave_out: list[Period]) -> Column:
    """How many days from the first to the last are not left out."""
    days = _days_between(first, last)
    # Periods may overlap, so each is taken off only from the day after those before it.
    next_day = first
    for period in sorted(leave_out, key=lambda period: period.first):
        start = F.greatest(next_day, F.lit(period.first))
        end = F.least(last, F.lit(period.last))
        days -= _days_between(start, end)
        day_after = F.date_add(F.lit(period.last), 1)
        next_day = F.greatest(next_day, day_after)
    return days


def _days_between(first: Column, last: Column) -> Column:
    """With both ends; 0 if the last comes before the first."""
    days = F.datediff(last, first) + 1
    return F.greatest(days, F.lit(0))


def unless_implausible(run: GeoRun, stores: pd.DataFrame, sales: DataFrame) -> tuple[pd.DataFrame, DataFrame]:
    """The stores and the items' sales as they are, or with no lost sales at all if those are too many to believe."""
    lost_share = stores.weekly_lost_sales.sum() / stores.weekly_sales.sum()
    if lost_share <= MOST_LOST:
        return stores, sales

    run.problem("shelf_state", f"Its lost sales come to {lost_share:.0%} of all sales, so they are not added back.")
    stores = stores.assign(weekly_lost_sales=0.0)
    sales = sales.withColumn("weekly_lost_sales", F.lit(0.0))
    return stores, sales
