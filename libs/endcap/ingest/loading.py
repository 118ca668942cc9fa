"""An ingest from start to end. Every table is checked before any is written, so one bad file writes nothing."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from endcap import terminal
from endcap.errors import EndcapError, unknown
from endcap.ingest import rejects
from endcap.ingest.files import File, in_folder, of_one_table
from endcap.ingest.options import Options, as_command
from endcap.ingest.outcome import Loaded
from endcap.ingest.preparing import Source, TableLoad, prepared
from endcap.ingest.readers.workbooks import refuse_oversized
from endcap.ingest.readers.workers import own_errors
from endcap.lake.faults import explain
from endcap.lake.inputs import INPUTS
from endcap.lake.merging.plan import MergePlan, planned
from endcap.lake.warehouse import Warehouse

Sources = Mapping[str, Sequence[Source]]
"""Each table's files or frames, oldest first."""

_SIDE_BY_SIDE = 8


@dataclass(frozen=True)
class _Checked:
    batch: TableLoad
    plan: MergePlan
    version: int | None
    """Of the table that the plan was made for."""


def wanted(arguments: Sequence[Any], options: Options) -> Sources:
    """Each table's files, from `TABLE FILE...` or `FOLDER`. What can be refused without an engine is refused here."""
    first, *rest = arguments or [None]
    if not isinstance(first, str | PathLike) or (not rest and first in INPUTS and not Path(first).is_dir()):
        raise EndcapError("Name a table and its files, or a folder: endcap ingest TABLE FILE..., endcap ingest FOLDER.")
    if rest and first not in INPUTS:
        raise unknown("input table", terminal.redacted(str(first)), INPUTS)
    given = [one for named in rest for one in _behind(named)]
    once = {one.whole_address if isinstance(one, File) else id(one): one for one in given}
    sources: Sources = {str(first): list(once.values())} if rest else in_folder(File.at(first))

    tables = [INPUTS[name] for name in sources]
    options.refuse_strange_columns(tables)
    if options.mode == "days" and not any(table.timeline in table.key for table in tables):
        raise EndcapError(f"{tables[0].name} has no day in its key, so --mode days does not fit. Merge or replace it.")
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
            checked = _all_checked(pool, warehouse, sources, options)
        if options.check:
            results = pool.map(lambda one: Loaded.preview(one.batch, one.plan.changes, options.mode), checked)
            return dict(zip(sources, results, strict=True))
        with terminal.step("Write"):
            warehouse.create()
            return dict(zip(sources, pool.map(lambda one: _store(warehouse, one, options), checked), strict=True))


def _behind(named: Any) -> Sequence[Source]:
    return of_one_table(File.at(named)) if isinstance(named, str | PathLike) else [named]


def _for_table(options: Options, name: str, sources: Sequence[Source], warehouse: Warehouse) -> Options:
    """For a folder of tables, a message offers a command for the one table's files."""
    labels = [source.label if isinstance(source, File) and not source.member else None for source in sources]
    return replace(options, command=options.command or as_command([name, *labels], warehouse.location.text))


def _version(warehouse: Warehouse, name: str) -> int | None:
    return warehouse.commits(name, 1)[0].version if warehouse.describe(name) else None


def _all_checked(pool: Executor, warehouse: Warehouse, sources: Sources, options: Options) -> list[_Checked]:
    """The faults of all tables come in one message, so that they can be put right in one go."""

    def check(name: str) -> _Checked:
        with own_errors():
            batch = prepared(
                warehouse, INPUTS[name], sources[name], _for_table(options, name, sources[name], warehouse)
            )
            version = _version(warehouse, name)
            return _Checked(batch, planned(warehouse, batch.incoming, options.mode), version)

    checks = {name: pool.submit(check, name) for name in sources}
    if failures := {name: error for name, done in checks.items() if (error := done.exception())}:
        causes = [  # Endcap's own messages name the file or the table already.
            explain(error) if isinstance(error, EndcapError) else f"{name}: {explain(error)}"
            for name, error in failures.items()
        ]
        raise EndcapError("\n".join([*causes, "Nothing was written."])) from next(iter(failures.values()))
    return [done.result() for done in checks.values()]


def _store(warehouse: Warehouse, checked: _Checked, options: Options) -> Loaded:
    """Bad rows are set aside first and cleared last, so that no crash can leave a row in neither table."""
    batch, plan = checked.batch, checked.plan
    table = batch.table
    rejected = None if batch.rejected is None else warehouse.keep(batch.rejected)
    if rejected is not None:
        rejects.add(warehouse, rejected)

    def commit(_: object) -> None:
        nonlocal plan
        if _version(warehouse, table.name) != checked.version:  # Another ingest got in between.
            plan = planned(warehouse, batch.incoming, options.mode)
        if plan.rows is not None:
            warehouse.write(table, plan.rows, replace=plan.replaces)

    warehouse.change(table.name, commit)
    rejects.clear(warehouse, batch.incoming, batch.parts, batch.files, rejected)
    outcome = "they replace the table" if options.mode == "replace" else "a new table" if plan.replaces is True else ""
    return Loaded.of(batch, plan.changes, options.mode, outcome if batch.count else "")
