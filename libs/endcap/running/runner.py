"""Running a job: settle its day, let it answer, then write and publish."""

import json
import traceback
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from importlib import import_module
from typing import Any

import pandas as pd
from pyspark.sql import functions as F
from threadpoolctl import threadpool_limits

from endcap import __version__, terminal
from endcap.errors import EndcapError, MissingInput
from endcap.lake.contract import Table
from endcap.lake.faults import explain
from endcap.lake.frames import union
from endcap.lake.warehouse import Warehouse
from endcap.running import workers
from endcap.running.job import Job
from endcap.running.record import LONGEST_RUN, METRICS, PROBLEMS, RUNS, SHARED, History, new_run_id, partitions, stamped
from endcap.running.run import Run
from endcap.running.settings import JobSettings, PlatformSettings
from endcap.running.sources import Sources
from endcap.running.threads import MOST_THREADS, side_by_side
from endcap.running.tracking import Tracker
from endcap.running.views import create_views
from endcap.running.window import settled_days

_LONGEST_TRACE = 20_000
"""Characters. A longer trace keeps its end, where the fault is."""
_TIME_TO_PUBLISH = timedelta(hours=1)
"""A run must be published before another can take it for dead and delete its rows."""


@dataclass(frozen=True)
class Result:
    """A published run."""

    job: str
    run_id: str
    as_of: date
    findings: list[str]
    """The sentences that the job had for the person who ran it."""
    metrics: dict[tuple[str, str], float]
    """By scope and name. Figures per group are in the table `metrics` only."""
    seconds: dict[str, float]
    """The wall time of each step, by its title."""


def run_job(
    job: Job, warehouse: Warehouse, settings: JobSettings, platform: PlatformSettings, as_of: date | None
) -> Result:
    """Run the job and publish its tables. A failure is recorded in `runs` and raised."""
    try:
        return _run_and_record(job, warehouse, settings, platform, as_of)
    finally:
        warehouse.release()


def _run_and_record(
    job: Job, warehouse: Warehouse, settings: JobSettings, platform: PlatformSettings, as_of: date | None
) -> Result:
    started_at = datetime.now(UTC)
    sources = Sources(warehouse, job.inputs, platform.inputs, platform.sales)
    _refuse_missing_inputs(job, sources, warehouse)
    new_tables = _claim_tables(job, warehouse)
    if job.warm_workers:
        workers.warm_up(warehouse, job.module)

    run_id = new_run_id(started_at)
    tracker = Tracker(warehouse, platform.tracking, job.name, run_id)
    recorded_settings = settings.model_dump(mode="json")
    # The run's row of `runs`, which is filled as it goes and written once, at its end.
    row: dict[str, Any] = {
        "run_id": run_id,
        "job": job.name,
        "as_of": as_of,
        "started_at": started_at,
        "settings": terminal.redacted(json.dumps(recorded_settings)),
        "input_versions": json.dumps(sources.versions),
        "endcap_version": __version__,
        "engine": warehouse.engine,
    }
    run = None
    try:
        with terminal.step("Find the days with facts"):
            days = settled_days(job, sources, settings, as_of)
        row["as_of"] = days.as_of
        run = Run(job, run_id, days.as_of, days.first_day, settings, warehouse, sources, tracker)
        terminal.note(f"{job.name} as of {run.as_of}")
        if days.remark:
            terminal.note(days.remark)

        _answer(run)
        with run.step("Write the tables"):
            tracker.log({"as_of": run.as_of, **recorded_settings}, run.metrics)
            _write(run)
        if datetime.now(UTC) - started_at > LONGEST_RUN - _TIME_TO_PUBLISH:
            raise EndcapError(f"A run may take {LONGEST_RUN.days} days at most. Give {job.name} a larger cluster.")
    except Exception as error:
        with suppress(Exception):  # The first fault is the one to report: a full disk would refuse this row too.
            if not isinstance(error, MissingInput):
                row |= _ending(run, "failed", explain(error))
                row["trace"] = _trace(error)
                _record(warehouse, row, tracker)
            tracker.finish(succeeded=False)
        raise

    row |= _ending(run, "succeeded", "\n".join(run.findings))
    _record(warehouse, row, tracker)  # This commit publishes the run.
    tracker.finish(succeeded=True)
    _tidy(run, new_tables)
    if tracker.failure:
        terminal.note(tracker.failure)
    return Result(job.name, run_id, run.as_of, run.findings, run.metrics, run.seconds)


def _answer(run: Run) -> None:
    """Let the job do its work. It leaves its results in the run."""
    module = import_module(run.job.module)
    # The driver's matrices are too small to share out, and more threads would change the last digits.
    with threadpool_limits(1):
        module.answer(run)


