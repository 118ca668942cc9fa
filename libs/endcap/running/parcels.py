"""Packing rows into Arrow parcels, so that the engine moves a few large values and not every row.

Each group is hashed into a slot. A parcel holds some of one input's rows of one slot.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

SLOT = "_slot"
SCHEMA = f"{SLOT} int, input string, bytes bigint, parcel binary"
"""`bytes` is a parcel's size once it is opened."""

_BUFFER_BYTES = 64 * 2**20
"""So many bytes of rows are sorted into parcels at a time."""
_BATCH_BYTES = 4 * 2**20
"""Parcels go back to the engine in batches of about this size, as they are when opened."""
_SLOTS_PER_TASK = 128
_FEWEST_SLOTS = 1024
_MOST_SLOTS = 2**16
"""`pack` sorts slots as numbers of 16 bits."""
# A slot's ids repeat, so its rows shrink several times before they are copied, shuffled and sorted.
_PACKING = pa.ipc.IpcWriteOptions(compression="lz4", use_threads=False)
_OPENING = pa.ipc.IpcReadOptions(use_threads=False)


def slotted(frame: DataFrame, by: Sequence[str], tasks: int) -> DataFrame:
    """The rows with their group's slot. A slot is never split, so a larger cluster's data needs more of them."""
    from pyspark.sql import functions as F

    slots = min(max(_SLOTS_PER_TASK * tasks, _FEWEST_SLOTS), _MOST_SLOTS)
    digest = F.xxhash64(*(F.col(name).cast("string") for name in by))
    not_negative = digest.bitwiseAND(2**31 - 1).cast("int")
    return frame.withColumn(SLOT, not_negative % slots)


def pack(name: str, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """One parcel per slot from each buffer full of rows."""
    for buffer in _buffers(batches):
        slot_of_row = buffer[SLOT].to_numpy().astype(np.uint16)  # NumPy sorts 16 bits by radix.
        rows = buffer.drop_columns(SLOT).take(np.argsort(slot_of_row, kind="stable"))
        counts = np.bincount(slot_of_row)
        starts = np.cumsum(counts) - counts
        filled = np.flatnonzero(counts)
        batch_count = min(rows.nbytes // _BATCH_BYTES + 1, len(filled))
        for some in np.array_split(filled, batch_count):
            contents = [rows.slice(starts[slot], counts[slot]) for slot in some]
            columns = {
                SLOT: pa.array(some, pa.int32()),
                "input": pa.repeat(name, len(some)),
                "bytes": pa.array([content.nbytes for content in contents], pa.int64()),
                "parcel": pa.array(map(_packed, contents), pa.binary()),
            }
            yield pa.record_batch(columns)


def unpacked(parcel: bytes) -> pa.RecordBatch:
    return pa.ipc.open_stream(parcel, options=_OPENING).read_next_batch()


def _packed(rows: pa.RecordBatch) -> bytes:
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
            yield _emptied(held)
            size = 0
    if held:
        yield _emptied(held)


def _emptied(held: list[pa.RecordBatch]) -> pa.RecordBatch:
    """The batches as one. The list lets go of them, so that the rows are not held twice."""
    whole = pa.concat_batches(held)
    held.clear()
    return whole
