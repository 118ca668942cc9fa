"""Withdrawing a published run, so that the one before it is the latest again.

A run of an earlier day still has its rows. One of the same day lost them when it was replaced, though `runs` still has
it as succeeded. So its rows must come back, or it must be withdrawn too.
"""

from __future__ import annotations

from collections.abc import Mapping
from datetime import datetime
from typing import TYPE_CHECKING, Any

from endcap import jobs, terminal
from endcap.errors import EndcapError, unknown
from endcap.lake.contract import Table
from endcap.lake.warehouse import Warehouse
from endcap.running.record import RUNS, SHARED, History, partitions, sql_list, stamped
from endcap.settings import Conf, Settings
from endcap.verbs import DEFAULT_WAREHOUSE, Place, opened

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_ALL_COMMITS = 100_000
"""As a limit on a table's history, this leaves nothing out."""
_FILES_GONE = ("not found", "no such file", "does not exist", "file_not_exist", "time travel")
"""How the engines say that an old version's files have been vacuumed."""


def unpublish(
    run_id: str,
    *,
    warehouse: Place = DEFAULT_WAREHOUSE,
    conf: Conf = None,
    settings: Mapping[str, Any] | None = None,
    spark: SparkSession | None = None,
) -> str | None:
    """Withdraw a run and remove its rows. Return the id of its job's latest run from now on, if there is one.

    If it had replaced an earlier run of the same day, that run's rows are brought back from Delta's history.
    """
    all_settings = Settings.load(conf, settings)
    with opened(warehouse, all_settings, spark) as place:
        rows = place.fetch(RUNS.name).to_pylist() if place.claim(RUNS.name) else []
        records = {row["run_id"]: row for row in rows}
        record = _published_record(records, run_id)
        job = record["job"]
        tables = (*jobs.job(job).outputs, *SHARED)

        withdrawn = [run_id]
        same_day = _succeeded_on_its_day(records, record)
        replaced_another = len(same_day) > 1 and same_day[-1] == run_id
        if replaced_another:
            replaced = same_day[-2]
            is_back = _bring_back(place, tables, replaced, records[replaced]["finished_at"])
            if not is_back:
                terminal.note(f"The rows of {replaced}, which this run replaced, are no longer in Delta's history.")
                withdrawn = same_day  # Or the earlier run would stand again, without its rows.

        # Unpublish first: no reader may meet a published run whose rows are half gone.
        is_withdrawn = f"run_id IN {sql_list(withdrawn)}"
        place.update(RUNS.name, "status", "withdrawn", is_withdrawn)
        for table in tables:
            place.delete(table.name, is_withdrawn)
        history = History.load(place, job)

    latest = history.latest()
    now = f"its latest is {latest}, as of {max(history.published)}" if latest else "it has no published run now"
    terminal.say(f"Withdrew {run_id} of {job}; {now}.")
    _name_readers(records, run_id)
    return latest


def _succeeded_on_its_day(records: Mapping[str, dict[str, Any]], record: dict[str, Any]) -> list[str]:
    """The ids of the job's succeeded runs as of this run's day, oldest first. The last is the one that stands."""
    run_ids = []
    for run_id, other in records.items():
        is_same_day = other["job"] == record["job"] and other["as_of"] == record["as_of"]
        if is_same_day and other["status"] == "succeeded":
            run_ids.append(run_id)
    return sorted(run_ids)


def _name_readers(records: Mapping[str, dict[str, Any]], run_id: str) -> None:
    """Tell the user which other jobs' runs rest on the withdrawn one. They stay published."""
    for other in records.values():
        linked_runs = other.get("linked_runs") or ""  # A table of the first release lacks the column.
        if run_id in linked_runs and other["status"] == "succeeded":
            terminal.say(f"{other['run_id']} of {other['job']} read it. Run that again as of {other['as_of']}.")


def _published_record(records: Mapping[str, dict[str, Any]], run_id: str) -> dict[str, Any]:
    """The run's row of `runs`, or an error if there is none or the run is not published."""
    if run_id not in records:
        raise unknown("run", run_id, sorted(records, reverse=True) or ["none yet"])
    status = records[run_id]["status"]
    if status != "succeeded":
        raise EndcapError(f"The run {run_id} is not published: `runs` has it as {status}.")
    return records[run_id]


def _bring_back(warehouse: Warehouse, tables: tuple[Table, ...], run_id: str, finished_at: datetime) -> bool:
    """Restore a replaced run's rows, which were whole when it finished. False, if Delta no longer has them."""
    for table in tables:
        exists = warehouse.claim(table.name)
        if exists and not _restore(warehouse, table, run_id, finished_at):
            return False
    return True


def _restore(warehouse: Warehouse, table: Table, run_id: str, finished_at: datetime) -> bool:
    """Append the rows that a run had in one table when it finished. Return whether it now has all that it had."""
    commits = warehouse.commits(table.name, _ALL_COMMITS)  # The newest first.
    rows_now = warehouse.read(table.name, None, run_id=run_id)
    if not rows_now.isEmpty():
        return True  # The later run was killed before it tidied up.

    versions_then = [commit.version for commit in commits if commit.moment <= finished_at]
    if not versions_then:
        # If the log is whole, the table is younger than the run, and nothing is missing.
        return commits[-1].version == 0
    try:
        rows_then = warehouse.read(table.name, max(versions_then), run_id=run_id)
        stored = stamped(table)
        warehouse.write(stored, stored.completed(rows_then), partitions=partitions(table))
    except Exception as error:
        message = str(error).lower()
        if not any(sign in message for sign in _FILES_GONE):
            raise
        return False
    return True
