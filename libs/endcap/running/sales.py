"""A run's sales: the totals of daily_sales, each with the days that it stands for, and the tills where those end."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta

import pyarrow as pa
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.frames import day_value, sum_of_lines
from endcap.running.days import CLOSED_DAYS
from endcap.running.periods import Dates, SalesPeriod, Span, periods_of, span
from endcap.running.settings import SalesSettings
from endcap.wording import listed


@dataclass(frozen=True)
class Totals:
    """What the rows of daily_sales stand for."""

    stores: Mapping[str, Dates]
    periods: Mapping[str, SalesPeriod]
    """By store. A store whose period is unknown is left out, here and in `with_days`."""
    spans: Mapping[tuple[SalesPeriod, date], Span]
    """By period and date, for the periods that are longer than a day."""

    @property
    def unknown(self) -> list[str]:
        return sorted(set(self.stores) - set(self.periods))

    @property
    def coarse(self) -> list[str]:
        """The stores whose rows stand for more than a day."""
        return sorted(store for store, period in self.periods.items() if period != "day")

    @property
    def usual(self) -> SalesPeriod:
        """The period of most stores."""
        return Counter(self.periods.values()).most_common(1)[0][0] if self.periods else "day"

    @property
    def question(self) -> str:
        """What to ask the user about the stores whose period is unknown."""
        store = self.unknown[0]
        cure = f"sales.periods.{store}" if self.periods else "sales.period"
        return (
            f"daily_sales has only one date for the store {listed(self.unknown, 3)} ({self.stores[store].first}), "
            f"which cannot show whether a row is a day, week, month, quarter or year. "
            f"Say which, as in --set {cure}=year"
        )

    def first_day(self, dated: date) -> date:
        """The first day that the usual store's row of this date stands for."""
        found = self.spans.get((self.usual, dated))
        return found.first if found else dated

    def last_day(self, dated: date) -> date:
        """The last day that the usual store's row of this date stands for."""
        found = self.spans.get((self.usual, dated))
        return found.last if found else dated

    def with_days(self, sales: DataFrame) -> DataFrame:
        """The rows with `days`, and dated by their first day."""
        if self.unknown:
            sales = sales.where(~F.col("store_id").isin(self.unknown))
        if not self.coarse:
            return sales.withColumn("days", F.lit(1))

        spark = sales.sparkSession
        periods = pa.table({"store_id": list(self.periods), "_period": list(self.periods.values())})
        spans = pa.Table.from_pylist(
            [
                {"_period": period, "date": dated, "_first": one.first, "_days": one.days}
                for (period, dated), one in self.spans.items()
            ]
        )
        joined = sales.join(F.broadcast(spark.createDataFrame(periods)), "store_id", "left")
        joined = joined.join(F.broadcast(spark.createDataFrame(spans)), ["_period", "date"], "left")
        days = F.coalesce("_days", F.lit(1)).cast("int")
        return joined.withColumn("date", F.coalesce("_first", "date")).select(*sales.columns, days.alias("days"))

    def ends(self) -> tuple[date, dict[str, date]]:
        """The last day that the totals cover, and the earlier one of each store whose totals stopped well before."""
        ends = {}
        for store, period in self.periods.items():
            dated = self.stores[store].last
            ends[store] = dated if period == "day" else self.spans[period, dated].last
        usual_end = max(end for store, end in ends.items() if self.periods[store] == self.usual)
        near = usual_end - timedelta(CLOSED_DAYS)
        return usual_end, {store: end for store, end in ends.items() if not near <= end <= usual_end}


def survey(sales: DataFrame, stores: Mapping[str, Dates], settings: SalesSettings) -> Totals:
    """The rows are asked for their dates only if some stand for more than a day."""
    stated = dict.fromkeys(stores, settings.period) if settings.period else {}
    found = periods_of(stores, stated | settings.periods)
    periods = {store: period for store, period in found.items() if period}
    if stores and not periods:
        raise EndcapError(Totals(stores, periods, {}).question)

    spans = {}
    longer: set[SalesPeriod] = set(periods.values()) - {"day"}
    for period in sorted(longer):
        members = [store for store in periods if periods[store] == period]
        theirs = sales if len(members) == len(stores) else sales.where(F.col("store_id").isin(members))
        dates = sorted(theirs.select("date").distinct().toArrow()["date"].to_pylist())
        for dated in dates:
            spans[period, dated] = span(period, dated, settings.dated_by == "last", dates)
    return Totals(stores, periods, spans)


def from_tills(transactions: DataFrame) -> DataFrame:
    """Till lines added up to the columns of daily_sales, with `days`."""
    by_day = transactions.groupBy("store_id", "product_id", F.to_date("sold_at").alias("date"))
    totals = by_day.agg(
        sum_of_lines("quantity").alias("units"),
        sum_of_lines("sales_value").alias("sales_value"),
    )
    return totals.withColumn("days", F.lit(1))


def after_the_totals(usual_end: date, other_ends: Mapping[str, date]) -> Column:
    """Whether a till line lies after its store's last total."""
    stores_by_end: dict[date, list[str]] = {}
    for store, end in other_ends.items():
        stores_by_end.setdefault(end, []).append(store)
    last = day_value(usual_end)
    if stores_by_end:
        cases = [
            F.when(F.col("store_id").isin(stores), day_value(end)) for end, stores in sorted(stores_by_end.items())
        ]
        last = F.coalesce(*cases, last)
    return F.to_date("sold_at") > last


def dates_by_store(sales: DataFrame) -> dict[str, Dates]:
    day = F.col("date")
    days = sales.groupBy("store_id", "date").agg(F.count("*").alias("rows"))
    summaries = days.groupBy("store_id").agg(
        F.count("*").alias("count"),
        F.min(day).alias("first"),
        F.max(day).alias("last"),
        F.sum("rows").alias("rows"),
        F.size(F.collect_set(F.dayofweek(day))).alias("weekdays"),
        F.bool_and(F.dayofmonth(day) == 1).alias("on_firsts"),
        F.bool_and(F.last_day(day) == day).alias("on_lasts"),
        F.size(F.collect_set(F.month(day))).alias("months"),
        F.size(F.collect_set(F.month(day) % 3)).alias("months_of_quarter"),
    )
    return {row.pop("store_id"): Dates(**row) for row in summaries.toArrow().to_pylist()}
