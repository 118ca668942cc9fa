"""Reading and writing a warehouse's Delta tables on Apache Spark. `Folder` does the same on the embedded engine."""

from __future__ import annotations

import re
import secrets
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from datetime import UTC, date, datetime
from pathlib import Path
from string import Formatter
from typing import TYPE_CHECKING

from endcap.errors import EndcapError
from endcap.lake.commits import CHECKED, RECENT, Commit, is_checked
from endcap.lake.contract import Table
from endcap.lake.engine import Engine, SparkSettings
from endcap.lake.inputs import INPUTS
from endcap.lake.location import Location, literal_glob, quoted

if TYPE_CHECKING:
    import pyarrow as pa
    from pyspark.sql import DataFrame, SparkSession

OWNER = "endcap.table"
"""The table property that marks a table as Endcap's own. No other table is ever changed."""

ROWS_PER_FILE = 2_000_000
"""Small enough that a run can skip a table's old days, and that a correction rewrites little."""

# Words in an error's type or text which show that another writer got in between, or that there is no such table.
_CONFLICTS = ("Concurrent", "ProtocolChanged", "MetadataChanged", "ALREADY_EXISTS", "NON_EMPTY_LOCATION")
_MISSING = ("TABLE_OR_VIEW_NOT_FOUND", "SCHEMA_NOT_FOUND", "PATH_NOT_FOUND", "DELTA_MISSING", "DOES_NOT_EXIST")
_changing = ContextVar("changing", default=False)
"""Whether a `change` is under way. One within it leaves the trying again to the outer one."""
_RETENTION = "delta.deletedFileRetentionDuration"


@dataclass(frozen=True)
class Stored:
    """A table as it stands in the warehouse."""

    properties: Mapping[str, str]

    @property
    def ours(self) -> bool:
        return OWNER in self.properties


def properties(table: Table) -> dict[str, str]:
    """The Delta properties with which a table is created."""
    # Deletion vectors, a default on Databricks, would shut out deltalake's readers.
    chosen = {OWNER: table.name, "delta.enableDeletionVectors": "false"}
    if "shopper_id" in table.names:
        # The log keeps each file's least and greatest values, and must not keep a shopper who asks to be forgotten.
        dated = [column.name for column in table.columns if column.type in ("date", "timestamp_ntz")]
        chosen["delta.dataSkippingStatsColumns"] = ",".join(name for name in dated if name != "as_of")
    return chosen


def braced(sql: str) -> set[str]:
    """The tables that a query names in braces."""
    return {name for _, name, _, _ in Formatter().parse(sql) if name}


def scratch_name(moment: datetime) -> str:
    """The name of a table that lives only as long as a call. Names sort by their moment."""
    return f"scratch_{moment:%Y%m%dt%H%M%S%f}_{secrets.token_hex(3)}_0"


def has_log(table: Path) -> bool:
    """Whether the folder is a Delta table with at least one commit."""
    return any((table / "_delta_log").glob("[0-9]*.json"))


def is_scratch(name: str) -> bool:
    """Whether `scratch_name` made this name."""
    return bool(re.fullmatch(r"scratch_\d{8}t\d{12}_\w{6}_\d+", name))


