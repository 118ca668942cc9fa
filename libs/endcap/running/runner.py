"""Running a job: settle its day, let it answer, then write and publish."""

import json
import traceback
from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from functools import reduce
from importlib import import_module
from typing import Any

import pandas as pd
from pyspark.sql import functions as F
from threadpoolctl import threadpool_limits

from endcap import __version__, terminal
from endcap.errors import EndcapError, MissingInput
from endcap.lake.contract import Table
from endcap.lake.faults import explain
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
    try:
        return _run_and_record(job, warehouse, settings, platform, as_of)
    finally:
        warehouse.release()


def _run_and_record(
    job: Job, warehouse: Warehouse, settings: JobSettings, platform: PlatformSettings, as_of: date | None
) -> Result:
    started_at = datetime.now(UTC)
    sources = Sources(warehouse, job.inputs, platform.inputs, platform.sales)
    if lacking := job.lacks(sources.has):
        raise MissingInput(
            f"{job.name} needs {' and '.join(lacking)}, which {warehouse.location} lacks. "
            f"Load it with `endcap ingest {lacking[0]} FILE`, or name your own table under `inputs` in the settings."
        )
    warehouse.create()
    names = [table.name for table in (*job.outputs, *SHARED, RUNS)]
    stored = dict(zip(names, side_by_side(warehouse.claim, names), strict=True))
    new_tables = {name for name in names if not stored[name]}
    if job.warm_workers:
        workers.warm_up(warehouse, job.module)

    run_id = new_run_id(started_at)
    tracker = Tracker(warehouse, platform.tracking, job.name, run_id)
    recorded = settings.model_dump(mode="json")
    row: dict[str, Any] = {
        "run_id": run_id,
        "job": job.name,
        "as_of": as_of,
        "started_at": started_at,
        "settings": terminal.redacted(json.dumps(recorded)),
        "input_versions": json.dumps(sources.versions),
        "endcap_version": __version__,
        "engine": warehouse.engine,
    }
    run = None
    try:
        with terminal.step("Find the days with facts"):
            first_day, row["as_of"] = settled_days(job, sources, settings, as_of)
        run = Run(job, run_id, row["as_of"], first_day, settings, warehouse, sources, tracker)
        terminal.note(f"{job.name} as of {run.as_of}")
        answer = import_module(job.module).answer
        # The driver's matrices are too small to share out, and more threads would change the last digits.
        with threadpool_limits(1):
            answer(run)
        with run.step("Write the tables"):
            tracker.log({"as_of": run.as_of, **recorded}, run.metrics)
            _write(run)
        if datetime.now(UTC) - started_at > LONGEST_RUN - timedelta(hours=1):
            raise EndcapError(f"A run may take {LONGEST_RUN.days} days at most. Give {job.name} a larger cluster.")
    except Exception as error:
        with suppress(Exception):  # The first fault is the one to report: a full disk would refuse this row too.
            if not isinstance(error, MissingInput):
                _record(warehouse, row | _ending(run, "failed", explain(error)) | {"trace": _trace(error)}, tracker)
            tracker.finish(succeeded=False)
        raise
    _record(warehouse, row | _ending(run, "succeeded", "\n".join(run.findings)), tracker)
    tracker.finish(succeeded=True)
    _tidy(run, new_tables)
    if tracker.failure:
        terminal.note(tracker.failure)
    return Result(job.name, run_id, run.as_of, run.findings, run.metrics, run.seconds)


def _write(run: Run) -> None:
    """Append all outputs side by side, since each commit is mostly waiting."""
    figures = [(scope, name, value) for (scope, name), value in run.metrics.items()]
    run.write(METRICS, pd.DataFrame(figures, columns=["scope", "name", "value"]))
    with ThreadPoolExecutor(MOST_THREADS) as pool:
        writes = [pool.submit(_append, run, table) for table in (*run.job.outputs, METRICS)]
        if failure := run.tracker.failure:  # This waits for MLflow, so it comes last.
            run.problem("tracking", failure)
        run.write(PROBLEMS, pd.DataFrame(dict.fromkeys(run.problems).keys(), columns=["subject", "cause"]))
        _append(run, PROBLEMS)
        for write in writes:
            write.result()


def _append(run: Run, table: Table) -> None:
    """One commit. A table without rows gets one too, so that it exists, with all of its columns."""
    stored = stamped(table)
    stamps = {"as_of": run.as_of, "run_id": run.run_id} | ({"job": run.job.name} if table in SHARED else {})
    held = [part for part in run.parts[table.name] if isinstance(part, pd.DataFrame) and len(part)]
    spread = [part for part in run.parts[table.name] if not isinstance(part, pd.DataFrame)]
    rows = stored.to_arrow(pd.concat(held, ignore_index=True).assign(**stamps) if held else pd.DataFrame())
    if not spread:
        run.warehouse.append_arrow(stored, rows, partitions=partitions(table))
        return
    constants = {name: F.lit(str(value)) for name, value in stamps.items()}
    frames = [stored.select(part.withColumns(constants)) for part in spread]
    if held:
        frames.append(run.spark.createDataFrame(rows, stored.ddl))
    run.warehouse.write(stored, reduce(lambda one, other: one.union(other), frames), partitions=partitions(table))


def _ending(run: Run | None, status: str, message: str) -> dict[str, Any]:
    return {
        "status": status,
        "finished_at": datetime.now(UTC),
        "step_seconds": json.dumps(run.seconds if run else {}),
        "linked_runs": json.dumps(run.linked_runs if run else {}),
        "message": terminal.redacted(message),
    }


def _trace(error: Exception) -> str:
    return terminal.redacted("".join(traceback.format_exception(error)))[-_LONGEST_TRACE:]


def _record(warehouse: Warehouse, row: Mapping[str, Any], tracker: Tracker) -> None:
    warehouse.append_arrow(RUNS, RUNS.to_arrow(pd.DataFrame([{**row, "mlflow_run_id": tracker.mlflow_run_id}])))


def _tidy(run: Run, new_tables: Collection[str]) -> None:
    """Delete superseded rows and make the views. The run is published by now, so a fault here does not fail it."""
    try:
        history = History.load(run.warehouse, run.job.name)
        tables = (*run.job.outputs, *SHARED)
        # A table that was missing when the run began holds no earlier rows, unless another run has finished meanwhile.
        alone = history.finished == [run.run_id]
        used = [table for table in tables if not (alone and table.name in new_tables)]
        side_by_side(lambda table: run.warehouse.delete(table.name, history.obsolete(table, run.as_of)), used)
        if run.warehouse.location.schema:
            create_views(run.warehouse, [table.name for table in tables])
    except Exception as error:
        terminal.note(f"The run is published, but tidying up after it failed: {explain(error)}")
