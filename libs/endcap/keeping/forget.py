"""Removing shoppers from a warehouse for good: from its tables, from Delta's old files, and from later ingests."""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import TYPE_CHECKING, Any

import pandas as pd

from endcap import jobs, terminal
from endcap.errors import EndcapError
from endcap.keeping.owners import by_owner
from endcap.lake.contract import Table
from endcap.lake.folder import Folder
from endcap.lake.forgotten import remember
from endcap.lake.inputs import INPUTS, REJECTED_ROWS
from endcap.lake.warehouse import Warehouse, is_scratch
from endcap.running.record import PROBLEMS, RUNS, partitions, sql_list, stamped
from endcap.settings import Conf, Settings
from endcap.verbs import DEFAULT_WAREHOUSE, Place, opened
from endcap.wording import counted

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession

MOST_SHOPPERS = 10_000
_IN_THEIR_PLACE = "(forgotten)"


@dataclass(frozen=True)
class _Removal:
    """How the shoppers leave one table."""

    table: Table
    theirs: Column
    """Whether a row holds one of their ids."""
    changes: Mapping[str, Column] | None
    """The new values of such a row. Without any, the row goes."""
    done: str
    """What the user is told became of the rows."""
    partitions: tuple[str, ...] = ()
    """Those of the stored table. Only a job's own tables have any."""


def forget(
    *shoppers: str | int,
    warehouse: Place = DEFAULT_WAREHOUSE,
    conf: Conf = None,
    settings: Mapping[str, Any] | None = None,
    spark: SparkSession | None = None,
) -> pd.DataFrame:
    """Remove these shoppers, and return how many rows of each table held them.

    Their till lines stay as anonymous sales, so that no store's takings change. A call that was cut short is finished
    by making it again.
    """
    ids = sorted({str(shopper).strip() for shopper in shoppers} - {""})
    if not 0 < len(ids) <= MOST_SHOPPERS:
        raise EndcapError(f"Name between 1 and {MOST_SHOPPERS:,} shoppers to forget, by their shopper_id.")
    chosen = Settings.load(conf, settings)
    rows = []
    with opened(warehouse, chosen, spark) as place:
        ours, foreign = by_owner(place)
        remember(place, ids)  # First, so that no ingest brings them back once their rows are gone.
        with terminal.step("Remove their rows and Delta's old files"):
            for removal in _removals(ids):
                name = removal.table.name
                if name in ours:
                    count = _remove(place, removal)
                    rows.append((name, count, removal.done))
            # A run's scratch tables may hold their lines too.
            for name in filter(is_scratch, place.names()):
                place.drop(name)
        _tell_of_own_tables(chosen, foreign)
        _delete_reports(place)
    terminal.say(f"Forgot {counted(len(ids), 'shopper')}. Later ingests store their lines as anonymous sales.")
    return pd.DataFrame(rows, columns=["table", "rows", "what"])


def _removals(ids: Sequence[str]) -> list[_Removal]:
    """For every table that can hold a shopper's id: in a column of its own, or inside a text."""
    from pyspark.sql import functions as F

    theirs = F.col("shopper_id").isin(list(ids))
    anonymous = {"shopper_id": F.lit(None).cast("string")}
    removals = []
    for name, table in jobs.contracts().items():
        if not _names_shoppers(table):
            continue
        if name in INPUTS:
            removals.append(_Removal(table, theirs, anonymous, "made anonymous"))
        else:
            removals.append(_Removal(table, theirs, None, "deleted", partitions(table)))
    return removals + _from_texts(ids)


