"""The run record: which runs are published, and which rows they supersede.

Delta commits one table at a time. So a run appends its rows under its `run_id`, is published by its `succeeded` row in
`runs`, and only then deletes rows. Ids sort by starting time, and of two runs of one job and day the later start wins.
"""

from __future__ import annotations

import secrets
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import Any

from endcap.lake.contract import Column, Table
from endcap.lake.warehouse import Warehouse, is_scratch, scratch_name

LONGEST_RUN = timedelta(days=3)
"""A run that started longer ago and is not published is dead."""

_AS_OF = Column("as_of", "date", "The day as of which the run answered", key=True)
_RUN_ID = Column("run_id", "string", "The run that wrote the row; it counts once runs says succeeded", key=True)
_JOB = Column("job", "string", "The job", key=True)

RUNS = Table(
    "runs",
    "One row per finished run. A run that was killed has none",
    replace(_RUN_ID, comment="The run; ids sort by starting time"),
    replace(_JOB, key=False),
    replace(_AS_OF, key=False, optional=True),
    Column("status", "string", "succeeded (published), failed, withdrawn (by unpublish), or expired (by maintain)"),
    Column("started_at", "timestamp", "When the run began"),
    Column("finished_at", "timestamp", "When the run ended"),
    Column("settings", "string", "The job's settings, as JSON"),
    Column("input_versions", "string", "The Delta version of each input table, as JSON"),
    Column("step_seconds", "string", "The wall time of each step, in seconds, as JSON"),
    Column("mlflow_run_id", "string", "The run in MLflow; empty where nothing was tracked", optional=True),
    Column("endcap_version", "string", "The version of Endcap"),
    Column("message", "string", "The run's findings, or why it failed", optional=True),
    Column("engine", "string", "embedded or jvm; empty for a run of version 0.1.0, which had only jvm", optional=True),
    Column("linked_runs", "string", "The run of each other job whose tables it read, as JSON", optional=True),
    Column("trace", "string", "Where in the code a failed run met its fault", optional=True),
)
METRICS = Table(
    "metrics",
    "What each run measured",
    replace(_JOB, optional=True),
    Column("scope", "string", "What was measured, such as a model, a baseline or a market", key=True),
    Column("name", "string", "The measure", key=True),
    Column("value", "double", "Its value, in the unit that the job's page gives"),
)
PROBLEMS = Table(
    "problems",
    "What a run could not answer, or answered with a doubt",
    replace(_JOB, optional=True),
    Column("subject", "string", "The group, table or column concerned", key=True),
    Column("cause", "string", "What is wrong, and what would cure it", key=True),
    Column("trace", "string", "Where in the code the group met a fault of Endcap's own", optional=True),
)
SHARED = (METRICS, PROBLEMS)


def stamped(table: Table) -> Table:
    """An output's contract as it is stored."""
    return Table(table.name, table.comment, _AS_OF, _RUN_ID, *table.columns)


def partitions(table: Table) -> tuple[str, ...]:
    """A job's own table has a partition per run, so that deleting a run rewrites no file."""
    return () if table in SHARED else ("as_of", "run_id")


def new_run_id(started_at: datetime) -> str:
    """The time makes ids sort, and the random end parts two runs that start in the same microsecond."""
    return f"{started_at:%Y%m%dT%H%M%S%f}-{secrets.token_hex(3)}"


def is_abandoned(table: str) -> bool:
    """Whether this is the scratch table of a dead run."""
    return is_scratch(table) and table < scratch_name(datetime.now(UTC) - LONGEST_RUN)


def _oldest_alive() -> str:
    """The id of a run that may still be going sorts after this."""
    return f"{datetime.now(UTC) - LONGEST_RUN:%Y%m%dT%H%M%S}"


def records(warehouse: Warehouse, **equal: str) -> list[dict[str, Any]]:
    """The rows of `runs` whose columns have the given values, in the order in which the runs began."""
    if not warehouse.describe(RUNS.name):
        return []
    return warehouse.fetch(RUNS.name, None, **equal).sort_by("run_id").to_pylist()


def latest_runs(rows: Sequence[Mapping[str, Any]], jobs: Iterable[str]) -> dict[str, str]:
    """From `records`: the id of the latest published run of each of these jobs that has one."""
    latest = {job: History.of(job, rows).latest() for job in jobs}
    return {job: run_id for job, run_id in latest.items() if run_id}


@dataclass(frozen=True)
class History:
    """One job's finished runs."""

    job: str
    published: dict[date, str]
    """The run that stands, for each day."""
    finished: list[str]
    """The ids of all runs that have a row in `runs`, whatever their status."""

    @classmethod
    def load(cls, warehouse: Warehouse, job: str) -> History:
        return cls.of(job, records(warehouse, job=job))

    @classmethod
    def of(cls, job: str, rows: Iterable[Mapping[str, Any]]) -> History:
        """From `records`, which may hold other jobs' too."""
        own = [row for row in rows if row["job"] == job]
        published = {}
        for row in own:  # They are in order, so a day's later run takes the place of an earlier one.
            if row["status"] == "succeeded":
                published[row["as_of"]] = row["run_id"]
        return cls(job, published, finished=[row["run_id"] for row in own])

    def latest(self, first: date = date.min, last: date = date.max) -> str | None:
        """The published run with the greatest day between the two."""
        days = [day for day in self.published if first <= day <= last]
        return self.published[max(days)] if days else None

    def obsolete(self, table: Table, as_of: date | None = None) -> str:
        """SQL for the rows that can never be published: those of runs that are over or dead, and do not stand.

        On the day `as_of`, every run that started before the standing one has lost, even if it is still going.
        """
        too_old = _oldest_alive()
        standing = set(self.published.values())
        # Naming only the recent ones keeps the condition short, however long the history.
        recent = [run_id for run_id in self.finished if run_id >= too_old]
        over = [run_id for run_id in recent if run_id not in standing]
        is_over = f"run_id IN {sql_list(over)}"
        is_dead = f"run_id < '{too_old}' AND run_id NOT IN {sql_list(standing)}"
        condition = f"{is_over} OR ({is_dead})"
        if as_of:
            condition += f" OR (as_of = '{as_of}' AND run_id < '{self.published[as_of]}')"
        return f"job = '{self.job}' AND ({condition})" if table in SHARED else condition


def sql_list(run_ids: Iterable[str]) -> str:
    """What follows `run_id IN`."""
    return "('" + "', '".join(sorted(run_ids)) + "')"
