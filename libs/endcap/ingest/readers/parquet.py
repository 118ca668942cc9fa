"""Parquet files, folders of their parts, and pandas frames: typed rows that Arrow reads.

The driver reads only the files' footers. Each row group is then one piece of work, so the workers share a large file.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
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
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
"""A folder's name has this where its rows have no value."""


@dataclass(frozen=True)
class _RowGroup:
    """The stretch of a Parquet file that can be read by itself."""

    number: int
    """For FILE. All parts of a folder have the folder's."""
    file: File
    index: int
    """Among the file's row groups."""
    first_place: int | None
    """None in a folder of parts, whose rows only their keys can name."""
    constants: Mapping[str, str | None] = field(default_factory=dict)
    """What the folders' names say, as in store_id=007."""


def read(warehouse: Warehouse, files: Mapping[int, File], time_zone: str | None) -> Iterator[Raw]:
    """One frame for all files of one schema. A folder of parts counts as one file."""
    row_groups: dict[pa.Schema, list[_RowGroup]] = defaultdict(list)
    origins: dict[pa.Schema, dict[int, str]] = defaultdict(dict)
    for number, file in files.items():
        if not file.local:  # Only Spark holds the credentials for a URI.
            frame = warehouse.spark.read.parquet(file.pattern, mergeSchema=True)
            yield Raw.of(frame, file.label, number)
            continue
        with reading(file, "Parquet"):
            schema, its_groups = _of_parts(number, file) if file.is_folder else _of_file(number, file)
        row_groups[schema] += its_groups
        origins[schema][number] = file.label

    for schema, groups in row_groups.items():
        pieces = [partial(_rows, group, schema, time_zone) for group in groups]
        distinct_files = dict.fromkeys(group.file for group in groups)
        # Converting no rows shows which types the cells will have.
        no_rows = pa.RecordBatch.from_pylist([], schema)
        no_cells = _as_cells(no_rows, number=0, first_place=None, time_zone=time_zone)
        frame = workers.gathered(warehouse, pieces, no_cells.schema, distinct_files)
        yield Raw(frame, schema.names, origins[schema])


def of_pandas(warehouse: Warehouse, number: int, frame: pd.DataFrame, origin: str, time_zone: str | None) -> Raw:
    """A frame's columns, without its index. Its rows have no places, so messages name them by their keys."""
    rows = pa.RecordBatch.from_pandas(frame, preserve_index=False)
    cells = _as_cells(rows, number, first_place=None, time_zone=time_zone)
    return Raw(
        frame=workers.uploaded(warehouse, pa.table(cells)),
        header=rows.schema.names,
        origins={number: origin},
    )


def _of_file(number: int, file: File) -> tuple[pa.Schema, list[_RowGroup]]:
    """A file's schema and its row groups, from its footer alone."""
    with file.open(seekable=True) as stream:
        stored = pq.ParquetFile(stream)
        groups = []
        place = 1
        for index in range(stored.num_row_groups):
            groups.append(_RowGroup(number, file, index, first_place=place))
            place += stored.metadata.row_group(index).num_rows
        return _schema(stored), groups


def _schema(stored: pq.ParquetFile) -> pa.Schema:
    """Spark's older timestamps, of the type INT96, are instants, which Arrow would take for a clock's time."""
    instants = {column.path for column in stored.schema if column.physical_type == "INT96"}
    fields = []
    for column in stored.schema_arrow:
        arrow_type = pa.timestamp("us", "UTC") if column.name in instants else column.type
        fields.append(pa.field(column.name, arrow_type))
    return pa.schema(fields)


