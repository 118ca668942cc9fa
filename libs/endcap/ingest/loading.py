"""An ingest from start to end. Every table is checked before any is written, so one bad file writes nothing."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from os import PathLike
from pathlib import Path
from typing import Any

from pyspark.sql import functions as F

from endcap import terminal
from endcap.errors import EndcapError, unknown
from endcap.ingest.batches import Batch, Source, prepared
from endcap.ingest.files import File, in_folder
from endcap.ingest.options import Options
from endcap.ingest.outcome import Loaded
from endcap.ingest.wide import SPREAD
from endcap.ingest.workbooks import refuse_oversized
from endcap.lake.faults import explain
from endcap.lake.inputs import INPUTS, REJECTED_ROWS
from endcap.lake.merging import in_order
from endcap.lake.warehouse import Warehouse

Sources = Mapping[str, Sequence[Source]]
"""Each table's files or frames. Of those that share a key, the later one's rows are stored."""

_SIDE_BY_SIDE = 8


def wanted(arguments: Sequence[Any], options: Options) -> Sources:
    """Each table's files, from `TABLE FILE...` or `FOLDER`. What can be refused without Spark is refused here."""
    first, *rest = arguments or [None]
    if not isinstance(first, str | PathLike) or (not rest and first in INPUTS and not Path(first).is_dir()):
        raise EndcapError("Name a table and its files, or a folder: endcap ingest TABLE FILE..., endcap ingest FOLDER.")
    if rest and first not in INPUTS:
        raise unknown("input table", terminal.redacted(str(first)), INPUTS)
    given = [File.at(one) if isinstance(one, str | PathLike) else one for one in rest]
    once = {one.address if isinstance(one, File) else id(one): one for one in given}
    sources: Sources = {str(first): list(once.values())} if rest else in_folder(File.at(first))
    options.refuse_strange_columns([INPUTS[name] for name in sources])
    for file in (one for files in sources.values() for one in files if isinstance(one, File)):
        if file.format == "workbook":
            refuse_oversized(file)
    return sources


def load(warehouse: Warehouse, sources: Sources, options: Options) -> dict[str, Loaded]:
    """Check all tables side by side, then store them side by side, each in one commit. It prints only its steps."""
    with ThreadPoolExecutor(_SIDE_BY_SIDE) as pool:
        if not options.check:
            list(pool.map(warehouse.claim, sources))
        with terminal.step("Read and check"):
            batches = _all_prepared(pool, warehouse, sources, options)
        if options.check:
            return dict(zip(sources, pool.map(Loaded.preview, batches), strict=True))
        with terminal.step("Write"):
            warehouse.create()
            _set_aside(warehouse, batches)  # First, so that no crash can leave a row in neither table.
            return dict(zip(sources, pool.map(lambda batch: _store(warehouse, batch, options), batches), strict=True))


def _all_prepared(pool: Executor, warehouse: Warehouse, sources: Sources, options: Options) -> list[Batch]:
    """The faults of all tables come in one message, so that they can be put right in one go."""

    def check(name: str) -> Batch:
        table = INPUTS[name]
        merges_names = table in SPREAD and options.mode == "merge" and warehouse.describe(name)
        stored = warehouse.query(f"SELECT DISTINCT {SPREAD[table][0]} FROM {{{name}}}")[0] if merges_names else None
        return prepared(warehouse.spark, table, sources[name], options, stored.to_pylist() if stored else ())

    checks = {name: pool.submit(check, name) for name in sources}
    if failures := {name: error for name, done in checks.items() if (error := done.exception())}:
        causes = [  # Endcap's own messages name the file or the table already.
            explain(error) if isinstance(error, EndcapError) else f"{name}: {explain(error)}"
            for name, error in failures.items()
        ]
        raise EndcapError("\n".join([*causes, "Nothing was written."])) from next(iter(failures.values()))
    return [done.result() for done in checks.values()]


def _store(warehouse: Warehouse, batch: Batch, options: Options) -> Loaded:
    table = batch.table
    if options.mode == "replace":
        warehouse.write(table, batch.rows if batch.ordered else in_order(table, batch.rows), replace=True)
        return Loaded.of(batch, "they replace the table")
    if not batch.count:  # An empty daily_sales would hide the one that is derived from transactions.
        return Loaded.of(batch, "nothing changed", 0, 0)
    # A catalogue is often put together from several files, such as the stores' names and their positions.
    keep = [] if table.timeline else batch.absent
    changes = warehouse.merge(table, batch.rows, batch.days, keep=keep, ordered=batch.ordered)
    if changes is None:
        return Loaded.of(batch, "a new table")
    counts = changes.added, changes.replaced
    return Loaded.of(batch, "{:,} added, {:,} replaced".format(*counts) if any(counts) else "nothing changed", *counts)


def _set_aside(warehouse: Warehouse, batches: Sequence[Batch]) -> None:
    """Keep the files' bad rows, and forget those of files that have been put right."""
    stale = F.lit(False)
    for batch in batches:
        read = (F.col("table_name") == batch.table.name) & F.col("file").isin(batch.files)
        still_bad = [batch.files[number] for finding in batch.findings for number in finding.files]
        stale |= read & ~F.col("file").isin(still_bad)
    if warehouse.describe(REJECTED_ROWS.name) and not warehouse.read(REJECTED_ROWS.name).where(stale).isEmpty():
        warehouse.write(REJECTED_ROWS, warehouse.read(REJECTED_ROWS.name).where(~stale), replace=True)
    for batch in batches:
        if batch.rejected is not None:
            warehouse.merge(REJECTED_ROWS, batch.rejected)
