"""Packing rows into Arrow parcels for the shuffle, and opening them again. This runs on the workers."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
import pyarrow as pa

SLOT = "_slot"
SCHEMA = f"{SLOT} int, input string, parcel binary"
_BUFFER_BYTES = 96 * 2**20
_BATCH_BYTES = 4 * 2**20
# A slot's ids repeat, so its rows shrink several times before the JVM has to copy, shuffle and sort them.
_PACKING = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_OPENING = pa.ipc.IpcReadOptions(use_threads=False)


def slots(tasks: int) -> int:
    """How many slots the groups are hashed into. A slot is never split, so a larger cluster's data needs more."""
    return min(max(128 * tasks, 1024), 2**16)


def pack(name: str, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """One parcel per slot from each buffer full of rows."""
    for buffer in _buffers(batches):
        slots = buffer[SLOT].to_numpy().astype(np.uint16)  # NumPy sorts 16 bits by radix.
        rows = buffer.drop_columns(SLOT).take(np.argsort(slots, kind="stable"))
        sizes = np.bincount(slots)
        starts, filled = np.cumsum(sizes) - sizes, np.flatnonzero(sizes)
        for some in np.array_split(filled, min(rows.nbytes // _BATCH_BYTES + 1, len(filled))):
            contents = [_parcel(rows.slice(starts[slot], sizes[slot])) for slot in some]
            columns = [pa.array(some, pa.int32()), pa.repeat(name, len(some)), pa.array(contents, pa.binary())]
            yield pa.record_batch(columns, names=[SLOT, "input", "parcel"])


def unpack(
    batches: Iterable[pa.RecordBatch], schemas: Mapping[str, pa.Schema], call_bytes: int
) -> Iterator[dict[str, pa.Table]]:
    """From parcels sorted by slot, the inputs of one call after another. Each call gets whole slots."""
    held: dict[str, list[pa.RecordBatch]] = defaultdict(list)
    size, current = 0, None

    def call() -> dict[str, pa.Table]:
        return {
            name: pa.Table.from_batches(held.pop(name)) if name in held else schema.empty_table()
            for name, schema in schemas.items()
        }

    for batch in batches:
        for slot, name, parcel in zip(*(column.to_pylist() for column in batch.columns), strict=True):
            if slot != current and size >= call_bytes:
                yield call()
                size = 0
            rows = pa.ipc.open_stream(parcel, options=_OPENING).read_next_batch()
            held[name].append(rows)
            size, current = size + rows.nbytes, slot
    if size:
        yield call()


def _parcel(rows: pa.RecordBatch) -> bytes:
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema, options=_PACKING) as writer:
        writer.write_batch(rows)
    return sink.getvalue().to_pybytes()


def _buffers(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    held: list[pa.RecordBatch] = []
    size = 0
    for batch in batches:
        if batch.num_rows:
            held.append(batch)
            size += batch.nbytes
        if size >= _BUFFER_BYTES:
            full, held, size = pa.concat_batches(held), [], 0
            yield full
    if held:
        yield pa.concat_batches(held)
