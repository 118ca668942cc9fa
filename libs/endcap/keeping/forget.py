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
from endcap.lake.contract import Table
from endcap.lake.folder import Folder
from endcap.lake.forgotten import remember
from endcap.lake.inputs import INPUTS, REJECTED_ROWS
from endcap.lake.warehouse import Warehouse, is_scratch
from endcap.running.record import PROBLEMS, RUNS, sql_list, stamped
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
        stored = {name: found for name in jobs.contracts() if (found := place.describe(name))}
        if not any(found.ours for found in stored.values()):
            raise EndcapError(f"{place.location} holds no table of Endcap's. Name the right --warehouse.")
        remember(place, ids)
        with terminal.step("Remove their rows and Delta's old files"):
            for removal in _removals(ids):
                name = removal.table.name
                if name in stored and stored[name].ours:
                    rows.append((name, _remove(place, removal), removal.done))
            for name in filter(is_scratch, place.names()):
                place.drop(name)
        _tell_what_is_left(place, chosen, [name for name, found in stored.items() if not found.ours])
    terminal.say(f"Forgot {counted(len(ids), 'shopper')}. Later ingests store their lines as anonymous sales.")
    return pd.DataFrame(rows, columns=["table", "rows", "what"])


def _removals(ids: Sequence[str]) -> list[_Removal]:
    from pyspark.sql import functions as F

    theirs = F.col("shopper_id").isin(list(ids))
    removals = []
    for name, table in jobs.contracts().items():
        if "shopper_id" in table.names and name in INPUTS:
            removals.append(_Removal(table, theirs, {"shopper_id": F.lit(None).cast("string")}, "made anonymous"))
        elif "shopper_id" in table.names:
            removals.append(_Removal(table, theirs, None, "deleted"))

    # In text, only a whole cell or a quoted or labelled id counts: a shopper 7 is not every 7.
    in_json = [json.dumps(one, ensure_ascii=False)[1:-1] for one in ids]
    as_cell = rf'(: ?")\s*(?:{_any_of(in_json)})(?:\.0)?\s*(")'
    in_prose = rf"""(['"]|shopper(?:_id)? )(?:{_any_of(ids)})(['",:;. ]|$)"""
    whole = rf"^()\s*(?:{_any_of(ids)})\s*()$"
    of_tills = F.col("table_name").isin([name for name, table in INPUTS.items() if "shopper_id" in table.names])
    return [
        *removals,
        _struck_out(REJECTED_ROWS, {"cells": as_cell, "value": whole}, of_tills),
        _struck_out(stamped(PROBLEMS), dict.fromkeys(("subject", "cause", "trace"), in_prose), _of_lists()),
        _struck_out(RUNS, dict.fromkeys(("message", "trace"), in_prose), _of_lists()),
    ]


def _of_lists() -> Column:
    """The rows of the jobs that know shoppers."""
    from pyspark.sql import functions as F

    knowing = [name for name in jobs.NAMES if any("shopper_id" in table.names for table in jobs.job(name).outputs)]
    return F.col("job").isin(knowing)


def _any_of(texts: Sequence[str]) -> str:
    """A pattern that both engines read alike, in which every character stands for itself."""
    return "|".join("".join(char if char.isalnum() else f"\\x{{{ord(char):x}}}" for char in text) for text in texts)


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
            rows = rows if stretch is True else rows.where(str(stretch))
            if removal.changes is None:
                rows = rows.where(~theirs)
            else:
                changed = {name: F.when(theirs, new).otherwise(F.col(name)) for name, new in removal.changes.items()}
                rows = rows.withColumns(changed)
            by_run = "as_of" in table.key and "job" not in table.key
            place.write(table, rows, partitions=("as_of", "run_id") if by_run else (), replace=stretch)
        place.vacuum(table.name, at_once=True)
        if place.location.folder:
            Folder(place.location).cut_log(table.name)
    return count


def _stretch(table: Table, theirs: DataFrame) -> tuple[int, str | bool]:
    """How many rows there are, and the condition for a part of the table that holds them all."""
    from pyspark.sql import functions as F

    if "run_id" in table.key:
        count, run_ids = theirs.agg(F.count("*"), F.collect_set("run_id")).collect()[0]
        return count, f"run_id IN {sql_list(run_ids or ())}"
    if table.day:
        count, first = theirs.agg(F.count("*"), F.min(F.to_date(table.day))).collect()[0]
        return count, f"{table.day} >= '{first}'"
    return theirs.count(), True


def _tell_what_is_left(place: Warehouse, settings: Settings, foreign: Sequence[str]) -> None:
    named = {name: source.table for name, source in settings.platform.inputs.items() if source.table}
    for name, table in (dict(zip(foreign, foreign, strict=True)) | named).items():
        if name in INPUTS and "shopper_id" in INPUTS[name].names:
            terminal.note(f"{table} is your own table, so remove them there yourself. Runs pass over their ids in it.")
    folder = place.location.folder
    for report in (*folder.glob("report*.htm*"), *folder.glob("report*.xlsx")) if folder else ():
        report.unlink()
        terminal.note(f"Deleted {report}, which may have shown them. `endcap report` writes it anew.")