def _from_texts(ids: Sequence[str]) -> list[_Removal]:
    """In text, only a whole cell or a quoted or labelled id counts: a shopper 7 is not every 7."""
    from pyspark.sql import functions as F

    in_json = [json.dumps(one, ensure_ascii=False)[1:-1] for one in ids]
    as_cell = rf'(: ?")\s*(?:{_any_of(in_json)})(?:\.0)?\s*(")'
    in_prose = rf"""(['"]|shopper(?:_id)? )(?:{_any_of(ids)})(['",:;. ]|$)"""
    whole = rf"^()\s*(?:{_any_of(ids)})\s*()$"

    # Another table's or job's rows may have a store or a product with the same id.
    input_names = [name for name, table in INPUTS.items() if _names_shoppers(table)]
    job_names = [name for name in jobs.NAMES if any(map(_names_shoppers, jobs.job(name).outputs))]
    of_inputs = F.col("table_name").isin(input_names)
    of_jobs = F.col("job").isin(job_names)
    return [
        _struck_out(REJECTED_ROWS, {"cells": as_cell, "value": whole}, of_inputs),
        _struck_out(stamped(PROBLEMS), dict.fromkeys(("subject", "cause", "trace"), in_prose), of_jobs),
        _struck_out(RUNS, dict.fromkeys(("message", "trace"), in_prose), of_jobs),
    ]


def _names_shoppers(table: Table) -> bool:
    return "shopper_id" in table.names


def _any_of(texts: Sequence[str]) -> str:
    """A pattern that both engines read alike, in which every character stands for itself."""

    def escaped(character: str) -> str:
        return character if character.isalnum() else f"\\x{{{ord(character):x}}}"

    return "|".join("".join(map(escaped, text)) for text in texts)


def _struck_out(table: Table, patterns: Mapping[str, str], within: Column) -> _Removal:
    """Each pattern has two groups, which stand before and after an id, and stay."""
    from pyspark.sql import functions as F

    found = reduce(or_, (F.col(name).rlike(pattern) for name, pattern in patterns.items()))
    changes = {name: F.regexp_replace(name, pattern, f"$1{_IN_THEIR_PLACE}$2") for name, pattern in patterns.items()}
    return _Removal(table, within & found, changes, "id struck out")


def _remove(place: Warehouse, removal: _Removal) -> int:
    """Write the table's affected stretch again, and then delete its past. No id may stand in a commit's condition."""
    from pyspark.sql import functions as F

    table = removal.table
    theirs = F.coalesce(removal.theirs, F.lit(False))
    with place.lock(table.name):
        rows = table.completed(place.read(table.name))
        count, stretch = _stretch(table, rows.where(theirs))
        if count:
            if isinstance(stretch, str):
                rows = rows.where(stretch)
            if removal.changes is None:
                rows = rows.where(~theirs)
            else:
                changed = {name: F.when(theirs, new).otherwise(F.col(name)) for name, new in removal.changes.items()}
                rows = rows.withColumns(changed)
            place.write(table, rows, partitions=removal.partitions, replace=stretch)
        # Even without such rows: a call that was cut short may have left them in old files.
        place.vacuum(table.name, at_once=True)
        if place.location.folder:
            Folder(place.location).cut_log(table.name)
    return count


def _stretch(table: Table, theirs: DataFrame) -> tuple[int, str | bool]:
    """How many rows there are, and the condition for a part of the table that holds them all. True is all of it."""
    from pyspark.sql import functions as F

    if "run_id" in table.key:
        count, run_ids = theirs.agg(F.count("*"), F.collect_set("run_id")).collect()[0]
        return count, f"run_id IN {sql_list(run_ids or ())}"
    if table.day:
        count, first = theirs.agg(F.count("*"), F.min(F.to_date(table.day))).collect()[0]
        return count, f"{table.day} >= '{first}'"
    return theirs.count(), True


def _tell_of_own_tables(settings: Settings, foreign: Sequence[str]) -> None:
    """Endcap changes no table of the user's, whether it lies in the warehouse or the settings name it."""
    theirs = {name: name for name in foreign}
    for name, source in settings.platform.inputs.items():
        if source.table:
            theirs[name] = source.table
    for name, table in theirs.items():
        if name in INPUTS and _names_shoppers(INPUTS[name]):
            terminal.note(f"{table} is your own table, so remove them there yourself. Runs pass over their ids in it.")


def _delete_reports(place: Warehouse) -> None:
    """Those in a local warehouse's own folder. A page names no shopper, but shows a few shoppers' lists."""
    folder = place.location.folder
    if not folder:
        return
    for report in (*folder.glob("report*.htm*"), *folder.glob("report*.xlsx")):
        report.unlink()
        terminal.note(f"Deleted {report}, which may have shown them. `endcap report` writes it anew.")
