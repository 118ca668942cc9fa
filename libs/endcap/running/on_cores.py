"""Fitting groups on the embedded engine: in one process a core, with files to bring each slot's parcels together.

Sail would run the models as threads of this process, one at a time under Python's lock.
"""

from __future__ import annotations

import pickle
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from concurrent.futures import as_completed
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from endcap.lake.folder import Folder
from endcap.running import parcels, workers
from endcap.running.fitting import Fitting

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_INDEX = f"{parcels.SLOT} int, input string, bytes bigint, file string, start bigint, length bigint"
"""Where on disk each parcel lies."""
_CALLS_PER_CORE = 4
"""Groups differ in cost. With several calls each, the cores finish at about the same time."""
_HELD_ROWS = 100_000
"""A worker writes an output's rows to its file about this often."""
_FITTING = "fitting.pickle"


def fit_all(
    warehouse: Folder, fitting: Fitting, inputs: Mapping[str, DataFrame], call_bytes: int
) -> tuple[Counter[str], dict[str, DataFrame]]:
    """The tally of groups and of each output's rows, and those rows."""
    import cloudpickle
    from pyspark.sql.pandas.types import from_arrow_schema

    from endcap.lake.frames import stacked

    cores = warehouse.settings.core_count
    folder = warehouse.new_scratch()
    folder.mkdir()
    (folder / _FITTING).write_bytes(cloudpickle.dumps(fitting))
    stored = stacked(
        parcels.slotted(frame, fitting.by, cores).mapInArrow(partial(_store, folder, name), _INDEX)
        for name, frame in inputs.items()
    )
    index = stored.toArrow().to_pandas()
    # The first input says which groups there are, so a slot without its rows has nothing to fit.
    is_first_input = index["input"] == next(iter(inputs))
    slots_with_groups = index[parcels.SLOT][is_first_input]
    index = index[index[parcels.SLOT].isin(slots_with_groups)]

    # Groups that are fitted together share their overheads, so they get fewer and larger calls.
    wanted = cores * (1 if fitting.together else _CALLS_PER_CORE)
    tally: Counter[str] = Counter()
    with workers.pool(cores) as pool:
        calls = _calls(index, wanted, call_bytes)
        answers = [pool.submit(_answer_call, folder, number, call) for number, call in enumerate(calls)]
        for done in as_completed(answers):
            tally.update(done.result())
    for file in folder.glob("*.parcels"):
        file.unlink()

    rows = {}
    for table in fitting.outputs:
        files = sorted(folder.glob(f"{table.name}-*.parquet"))
        schema = from_arrow_schema(table.arrow_schema, prefer_timestamp_ntz=True)
        rows[table.name] = warehouse.read_parquet(files, schema)
    return tally, rows


def _store(folder: Path, name: str, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Write one stream of an input's rows to a file of parcels, and return their rows of the index."""
    file = f"{secrets.token_hex(8)}.parcels"
    with (folder / file).open("wb") as sink:
        for batch in parcels.pack(name, batches):
            contents = [parcel.as_buffer() for parcel in batch["parcel"]]
            lengths = np.array([len(content) for content in contents], np.int64)
            starts = sink.tell() + np.cumsum(lengths) - lengths
            sink.writelines(contents)
            places = [pa.repeat(file, len(batch)), pa.array(starts), pa.array(lengths)]
            described = batch.drop_columns("parcel")
            yield pa.record_batch([*described.columns, *places], [*described.schema.names, "file", "start", "length"])


def _calls(index: pd.DataFrame, wanted: int, call_bytes: int) -> list[pd.DataFrame]:
    """The parcels of each call, largest call first: whole slots, in a multiple of `wanted` calls of like size."""
    sizes = index.groupby(parcels.SLOT)["bytes"].sum()
    rounds = sizes.sum() // (wanted * call_bytes) + 1
    # Lay the slots end to end and cut the line into equal lengths. A slot goes where its middle falls.
    middles = sizes.cumsum() - sizes / 2
    share_of_line = middles / max(sizes.sum(), 1)
    call_of_slot = (share_of_line * rounds * wanted).astype(int)
    call_of_parcel = index[parcels.SLOT].map(call_of_slot)
    calls = [call for _, call in index.groupby(call_of_parcel)]
    return sorted(calls, key=lambda call: -call["bytes"].sum())


def _answer_call(folder: Path, number: int, index: pd.DataFrame) -> Counter[str]:
    """In a worker: fit one call's groups, write a file for each output that has rows, and return the tally."""
    fitting: Fitting = pickle.loads((folder / _FITTING).read_bytes())
    tally: Counter[str] = Counter()
    held: dict[str, list[pa.Table]] = defaultdict(list)
    writers: dict[str, pq.ParquetWriter] = {}

    with ExitStack() as stack:

        def flush(name: str) -> None:
            rows = pa.concat_tables(held.pop(name)).combine_chunks()
            if name not in writers:
                writers[name] = stack.enter_context(pq.ParquetWriter(folder / f"{name}-{number}.parquet", rows.schema))
            writers[name].write_table(rows)

        for outcome in fitting.outcomes(_opened(folder, index)):
            tally.update(outcome.counts)
            for name, rows in outcome.tables.items():
                held[name].append(rows)
                blocks_before = tally[name] // _HELD_ROWS
                tally[name] += len(rows)
                if tally[name] // _HELD_ROWS > blocks_before:
                    flush(name)
        for name in list(held):
            flush(name)
    return tally


def _opened(folder: Path, index: pd.DataFrame) -> dict[str, list[pa.RecordBatch]]:
    """The rows in these parcels, by their input's name."""
    rows = defaultdict(list)
    for file, places in index.groupby("file"):
        with (folder / str(file)).open("rb") as source:
            for name, start, length in zip(places["input"], places["start"], places["length"], strict=True):
                source.seek(start)
                rows[name].append(parcels.unpacked(source.read(length)))
    return rows
