"""Withdrawing a published run, so that the one before it is the latest again."""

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
    with opened(warehouse, Settings.load(conf, settings), spark) as place:
        rows = place.fetch(RUNS.name).to_pylist() if place.claim(RUNS.name) else []
        records = {row["run_id"]: row for row in rows}
        record = _published_record(records, run_id)
        job = record["job"]
        tables = (*jobs.job(job).outputs, *SHARED)

        same_day = [row for row in rows if row["job"] == job and row["as_of"] == record["as_of"]]
        succeeded = sorted({row["run_id"] for row in same_day if row["status"] == "succeeded"})
        withdrawn = [run_id]
        replaced_another = len(succeeded) > 1 and succeeded[-1] == run_id
        if replaced_another:
            earlier = succeeded[-2]
            if not _bring_back(place, tables, earlier, records[earlier]["finished_at"]):
                terminal.note(f"The rows of {earlier}, which this run replaced, are no longer in Delta's history.")
                withdrawn = succeeded  # Or the earlier run would stand again, without its rows.

        # Unpublish first: no reader may meet a published run whose rows are half gone.
        condition = f"run_id IN {sql_list(withdrawn)}"
        place.update(RUNS.name, "status", "withdrawn", condition)
        for table in tables:
            place.delete(table.name, condition)
        history = History.load(place, job)

    latest = history.latest()
    now = f"its latest is {latest}, as of {max(history.published)}" if latest else "it has no published run now"
    terminal.say(f"Withdrew {run_id} of {job}; {now}.")
    for other in records.values():
        if run_id in (other.get("linked_runs") or "") and other["status"] == "succeeded":
            terminal.say(f"{other['run_id']} of {other['job']} read it. Run that again as of {other['as_of']}.")
    return latest


def _published_record(records: Mapping[str, dict[str, Any]], run_id: str) -> dict[str, Any]:
    if run_id not in records:
        raise unknown("run", run_id, sorted(records, reverse=True) or ["none yet"])
    status = records[run_id]["status"]
    if status != "succeeded":
        raise EndcapError(f"The run {run_id} is not published: `runs` has it as {status}.")
    return records[run_id]


def _bring_back(place: Warehouse, tables: tuple[Table, ...], run_id: str, finished_at: datetime) -> bool:
    """Restore a replaced run's rows, which were whole when it finished. False, if Delta no longer has them."""
    for table in tables:
        if not place.claim(table.name):
            continue
        commits = place.commits(table.name, _ALL_COMMITS)
        if not place.read(table.name, None, run_id=run_id).isEmpty():  # The later run was killed before it tidied up.
            continue
        before = [commit.version for commit in commits if commit.moment <= finished_at]
        if not before:
            if commits[-1].version == 0:  # The table is younger than that run.
                continue
            return False
        try:
            rows = place.read(table.name, max(before), run_id=run_id)
            place.write(stamped(table), stamped(table).completed(rows), partitions=partitions(table))
        except Exception as error:
            if not any(sign in str(error).lower() for sign in _FILES_GONE):
                raise
            return False
    return True
