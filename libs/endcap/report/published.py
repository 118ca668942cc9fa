"""Each job's latest published run, and SQL over its rows alone."""

import json
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import date
from functools import cache, partial
from typing import Any, TypeVar

import pandas as pd
import pyarrow as pa

from endcap import jobs
from endcap.lake.warehouse import Stored, Warehouse, braced
from endcap.report.catalogue import Catalogue
from endcap.report.parts import Field, Grid
from endcap.running.record import RUNS, History

Given = TypeVar("Given")
Made = TypeVar("Made")


@dataclass(frozen=True)
class Published:
    job: str
    run_id: str
    as_of: date
    settings: dict[str, Any]
    """Those that the run had, which today's may differ from."""
    findings: list[str]
    later_failure: str | None
    """Why the job's newest run failed, if that came after this one."""
    catalogue: Catalogue
    run_ids: Mapping[str, str]
    """Of all the jobs in the report."""
    describe: Callable[[str], Stored | None]
    ask: Callable[[str], pa.Table]
    """The warehouse's `describe` and `query`. Both remember their answers, so a section may ask twice for nothing."""

    def query(self, sql: str) -> pd.DataFrame:
        """An output table in braces stands for its published rows: none, if its job has not run.

        The SQL bounds its own answer, and chooses subjects by subqueries, so that no user's text becomes part of it.
        """
        rows = self.ask(sql.format_map({name: self._rows_of(name) for name in braced(sql)}))
        return rows.to_pandas(date_as_object=False)

    def row(self, sql: str) -> Any:
        """The one row of an aggregate, with its columns as attributes."""
        return next(self.query(sql).itertuples())

    def top(
        self,
        rows: str,
        order: str,
        limit: int,
        fields: Sequence[Field],
        worded: Callable[[pd.DataFrame], pd.DataFrame] = lambda found: found,
    ) -> Grid:
        """The first of `rows`, a table in braces or a subquery. `worded` adds the columns that only the report has."""
        found = self.query(f"SELECT * FROM {rows} t ORDER BY {order} LIMIT {limit}")
        return Grid(worded(found), fields, len(found) if len(found) < limit else self.count(rows))

    def count(self, rows: str) -> int:
        return self.row(f"SELECT count(*) AS total FROM {rows} t").total

    def metric(self, scope: str, name: str) -> float | None:
        rows = self.query("SELECT scope, name, value FROM {metrics} m WHERE value IS NOT NULL")
        return rows.set_index(["scope", "name"]).value.get((scope, name))

    def _rows_of(self, name: str) -> str:
        # No job owns `metrics` and `problems`: of those, it is this run's rows.
        owners = (job for job in jobs.NAMES if name in [table.name for table in jobs.job(job).outputs])
        run_id = self.run_ids.get(next(owners, self.job))
        if run_id and self.describe(name):
            return f"(SELECT * FROM {{{name}}} WHERE run_id = '{run_id}')"
        nulls = (f"CAST(NULL AS {column.type}) AS {column.name}" for column in jobs.outputs()[name].columns)
        return f"(SELECT {', '.join(nulls)} WHERE false)"


def published_runs(warehouse: Warehouse, catalogue: Catalogue) -> list[Published]:
    run_ids = {job: run_id for job, history in _histories(warehouse).items() if (run_id := history.latest())}
    records = {row["run_id"]: row for row in warehouse.fetch(RUNS.name).to_pylist()} if run_ids else {}
    describe, ask = cache(warehouse.describe), cache(warehouse.query)

    def published(job: str, run_id: str) -> Published:
        record, newest = records[run_id], records[max(one for one, row in records.items() if row["job"] == job)]
        return Published(
            job=job,
            run_id=run_id,
            as_of=record["as_of"],
            settings=jobs.job(job).settings().model_dump() | json.loads(record["settings"] or "{}"),
            findings=(record["message"] or "").splitlines(),
            later_failure=newest["message"] if newest["status"] == "failed" else None,
            catalogue=catalogue,
            run_ids=run_ids,
            describe=describe,
            ask=ask,
        )

    return [published(job, run_id) for job, run_id in run_ids.items()]


def still_stand(warehouse: Warehouse, runs: Sequence[Published]) -> bool:
    """A rerun of a day deletes the rows that it supersedes."""
    histories = _histories(warehouse)
    return all(run.run_id in histories[run.job].published.values() for run in runs)


def side_by_side(work: Callable[[Given], Made], each: Sequence[Given]) -> list[Made]:
    """A small query keeps less than one core of Spark busy, and a report asks dozens."""
    with ThreadPoolExecutor(len(each)) as pool:
        return list(pool.map(work, each))


def _histories(warehouse: Warehouse) -> dict[str, History]:
    return {history.job: history for history in side_by_side(partial(History.load, warehouse), jobs.NAMES)}
