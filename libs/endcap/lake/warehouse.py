"""Reading and writing a warehouse's Delta tables through Spark."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from string import Formatter
from typing import TYPE_CHECKING

from endcap.errors import EndcapError
from endcap.lake.contract import Table
from endcap.lake.location import Location, quoted

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import DataFrame, DataFrameWriter, SparkSession

    from endcap.lake.merging import Changes

OWNER = "endcap.table"
"""The table property that marks a table as Endcap's own. No other table is ever changed."""

ROWS_PER_FILE = 2_000_000
"""Small enough that a run can skip a table's old days, and that a correction rewrites little."""

_CONFLICTS = ("Concurrent", "ProtocolChanged", "MetadataChanged", "ALREADY_EXISTS", "NON_EMPTY_LOCATION")
_MISSING = ("TABLE_OR_VIEW_NOT_FOUND", "SCHEMA_NOT_FOUND", "PATH_NOT_FOUND", "DELTA_MISSING", "DOES_NOT_EXIST")


@dataclass(frozen=True)
class Stored:
    """A table as it stands in the warehouse."""

    ours: bool


def properties(table: Table) -> dict[str, str]:
    # Deletion vectors, a default on Databricks, would shut out deltalake's readers.
    return {OWNER: table.name, "delta.enableDeletionVectors": "false"}


def braced(sql: str) -> set[str]:
    """The tables that a query names in braces."""
    return {name for _, name, _, _ in Formatter().parse(sql) if name}


