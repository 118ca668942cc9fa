"""Removing shoppers from a warehouse for good: from its tables, from Delta's old files, and from later ingests.

Delta's own DELETE and UPDATE would write their condition, and so the ids, into the table's log. The rows are therefore
written again, under a condition that names only runs or days.
"""

from __future__ import annotations

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_
from pathlib import Path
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
from endcap.verbs import DEFAULT_WAREHOUSE, REPORT_MARK, Place, opened
from endcap.wording import counted

if TYPE_CHECKING:
    from pyspark.sql import Column, DataFrame, SparkSession

MOST_SHOPPERS = 10_000
"""In one call. Their ids all go into one query's plan."""
_IN_THEIR_PLACE = "(forgotten)"
"""What stands in a text where an id was."""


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
    all_settings = Settings.load(conf, settings)
    rows = []
    with opened(warehouse, all_settings, spark) as place:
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
        _tell_of_own_tables(all_settings, foreign)
        _delete_reports(place)
    terminal.say(f"Forgot {counted(len(ids), 'shopper')}. Later ingests store their lines as anonymous sales.")
    return pd.DataFrame(rows, columns=["table", "rows", "what"])


def _removals(ids: Sequence[str]) -> list[_Removal]:
    """One for every table that can hold a shopper's id: in a column of its own, or inside a text."""
    from pyspark.sql import functions as F

    theirs = F.col("shopper_id").isin(list(ids))
    anonymous = {"shopper_id": F.lit(None).cast("string")}
    removals = []
    for name, table in jobs.contracts().items():
        if not _names_shoppers(table):
            continue
        if name in INPUTS:
            removal = _Removal(table, theirs, changes=anonymous, done="made anonymous")
        else:
            removal = _Removal(table, theirs, changes=None, done="deleted", partitions=partitions(table))
        removals.append(removal)
    return removals + _from_texts(ids)


def _from_texts(ids: Sequence[str]) -> list[_Removal]:
    """The removals from rejected rows and messages.

    In text, only a whole cell or a quoted or labelled id counts: a shopper 7 is not every 7.
    """
    from pyspark.sql import functions as F

    any_id = _any_of(ids)
    escaped_for_json = [json.dumps(shopper, ensure_ascii=False)[1:-1] for shopper in ids]
    # "card": "7", or "7.0" where the file held the ids as numbers
    as_json_value = rf'(: ?")\s*(?:{_any_of(escaped_for_json)})(?:\.0)?\s*(")'
    # '7', "7", shopper 7 or shopper_id 7
    in_prose = rf"""(['"]|shopper(?:_id)? )(?:{any_id})(['",:;. ]|$)"""
    # 7 and nothing else
    alone = rf"^()\s*(?:{any_id})\s*()$"

    # Another table's or job's rows may have a store or a product with the same id.
    input_names = [name for name, table in INPUTS.items() if _names_shoppers(table)]
    job_names = [name for name in jobs.NAMES if _answers_by_shopper(name)]
    of_inputs = F.col("table_name").isin(input_names)
    of_jobs = F.col("job").isin(job_names)
    return [
        _struck_out(REJECTED_ROWS, {"cells": as_json_value, "value": alone}, of_inputs),
        _struck_out(stamped(PROBLEMS), dict.fromkeys(("subject", "cause", "trace"), in_prose), of_jobs),
        _struck_out(RUNS, dict.fromkeys(("message", "trace"), in_prose), of_jobs),
    ]


def _answers_by_shopper(job: str) -> bool:
    return any(_names_shoppers(table) for table in jobs.job(job).outputs)


def _names_shoppers(table: Table) -> bool:
    return "shopper_id" in table.names


def _any_of(texts: Sequence[str]) -> str:
    """A pattern that both engines read alike, in which every character stands for itself."""

    def escaped(character: str) -> str:
        return character if character.isalnum() else f"\\x{{{ord(character):x}}}"

    alternatives = ["".join(map(escaped, text)) for text in texts]
    return "|".join(alternatives)


