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

_BUFFER_BYTES = 32 * 2**20
"""So many bytes of rows are sorted into parcels at a time. More would miss the processor's cache, and fewer would
make the parcels too small to repay their headers."""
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

    slots = max(_SLOTS_PER_TASK * tasks, _FEWEST_SLOTS)
    slots = min(slots, _MOST_SLOTS)
    # As text, so that a key has the same hash in all inputs, whatever its type in each.
    key = [F.col(name).cast("string") for name in by]
    digest = F.xxhash64(*key)
    not_negative = digest.bitwiseAND(2**31 - 1).cast("int")
    return frame.withColumn(SLOT, not_negative % slots)


def pack(name: str, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Rows of `SCHEMA`, from `slotted` rows of the input of this name: one parcel per slot from each buffer full."""
    for buffer in _buffers(batches):
        rows = buffer.drop_columns(SLOT)
        slot_of_row = buffer[SLOT].to_numpy().astype(np.uint16)  # NumPy sorts 16 bits by radix.
        by_slot = np.argsort(slot_of_row, kind="stable")

        # For each slot: its number of rows, and where they begin and end in `by_slot`.
        counts = np.bincount(slot_of_row)
        ends = np.cumsum(counts)
        starts = ends - counts

        filled = np.flatnonzero(counts)
        batch_count = min(rows.nbytes // _BATCH_BYTES + 1, len(filled))
        for slots in np.array_split(filled, batch_count):
            # Gathering a few slots at a time reuses one small stretch of memory. Fresh memory is slow to touch.
            first = starts[slots[0]]
            end = ends[slots[-1]]
            gathered = rows.take(by_slot[first:end])
            contents = [gathered.slice(starts[slot] - first, counts[slot]) for slot in slots]
            yield _parcel_rows(name, slots, contents)


def unpacked(parcel: bytes) -> pa.RecordBatch:
    """The rows that a parcel holds."""
    return pa.ipc.open_stream(parcel, options=_OPENING).read_next_batch()


def _parcel_rows(name: str, slots: np.ndarray, contents: list[pa.RecordBatch]) -> pa.RecordBatch:
    """A row of `SCHEMA` for each of the slots, whose rows are the `contents`."""
    sizes = [content.nbytes for content in contents]
    parcels = [_packed(content) for content in contents]
    columns = {
        SLOT: pa.array(slots, pa.int32()),
        "input": pa.repeat(name, len(slots)),
        "bytes": pa.array(sizes, pa.int64()),
        "parcel": pa.array(parcels, pa.binary()),
    }
    return pa.record_batch(columns)


def _packed(rows: pa.RecordBatch) -> bytes:
    """The rows as a compressed Arrow stream."""
    sink = pa.BufferOutputStream()
    with pa.ipc.new_stream(sink, rows.schema, options=_PACKING) as writer:
        writer.write_batch(rows)
    return sink.getvalue().to_pybytes()


def _buffers(batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """The same rows, in batches of about `_BUFFER_BYTES`."""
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
