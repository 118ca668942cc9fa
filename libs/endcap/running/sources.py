"""A run's input tables: where each one is, and the rows of it that were known on the run's day."""

from collections.abc import Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date, timedelta

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.checks import check
from endcap.lake.conform import Conformed, conformed
from endcap.lake.contract import Table
from endcap.lake.frames import sum_of_lines
from endcap.lake.inputs import DAILY_SALES, TRANSACTIONS
from endcap.lake.location import quoted
from endcap.lake.raw import Hints, Raw
from endcap.lake.warehouse import Warehouse, delta_version, read_table
from endcap.running.settings import InputSource, Period


@dataclass(frozen=True)
class _Found:
    identifier: str
    version: int | None
    foreign: InputSource | None
    """Set for a user's own table, which no ingest has typed and checked."""


class Sources:
    def __init__(self, warehouse: Warehouse, tables: Iterable[Table], named: Mapping[str, InputSource]):
        self._warehouse = warehouse
        names = {table.name for table in tables}
        if DAILY_SALES.name in names:
            names.add(TRANSACTIONS.name)
        with ThreadPoolExecutor() as pool:
            found = pool.map(lambda name: (name, self._find(name, named.get(name))), sorted(names))
        self._found = {name: source for name, source in found if source}
        self._checked: set[tuple[str, date | None]] = set()
        self._conformed: dict[str, Conformed] = {}

    @property
    def versions(self) -> dict[str, int | None]:
        return {name: found.version for name, found in self._found.items()}

    def has(self, table: Table) -> bool:
        return self._behind(table).name in self._found

    def read(self, table: Table, first: date | None, as_of: date, leave_out: Sequence[Period] = ()) -> DataFrame:
        """The facts from `first` to `as_of`, with later outcomes unknown. Plans and catalogues come whole."""
        if self._behind(table) is not table:
            return _daily_sales(self.read(TRANSACTIONS, first, as_of, leave_out))
        frame = self._whole(table, first, as_of)
        if table.day:
            frame = frame.where(_between(table, first, as_of) | F.col(table.day).isNull())
        found = self._found[table.name]
        if found.foreign and (table.name, first) not in self._checked:
            check(frame, table, found.identifier)
            self._checked.add((table.name, first))
        for period in leave_out if table.day else ():
            frame = frame.where(~_between(table, period.first, period.last))
        hidden = {
            column.name: F.when(F.col(column.outcome_of) > as_of, None).otherwise(F.col(column.name))
            for column in table.columns
            if column.outcome_of
        }
        return frame.select([hidden.get(name, F.col(name)).alias(name) for name in table.names])

    def facts_per_day(self, table: Table, first: date | None, last: date) -> dict[date, int]:
        """How many facts and outcomes each day has."""
        table = self._behind(table)
        outcomes = [column.name for column in table.columns if column.outcome_of == column.name]
        frame = self._whole(table, None if outcomes else first, last)
        if outcomes:
            days = frame.select(F.explode(F.array(str(table.day), *outcomes)).alias("day"))
        else:
            days = frame.where(_between(table, first, last)).select(F.to_date(str(table.day)).alias("day"))
        days = days.where(F.col("day").between(str(first or date.min), str(last)))
        return {row["day"]: row["count"] for row in days.groupBy("day").count().collect()}

    def _behind(self, table: Table) -> Table:
        """The table that is really read for this one."""
        return TRANSACTIONS if table is DAILY_SALES and table.name not in self._found else table

    def _whole(self, table: Table, first: date | None, last: date) -> DataFrame:
        """The typed rows. Some of those outside these days may be left out already."""
        found = self._found[table.name]
        if not found.foreign:
            return table.select(self._warehouse.read_days(table, found.version, first, last))
        if table.name not in self._conformed:  # Numbers and dates that are kept as text cost a pass.
            frame = read_table(self._warehouse.spark, found.identifier, found.version)
            hints = Hints(**found.foreign.model_dump(exclude={"table"}), setting=f"inputs.{table.name}")
            self._conformed[table.name] = conformed(Raw.of(frame, found.identifier), table, hints)
        return self._conformed[table.name].around(first, last)

    def _find(self, name: str, source: InputSource | None) -> _Found | None:
        if not (source and source.table):
            if not (stored := self._warehouse.describe(name)):
                return None
            foreign = None if stored.ours else source or InputSource()
            return _Found(self._warehouse.location.identifier(name), self._warehouse.version(name), foreign)
        is_path = "/" in source.table
        identifier = quoted("delta", source.table) if is_path else quoted(*source.table.replace("`", "").split("."))
        try:
            self._warehouse.spark.table(identifier).schema  # noqa: B018 (Connect resolves a table only when asked)
        except AnalysisException as error:
            raise EndcapError(
                f"inputs.{name}.table names {source.table}, which cannot be read. "
                "Give catalog.schema.table, or the absolute path of a Delta table."
            ) from error
        return _Found(identifier, delta_version(self._warehouse.spark, identifier), source)


def _between(table: Table, first: date | None, last: date) -> Column:
    """Compares the bare column with constants, so that Delta can skip files by their statistics."""
    name = str(table.day)
    day, kind = F.col(name), table[name].type
    before_end = day < F.lit(str(last + timedelta(1))).cast(kind)
    return before_end if first is None else before_end & (day >= F.lit(str(first)).cast(kind))


def _daily_sales(transactions: DataFrame) -> DataFrame:
    days = transactions.groupBy("store_id", "product_id", F.to_date("sold_at").alias("date"))
    return days.agg(sum_of_lines("quantity").alias("units"), sum_of_lines("sales_value").alias("sales_value"))
