"""A run in progress: all that a job reads and writes goes through it."""

import time
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, timedelta
from typing import Any, Generic, TypeVar

import pandas as pd
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from endcap import terminal
from endcap.errors import EndcapError
from endcap.lake.contract import Table
from endcap.lake.frames import no_rows
from endcap.lake.inputs import DAILY_SALES
from endcap.lake.warehouse import Warehouse
from endcap.running import workers
from endcap.running.ids import Ids, Match, match
from endcap.running.job import Job
from endcap.running.links import LINK_DAYS
from endcap.running.record import History
from endcap.running.settings import JobSettings, Period
from endcap.running.sources import Sources
from endcap.running.tracking import Tracker
from endcap.wording import listed

OwnSettings = TypeVar("OwnSettings", bound=JobSettings)


@dataclass
class Run(Generic[OwnSettings]):
    """What a job's `answer` is given. It gathers the job's results, and the runner publishes them."""

    job: Job
    run_id: str
    as_of: date
    first_day: date
    """The first day with facts in the window that the settings allow."""
    settings: OwnSettings
    warehouse: Warehouse
    sources: Sources
    tracker: Tracker
    parts: dict[str, list[DataFrame | pd.DataFrame]] = field(default_factory=lambda: defaultdict(list))
    """The rows that wait to be written, by their table's name."""
    metrics: dict[tuple[str, str], float] = field(default_factory=dict)
    """By scope and name."""
    problems: list[tuple[str, str]] = field(default_factory=list)
    """Each one's subject and cause."""
    findings: list[str] = field(default_factory=list)
    seconds: dict[str, float] = field(default_factory=dict)
    """The wall time of each step, by its title."""
    linked_runs: dict[str, str] = field(default_factory=dict)
    """The run of each other job whose tables were read, by the job's name."""

    @property
    def spark(self) -> SparkSession:
        return self.warehouse.spark

    @property
    def cores(self) -> int:
        """How many cores the driver may keep busy."""
        return self.warehouse.settings.core_count

    def has(self, table: Table) -> bool:
        return self.sources.has(table)

    def read(self, table: Table, *, whole_history: bool = False) -> DataFrame:
        """An input as it was known on the run's day; one that is missing has no rows.

        Facts are cut to the settings' window and periods, unless the job asks for `whole_history` to do that itself.
        """
        if table is DAILY_SALES:
            return self.read_sales(whole_history=whole_history).drop("days")
        if not self.has(table):
            return self.no_rows(table)
        first, leave_out = self._window(whole_history)
        return self.sources.read(table, first, self.as_of, leave_out)

    def read_sales(self, *, whole_history: bool = False) -> DataFrame:
        """As `read` for daily_sales, with the `days` that each row stands for. `date` is the first of them."""
        if not self.has(DAILY_SALES):
            return self.no_rows(DAILY_SALES).withColumn("days", F.lit(1))
        first, leave_out = self._window(whole_history)
        sales = self.sources.read_sales(first, self.as_of, leave_out)
        totals = self.sources.totals(first, self.as_of)
        if not totals:
            return sales
        if totals.unknown and totals.question not in self.findings:
            self.problem("daily_sales.date", totals.question)
            self.say(totals.question)
        if self.job.needs_days and totals.coarse:
            cause = f"Stores with weekly or coarser sales are left out, since days are needed: {listed(totals.coarse)}"
            self.problem("daily_sales.date", cause)
            return sales.where(F.col("days") == 1)
        return sales

    def no_rows(self, table: Table) -> DataFrame:
        """An empty frame with the table's columns."""
        return no_rows(self.spark, {column.name: column.type for column in table.columns})

    def linked(self, job: str, table: str) -> DataFrame | None:
        """A table from another job's newest published run, if there is a recent one. All come from the same run."""
        if table not in self.job.reads.get(job, ()):
            raise ValueError(f"{self.job.name} does not declare in Job.reads that it reads {table} of {job}")
        earliest = self.as_of - timedelta(LINK_DAYS)
        run_id = self.linked_runs.get(job)
        if not run_id:
            run_id = History.load(self.warehouse, job).latest(earliest, self.as_of)
        if not run_id or not self.warehouse.describe(table):
            return None
        self.linked_runs[job] = run_id
        return self.warehouse.read_run(table, run_id)

    def keep(self, frame: DataFrame) -> DataFrame:
        """The frame, computed once however often the run uses it."""
        return self.warehouse.keep(frame)

    def warm_workers(self) -> None:
        """Say that `fit_groups` will be called, for a job that does not always call it."""
        workers.warm_up(self.warehouse, self.job.module)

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
        """Record in `problems` what could not be answered, or only with a doubt. The cause should name a cure."""
        self.problems.append((subject, cause))

    def say(self, finding: str) -> None:
        """A sentence for the person who ran the job. It is printed at the end, and kept in `runs`."""
        self.findings.append(finding)

    def log_model(self, model: Mapping[str, Any]) -> None:
        """Keep what was learned, as JSON, with the run in MLflow."""
        self.tracker.log_model(model)

    def _window(self, whole_history: bool) -> tuple[date | None, Sequence[Period]]:
        """The first day to read, and the periods to leave out."""
        if whole_history:
            return None, ()
        return self.settings.window_start(self.as_of), self.settings.leave_out
