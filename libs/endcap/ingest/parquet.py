"""Parquet files, and folders of their parts. Arrow reads the schema here, and Spark the rows."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path

import pyarrow as pa
import pyarrow.dataset as ds
import pyarrow.parquet as pq
from pyspark.sql import Column, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from endcap.errors import EndcapError
from endcap.ingest.files import File, reading
from endcap.ingest.places import file_number
from endcap.lake.location import quoted
from endcap.lake.raw import FILE, FLAW, PLACE, Raw, cell

_SMALL_BYTES = 2**21
_UNSIGNED = {pa.uint8(): pa.int16(), pa.uint16(): pa.int32(), pa.uint32(): pa.int64(), pa.uint64(): pa.decimal128(20)}


def read(spark: SparkSession, files: Mapping[int, File], time_zone: str | None) -> Iterator[Raw]:
    """One frame for all files of one schema. A folder of parts counts as one file, whose rows only keys can name."""
    alike: dict[tuple[pa.Schema, int | None], dict[int, File]] = defaultdict(dict)
    for number, file in files.items():
        if not file.local:
            yield Raw.of(spark.read.parquet(file.pattern, mergeSchema=True), file.label, number)
            continue
        with reading(file, "Parquet"):
            parts = file.local.is_dir()
            schema = _of_parts(file.local, file.label) if parts else _of_file(file.local)
        alike[schema, number if parts else None][number] = file
    for (schema, folder), group in alike.items():
        fields = [field for field in schema if not (pa.types.is_time(field.type) or pa.types.is_duration(field.type))]
        types = from_arrow_schema(pa.schema([(f.name, _as_stored(f.type)) for f in fields]), prefer_timestamp_ntz=True)
        frame = spark.read.schema(types).parquet(*(file.pattern for file in group.values()))
        frame = frame.select(
            *(_value(field, time_zone).alias(cell(at)) for at, field in enumerate(fields)),
            file_number(group).alias(FILE),
            (F.col("_metadata.row_index") + 1 if folder is None else F.lit(None).cast("long")).alias(PLACE),
            F.lit(None).cast("string").alias(FLAW),
        )
        paths = [Path(file.address) for file in group.values() if folder is None]
        if paths and sum(path.stat().st_size for path in paths) < _SMALL_BYTES:
            frame = frame.coalesce(1)  # In one partition, no check needs a shuffle.
        origins = {number: file.label for number, file in group.items()}
        yield Raw(frame, [field.name for field in fields], origins, rising=_rising(paths[0]) if len(paths) == 1 else ())


def _rising(path: Path) -> list[str]:
    """The columns in which each row group begins where the one before has ended, or later."""
    footer = pq.read_metadata(path)
    groups = [footer.row_group(number) for number in range(footer.num_row_groups)]

    def rises(position: int) -> bool:
        ranges = [group.column(position).statistics for group in groups]
        known = all(stated is not None and stated.has_min_max for stated in ranges)
        return known and all(one.max_raw <= following.min_raw for one, following in pairwise(ranges))

    return [column.path for position, column in enumerate(footer.schema) if len(groups) > 1 and rises(position)]


def _of_file(path: Path | str) -> pa.Schema:
    with pq.ParquetFile(path) as file:
        # Spark's older timestamps are instants, which Arrow would take for a clock's time.
        instants = {column.path for column in file.schema if column.physical_type == "INT96"}
        return pa.schema(
            (f.name, pa.timestamp("us", "UTC") if f.name in instants else f.type) for f in file.schema_arrow
        )


def _of_parts(path: Path, label: str) -> pa.Schema:
    """Folder names such as store_id=007 are read as text: left to itself, Spark would make that 7."""
    parts = ds.dataset(path, format="parquet", partitioning="hive")
    if not parts.files:
        raise EndcapError(f"The folder {label} holds no files.")
    stored = pa.unify_schemas([_of_file(part) for part in parts.files])
    return pa.schema([*stored, *((name, pa.string()) for name in parts.schema.names if name not in stored.names)])


def _as_stored(kind: pa.DataType) -> pa.DataType:
    """The type under which Spark can read a column. It has no categories, unsigned integers or nanoseconds."""
    if pa.types.is_dictionary(kind):
        return _as_stored(kind.value_type)
    if pa.types.is_timestamp(kind) and kind.unit == "ns":
        return pa.int64()
    return pa.int32() if pa.types.is_null(kind) else _UNSIGNED.get(kind, kind)


def _value(field: pa.Field, time_zone: str | None) -> Column:
    value, kind = F.col(quoted(field.name)), field.type
    if pa.types.is_null(kind):
        return F.lit(None)
    if not pa.types.is_timestamp(kind):
        return value
    if kind.unit == "ns":
        value = F.timestamp_micros(F.call_function("div", value, F.lit(1000)))
        value = value if kind.tz else value.cast("timestamp_ntz")  # Endcap's sessions keep UTC.
    if kind.tz and "/" in kind.tz and kind.tz != "Etc/UTC" and not time_zone:  # The file names the stores' zone itself.
        return F.convert_timezone(F.lit("UTC"), F.lit(kind.tz), value.cast("timestamp_ntz"))
    return value
