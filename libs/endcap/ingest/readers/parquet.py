"""Parquet files, folders of their parts, and pandas frames: typed rows that Arrow reads."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyspark.sql.pandas.types import from_arrow_type, to_arrow_type

from endcap.errors import EndcapError
from endcap.ingest.files import File, reading
from endcap.ingest.readers import workers
from endcap.lake.raw import FILE, FLAW, PLACE, Raw, cell
from endcap.lake.warehouse import Warehouse

_ROWS_AT_ONCE = 2**17
_UNSIGNED = {pa.uint8(): pa.int16(), pa.uint16(): pa.int32(), pa.uint32(): pa.int64(), pa.uint64(): pa.decimal128(20)}
"""For each, the smallest signed type that holds all its values."""


@dataclass(frozen=True)
class _Stretch:
    """One row group of one file."""

    number: int
    file: File
    group: int
    first_place: int | None
    """None in a folder of parts, whose rows only their keys can name."""
    constants: Mapping[str, str | None] = field(default_factory=dict)
    """What the folders' names say, as in store_id=007."""


def read(warehouse: Warehouse, files: Mapping[int, File], time_zone: str | None) -> Iterator[Raw]:
    """One frame for all files of one schema. A folder of parts counts as one file."""
    alike: dict[pa.Schema, dict[int, list[_Stretch]]] = defaultdict(dict)
    for number, file in files.items():
        if not file.local:
            yield Raw.of(warehouse.spark.read.parquet(file.pattern, mergeSchema=True), file.label, number)
            continue
        with reading(file, "Parquet"):
            schema, stretches = _of_parts(number, file) if file.local.is_dir() else _of_file(number, file)
        alike[schema][number] = stretches
    for schema, group in alike.items():
        stretches = [stretch for some in group.values() for stretch in some]
        pieces = [partial(_rows, stretch, schema, time_zone) for stretch in stretches]
        no_rows = pa.RecordBatch.from_pylist([], schema)
        cell_schema = _as_cells(no_rows, 0, None, time_zone).schema
        distinct_files = dict.fromkeys(stretch.file for stretch in stretches)
        frame = workers.gathered(warehouse, pieces, cell_schema, distinct_files)
        origins = {number: files[number].label for number in group}
        yield Raw(frame, schema.names, origins)


def of_pandas(warehouse: Warehouse, number: int, frame: pd.DataFrame, origin: str, time_zone: str | None) -> Raw:
    rows = pa.RecordBatch.from_pandas(frame, preserve_index=False)
    cells = pa.table(_as_cells(rows, number, None, time_zone))
    return Raw(workers.uploaded(warehouse, cells), rows.schema.names, {number: origin})


def _of_file(number: int, file: File) -> tuple[pa.Schema, list[_Stretch]]:
    """A file's schema and its row groups, from its footer alone."""
    with file.open(seekable=True) as stream:
        stored = pq.ParquetFile(stream)
        # Spark's older timestamps are instants, which Arrow would take for a clock's time.
        instants = {column.path for column in stored.schema if column.physical_type == "INT96"}
        in_utc = pa.timestamp("us", "UTC")
        types = [(one.name, in_utc if one.name in instants else one.type) for one in stored.schema_arrow]
        sizes = [stored.metadata.row_group(group).num_rows for group in range(stored.num_row_groups)]
    starts = np.cumsum([1, *sizes]).tolist()
    return pa.schema(types), [_Stretch(number, file, group, starts[group]) for group in range(len(sizes))]


def _of_parts(number: int, folder: File) -> tuple[pa.Schema, list[_Stretch]]:
    """Folder names such as store_id=007 are read as text, so that the id keeps its zeros."""
    import pyarrow.dataset as ds

    parts = ds.dataset(folder.address, format="parquet", partitioning="hive")
    if not parts.files:
        raise EndcapError(f"The folder {folder.label} holds no files.")
    schemas = []
    stretches = []
    for path in parts.files:
        schema, of_part = _of_file(number, File(path, folder.label))
        constants = _in_folder_names(Path(path).relative_to(folder.address))
        further = [(name, pa.string()) for name in constants if name not in schema.names]
        schemas.append(pa.schema([*schema, *further]))
        stretches += [_Stretch(number, stretch.file, stretch.group, None, constants) for stretch in of_part]
    return pa.unify_schemas(schemas), stretches


def _in_folder_names(part: Path) -> dict[str, str | None]:
    """The values that Hive's way of naming folders gives to all rows of a part."""
    constants = {}
    for folder in part.parent.parts:
        if "=" in folder:
            name, text = folder.split("=", 1)
            constants[name] = None if text == "__HIVE_DEFAULT_PARTITION__" else unquote(text)
    return constants


def _rows(stretch: _Stretch, schema: pa.Schema, time_zone: str | None) -> Iterator[pa.RecordBatch]:
    place = stretch.first_place
    with reading(stretch.file, "Parquet"), stretch.file.open(seekable=True) as stream:
        stored = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
        for batch in stored.iter_batches(_ROWS_AT_ONCE, [stretch.group], use_threads=False):
            rows = _in_schema(batch, schema, stretch.constants)
            yield _as_cells(rows, stretch.number, place, time_zone)
            if place is not None:
                place += len(batch)


def _in_schema(batch: pa.RecordBatch, schema: pa.Schema, constants: Mapping[str, str | None]) -> pa.RecordBatch:
    """A column that this part lacks comes from its folders' names, or is null."""
    columns = batch.columns
    if batch.schema.names != schema.names:
        held = dict(zip(batch.schema.names, columns, strict=True))
        for name in schema.names:
            if name not in held:
                held[name] = pa.repeat(pa.scalar(constants.get(name)), len(batch))
        columns = [held[name] for name in schema.names]
    return pa.record_batch(columns, schema.names).cast(schema)


def _as_cells(rows: pa.RecordBatch, number: int, first_place: int | None, time_zone: str | None) -> pa.RecordBatch:
    """The rows as `Raw` holds them: by position, and with their file's `number` and their places in it."""
    count = len(rows)
    cells = {cell(position): _for_spark(column, time_zone) for position, column in enumerate(rows.columns)}
    cells[FILE] = pa.repeat(pa.scalar(number, pa.int32()), count)
    cells[PLACE] = pa.array(np.arange(count) + first_place) if first_place else pa.nulls(count, pa.int64())
    cells[FLAW] = pa.nulls(count, pa.string())
    return pa.record_batch(cells)


def _for_spark(values: pa.Array, time_zone: str | None) -> pa.Array:
    """In a type that Spark has. It has no categories, unsigned integers, nanoseconds or times of day."""
    kind = values.type
    if pa.types.is_dictionary(kind):
        return _for_spark(values.dictionary_decode(), time_zone)
    if pa.types.is_timestamp(kind):
        values = values.cast(pa.timestamp("us", kind.tz), safe=False)
        names_a_place = kind.tz and "/" in kind.tz and kind.tz != "Etc/UTC"
        if names_a_place and not time_zone:  # A zone such as Europe/Paris is taken for the stores' own.
            return pc.local_timestamp(values)
        return values.cast(pa.timestamp("us", "UTC")) if kind.tz else values
    if pa.types.is_null(kind) or pa.types.is_time(kind) or pa.types.is_duration(kind):
        return values.cast(pa.string())
    spark_type = from_arrow_type(_UNSIGNED.get(kind, kind), prefer_timestamp_ntz=True)
    return values.cast(to_arrow_type(spark_type))
