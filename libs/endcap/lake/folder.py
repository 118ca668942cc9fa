"""A warehouse in a local folder, on the embedded engine.

deltalake does all that concerns Delta: it picks a table's files, and it writes and commits new ones. Sail reads and
writes plain files only, since its own Delta reader finds no table whose path has a space.
"""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, cast
from urllib.parse import unquote

from endcap.lake.commits import CHECKED, RECENT, Commit, is_checked
from endcap.lake.contract import EARLIEST_DAY, Table
from endcap.lake.engine import SparkSettings
from endcap.lake.location import Location, quoted
from endcap.lake.warehouse import Stored, Warehouse, has_log, properties

if TYPE_CHECKING:
    import pyarrow as pa
    from deltalake import CommitProperties, DeltaTable
    from pyspark.sql import DataFrame, SparkSession
    from pyspark.sql.types import StructType

_FILE_BYTES = 32 * 2**20
"""Small enough that a run can skip a table's old days, and that a correction rewrites little."""
_MOST_PARTITIONS = 64
"""Each partition is a scan of its own. A table with more is copied first."""


class Folder(Warehouse):
    """Without a session, only what takes or gives a Spark frame is out of reach."""

    engine = "embedded"

    def __init__(self, location: Location, spark: SparkSession | None = None, settings: SparkSettings | None = None):
        super().__init__(location, cast("SparkSession", spark), settings)
        self.path = Path(location.text)

    def delta(self, name: str, version: int | None = None) -> DeltaTable:
        """deltalake's view of a table, at a version or as it is now."""
        from deltalake import DeltaTable

        return DeltaTable(self.path / name, version)

    # Looking

    def describe(self, name: str) -> Stored | None:
        if not has_log(self.path / name):
            return None
        return Stored(self.delta(name).metadata().configuration)

    def commits(self, name: str, limit: int = RECENT) -> list[Commit]:
        return [
            Commit(
                version=entry["version"],
                moment=datetime.fromtimestamp(entry.get("timestamp", 0) / 1000, UTC),
                operation=entry.get("operation", ""),
                note=entry.get("userMetadata"),
            )
            for entry in self.delta(name).history(limit)
        ]

    def count(self, name: str) -> int:
        import pyarrow as pa
        from deltalake import QueryBuilder

        queries = QueryBuilder().register("rows", self.delta(name))
        answer = pa.table(queries.execute("SELECT count(*) AS total FROM rows").read_all())
        return answer["total"][0].as_py()

    def files(self, name: str) -> tuple[int, int]:
        sizes = self.delta(name).get_add_actions()["size_bytes"].to_pylist()
        return len(sizes), sum(sizes)

    # Reading

    def read(self, name: str, version: int | None = None, **equal: str) -> DataFrame:
        frame = self._scan(self.delta(name, version), _equal_to(equal))
        for column, value in equal.items():
            frame = frame.where(frame[column] == value)
        return frame

    def read_days(self, table: Table, version: int | None, first: date | None, last: date) -> DataFrame:
        # Spark's log rounds times down to milliseconds, which makes no difference to whole days.
        days = f"{table.day} >= '{first or EARLIEST_DAY}' AND {table.day} < '{last + timedelta(1)}'"
        return self._scan(self.delta(table.name, version), days if table.day else None)

    def read_outside(self, table: str) -> tuple[DataFrame, int | None] | None:
        from deltalake import DeltaTable

        folder = Path(re.sub("^file:(//)?", "", table)).expanduser()
        if not has_log(folder):
            return None
        delta = DeltaTable(folder)
        return self._scan(delta, None), delta.version()

    def fetch(self, name: str, limit: int | None = None, **equal: str) -> pa.Table:
        import pyarrow as pa

        batches = _stream(self.delta(name), _equal_to(equal))
        taken = []
        row_count = 0
        for batch in batches:
            taken.append(batch)
            row_count += len(batch)
            if limit is not None and row_count >= limit:
                break
        return pa.Table.from_batches(taken, batches.schema)[:limit]

    def keep(self, frame: DataFrame) -> DataFrame:
        """In the system's temporary folder. Parquet tells a join which side is the smaller."""
        folder = self.new_scratch()
        frame.write.parquet(folder.as_uri() + "/", compression="snappy")
        return self.read_parquet(sorted(folder.glob("*.parquet")), frame.schema)

    def new_scratch(self) -> Path:
        """A name for a new folder, which is removed at `release`. Only this user can read it."""
        folder = TemporaryDirectory(prefix="endcap-", ignore_cleanup_errors=True)
        return Path(self._kept.enter_context(folder)) / "rows"

    def read_parquet(self, files: Sequence[Path], schema: StructType) -> DataFrame:
        """The rows of plain files, which may be none."""
        from endcap.lake.frames import no_rows

        missing = [file for file in files if not file.exists()]
        if missing:  # Sail would read no rows, without a word.
            raise FileNotFoundError(f"{missing[0]} does not exist, though its table needs it")
        if not files:
            return no_rows(self.spark, {field.name: field.dataType for field in schema})
        addresses = [file.as_uri() for file in files]
        return self.spark.read.schema(schema).parquet(*addresses)

    def _scan(self, delta: DeltaTable, condition: str | None) -> DataFrame:
        """At least the rows that meet the condition: those of the files that, by the log, may hold one."""
        from pyspark.sql.types import StructField, StructType

        from endcap.lake.frames import union

        logged = StructType.fromJson(json.loads(delta.schema().to_json()))
        schema = StructType([StructField(field.name, field.dataType) for field in logged])  # Without the comments.
        partitions = _files_by_partition(delta, condition) if _is_plain(delta) else None
        if partitions is None or len(partitions) > _MOST_PARTITIONS:
            return self.read_parquet([self._copy(delta, condition)], schema)

        names = delta.metadata().partition_columns
        parts = []
        for values, files in partitions.items():
            constants = dict(zip(names, values, strict=True))
            parts.append(self._read_partition(files, constants, schema))
        return union(parts) if parts else self.read_parquet([], schema)

    def _read_partition(self, files: Sequence[Path], constants: Mapping[str, Any], schema: StructType) -> DataFrame:
        """One partition's rows. Its values of the partition columns stand in the log, and not in its files."""
        from pyspark.sql import functions as F
        from pyspark.sql.types import StructType

        in_files = StructType([field for field in schema if field.name not in constants])
        rows = self.read_parquet(files, in_files)
        if not constants:
            return rows

        columns = []
        for field in schema:
            if field.name in constants:
                value = F.lit(constants[field.name]).cast(field.dataType)
                columns.append(value.alias(field.name))
            else:
                columns.append(F.col(quoted(field.name)))
        return rows.select(columns)

    def _copy(self, delta: DeltaTable, condition: str | None) -> Path:
        """The rows as one plain file."""
        import pyarrow.parquet as pq

        file = self.new_scratch().with_suffix(".parquet")
        batches = _stream(delta, condition)
        with pq.ParquetWriter(file, batches.schema) as writer:
            for batch in batches:
                writer.write_batch(batch)
        return file

    # Writing

    def write(
        self, table: Table, frame: DataFrame, *, partitions: Sequence[str] = (), replace: bool | str = False
    ) -> None:
        """The rows wait on disk between Sail and deltalake, so neither holds them all."""
        import pyarrow as pa

        with TemporaryDirectory(prefix="endcap-") as folder:
            staged = Path(folder) / "rows"
            table.select(frame).write.format("arrow").save(staged.as_uri() + "/")

            def commit(stored: Stored | None) -> None:
                # A reader is used up, so each attempt gets a new one.
                batches = _batches_in(staged, table.arrow_schema)
                rows = pa.RecordBatchReader.from_batches(table.arrow_schema, batches)
                self._commit(table, stored, rows, partitions, replace)

            self.change(table.name, commit)

    def append_arrow(self, table: Table, rows: pa.Table, *, partitions: Sequence[str] = ()) -> None:
        self.change(table.name, lambda stored: self._commit(table, stored, rows, partitions, replace=False))

    def update(self, name: str, column: str, text: str, condition: str) -> None:
        self._change_if_there(name, lambda: self.delta(name).update({column: f"'{text}'"}, predicate=condition))

    def delete(self, name: str, condition: str) -> None:
        self._change_if_there(name, lambda: self.delta(name).delete(condition))

    def compact(self, name: str, order: str | None) -> None:
        def commit(_: Stored | None) -> None:
            optimize = self.delta(name).optimize
            if order:
                optimize.z_order([order], target_size=_FILE_BYTES, max_spill_size=self.settings.memory_bytes // 2)
            else:
                optimize.compact(target_size=_FILE_BYTES)

        self.change(name, commit)

    def vacuum(self, name: str, *, at_once: bool = False) -> None:
        retention: dict[str, Any] = {"retention_hours": 0, "enforce_retention_duration": False} if at_once else {}
        self._change_if_there(name, lambda: self.delta(name).vacuum(dry_run=False, full=True, **retention))

    def cut_log(self, name: str) -> None:
        """Leave of the log only its present state. Old entries name the least and greatest values of deleted files."""
        import pyarrow as pa
        from deltalake import write_deltalake

        with self.lock(name):
            delta = self.delta(name)
            # A new commit is where the log then begins. It changes no row, and passes on whether they are checked.
            note = CHECKED if is_checked(self.commits(name)) else ""
            no_rows = pa.schema(delta.schema().to_arrow()).empty_table()
            write_deltalake(delta, no_rows, mode="append", commit_properties=_noted(note))
            delta.create_checkpoint()
            newest = f"{delta.version():020}"
            for file in sorted((self.path / name / "_delta_log").iterdir()):
                number = file.name.lstrip(".")[: len(newest)]
                if number.isdigit() and number < newest:
                    file.unlink()

    def _commit(
        self,
        table: Table,
        stored: Stored | None,
        rows: pa.Table | pa.RecordBatchReader,
        partitions: Sequence[str],
        replace: bool | str,
    ) -> None:
        """One attempt at `write`. `stored` is the table as it stands, if it does."""
        from deltalake import write_deltalake

        note = self._mark(table, replace) if stored else CHECKED
        options: dict[str, Any] = {"mode": "overwrite" if replace else "append"}
        if stored and isinstance(replace, str):
            options["predicate"] = replace
        write_deltalake(
            self._with_all_columns(table, stored, partitions),
            rows,
            schema_mode="merge",
            target_file_size=_FILE_BYTES,
            commit_properties=_noted(note),
            **options,
        )

    def _with_all_columns(self, table: Table, stored: Stored | None, partitions: Sequence[str]) -> DeltaTable:
        """The table, made if it is missing, with all of its contract's columns and comments."""
        from deltalake import DeltaTable, Schema

        if not stored:
            return DeltaTable.create(
                self.path / table.name,
                table.arrow_schema,
                partition_by=list(partitions),
                description=table.comment,
                configuration=properties(table),
                raise_if_key_not_exists=False,
                commit_properties=_noted(CHECKED),
            )
        delta = self.delta(table.name)
        present = {field.name for field in delta.schema().fields}
        wanted = Schema.from_arrow(table.arrow_schema).fields
        new = [field for field in wanted if field.name not in present]
        if new:
            delta.alter.add_columns(new)
        # deltalake refuses rows whose comments differ from the stored ones, as an earlier version's may.
        for field in delta.schema().fields:
            if field.name not in table.names:
                continue
            comment = table[field.name].comment
            if field.metadata.get("comment") != comment:
                delta.alter.set_column_metadata(field.name, {"comment": comment})
        return delta


def _noted(note: str) -> CommitProperties:
    """A commit's note, under the name that Spark's history gives it too."""
    from deltalake import CommitProperties

    return CommitProperties(custom_metadata={"userMetadata": note})


def _is_plain(delta: DeltaTable) -> bool:
    """Whether the files hold the rows as they are. Deletion vectors or column mapping, if a user adds them, do not."""
    protocol = delta.protocol()
    return protocol.min_reader_version == 1 or protocol.reader_features == ["timestampNtz"]


def _equal_to(values: dict[str, str]) -> str | None:
    """SQL for the rows whose columns have these values; None for all rows."""
    comparisons = []
    for column, value in values.items():
        escaped = value.replace("'", "''")
        comparisons.append(f"{column} = '{escaped}'")
    return " AND ".join(comparisons) or None


def _files_by_partition(delta: DeltaTable, condition: str | None) -> dict[tuple[Any, ...], list[Path]]:
    """The files that may hold a row that meets the condition, by their values of the partition columns."""
    import pyarrow as pa

    files = [Path(file) for file in delta.file_uris(file_pruning_predicate=condition)]
    names = delta.metadata().partition_columns
    if not names:
        return {(): files}

    value_columns = [f"partition.{name}" for name in names]
    log = pa.table(delta.get_add_actions(flatten=True)).select(["path", *value_columns])
    values_of_file = {}
    for entry in log.to_pylist():
        file_name = Path(unquote(entry["path"])).name
        values_of_file[file_name] = tuple(entry[column] for column in value_columns)

    partitions = defaultdict(list)
    for file in files:
        partitions[values_of_file[file.name]].append(file)
    return partitions


def _stream(delta: DeltaTable, condition: str | None) -> pa.RecordBatchReader:
    """The rows that meet the condition, in the types that the log states."""
    import pyarrow as pa

    rows = pa.RecordBatchReader.from_stream(delta.scan(predicate=condition))
    return rows.cast(pa.schema(delta.schema().to_arrow()))


def _batches_in(folder: Path, schema: pa.Schema) -> Iterator[pa.RecordBatch]:
    """The rows of all Arrow files in the folder, one batch at a time and in these types."""
    import pyarrow as pa

    for file in sorted(folder.glob("*.arrow")):
        with pa.OSFile(str(file)) as source, pa.ipc.open_file(source) as reader:
            for number in range(reader.num_record_batches):
                yield reader.get_batch(number).cast(schema)