def _refuse_missing_inputs(job: Job, sources: Sources, warehouse: Warehouse) -> None:
    lacking = job.lacks(sources.has)
    if lacking:
        raise MissingInput(
            f"{job.name} needs {' and '.join(lacking)}, which {warehouse.location} lacks. "
            f"Load it with `endcap ingest {lacking[0]} FILE`, or name your own table under `inputs` in the settings."
        )


def _claim_tables(job: Job, warehouse: Warehouse) -> set[str]:
    """Refuse, before any work, to write to somebody else's table. Returns the tables that do not exist yet."""
    warehouse.create()
    names = [table.name for table in (*job.outputs, *SHARED, RUNS)]
    described = side_by_side(warehouse.claim, names)
    return {name for name, stored in zip(names, described, strict=True) if not stored}


def _write(run: Run) -> None:
    """Append all outputs side by side, since each commit is mostly waiting."""
    figures = [(scope, name, value) for (scope, name), value in run.metrics.items()]
    run.write(METRICS, pd.DataFrame(figures, columns=["scope", "name", "value"]))
    with ThreadPoolExecutor(MOST_THREADS) as pool:
        writes = [pool.submit(_append, run, table) for table in (*run.job.outputs, METRICS)]
        failure = run.tracker.failure  # This waits for MLflow, so the problems come last.
        if failure:
            run.problem("tracking", failure)
        distinct_problems = list(dict.fromkeys(run.problems))
        run.write(PROBLEMS, pd.DataFrame(distinct_problems, columns=["subject", "cause"]))
        _append(run, PROBLEMS)
        for write in writes:
            write.result()


def _append(run: Run, table: Table) -> None:
    """One commit. A table without rows gets one too, so that it exists, with all of its columns."""
    stored = stamped(table)
    stamps = {"as_of": run.as_of, "run_id": run.run_id}
    if table in SHARED:
        stamps["job"] = run.job.name

    # A job may give a table's rows in pandas frames, in the engine's frames, or in both.
    on_driver = []
    in_engine = []
    for part in run.parts[table.name]:
        if not isinstance(part, pd.DataFrame):
            in_engine.append(part)
        elif len(part):
            on_driver.append(part)

    driver_rows = pd.DataFrame()
    if on_driver:
        driver_rows = pd.concat(on_driver, ignore_index=True).assign(**stamps)
    rows = stored.to_arrow(driver_rows)
    if not in_engine:
        run.warehouse.append_arrow(stored, rows, partitions=partitions(table))
        return

    constants = {name: F.lit(str(value)) for name, value in stamps.items()}
    frames = [stored.select(part.withColumns(constants)) for part in in_engine]
    if on_driver:
        frames.append(run.spark.createDataFrame(rows, stored.ddl))
    run.warehouse.write(stored, union(frames), partitions=partitions(table))


def _ending(run: Run | None, status: str, message: str) -> dict[str, Any]:
    """The columns of `runs` that are known only at the end. There is no `run` if its day could not be settled."""
    return {
        "status": status,
        "finished_at": datetime.now(UTC),
        "step_seconds": json.dumps(run.seconds if run else {}),
        "linked_runs": json.dumps(run.linked_runs if run else {}),
        "message": terminal.redacted(message),
    }


def _trace(error: Exception) -> str:
    """Where in the code the error arose, without any credential that its message may hold."""
    trace = "".join(traceback.format_exception(error))
    return terminal.redacted(trace)[-_LONGEST_TRACE:]


def _record(warehouse: Warehouse, row: Mapping[str, Any], tracker: Tracker) -> None:
    """Add the run's row to `runs`."""
    frame = pd.DataFrame([{**row, "mlflow_run_id": tracker.mlflow_run_id}])
    warehouse.append_arrow(RUNS, RUNS.to_arrow(frame))


def _tidy(run: Run, new_tables: Collection[str]) -> None:
    """Delete superseded rows and make the views. The run is published by now, so a fault here does not fail it."""
    try:
        history = History.load(run.warehouse, run.job.name)
        tables = (*run.job.outputs, *SHARED)
        # A table that was missing when the run began holds no earlier rows, unless another run has finished meanwhile.
        alone = history.finished == [run.run_id]
        used = [table for table in tables if not (alone and table.name in new_tables)]

        def delete_obsolete(table: Table) -> None:
            run.warehouse.delete(table.name, history.obsolete(table, run.as_of))

        side_by_side(delete_obsolete, used)
        if run.warehouse.location.schema:
            create_views(run.warehouse, [table.name for table in tables])
    except Exception as error:
        terminal.note(f"The run is published, but tidying up after it failed: {explain(error)}")
