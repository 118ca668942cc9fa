"""Fitting groups in Spark's Python workers, with Spark's shuffle to bring each slot's parcels together."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain

import pyarrow as pa
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from endcap.lake.frames import stacked
from endcap.lake.warehouse import Warehouse
from endcap.running import parcels
from endcap.running.fitting import COUNTS, Fitting
from endcap.running.record import SHARED

_BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"
_TASKS_WHERE_AUTO = 64
"""On serverless compute the number of shuffle partitions is `auto`, which says nothing of the cluster's size."""
_CHUNK_ROWS = 5_000
"""How many of an output's rows travel back to Spark as one value."""
_HELD_ROWS = 100_000
"""A task hands its results on whenever it holds so many rows."""


def fit_all(
    warehouse: Warehouse, fitting: Fitting, inputs: Mapping[str, DataFrame], call_bytes: int
) -> tuple[Counter[str], dict[str, DataFrame]]:
    """The tally of groups and of the shared tables' chunks, and each output's rows."""
    by_task = _parcels_by_task(warehouse, inputs, fitting.by)
    work = partial(answer_task, fitting, call_bytes)
    schema = from_arrow_schema(_answer_schema(fitting))
    # Cached, or each output that is read would have all groups fitted again.
    answers = warehouse.cache(by_task.mapInArrow(work, schema))

    # This query is what makes Spark fit the groups.
    groups = [F.coalesce(F.sum(name), F.lit(0)).alias(name) for name in COUNTS]
    chunks = [F.count(table.name).alias(table.name) for table in SHARED]
    (totals,) = answers.select(*groups, *chunks).collect()

    rows = {}
    for table in fitting.outputs:
        rows[table.name] = answers.select(F.inline(table.name))
    return Counter(totals.asDict()), rows


def answer_task(fitting: Fitting, call_bytes: int, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """From a task's parcels, sorted by slot, to its rows of `_answer_schema`."""
    schema = _answer_schema(fitting)
    tally: Counter[str] = Counter()
    held: dict[str, list[pa.Table]] = defaultdict(list)
    held_rows = 0
    for call in _calls(batches, call_bytes):
        for outcome in fitting.outcomes(call):
            tally.update(outcome.counts)
            for name, rows in outcome.tables.items():
                held[name].append(rows)
                held_rows += len(rows)
            if held_rows >= _HELD_ROWS:
                yield from _chunks(schema, held)
                held.clear()
                held_rows = 0
    yield from _chunks(schema, held)
    counts = {name: pa.array([tally[name]], pa.int64()) for name in COUNTS}
    yield _row(schema, counts)


def _parcels_by_task(warehouse: Warehouse, inputs: Mapping[str, DataFrame], by: Sequence[str]) -> DataFrame:
    """All parcels, with about equally many slots for each task. Hashing would overload one where groups are few."""
    tasks = _task_count(warehouse)
    packed_inputs = []
    for name, frame in inputs.items():
        slotted = parcels.slotted(frame, by, tasks)
        packed_inputs.append(slotted.mapInArrow(partial(parcels.pack, name), parcels.SCHEMA))

    # Cached, since Spark reads the parcels twice: to find the ranges, and to send them there.
    with _batches_unweighed(warehouse.spark):
        packed = warehouse.cache(stacked(packed_inputs))
        packed.count()  # A cache is lazy, and the packing must happen within this block.
    by_task = packed.repartitionByRange(tasks, parcels.SLOT)
    return by_task.sortWithinPartitions(parcels.SLOT)


def _task_count(warehouse: Warehouse) -> int:
    """The number must be stated, or Spark would give small but slow groups to a single task."""
    if warehouse.settings.tasks:
        return warehouse.settings.tasks
    partitions = str(warehouse.spark.conf.get("spark.sql.shuffle.partitions"))
    return int(partitions) if partitions.isdigit() else _TASKS_WHERE_AUTO


@contextmanager
def _batches_unweighed(spark: SparkSession) -> Iterator[None]:
    """Spark weighs a batch for Python after every row, which is most of the cost of sending narrow rows.

    The greatest limit turns that off. Parcels need the limit back, since they are wide. Serverless allows neither.
    """
    with ExitStack() as restore:
        with suppress(PySparkException):
            before = spark.conf.get(_BATCH_BYTES, None)
            spark.conf.set(_BATCH_BYTES, 2**31 - 1)
            if before:
                restore.callback(spark.conf.set, _BATCH_BYTES, before)
            else:
                restore.callback(spark.conf.unset, _BATCH_BYTES)
        yield


def _calls(batches: Iterable[pa.RecordBatch], call_bytes: int) -> Iterator[dict[str, list[pa.RecordBatch]]]:
    """Each input's rows for one call after another. A call gets whole slots."""
    call: dict[str, list[pa.RecordBatch]] = defaultdict(list)
    size = 0
    last_slot = None
    for row in chain.from_iterable(batch.to_pylist() for batch in batches):
        opens_slot = row[parcels.SLOT] != last_slot
        if opens_slot and size >= call_bytes:
            yield call
            call.clear()
            size = 0
        call[row["input"]].append(parcels.unpacked(row["parcel"]))
        size += row["bytes"]
        last_slot = row[parcels.SLOT]
    if call:
        yield call


def _answer_schema(fitting: Fitting) -> pa.Schema:
    """One fit feeds several tables. So a row holds a chunk of one table's rows, or else a task's counts of groups."""
    fields = [(name, pa.int64()) for name in COUNTS]
    for table in fitting.outputs:
        columns = [(column.name, column.type) for column in table.arrow_schema]
        fields.append((table.name, pa.list_(pa.struct(columns))))
    return pa.schema(fields)


def _chunks(schema: pa.Schema, held: Mapping[str, list[pa.Table]]) -> Iterator[pa.RecordBatch]:
    """The outputs' rows as rows of `_answer_schema`: each has one chunk, as a list of structs."""
    for name, tables in held.items():
        kind = schema.field(name).type
        whole = pa.concat_tables(tables).combine_chunks()
        for batch in whole.to_batches(_CHUNK_ROWS):
            structs = pa.StructArray.from_arrays(batch.columns, fields=list(kind.value_type))
            chunk = pa.ListArray.from_arrays([0, len(structs)], structs, kind)
            yield _row(schema, {name: chunk})


def _row(schema: pa.Schema, values: Mapping[str, pa.Array]) -> pa.RecordBatch:
    """One row with these values, and nulls in all other columns."""
    columns = [values.get(field.name, pa.nulls(1, field.type)) for field in schema]
    return pa.record_batch(columns, schema=schema)