class Warehouse:
    """Tables under a URI or in a catalog. `Folder` adds the short cuts that a local disk allows."""

    def __init__(self, location: Location, spark: SparkSession):
        self.location, self.spark = location, spark

    def describe(self, name: str) -> Stored | None:
        from pyspark.errors import AnalysisException

        identifier = self.location.identifier(name)
        try:
            found = [row["key"] for row in self.spark.sql(f"SHOW TBLPROPERTIES {identifier}").collect()]
        except AnalysisException as error:
            if any(sign in str(error) for sign in _MISSING):
                return None
            raise
        if not found and not self.location.schema:
            return None
        return Stored(OWNER in found)

    def version(self, name: str) -> int | None:
        """Delta's version; none for a view or a table of another format."""
        return delta_version(self.spark, self.location.identifier(name))

    def claim(self, name: str) -> Stored | None:
        """Describe a table that is about to be changed, and refuse one that is somebody else's."""
        stored = self.describe(name)
        if stored and not stored.ours:
            raise EndcapError(
                f"The table {name} in {self.location} was not made by Endcap, so Endcap will not change it. "
                "Use another warehouse, and name your own tables under `inputs` in the settings."
            )
        return stored

    def read(self, name: str, **equal: str) -> DataFrame:
        """The rows whose columns have the given values."""
        frame = self.spark.table(self.location.identifier(name))
        for column, value in equal.items():
            frame = frame.where(frame[column] == value)
        return frame

    def read_days(self, table: Table, version: int | None, first: date | None, last: date) -> DataFrame:
        """An input at one version. Facts outside these days may be left out already."""
        return read_table(self.spark, self.location.identifier(table.name), version)

    def read_run(self, name: str, run_id: str) -> DataFrame:
        """What one run wrote to one of its job's tables."""
        return self.read(name, run_id=run_id).drop("as_of", "run_id")

    def fetch(self, name: str, limit: int | None = None, **equal: str) -> pa.Table:
        """A few rows of `read`, on the driver."""
        frame = self.read(name, **equal)
        return (frame if limit is None else frame.limit(limit)).toArrow()

    def query(self, sql: str) -> pa.Table:
        """The answer to SQL that names its tables in braces. Spark and deltalake's engine must both understand it."""
        return self.spark.sql(sql.format_map({name: self.location.identifier(name) for name in braced(sql)})).toArrow()

    def names(self) -> list[str]:
        """The tables that can be listed. Under a URI, Spark lists none."""
        if not self.location.schema:
            return []
        return [row["tableName"] for row in self.spark.sql(f"SHOW TABLES IN {quoted(*self.location.schema)}").collect()]

    def count(self, name: str) -> int:
        return self.read(name).count()

    def write(self, table: Table, frame: DataFrame, *, partitions: Sequence[str] = (), replace: bool = False) -> None:
        """Append the rows, or replace all rows, in one commit. The table is created or gains columns as needed."""
        rows = table.select(frame)

        def commit(stored: Stored | None) -> None:
            if not stored:
                self._create(table, rows, partitions)
                return
            writer = rows.write.mode("overwrite" if replace else "append").option("mergeSchema", "true")
            self._save(table, writer.partitionBy(*partitions))

        self.change(table.name, commit)

    def merge(
        self,
        table: Table,
        frame: DataFrame,
        days: tuple[date, date] | None = None,
        *,
        keep: Sequence[str] = (),
        ordered: bool = False,
    ) -> Changes | None:
        """Add the rows, each key's in place of its stored ones, in one commit, or in none if nothing changes.

        `days` are the rows' first and last, `keep` names columns whose stored values stay, and `ordered` rows come day
        by day. Only the days that change are written again. Returns what changed, or nothing for a new table.
        """
        from endcap.lake import merging

        found: Changes | None = None

        def commit(stored: Stored | None) -> None:
            nonlocal found
            rows = table.select(frame)
            if not stored:
                self._create(table, rows if ordered else merging.in_order(table, rows))
                return
            held = table.select(self.read(table.name))
            if days and table.timeline in table.key:
                held = held.where(merging.between(table, *days))
            rows = merging.completed(table, held, rows, keep) if keep else rows
            found = merging.changes(table, held, rows)
            if found.added or found.replaced:
                # The write reads these days itself, so Delta notices another writer who gets to them first.
                touched = merging.on_days(table, found.days)
                rows = merging.in_order(table, merging.merged(table, held.where(touched), rows.where(touched)))
                self._save(table, rows.write.mode("overwrite").option("replaceWhere", touched))

        self.change(table.name, commit)
        return found

    def _save(self, table: Table, writer: DataFrameWriter) -> None:
        writer = writer.format("delta").option("maxRecordsPerFile", ROWS_PER_FILE)
        if self.location.schema:
            writer.saveAsTable(self.location.identifier(table.name))
        else:
            writer.save(self.location.path(table.name))

    def _create(self, table: Table, rows: DataFrame, partitions: Sequence[str] = ()) -> None:
        creator = rows.writeTo(self.location.identifier(table.name)).using("delta")
        for key, value in {"comment": table.comment, **properties(table)}.items():
            creator = creator.tableProperty(key, value)
        creator = creator.option("maxRecordsPerFile", ROWS_PER_FILE)
        (creator.partitionedBy(*map(rows.__getitem__, partitions)) if partitions else creator).create()

    def append(self, table: Table, frame: DataFrame, *, partitions: Sequence[str] = ()) -> None:
        """Append a run's rows."""
        self.write(table, frame, partitions=partitions)

    def append_arrow(self, table: Table, rows: pa.Table, *, partitions: Sequence[str] = ()) -> None:
        """Append rows that the driver holds."""
        self.write(table, self.spark.createDataFrame(rows, table.ddl).coalesce(1), partitions=partitions)

    def delete(self, name: str, condition: str) -> None:
        self.execute(name, lambda table: f"DELETE FROM {table} WHERE {condition}")

    def drop(self, name: str) -> None:
        """Remove a scratch table. Spark cannot drop one that is only a path, so that is emptied instead."""
        self.execute(name, lambda table: f"DROP TABLE {table}" if self.location.schema else f"DELETE FROM {table}")

    def execute(self, name: str, statement: Callable[[str], str]) -> None:
        """Change one of Endcap's tables, if it exists, by the SQL that `statement` makes of its identifier."""
        self.change(name, lambda stored: stored and self.spark.sql(statement(self.location.identifier(name))).collect())

    def change(self, name: str, commit: Callable[[Stored | None], object], attempts: int = 5) -> None:
        """Make one commit to one of Endcap's tables, again if another writer got in between."""
        for attempt in range(1, attempts + 1):
            try:
                with self.lock(name):
                    commit(self.claim(name))
                return
            except Exception as error:
                if attempt == attempts or not any(sign in f"{type(error)} {error}" for sign in _CONFLICTS):
                    raise
                time.sleep(attempt)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Keep other writers off the table. Catalogs and object stores leave that to Delta's log."""
        yield

    def create(self) -> None:
        """Make the schema, if it is one and is missing."""
        if self.location.schema and not self.spark.catalog.databaseExists(quoted(*self.location.schema)):
            self.spark.sql(f"CREATE SCHEMA IF NOT EXISTS {quoted(*self.location.schema)}").collect()


def read_table(spark: SparkSession, identifier: str, version: int | None) -> DataFrame:
    """A table at one version, so that all of a run's passes see the same rows."""
    return (spark.read if version is None else spark.read.option("versionAsOf", version)).table(identifier)


def delta_version(spark: SparkSession, identifier: str) -> int | None:
    from pyspark.errors import AnalysisException

    try:
        return spark.sql(f"DESCRIBE HISTORY {identifier} LIMIT 1").collect()[0]["version"]
    except AnalysisException:  # Views and other formats have no history.
        return None
