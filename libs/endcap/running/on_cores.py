"""Fitting groups on the embedded engine: in one process a core, with files to bring each slot's parcels together.

Sail would run the models as threads of this process, one at a time under Python's lock.
"""

from __future__ import annotations

import pickle
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
"""The file that tells the workers what to do. It may hold a large model, which is so pickled only once."""


def fit_all(
    warehouse: Folder, fitting: Fitting, inputs: Mapping[str, DataFrame], call_bytes: int
) -> tuple[Counter[str], dict[str, DataFrame]]:
    """The tally of groups and of each output's rows, and those rows."""
    import cloudpickle
    from pyspark.sql.pandas.types import from_arrow_schema

    cores = warehouse.settings.core_count
    folder = warehouse.new_scratch()
    folder.mkdir()
    (folder / _FITTING).write_bytes(cloudpickle.dumps(fitting))
    index = _stored_parcels(folder, inputs, fitting.by, cores)

    # Groups that are fitted together share their overheads, so they get fewer and larger calls.
    wanted = cores if fitting.together else cores * _CALLS_PER_CORE
    calls = _calls(index, wanted, call_bytes)
    tally: Counter[str] = Counter()
    with workers.pool(cores) as pool:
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


def _stored_parcels(folder: Path, inputs: Mapping[str, DataFrame], by: Sequence[str], cores: int) -> pd.DataFrame:
    """Have the engine pack all inputs into files in the folder. Returns the `_INDEX` of the parcels that matter."""
    from endcap.lake.frames import stacked

    stored = []
    for name, frame in inputs.items():
        slotted = parcels.slotted(frame, by, cores)
        stored.append(slotted.mapInArrow(partial(_store, folder, name), _INDEX))
    index = stacked(stored).toArrow().to_pandas()

    # The first input says which groups there are, so a slot without its rows has nothing to fit.
    first_input = next(iter(inputs))
    slot = index[parcels.SLOT]
    slots_with_groups = slot[index["input"] == first_input]
    return index[slot.isin(slots_with_groups)]


def _store(folder: Path, name: str, batches: Iterable[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
    """Write one stream of an input's rows to a file of parcels, and return their rows of the index."""
    file = f"{secrets.token_hex(8)}.parcels"
    with (folder / file).open("wb") as sink:
        for batch in parcels.pack(name, batches):
            contents = [parcel.as_buffer() for parcel in batch["parcel"]]
            lengths = np.array([len(content) for content in contents], np.int64)
            starts = sink.tell() + np.cumsum(lengths) - lengths
            sink.writelines(contents)

            index = batch.drop_columns("parcel")
            index = index.append_column("file", pa.repeat(file, len(batch)))
            index = index.append_column("start", pa.array(starts))
            yield index.append_column("length", pa.array(lengths))


def _calls(index: pd.DataFrame, wanted: int, call_bytes: int) -> list[pd.DataFrame]:
    """The parcels of each call, largest call first: whole slots, in a multiple of `wanted` calls of like size."""
    sizes = index.groupby(parcels.SLOT)["bytes"].sum()
    total = sizes.sum()
    rounds = total // (wanted * call_bytes) + 1

    # Lay the slots end to end and cut the line into equal lengths. A slot goes where its middle falls.
    middles = sizes.cumsum() - sizes / 2
    share_of_line = middles / max(total, 1)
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
            """Write the rows that are held for one output."""
            rows = pa.concat_tables(held.pop(name)).combine_chunks()
            if name not in writers:
                writer = pq.ParquetWriter(folder / f"{name}-{number}.parquet", rows.schema)
                writers[name] = stack.enter_context(writer)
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
                parcel = source.read(length)
                rows[name].append(parcels.unpacked(parcel))
    return rows
