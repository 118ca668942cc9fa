"""Running a job: settle its day, let it answer, then write and publish."""

import json
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from importlib import import_module
from typing import Any

import pandas as pd
from pyspark.sql import functions as F

from endcap import __version__, terminal
from endcap.errors import EndcapError
from endcap.lake.contract import Table
from endcap.lake.faults import explain
from endcap.lake.frames import stacked
from endcap.lake.warehouse import Warehouse
from endcap.running import days
from endcap.running.job import Job
from endcap.running.record import LONGEST_RUN, METRICS, PROBLEMS, RUNS, SHARED, History, new_run_id, partitions, stamped
from endcap.running.run import Run
from endcap.running.settings import JobSettings, PlatformSettings
from endcap.running.sources import Sources
from endcap.running.tracking import Tracker
from endcap.running.views import create_views

_LAST_DAY = date(9999, 1, 1)


class MissingInput(EndcapError):
    """A job cannot run for lack of a table."""


@dataclass(frozen=True)
class Result:
    """A published run."""

    job: str
    run_id: str
    as_of: date
    findings: list[str]
    metrics: dict[tuple[str, str], float]
    """By scope and name. Figures per group are in the table `metrics` only."""
    seconds: dict[str, float]


def run_job(
    job: Job, warehouse: Warehouse, settings: JobSettings, platform: PlatformSettings, as_of: date | None
) -> Result:
    started_at = datetime.now(UTC)
    sources = Sources(warehouse, job.inputs, platform.inputs)
    if lacking := job.lacks(sources.has):
        raise MissingInput(
            f"{job.name} needs {' and '.join(lacking)}, which {warehouse.location} lacks. "
            f"Load it with `endcap ingest {lacking[0]} FILE`, or name your own table under `inputs` in the settings."
        )
    warehouse.create()
    with ThreadPoolExecutor() as pool:
        list(pool.map(warehouse.claim, [table.name for table in (*job.outputs, *SHARED, RUNS)]))
    run_id = new_run_id(started_at)
    tracker = Tracker(warehouse, platform.tracking, job.name, run_id)
    recorded = settings.model_dump(mode="json")
    row: dict[str, Any] = {
        "run_id": run_id,
        "job": job.name,
        "started_at": started_at,
        "settings": terminal.redacted(json.dumps(recorded)),
        "input_versions": json.dumps(sources.versions),
        "endcap_version": __version__,
    }
    run = None
    try:
        with terminal.step("Find the days with facts"):
            first_day, as_of = _settle_days(job, sources, settings, as_of)
        terminal.note(f"{job.name} as of {as_of}")
        run = Run(job, run_id, as_of, first_day, settings, warehouse, sources, tracker)
        import_module(job.module).answer(run)
        with run.step("Write the tables"):
            tracker.log({"as_of": as_of, **recorded}, run.metrics)
            _write(run)
        if datetime.now(UTC) - started_at > LONGEST_RUN - timedelta(hours=1):
            raise EndcapError(f"A run may take {LONGEST_RUN.days} days at most. Give {job.name} a larger cluster.")
    except Exception as error:
        with suppress(Exception):  # The first fault is the one to report: a full disk would refuse this row too.
            _record(warehouse, row, tracker, as_of, run.seconds if run else {}, "failed", explain(error))
        raise
    finally:
        if run:
            run.release()
    _record(warehouse, row, tracker, as_of, run.seconds, "succeeded", "\n".join(run.findings))
    _tidy(run)
    if tracker.failure:
        terminal.note(tracker.failure)
    return Result(job.name, run_id, as_of, run.findings, run.metrics, run.seconds)


def _settle_days(job: Job, sources: Sources, settings: JobSettings, as_of: date | None) -> tuple[date, date]:
    """The first day with facts, and the run's day. Files beyond the window are read only if it is all but empty."""
    table = next(filter(sources.has, job.facts))
    end = as_of or date.today()
    counts = sources.facts_per_day(table, end - timedelta(settings.history_days + 14), end)
    if not counts or (as_of is None and (end - days.last_full_day(counts)).days > 14):
        counts = sources.facts_per_day(table, None, _LAST_DAY)
    if not counts:
        raise EndcapError(f"{table.name} has no rows. Load some with `endcap ingest {table.name} FILE`.")
    if as_of is None:
        past = {day: count for day, count in counts.items() if day <= end}
        as_of = days.last_full_day(past) if past else end
    days.check_covered(as_of, counts, table.name)
    window = {day: count for day, count in counts.items() if settings.window_start(as_of) <= day <= as_of}
    if not window:
        raise EndcapError(
            f"{table.name} has nothing from {settings.window_start(as_of)} to {as_of}. "
            f"Change {job.name}.history_start or {job.name}.history_days."
        )
    return days.first_full_day(window), as_of


def _write(run: Run) -> None:
    """Append all outputs side by side, since each commit is mostly waiting."""
    if run.tracker.failure:
        run.problem("tracking", run.tracker.failure)
    figures = [(scope, name, value) for (scope, name), value in run.metrics.items()]
    run.write(METRICS, pd.DataFrame(figures, columns=["scope", "name", "value"]))
    run.write(PROBLEMS, pd.DataFrame(dict.fromkeys(run.problems).keys(), columns=["subject", "cause"]))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda table: _append(run, table), (*run.job.outputs, *SHARED)))


def _append(run: Run, table: Table) -> None:
    stored = stamped(table)
    stamps = {"as_of": run.as_of, "run_id": run.run_id} | ({"job": run.job.name} if table in SHARED else {})
    held = [part for part in run.parts[table.name] if isinstance(part, pd.DataFrame) and len(part)]
    spread = [table.select(part) for part in run.parts[table.name] if not isinstance(part, pd.DataFrame)]
    if held or not spread:
        rows = stored.to_arrow(pd.concat(held, ignore_index=True).assign(**stamps) if held else pd.DataFrame())
        run.warehouse.append_arrow(stored, rows, partitions=partitions(table))
    if spread:
        frame = stacked(spread).withColumns({name: F.lit(value) for name, value in stamps.items()})
        run.warehouse.append(stored, frame, partitions=partitions(table))


def _record(
    warehouse: Warehouse,
    row: Mapping[str, Any],
    tracker: Tracker,
    as_of: date | None,
    seconds: Mapping[str, float],
    status: str,
    message: str,
) -> None:
    ending = {
        "as_of": as_of,
        "status": status,
        "finished_at": datetime.now(UTC),
        "step_seconds": json.dumps(seconds),
        "mlflow_run_id": tracker.mlflow_run_id,
        "message": terminal.redacted(message),
    }
    warehouse.append_arrow(RUNS, RUNS.to_arrow(pd.DataFrame([{**row, **ending}])))
    tracker.finish(succeeded=status == "succeeded")


def _tidy(run: Run) -> None:
    """Delete superseded rows and renew the views. The run is published by now, so a fault here does not fail it."""
    try:
        history = History.load(run.warehouse, run.job.name)
        tables = (*run.job.outputs, *SHARED)
        with ThreadPoolExecutor(4) as pool:
            list(pool.map(lambda table: run.warehouse.delete(table.name, history.obsolete(table, run.as_of)), tables))
        if run.warehouse.location.schema:
            create_views(run.warehouse, [table.name for table in tables])
    except Exception as error:
        terminal.note(f"The run is published, but tidying up after it failed: {explain(error)}")