class Warehouse:
    """Tables in a folder, under a URI or in a catalog, all by way of delta-spark.

    A `condition` is SQL that deltalake must understand too: bare columns compared with quoted constants.
    """

    engine: Engine = "jvm"

    def __init__(self, location: Location, spark: SparkSession, settings: SparkSettings | None = None):
        self.location = location
        self.spark = spark
        self.settings = settings or SparkSettings()
        self._kept = ExitStack()

    # Looking

    def describe(self, name: str) -> Stored | None:
        """None if there is no such table."""
        from pyspark.errors import AnalysisException

        try:
            rows = self.spark.sql(f"SHOW TBLPROPERTIES {self.location.identifier(name)}").collect()
        except AnalysisException as error:
            if any(sign in str(error) for sign in _MISSING):
                return None
            raise
        if not rows and not self.location.schema:  # A Delta table always has some, so this is only a folder.
            return None
        return Stored({row["key"]: row["value"] for row in rows})

    def claim(self, name: str) -> Stored | None:
        """Describe a table that is about to be changed, and refuse one that is somebody else's."""
        stored = self.describe(name)
        if stored and not stored.ours:
            raise EndcapError(
                f"The table {name} in {self.location} was not made by Endcap, so Endcap will not change it. "
                "Use another warehouse, and name your own tables under `inputs` in the settings."
            )
        return stored

    def commits(self, name: str, limit: int = RECENT) -> list[Commit]:
        """Delta's history, newest first; none for a view or a table of another format."""
        return self._commits(self.location.identifier(name), limit)

    def names(self) -> list[str]:
        """The tables that can be listed. Under a URI, Spark lists none."""
        if self.location.folder:
            folders = self.location.folder.glob("*")
            return [one.name for one in folders if is_scratch(one.name) or has_log(one)]
        if not self.location.schema:
            return []
        tables = self.spark.sql(f"SHOW TABLES IN {quoted(*self.location.schema)}")
        return [row["tableName"] for row in tables.collect()]

    def count(self, name: str) -> int:
        return self.read(name).count()

    def files(self, name: str) -> tuple[int, int]:
        """How many data files the table has, and how many bytes they hold."""
        detail = self.spark.sql(f"DESCRIBE DETAIL {self.location.identifier(name)}").collect()[0]
        return detail["numFiles"], detail["sizeInBytes"]

    # Reading

    def read(self, name: str, version: int | None = None, **equal: str) -> DataFrame:
        """The rows whose columns have the given values. At one version, all passes over them see the same rows."""
        frame = self._read(self.location.identifier(name), version)
        for column, value in equal.items():
            frame = frame.where(frame[column] == value)
        return frame

    def read_days(self, table: Table, version: int | None, first: date | None, last: date) -> DataFrame:
        """An input at one version. Facts outside these days may be left out already."""
        return self.read(table.name, version)

    def read_run(self, name: str, run_id: str) -> DataFrame:
        """What one run wrote to one of its job's tables."""
        return self.read(name, run_id=run_id).drop("as_of", "run_id")

    def read_outside(self, table: str) -> tuple[DataFrame, int | None] | None:
        """A user's table by its name or path, with its version, if there is such a table."""
        from pyspark.errors import AnalysisException

        is_path = "/" in table or "\\" in table
        parts = ["delta", table] if is_path else table.replace("`", "").split(".")
        identifier = quoted(*parts)
        try:
            self.spark.table(identifier).schema  # noqa: B018 (Connect resolves a table only when asked)
        except AnalysisException:
            return None
        commits = self._commits(identifier, 1)
        version = commits[0].version if commits else None
        return self._read(identifier, version), version

    def fetch(self, name: str, limit: int | None = None, **equal: str) -> pa.Table:
        """A few rows of `read`, on the driver."""
        frame = self.read(name, None, **equal)
        if limit is not None:
            frame = frame.limit(limit)
        return frame.toArrow()

    def query(self, sql: str, **frames: DataFrame) -> pa.Table:
        """The answer to Spark SQL. A name in braces is one of `frames`, or else a table of the warehouse."""
        named = {}
        for name in braced(sql):
            named[name] = frames[name] if name in frames else self.read(name)
        return self.spark.sql(sql, None, **named).toArrow()

    def keep(self, frame: DataFrame) -> DataFrame:
        """The frame, computed now and written to scratch storage in the warehouse.

        Unlike a cache, that also cuts its plan short, which would double with each step that uses it twice.
        """
        name = scratch_name(datetime.now(UTC))
        self._kept.callback(self.drop, name)
        # Connect marks text with a collation that would be stored in a form that others cannot read.
        plain = frame.select([frame[quoted(column)].cast(kind).alias(column) for column, kind in frame.dtypes])
        if self.location.schema:
            self.create()
            creator = plain.writeTo(self.location.identifier(name)).using("delta")
            creator.tableProperty(OWNER, "scratch").create()
            return self.read(name)

        # Where there are paths, plain files spare the cost of a commit.
        path = self.location.path(name)
        plain.write.parquet(path)
        return self.spark.read.schema(plain.schema).parquet(literal_glob(path))

    def cache(self, frame: DataFrame) -> DataFrame:
        """As `keep`, but in the executors, which suits rows that are megabytes wide. Serverless has no cache."""
        from pyspark.errors import PySparkException

        try:
            self._kept.callback(frame.persist().unpersist)
        except PySparkException:
            return self.keep(frame)
        return frame

    def release(self) -> None:
        """Free all that was kept."""
        self._kept.close()

    # Writing

    def write(
        self, table: Table, frame: DataFrame, *, partitions: Sequence[str] = (), replace: bool | str = False
    ) -> None:
        """Append the rows in one commit, in place of all rows if `replace` is true, or of those that meet it.

        The table is created or gains columns as needed. The frame may read the table itself.
        """
        rows = table.select(frame, comments=True)

        def commit(stored: Stored | None) -> None:
            if not stored:
                self._create(table, rows, partitions)
                return
            writer = rows.write.format("delta").partitionBy(*partitions)
            writer = writer.mode("overwrite" if replace else "append")
            writer = writer.options(mergeSchema=True, maxRecordsPerFile=ROWS_PER_FILE)
            writer = writer.option("userMetadata", self._mark(table, replace))
            if isinstance(replace, str):
                writer = writer.option("replaceWhere", replace)
            if self.location.schema:
                writer.saveAsTable(self.location.identifier(table.name))
            else:
                writer.save(self.location.path(table.name))

        self.change(table.name, commit)

    def append_arrow(self, table: Table, rows: pa.Table, *, partitions: Sequence[str] = ()) -> None:
        """Append rows that the driver holds."""
        as_one_file = self.spark.createDataFrame(rows, table.ddl).coalesce(1)
        self.write(table, as_one_file, partitions=partitions)

    def update(self, name: str, column: str, text: str, condition: str) -> None:
        """Set a column to a word of Endcap's own."""
        self._execute(name, lambda table: f"UPDATE {table} SET {column} = '{text}' WHERE {condition}")

    def delete(self, name: str, condition: str) -> None:
        self._execute(name, lambda table: f"DELETE FROM {table} WHERE {condition}")

    def drop(self, name: str) -> None:
        """Remove what `keep` has written. Under a URI, Spark can only empty its folder."""
        if self.location.schema:
            self._execute(name, lambda table: f"DROP TABLE {table}")
        elif self.location.folder:
            shutil.rmtree(self.location.folder / name, ignore_errors=True)
        else:
            self.spark.range(0).write.parquet(self.location.path(name), mode="overwrite")

    def compact(self, name: str, order: str | None) -> None:
        """Make few files of many, with the rows kept together by a column."""
        self._execute(name, lambda table: f"OPTIMIZE {table}" + (f" ZORDER BY ({order})" if order else ""))

    def vacuum(self, name: str, *, at_once: bool = False) -> None:
        """Delete the files that no version of the last week needs or, `at_once`, that the present one does not."""
        stored = self.claim(name)
        if not (stored and at_once):
            self._execute(name, lambda table: f"VACUUM {table}")
            return

        def retain(interval: str) -> None:  # Serverless does not allow the setting that RETAIN 0 HOURS needs.
            self._execute(name, lambda table: f"ALTER TABLE {table} SET TBLPROPERTIES ('{_RETENTION}' = '{interval}')")

        retain("interval 0 hours")
        try:
            self.vacuum(name)
        finally:
            retain(stored.properties.get(_RETENTION, "interval 1 week"))

    def change(self, name: str, commit: Callable[[Stored | None], object], attempts: int = 5) -> None:
        """Make one commit to one of Endcap's tables, again if another writer got in between.

        Where `commit` works out its rows and then calls `write`, it is the whole that is tried again.
        """
        if _changing.get():
            attempts = 1
        for attempt in range(1, attempts + 1):
            outer = _changing.set(True)
            try:
                with self.lock(name):
                    commit(self.claim(name))
                return
            except Exception as error:
                is_conflict = any(sign in f"{type(error)} {error}" for sign in _CONFLICTS)
                if attempt == attempts or not is_conflict:
                    raise
                time.sleep(attempt)
            finally:
                _changing.reset(outer)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """Keep other writers off the table. Catalogs and object stores leave that to Delta's log.

        On a local disk, two Spark drivers can both believe that they wrote the same commit.
        """
        if not self.location.folder:
            yield
            return
        from filelock import FileLock

        with FileLock(self.location.folder / ".locks" / name, is_singleton=True):  # One thread may take it twice.
            yield

    def create(self) -> None:
        """Make the folder or the schema, if it is missing."""
        with self.lock("warehouse"):  # Taking a lock makes the folder, and shows early that it can be written.
            if not self.location.schema:
                return
            schema = quoted(*self.location.schema)
            if not self.spark.catalog.databaseExists(schema):  # A user may use a schema, and not be allowed to make it.
                self.spark.sql(f"CREATE SCHEMA IF NOT EXISTS {schema}").collect()

    def _mark(self, table: Table, replace: bool | str) -> str:
        """What a commit to an existing input says of itself: whether all of the table's rows have been checked."""
        if table.name not in INPUTS:
            return ""
        all_checked = replace is True or is_checked(self.commits(table.name))
        return CHECKED if all_checked else ""

    def _create(self, table: Table, rows: DataFrame, partitions: Sequence[str]) -> None:
        """Make the table with its first rows, in one commit."""
        from pyspark.errors import AnalysisException

        creator = rows.writeTo(self.location.identifier(table.name)).using("delta")
        for key, value in {"comment": table.comment, **properties(table)}.items():
            creator = creator.tableProperty(key, value)
        creator = creator.options(maxRecordsPerFile=ROWS_PER_FILE, userMetadata=CHECKED)
        if partitions:
            creator = creator.partitionedBy(*(rows[name] for name in partitions))
        try:
            creator.create()
        except AnalysisException as error:
            # A first write that was killed leaves data files and no log, which Spark takes for a table.
            path_is_taken = not self.location.schema and "ALREADY_EXISTS" in str(error)
            if not path_is_taken or self.describe(table.name):
                raise
            creator.createOrReplace()

    def _execute(self, name: str, statement: Callable[[str], str]) -> None:
        """Change one of Endcap's tables, if it exists, by the SQL that `statement` makes of its identifier."""
        sql = statement(self.location.identifier(name))
        self._change_if_there(name, lambda: self.spark.sql(sql).collect())

    def _change_if_there(self, name: str, commit: Callable[[], object]) -> None:
        """As `change`, but a table that does not exist is left so."""
        self.change(name, lambda stored: commit() if stored else None)

    def _read(self, identifier: str, version: int | None) -> DataFrame:
        reader = self.spark.read if version is None else self.spark.read.option("versionAsOf", version)
        return reader.table(identifier)

    def _commits(self, identifier: str, limit: int) -> list[Commit]:
        from pyspark.errors import AnalysisException

        try:
            rows = self.spark.sql(f"DESCRIBE HISTORY {identifier} LIMIT {limit}").collect()
        except AnalysisException:  # Views and other formats have no history.
            return []
        commits = []
        for row in rows:
            moment = row.timestamp.astimezone(UTC)  # pyspark gives times in the machine's zone, without saying so.
            commits.append(Commit(row.version, moment, row.operation, row.userMetadata))
        return commits