def _struck_out(table: Table, patterns: Mapping[str, str], within: Column) -> _Removal:
    """The removal of ids from text columns, in the rows for which `within` holds.

    `patterns` are by column. Each has two groups, which stand before and after an id, and stay.
    """
    from pyspark.sql import functions as F

    matches = []
    changes = {}
    for column, pattern in patterns.items():
        matches.append(F.col(column).rlike(pattern))
        changes[column] = F.regexp_replace(column, pattern, f"$1{_IN_THEIR_PLACE}$2")
    any_matches = reduce(or_, matches)
    return _Removal(table, within & any_matches, changes, done="id struck out")


def _remove(warehouse: Warehouse, removal: _Removal) -> int:
    """Write the table's affected part again, and then delete its past. Return how many rows held the shoppers."""
    from pyspark.sql import functions as F

    table = removal.table
    theirs = F.coalesce(removal.theirs, F.lit(False))  # A row without an id must stay, and null would drop it.
    with warehouse.lock(table.name):
        rows = table.completed(warehouse.read(table.name))
        count, affected = _affected_part(table, rows.where(theirs))
        if count:
            if isinstance(affected, str):
                rows = rows.where(affected)
            cleaned = _without_them(rows, theirs, removal.changes)
            warehouse.write(table, cleaned, partitions=removal.partitions, replace=affected)
        # Even without such rows: a call that was cut short may have left them in old files.
        warehouse.vacuum(table.name, at_once=True)
        if warehouse.location.folder:
            Folder(warehouse.location).cut_log(table.name)
    return count


def _without_them(rows: DataFrame, theirs: Column, changes: Mapping[str, Column] | None) -> DataFrame:
    """All rows, with `theirs` changed or, without any changes, left out."""
    from pyspark.sql import functions as F

    if changes is None:
        return rows.where(~theirs)
    columns = {}
    for name, new_value in changes.items():
        columns[name] = F.when(theirs, new_value).otherwise(F.col(name))
    return rows.withColumns(columns)


def _affected_part(table: Table, their_rows: DataFrame) -> tuple[int, str | bool]:
    """How many rows they have, and SQL for a part of the table that holds them all. True is the whole table."""
    from pyspark.sql import functions as F

    if "run_id" in table.key:
        summary = their_rows.agg(F.count("*"), F.collect_set("run_id"))
        count, run_ids = summary.collect()[0]
        return count, f"run_id IN {sql_list(run_ids or ())}"
    if table.day:
        summary = their_rows.agg(F.count("*"), F.min(F.to_date(table.day)))
        count, first_day = summary.collect()[0]
        return count, f"{table.day} >= '{first_day}'"
    return their_rows.count(), True


def _tell_of_own_tables(settings: Settings, foreign: Sequence[str]) -> None:
    """Name the user's tables that may still hold the shoppers.

    Endcap changes none of them, whether it lies in the warehouse (`foreign`) or the settings name it.
    """
    addresses = {name: name for name in foreign}
    for name, source in settings.platform.inputs.items():
        if source.table:
            addresses[name] = source.table
    for name, table in addresses.items():
        if name in INPUTS and _names_shoppers(INPUTS[name]):
            terminal.note(f"{table} is your own table, so remove them there yourself. Runs pass over their ids in it.")


def _delete_reports(warehouse: Warehouse) -> None:
    """Delete those in a local warehouse's own folder. A page names no shopper, but shows a few shoppers' lists."""
    folder = warehouse.location.folder
    if not folder:
        return
    for file in sorted(folder.iterdir()):
        if _is_report(file):
            file.unlink()
            terminal.note(f"Deleted {file}, which may have shown them. `endcap report` writes it anew.")


def _is_report(file: Path) -> bool:
    """A report is known by its default name or, where `--out` gave a page another, by its footer."""
    if not file.is_file():
        return False
    if file.match("report*.htm*") or file.match("report*.xlsx"):
        return True
    is_page = file.suffix.lower() in (".html", ".htm")
    return is_page and REPORT_MARK in file.read_bytes()
