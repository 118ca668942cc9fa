"""A warehouse on a local disk. deltalake does its small reads and commits in milliseconds, and needs no JVM."""

from __future__ import annotations

import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from endcap.lake.contract import Table
from endcap.lake.location import Location
from endcap.lake.warehouse import OWNER, Stored, Warehouse, braced, properties

if TYPE_CHECKING:
    import pyarrow as pa
    from deltalake import DeltaTable
    from pyspark.sql import SparkSession


def open_warehouse(location: Location, spark: SparkSession) -> Warehouse:
    return Folder(location, spark) if location.folder else Warehouse(location, spark)


class Folder(Warehouse):
    """Without a session, only `read` and `write` are out of reach."""

    def __init__(self, location: Location, spark: SparkSession | None = None):
        self.location, self.path = location, Path(location.text)
        if spark:
            self.spark = spark

    def delta(self, name: str) -> DeltaTable:
        from deltalake import DeltaTable

        return DeltaTable(self.path / name)

    def describe(self, name: str) -> Stored | None:
        if not any((self.path / name / "_delta_log").glob("[0-9]*.json")):
            return None
        table = self.delta(name)
        return Stored(table.version(), OWNER in table.metadata().configuration)

    def fetch(self, name: str, limit: int | None = None, **equal: str) -> pa.Table:
        import pyarrow.compute as pc

        rows = self.delta(name).to_pyarrow_dataset()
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
        return self.delta(name).to_pyarrow_dataset().count_rows()

    def append_arrow(self, table: Table, rows: pa.Table, *, partitions: Sequence[str] = ()) -> None:
        from deltalake import DeltaTable, write_deltalake

        def commit(stored: Stored | None) -> None:
            if not stored:
                DeltaTable.create(
                    self.path / table.name,
                    rows.schema,
                    partition_by=list(partitions),
                    description=table.comment,
                    configuration=properties(table),
                    raise_if_key_not_exists=False,
                )
            write_deltalake(self.path / table.name, rows, mode="append", schema_mode="merge")

        self.change(table.name, commit)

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
