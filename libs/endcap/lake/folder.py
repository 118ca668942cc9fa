"""A warehouse on a local disk, where deltalake reads and writes the log in milliseconds and needs no JVM.

Delta's own planning in Spark costs a small run a third of its time. So a run has Spark read and write the tables'
Parquet files, and leaves it to deltalake to choose and to commit them.
"""

from __future__ import annotations

import json
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from endcap.lake.contract import Table
from endcap.lake.location import Location, for_spark, literal_glob
from endcap.lake.warehouse import OWNER, ROWS_PER_FILE, Stored, Warehouse, braced, properties

if TYPE_CHECKING:
    import pyarrow as pa
    from deltalake import DeltaTable
    from deltalake.transaction import AddAction
    from pyarrow.compute import Expression
    from pyarrow.dataset import Dataset
    from pyspark.sql import DataFrame, SparkSession


def open_warehouse(location: Location, spark: SparkSession) -> Warehouse:
    return Folder(location, spark) if location.folder else Warehouse(location, spark)


class Folder(Warehouse):
    """Without a session, only what takes or gives a Spark frame is out of reach."""

    def __init__(self, location: Location, spark: SparkSession | None = None):
        self.location, self.path = location, Path(location.text)
        if spark:
            self.spark = spark

    def delta(self, name: str, version: int | None = None) -> DeltaTable:
        from deltalake import DeltaTable

        return DeltaTable(self.path / name, version)

    def dataset(self, name: str) -> Dataset:
        """On Arrow's own file system: deltalake's reads ahead in Python, and aborts a process that exits meanwhile."""
        from pyarrow.fs import LocalFileSystem, SubTreeFileSystem

        files = SubTreeFileSystem(str(self.path / name), LocalFileSystem())
        return self.delta(name).to_pyarrow_dataset(filesystem=files)

    def describe(self, name: str) -> Stored | None:
        if not any((self.path / name / "_delta_log").glob("[0-9]*.json")):
            return None
        return Stored(OWNER in self.delta(name).metadata().configuration)

    def version(self, name: str) -> int:
        return self.delta(name).version()

    def read_days(self, table: Table, version: int | None, first: date | None, last: date) -> DataFrame:
        import pyarrow as pa
        import pyarrow.compute as pc

        delta, wanted = self.delta(table.name, version), pc.scalar(True)
        if not _is_plain(delta) or delta.metadata().partition_columns:
            return super().read_days(table, version, first, last)
        if table.day:
            kind = table.arrow_schema.field(table.day).type
            start, end = pa.array([first or date.min, last + timedelta(1)]).cast(kind)
            wanted = (pc.field(table.day) >= start) & (pc.field(table.day) < end)
        return self._read_files(table.name, delta, wanted)

    def read_run(self, name: str, run_id: str) -> DataFrame:
        import pyarrow.compute as pc

        if not _is_plain(delta := self.delta(name)):
            return super().read_run(name, run_id)
        return self._read_files(name, delta, pc.field("run_id") == run_id).drop("as_of", "run_id")

    def _read_files(self, name: str, delta: DeltaTable, wanted: Expression) -> DataFrame:
        """The files that, by their statistics in the log, may hold a wanted row."""
        from pyspark.sql.types import StructType

        files = (f"{self.location.path(name)}/{file.path}" for file in delta.to_pyarrow_dataset().get_fragments(wanted))
        schema = StructType.fromJson(json.loads(delta.schema().to_json()))
        return self.spark.read.schema(schema).parquet(*map(literal_glob, files))

    def fetch(self, name: str, limit: int | None = None, **equal: str) -> pa.Table:
        import pyarrow.compute as pc

        rows = self.dataset(name)
        for column, value in equal.items():
            rows = rows.filter(pc.field(column) == value)
        return rows.to_table() if limit is None else rows.head(limit)

    def query(self, sql: str) -> pa.Table:
        import pyarrow as pa
        from deltalake import QueryBuilder

        engine, names = QueryBuilder(), braced(sql)
        for name in names:
            engine.register(name, self.delta(name))
        return pa.table(engine.execute(sql.format_map({name: name for name in names})).read_all())

    def names(self) -> list[str]:
        return [log.parent.name for log in self.path.glob("*/_delta_log")]

    def count(self, name: str) -> int:
        return self.dataset(name).count_rows()

    def append(self, table: Table, frame: DataFrame, *, partitions: Sequence[str] = ()) -> None:
        if self.describe(table.name) and not _is_plain(self.delta(table.name)):
            super().append(table, frame, partitions=partitions)
            return

        def commit(stored: Stored | None) -> None:
            delta, staging = self._ready(table, stored, partitions), self.path / ".staging" / table.name
            shutil.rmtree(staging, ignore_errors=True)  # What a killed driver has left.
            staging.mkdir(parents=True, exist_ok=True)
            with TemporaryDirectory(dir=staging) as folder:
                Path(folder).rmdir()  # Spark makes it anew, open to its executors.
                writer = table.select(frame).write.partitionBy(*partitions).option("maxRecordsPerFile", ROWS_PER_FILE)
                writer.parquet(for_spark(folder))
                files = sorted(file.relative_to(folder) for file in Path(folder).rglob("part-*.parquet"))
                added = [_moved(file, Path(folder), self.path / table.name) for file in files]
            delta.create_write_transaction([*added], "append", delta.schema(), list(partitions))

        self.change(table.name, commit)

    def append_arrow(self, table: Table, rows: pa.Table, *, partitions: Sequence[str] = ()) -> None:
        from deltalake import write_deltalake

        def commit(stored: Stored | None) -> None:
            write_deltalake(self._ready(table, stored, partitions), rows, mode="append", schema_mode="merge")

        self.change(table.name, commit)

    def _ready(self, table: Table, stored: Stored | None, partitions: Sequence[str]) -> DeltaTable:
        """The table, made if it is missing, with all of its contract's columns."""
        from deltalake import DeltaTable, Schema

        if not stored:
            return DeltaTable.create(
                self.path / table.name,
                table.arrow_schema,
                partition_by=list(partitions),
                description=table.comment,
                configuration=properties(table),
                raise_if_key_not_exists=False,
            )
        delta = self.delta(table.name)
        present = {field.name for field in delta.schema().fields}
        if new := [field for field in Schema.from_arrow(table.arrow_schema).fields if field.name not in present]:
            delta.alter.add_columns(new)
        return delta

    def delete(self, name: str, condition: str) -> None:
        self.change(name, lambda stored: stored and self.delta(name).delete(condition))

    def drop(self, name: str) -> None:
        if self.claim(name):
            shutil.rmtree(self.path / name)

    @contextmanager
    def lock(self, name: str) -> Iterator[None]:
        """On a local disk, two Spark drivers can both believe that they wrote the same commit."""
        from filelock import FileLock

        with FileLock(self.path / ".locks" / name):
            yield

    def create(self) -> None:
        with self.lock("warehouse"):  # Taking a lock makes the folder, and shows early that it can be written.
            pass


def _is_plain(delta: DeltaTable) -> bool:
    """Whether the files hold the rows as they are. Deletion vectors or column mapping, if a user adds them, do not."""
    protocol = delta.protocol()
    return protocol.min_reader_version == 1 or protocol.reader_features == ["timestampNtz"]


def _moved(file: Path, source: Path, target: Path) -> AddAction:
    """Move a data file, which lies in its partition's folders, into a table, and describe it for the log."""
    import pyarrow.parquet as pq
    from deltalake.transaction import AddAction

    (target / file).parent.mkdir(parents=True, exist_ok=True)
    moved = (source / file).rename(target / file)
    partition = dict(folder.split("=") for folder in file.parent.parts)
    status, statistics = moved.stat(), json.dumps({"numRecords": pq.read_metadata(moved).num_rows})
    return AddAction(file.as_posix(), status.st_size, partition, status.st_mtime_ns // 10**6, True, statistics)
