"""An ingest from start to end. Every table is checked before any is written, so one bad file writes nothing.

`wanted` finds the files before an engine starts. `load` then has each table's rows `prepared` and their merge
`planned`, and writes only when all have passed.
"""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

from endcap import terminal
from endcap.errors import EndcapError, unknown
from endcap.ingest import rejects
from endcap.ingest.files import File
from endcap.ingest.folders import in_folder, of_one_table
from endcap.ingest.options import Options, as_command
from endcap.ingest.outcome import Loaded
from endcap.ingest.preparing import TableLoad, prepared
from endcap.ingest.readers.sources import Source
from endcap.ingest.readers.workbooks import refuse_oversized
from endcap.ingest.readers.workers import own_errors
from endcap.lake.faults import explain
from endcap.lake.inputs import INPUTS
from endcap.lake.merging.plan import MergePlan, planned
from endcap.lake.warehouse import Warehouse

Sources = Mapping[str, Sequence[Source]]
"""Each table's files or frames, oldest first."""

_SIDE_BY_SIDE = 8
"""How many tables are checked or written at once."""


@dataclass(frozen=True)
class _Checked:
    """A table's rows that have passed, and what to write for them."""

    load: TableLoad
    plan: MergePlan
    version: int | None
    """Of the table that the plan was made for."""


def wanted(arguments: Sequence[Any], options: Options) -> Sources:
    """Each table's files, from `TABLE FILE...` or `FOLDER`. What can be refused without an engine is refused here."""
    sources = _named(arguments)
    tables = [INPUTS[name] for name in sources]
    options.refuse_strange_columns(tables)
    any_has_days = any(table.timeline in table.key for table in tables)
    if options.mode == "days" and not any_has_days:
        raise EndcapError(f"{tables[0].name} has no day in its key, so --mode days does not fit. Merge or replace it.")
    for of_table in sources.values():
        for source in of_table:
            if isinstance(source, File) and source.format == "workbook":
                refuse_oversized(source)
    return sources


def load(warehouse: Warehouse, sources: Sources, options: Options) -> dict[str, Loaded]:
    """Check all tables side by side, then store them side by side, each in one commit. It prints only its steps."""

    def preview(checked: _Checked) -> Loaded:
        return Loaded.preview(checked.load, checked.plan.changes, options.mode)

    def store(checked: _Checked) -> Loaded:
        return _store(warehouse, checked, options)

    with ThreadPoolExecutor(_SIDE_BY_SIDE) as pool:
        if not options.check:  # A table that is not Endcap's is refused before any file is read.
            list(pool.map(warehouse.claim, sources))
        with terminal.step("Read and check"):
            tables = _all_checked(pool, warehouse, sources, options)
        if options.check:
            outcomes = list(pool.map(preview, tables))
        else:
            with terminal.step("Write"):
                warehouse.create()
                outcomes = list(pool.map(store, tables))
    return dict(zip(sources, outcomes, strict=True))


def _named(arguments: Sequence[Any]) -> Sources:
    """The files and frames that the arguments stand for. One that is named twice is read once."""
    usage = "Name a table and its files, or a folder: endcap ingest TABLE FILE..., endcap ingest FOLDER."
    first, *rest = arguments or [None]
    if not isinstance(first, str | PathLike):
        raise EndcapError(usage)
    if not rest:  # A folder of tables, unless the user has named a table and forgotten its files.
        if first in INPUTS and not Path(first).is_dir():
            raise EndcapError(usage)
        return in_folder(File.at(first))
    if first not in INPUTS:
        raise unknown("input table", terminal.redacted(str(first)), INPUTS)

    distinct: dict[str | int, Source] = {}
    for named in rest:
        if isinstance(named, str | PathLike):
            for file in of_one_table(File.at(named)):
                distinct[file.whole_address] = file
        else:  # A frame.
            distinct[id(named)] = named
    return {str(first): list(distinct.values())}


def _for_table(options: Options, name: str, sources: Sequence[Source], warehouse: Warehouse) -> Options:
    """For a folder of tables, a message offers a command for the one table's files."""
    if options.command:
        return options
    arguments = [name]
    for source in sources:
        if not isinstance(source, File) or source.member:  # No command can name a frame, or a file inside a zip.
            return options
        arguments.append(source.label)
    return replace(options, command=as_command(arguments, warehouse.location.text))


def _version(warehouse: Warehouse, name: str) -> int | None:
    """The table's Delta version, or None if it does not exist yet."""
    if not warehouse.describe(name):
        return None
    newest = warehouse.commits(name, 1)[0]
    return newest.version


def _all_checked(pool: Executor, warehouse: Warehouse, sources: Sources, options: Options) -> list[_Checked]:
    """The faults of all tables come in one message, so that they can be put right in one go."""

    def check(name: str) -> _Checked:
        its_options = _for_table(options, name, sources[name], warehouse)
        with own_errors():
            table_load = prepared(warehouse, INPUTS[name], sources[name], its_options)
            version = _version(warehouse, name)  # Before the plan, so that no later commit goes unnoticed.
            plan = planned(warehouse, table_load.incoming, options.mode)
        return _Checked(table_load, plan, version)

    checks = {name: pool.submit(check, name) for name in sources}
    errors = []
    causes = []
    for name, done in checks.items():
        if error := done.exception():
            errors.append(error)
            # Endcap's own messages name the file or the table already.
            prefix = "" if isinstance(error, EndcapError) else f"{name}: "
            causes.append(prefix + explain(error))
    if errors:
        message = "\n".join([*causes, "Nothing was written."])
        raise EndcapError(message) from errors[0]
    return [done.result() for done in checks.values()]


def _store(warehouse: Warehouse, checked: _Checked, options: Options) -> Loaded:
    """Bad rows are set aside first and cleared last, so that no crash can leave a row in neither table."""
    table_load = checked.load
    table = table_load.table
    plan = checked.plan
    rejected = None
    if table_load.rejected is not None:
        rejected = warehouse.keep(table_load.rejected)
        rejects.add(warehouse, rejected)

    def commit(_: object) -> None:
        nonlocal plan
        if _version(warehouse, table.name) != checked.version:  # Another ingest got in between.
            plan = planned(warehouse, table_load.incoming, options.mode)
        if plan.rows is not None:
            warehouse.write(table, plan.rows, replace=plan.replaces)

    warehouse.change(table.name, commit)
    rejects.clear(
        warehouse,
        stored=table_load.incoming,
        parts=table_load.parts,
        files=table_load.files,
        just_rejected=rejected,
    )

    # Where the rows are now all of the table, counts of added and replaced ones would say nothing.
    effect = ""
    if table_load.count and options.mode == "replace":
        effect = "they replace the table"
    elif table_load.count and plan.replaces is True:
        effect = "a new table"
    return Loaded.of(table_load, plan.changes, options.mode, effect)
