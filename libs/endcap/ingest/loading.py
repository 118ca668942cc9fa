"""An ingest from start to end. Every table is checked before any is written, so one bad file writes nothing."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from endcap import terminal
from endcap.errors import EndcapError, unknown
from endcap.ingest.files import File, in_folder
from endcap.ingest.options import Options
from endcap.lake.faults import explain
from endcap.lake.inputs import INPUTS, REJECTED_ROWS
from endcap.lake.warehouse import Warehouse

if TYPE_CHECKING:
    import pyarrow as pa

    from endcap.ingest.batches import Batch, Source

_SAMPLE_ROWS = 5


@dataclass(frozen=True)
class Loaded:
    """What became of one table's files."""

    table: str
    rows: int
    """The good rows that were read."""
    added: int
    replaced: int
    rejected: int
    outcome: str
    notes: list[str]
    """How the files were read, and what was rejected."""
    sample: pa.Table | None = None
    """Of a check: the first rows as they would be stored."""

    def tell(self) -> None:
        terminal.say(f"{self.table}: {self.outcome}")
        for note in self.notes:
            terminal.say(f"  {note}")
        if self.sample is not None:
            rows = (
                [None if value is None else str(value)[:60] for value in row.values()]
                for row in self.sample.to_pylist()
            )
            terminal.grid(self.sample.column_names, rows)


def wanted(arguments: Sequence[Any], options: Options) -> dict[str, list[Source]]:
    """Each table's files, from `TABLE FILE...` or `FOLDER`. What can be refused without Spark is refused here."""
    from endcap.ingest.workbooks import refuse_oversized

    first, *rest = arguments or [""]
    named = isinstance(first, str | PathLike) and first
    if not named or (not rest and first in INPUTS and not Path(first).is_dir()):
        raise EndcapError("Name a table and its files, or a folder: endcap ingest TABLE FILE..., endcap ingest FOLDER.")
    if rest and first not in INPUTS:
        raise unknown("input table", terminal.redacted(str(first)), INPUTS)
    sources: dict[str, list[Any]] = {first: rest} if rest else in_folder(File.at(first))
    if rest:
        given = [File.at(one) if isinstance(one, str | PathLike) else one for one in rest]
        sources[first] = list({one.address if isinstance(one, File) else id(one): one for one in given}.values())
    options.refuse_strange_columns([INPUTS[name] for name in sources])
    for file in (one for files in sources.values() for one in files if isinstance(one, File)):
        if file.format == "workbook":
            refuse_oversized(file)
    return sources


def load(
    warehouse: Warehouse, sources: Mapping[str, Sequence[Source]], options: Options | None = None
) -> dict[str, Loaded]:
    """Check all tables side by side, then store them side by side, each in one commit. It prints only its steps."""
    from endcap.ingest.batches import prepared

    chosen = options or Options()
    for name in () if chosen.check else sources:
        warehouse.claim(name)
    with ThreadPoolExecutor(8) as pool:
        with terminal.step("Read and check"):
            checks = [
                pool.submit(prepared, warehouse.spark, INPUTS[name], given, chosen) for name, given in sources.items()
            ]
            failures = {
                name: error for name, check in zip(sources, checks, strict=True) if (error := check.exception())
            }
        if failures:
            messages = [
                ("" if isinstance(e, EndcapError) else f"{name}: ") + explain(e) for name, e in failures.items()
            ]
            raise EndcapError("\n".join([*messages, "Nothing was written."])) from next(iter(failures.values()))
        batches = [check.result() for check in checks]
        if chosen.check:
            return dict(zip(sources, pool.map(_preview, batches), strict=True))
        with terminal.step("Write"):
            warehouse.create()
            for batch in batches:  # First, so that no crash can leave a row in neither table.
                _set_aside(warehouse, batch)
            return dict(zip(sources, pool.map(lambda batch: _store(warehouse, batch, chosen), batches), strict=True))


def _store(warehouse: Warehouse, batch: Batch, options: Options) -> Loaded:
    from endcap.lake.merging import in_order

    table = batch.table
    if options.mode == "replace":
        warehouse.write(table, in_order(table, batch.rows), replace=True)
        return _loaded(batch, "they replace the table", added=batch.count)
    if not batch.count:  # An empty daily_sales would hide the one that is derived from transactions.
        return _loaded(batch, "nothing changed")
    # A catalogue is often put together from several files, such as the stores' names and their positions.
    changes = warehouse.merge(table, batch.rows, batch.days, keep=[] if table.timeline else batch.absent)
    if changes is None:
        return _loaded(batch, "a new table", added=batch.count)
    outcome = (
        f"{changes.added:,} added, {changes.replaced:,} replaced"
        if changes.added or changes.replaced
        else "nothing changed"
    )
    return _loaded(batch, outcome, added=changes.added, replaced=changes.replaced)


def _set_aside(warehouse: Warehouse, batch: Batch) -> None:
    """Keep a file's bad rows, and forget those of a file that has been put right."""
    from pyspark.sql import functions as F

    if batch.rejected is not None:
        warehouse.merge(REJECTED_ROWS, batch.rejected)
    elif warehouse.describe(REJECTED_ROWS.name):
        held = warehouse.read(REJECTED_ROWS.name)
        stale = (F.col("table_name") == batch.table.name) & F.col("file").isin(batch.files)
        if not held.where(stale).isEmpty():
            warehouse.write(REJECTED_ROWS, held.where(~stale), replace=True)


def _preview(batch: Batch) -> Loaded:
    columns = [
        f"{origin}: "
        + ", ".join(ours if ours == theirs else f"{ours} from {theirs!r}" for ours, theirs in part.sources.items())
        for origin, part in batch.parts.items()
    ]
    loaded = _loaded(batch, "only checked, and nothing was written")
    return Loaded(
        **{**vars(loaded), "notes": [*columns, *loaded.notes], "sample": batch.rows.limit(_SAMPLE_ROWS).toArrow()}
    )


def _loaded(batch: Batch, outcome: str, added: int = 0, replaced: int = 0) -> Loaded:
    from endcap.lake.checks import counted

    rejected = sum(finding.rows for finding in batch.findings)
    days = " from {} to {}".format(*batch.days) if batch.days and not rejected else ""
    read = counted(batch.count, "row") + days + (f", and {rejected:,} for rejected_rows" if rejected else "")
    notes = [f"{origin}: {note}" for origin, part in batch.parts.items() for note in part.notes]
    notes += [f"rejected: {finding.text}" for finding in batch.findings]
    return Loaded(batch.table.name, batch.count, added, replaced, rejected, f"{read}; {outcome}", notes)
