"""Each job's latest published run, and SQL over its rows alone."""

import json
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import date
from functools import cache
from typing import Any

import pandas as pd

from endcap import jobs
from endcap.lake.warehouse import Stored, Warehouse, braced
from endcap.report.catalogue import Catalogue
from endcap.running.record import RUNS, History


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
    warehouse: Warehouse
    run_ids: Mapping[str, str]
    """Of all the jobs in the report."""
    describe: Callable[[str], Stored | None]
    """The warehouse's, remembered: in Spark each answer costs two queries."""

    def stands(self) -> bool:
        return self.run_id in History.load(self.warehouse, self.job).published.values()

    def query(self, sql: str) -> pd.DataFrame:
        """An output table in braces stands for its published rows: none, if its job has not run.

        The SQL bounds its own answer, and chooses subjects by subqueries, so that no user's text becomes part of it.
        """
        rows = self.warehouse.query(sql.format_map({name: self._rows_of(name) for name in braced(sql)}))
        return rows.to_pandas(date_as_object=False)

    def row(self, sql: str) -> Any:
        """The one row of an aggregate, with its columns as attributes."""
        return next(self.query(sql).itertuples())

    def top(self, rows: str, order: str, limit: int) -> pd.DataFrame:
        """`rows` is a table in braces, or a subquery."""
        return self.query(f"SELECT * FROM {rows} t ORDER BY {order} LIMIT {limit}")

    def count(self, rows: str) -> int:
        return self.row(f"SELECT count(*) AS total FROM {rows} t").total

    def metrics(self, scope: str) -> dict[str, float]:
        rows = self.query(f"SELECT name, value FROM {{metrics}} m WHERE scope = '{scope}' AND value IS NOT NULL")
        return dict(zip(rows.name, rows.value, strict=True))

    def _rows_of(self, name: str) -> str:
        owners = (job for job in jobs.NAMES if name in [table.name for table in jobs.job(job).outputs])
        run_id = self.run_ids.get(next(owners, self.job))
        if run_id and self.describe(name):
            return f"(SELECT * FROM {{{name}}} WHERE run_id = '{run_id}')"
        nulls = (f"CAST(NULL AS {column.type}) AS {column.name}" for column in jobs.outputs()[name].columns)
        return f"(SELECT {', '.join(nulls)} WHERE false)"


def published_runs(warehouse: Warehouse, catalogue: Catalogue) -> list[Published]:
    run_ids = {job: run_id for job in jobs.NAMES if (run_id := History.load(warehouse, job).latest())}
    shared, runs = (catalogue, warehouse, run_ids, cache(warehouse.describe)), []
    for job, run_id in run_ids.items():
        rows = {row["run_id"]: row for row in warehouse.fetch(RUNS.name, job=job).to_pylist()}
        row, newest = rows[run_id], rows[max(rows)]
        settings = jobs.job(job).settings().model_dump() | json.loads(row["settings"] or "{}")
        failure = newest["message"] if newest["status"] == "failed" else None
        runs.append(
            Published(job, run_id, row["as_of"], settings, (row["message"] or "").splitlines(), failure, *shared)
        )
    return runs
