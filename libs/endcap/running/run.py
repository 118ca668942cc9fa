"""A run in progress: all that a job reads and writes goes through it."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any, Generic, TypeVar

import pandas as pd
from pyspark.errors import PySparkException
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from endcap import terminal
from endcap.errors import EndcapError
from endcap.lake.contract import Table
from endcap.lake.warehouse import OWNER, Warehouse
from endcap.running.ids import Ids, Match, match
from endcap.running.job import Job
from endcap.running.record import History, scratch_name
from endcap.running.settings import JobSettings
from endcap.running.sources import Sources
from endcap.running.tracking import Tracker

LINK_DAYS = 7
"""Another job's answer is used while it is at most this many days old."""

Settings = TypeVar("Settings", bound=JobSettings)


@dataclass
class Run(Generic[Settings]):
    job: Job
    run_id: str
    as_of: date
    first_day: date
    """The first day with facts in the window that the settings allow."""
    settings: Settings
    warehouse: Warehouse
    sources: Sources
    tracker: Tracker
    parts: dict[str, list[DataFrame | pd.DataFrame]] = field(default_factory=lambda: defaultdict(list))
    metrics: dict[tuple[str, str], float] = field(default_factory=dict)
    problems: list[tuple[str, str]] = field(default_factory=list)
    findings: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    _cached: list[DataFrame] = field(default_factory=list)
    _scratch: list[str] = field(default_factory=list)

    @property
    def spark(self) -> SparkSession:
        return self.warehouse.spark

    def has(self, table: Table) -> bool:
        return self.sources.has(table)

    def read(self, table: Table, *, whole_history: bool = False) -> DataFrame:
        """An input as it was known on the run's day; one that is missing has no rows.

        Facts are cut to the settings' window and periods, unless the job asks for `whole_history` to do that itself.
        """
        if not self.has(table):
            nothing = self.spark.range(1).where(F.lit(False))
            return nothing.select([F.lit(None).cast(column.type).alias(column.name) for column in table.columns])
        if whole_history:
            return self.sources.read(table, None, self.as_of)
        return self.sources.read(table, self.settings.window_start(self.as_of), self.as_of, self.settings.leave_out)

    def linked(self, job: str, table: str) -> DataFrame | None:
        """A table from another job's newest published run, if there is a recent one."""
        run_id = History.load(self.warehouse, job).latest(self.as_of - timedelta(LINK_DAYS), self.as_of)
        if not run_id or not self.warehouse.describe(table):
            return None
        return self.warehouse.read_run(table, run_id)

    def keep(self, frame: DataFrame) -> DataFrame:
        """The frame, computed once however often it is used. Serverless has no cache, and gets a scratch table."""
        try:
            self._cached.append(frame.persist())
        except PySparkException:
            name = scratch_name(self.run_id, len(self._scratch))
            self._scratch.append(name)
            # Connect marks text with a collation that Delta would store in a form that others cannot read.
            plain = frame.select([frame[column].cast(kind).alias(column) for column, kind in frame.dtypes])
            plain.writeTo(self.warehouse.location.identifier(name)).using("delta").tableProperty(
                OWNER, "scratch"
            ).create()
            return self.warehouse.read(name)
        return frame

    def release(self) -> None:
        """Free all that was kept."""
        while self._cached:
            self._cached.pop().unpersist()
        while self._scratch:
            self.warehouse.drop(self._scratch.pop())

    def check_ids(self, *checks: Ids) -> None:
        """Report the ids that match nothing, and fail if that is all of a table's. It costs one query."""
        for found in match(checks):
            self.report_ids(found)

    def report_ids(self, found: Match) -> None:
        """The verdict of `check_ids`, for a job that has counted the ids in passing."""
        if not found.unmatched:
            return
        if found.unmatched == found.total:
            raise EndcapError(
                f"No {found.column} of {found.table} is in {found.other}, {found.hint}. Write them alike in both."
            )
        share = f"{found.unmatched:,} of {found.total:,} ids ({found.unmatched / found.total:.1%})"
        self.problem(f"{found.table}.{found.column}", f"{share} are not in {found.other}, {found.hint}.")

    @contextmanager
    def step(self, title: str) -> Iterator[None]:
        """Show and record the time of a stretch of work. Steps do not nest."""
        started = time.perf_counter()
        with terminal.step(title):
            yield
        self.seconds[title] = round(time.perf_counter() - started, 2)

    def write(self, table: Table, rows: DataFrame | pd.DataFrame) -> None:
        """Add rows to an output. All outputs are written side by side once the job has returned."""
        self.parts[table.name].append(rows)

    def metric(self, scope: str, name: str, value: float) -> None:
        """Record a figure in `metrics` and in MLflow. Keep shoppers' ids out of the scope."""
        self.metrics[scope, name] = float(value)

    def problem(self, subject: str, cause: str) -> None:
        self.problems.append((subject, cause))

    def say(self, finding: str) -> None:
        """A sentence for the person who ran the job. It is printed at the end, and kept in `runs`."""
        self.findings.append(finding)

    def log_model(self, model: Mapping[str, Any]) -> None:
        """Keep what was learned, as JSON, with the run in MLflow."""
        self.tracker.log_model(model)