def _of_parts(number: int, folder: File) -> tuple[pa.Schema, list[_RowGroup]]:
    """The same for a folder. Folder names such as store_id=007 are read as text, so that the id keeps its zeros."""
    import pyarrow.dataset as ds

    parts = ds.dataset(folder.address, format="parquet", partitioning="hive")
    if not parts.files:
        raise EndcapError(f"The folder {folder.label} holds no files.")
    schemas = []
    groups = []
    for path in parts.files:
        schema, of_part = _of_file(number, File(path, folder.label))
        constants = _in_folder_names(Path(path).relative_to(folder.address))
        for name in constants:
            if name not in schema.names:
                schema = schema.append(pa.field(name, pa.string()))
        schemas.append(schema)
        for group in of_part:
            groups.append(replace(group, first_place=None, constants=constants))
    return pa.unify_schemas(schemas), groups


def _in_folder_names(part: Path) -> dict[str, str | None]:
    """The values that Hive's way of naming folders gives to all rows of a part."""
    constants = {}
    for folder in part.parent.parts:
        if "=" in folder:
            name, text = folder.split("=", 1)
            constants[name] = None if text == _HIVE_NULL else unquote(text)
    return constants


def _rows(group: _RowGroup, schema: pa.Schema, time_zone: str | None) -> Iterator[pa.RecordBatch]:
    """A row group as `Raw` rows, with the columns of `schema`."""
    place = group.first_place
    with reading(group.file, "Parquet"), group.file.open(seekable=True) as stream:
        stored = pq.ParquetFile(stream, coerce_int96_timestamp_unit="us")
        for batch in stored.iter_batches(_ROWS_AT_ONCE, row_groups=[group.index], use_threads=False):
            rows = _in_schema(batch, schema, group.constants)
            yield _as_cells(rows, group.number, place, time_zone)
            if place is not None:
                place += len(batch)


def _in_schema(batch: pa.RecordBatch, schema: pa.Schema, constants: Mapping[str, str | None]) -> pa.RecordBatch:
    """A column that this part lacks comes from its folders' names, or is null."""
    columns = batch.columns
    if batch.schema.names != schema.names:
        held = dict(zip(batch.schema.names, columns, strict=True))
        for name in schema.names:
            if name not in held:
                value = pa.scalar(constants.get(name))
                held[name] = pa.repeat(value, len(batch))
        columns = [held[name] for name in schema.names]
    return pa.record_batch(columns, schema.names).cast(schema)


def _as_cells(rows: pa.RecordBatch, number: int, first_place: int | None, time_zone: str | None) -> pa.RecordBatch:
    """The rows as `Raw` holds them: by position, and with their file's `number` and their places in it."""
    count = len(rows)
    cells = {}
    for position, column in enumerate(rows.columns):
        cells[cell(position)] = _for_spark(column, time_zone)
    cells[FILE] = pa.repeat(pa.scalar(number, pa.int32()), count)
    if first_place is None:
        cells[PLACE] = pa.nulls(count, pa.int64())
    else:
        cells[PLACE] = pa.array(first_place + np.arange(count))
    cells[FLAW] = pa.nulls(count, pa.string())
    return pa.record_batch(cells)


def _for_spark(values: pa.Array, time_zone: str | None) -> pa.Array:
    """In a type that Spark has. It has no categories, unsigned integers, nanoseconds or times of day."""
    given = values.type
    if pa.types.is_dictionary(given):
        return _for_spark(values.dictionary_decode(), time_zone)
    if pa.types.is_timestamp(given):
        return _times_for_spark(values, time_zone)
    if pa.types.is_null(given) or pa.types.is_time(given) or pa.types.is_duration(given):
        return values.cast(pa.string())
    signed = _UNSIGNED.get(given, given)
    spark_type = from_arrow_type(signed, prefer_timestamp_ntz=True)
    return values.cast(to_arrow_type(spark_type))


def _times_for_spark(times: pa.Array, time_zone: str | None) -> pa.Array:
    """In microseconds, and either on the store's clock or in UTC."""
    zone = times.type.tz
    times = times.cast(pa.timestamp("us", zone), safe=False)
    if not zone:
        return times
    names_a_place = "/" in zone and zone != "Etc/UTC"
    if names_a_place and not time_zone:  # A zone such as Europe/Paris is taken for the stores' own.
        return pc.local_timestamp(times)
    return times.cast(pa.timestamp("us", "UTC"))
