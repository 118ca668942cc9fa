"""A run's sales: the totals of daily_sales, each with the days that it stands for, and the tills where those end."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from statistics import mode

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
    """The dates of each store's rows, by its id."""
    periods: Mapping[str, SalesPeriod]
    """By store. A store whose period is unknown is left out, here and in `with_days`."""
    spans: Mapping[tuple[SalesPeriod, date], Span]
    """By period and date, for the periods that are longer than a day."""

    @property
    def unknown(self) -> list[str]:
        """The stores whose dates do not show what a row stands for."""
        return sorted(set(self.stores) - set(self.periods))

    @property
    def coarse(self) -> list[str]:
        """The stores whose rows stand for more than a day."""
        return sorted(store for store, period in self.periods.items() if period != "day")

    @property
    def usual(self) -> SalesPeriod:
        """The period of most stores."""
        return mode(self.periods.values()) if self.periods else "day"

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

        def small_table(rows: list[dict[str, object]]) -> DataFrame:
            frame = sales.sparkSession.createDataFrame(pa.Table.from_pylist(rows))
            return F.broadcast(frame)

        periods = small_table([{"store_id": store, "_period": period} for store, period in self.periods.items()])
        spans = small_table(
            [
                {"_period": period, "date": dated, "_first": one.first, "_days": one.days}
                for (period, dated), one in self.spans.items()
            ]
        )
        joined = sales.join(periods, "store_id", "left")
        joined = joined.join(spans, ["_period", "date"], "left")

        # The row of a store that counts in days finds no span.
        first_day = F.coalesce("_first", "date")
        days = F.coalesce("_days", F.lit(1)).cast("int")
        return joined.withColumn("date", first_day).select(*sales.columns, days.alias("days"))

    def ends(self) -> tuple[date, dict[str, date]]:
        """The last day that the totals cover, and the earlier one of each store whose totals stopped well before."""
        ends = {}
        for store, period in self.periods.items():
            dated = self.stores[store].last
            ends[store] = dated if period == "day" else self.spans[period, dated].last
        usual = self.usual
        usual_end = max(end for store, end in ends.items() if self.periods[store] == usual)

        # A store whose totals stop a few days early was closed, and is no exception.
        near = usual_end - timedelta(CLOSED_DAYS)
        other_ends = {store: end for store, end in ends.items() if not near <= end <= usual_end}
        return usual_end, other_ends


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
        theirs = sales
        if len(members) < len(stores):
            theirs = sales.where(F.col("store_id").isin(members))
        distinct = theirs.select("date").distinct().toArrow()
        dates = sorted(distinct["date"].to_pylist())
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
        cases = []
        for end, stores in sorted(stores_by_end.items()):
            is_theirs = F.col("store_id").isin(stores)
            cases.append(F.when(is_theirs, day_value(end)))
        last = F.coalesce(*cases, last)
    return F.to_date("sold_at") > last


def dates_by_store(sales: DataFrame) -> dict[str, Dates]:
    """A summary of each store's dates, from which `periods_of` tells what its rows stand for."""

    def different(values: Column) -> Column:
        return F.size(F.collect_set(values))

    day = F.col("date")
    store_days = sales.groupBy("store_id", "date").agg(F.count("*").alias("rows"))
    summaries = store_days.groupBy("store_id").agg(
        F.count("*").alias("count"),
        F.min(day).alias("first"),
        F.max(day).alias("last"),
        F.sum("rows").alias("rows"),
        different(F.dayofweek(day)).alias("weekdays"),
        F.bool_and(F.dayofmonth(day) == 1).alias("on_firsts"),
        F.bool_and(F.last_day(day) == day).alias("on_lasts"),
        different(F.month(day)).alias("months"),
        different(F.month(day) % 3).alias("months_of_quarter"),
    )
    by_store = {}
    for row in summaries.toArrow().to_pylist():
        store = row.pop("store_id")
        by_store[store] = Dates(**row)
    return by_store
