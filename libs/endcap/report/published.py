"""Each job's latest published run, and Spark SQL over its rows alone.

`Answers` fixes which runs the report is about. A `Published` is one of them, and is all that a section gets to see.
"""

from __future__ import annotations

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from endcap import jobs
from endcap.errors import unknown
from endcap.lake.inputs import PRODUCTS, STORES
from endcap.lake.warehouse import Warehouse, braced
from endcap.report.catalogue import InputCatalogue
from endcap.report.parts import SUBJECT_COLUMNS
from endcap.report.selection import Selection
from endcap.running.record import METRICS, History, latest_runs, records

if TYPE_CHECKING:
    from pyspark.sql import DataFrame

_UNNARROWED = "all_"
"""Before a table's name in a query, this asks for all published rows, whatever the report is narrowed to."""
_MOST_NAMES = 200_000
"""Bounds what the driver fetches of one kind of name."""


class Answers:
    """What a warehouse has published, as of the moment at which this is made."""

    def __init__(self, warehouse: Warehouse, catalogue: InputCatalogue):
        self.warehouse = warehouse
        self.catalogue = catalogue
        rows = records(warehouse)
        self.run_ids = latest_runs(rows, jobs.NAMES)
        """By job: its latest published run, if it has one."""
        self._records = {row["run_id"]: row for row in rows}
        self._job_of_table: dict[str, str] = {}
        for job in jobs.NAMES:
            for table in jobs.job(job).outputs:
                self._job_of_table[table.name] = job
        self._frames: dict[tuple[str, str | None], DataFrame] = {}
        """By table and run. Each read costs a look at Delta's log, and many queries share a table."""

    def runs(self, selection: Selection) -> list[Published]:
        """The latest run of each job that has a place in a report on the selection."""
        published = []
        for job, run_id in self.run_ids.items():
            if selection.concerns(job):
                published.append(Published(self, self._records[run_id], selection))
        return published

    def failure(self, job: str) -> str | None:
        """Why the job's newest run failed, if it did."""
        run_ids = [run_id for run_id, row in self._records.items() if row["job"] == job]
        if not run_ids:
            return None
        newest = self._records[max(run_ids)]
        if newest["status"] != "failed":
            return None
        return newest["message"] or "It gave no reason."

    def read(self, name: str, job: str) -> DataFrame:
        """A table's published rows, in today's columns: none, if its job has not run or did not write it then.

        No job owns `metrics` and `problems`. Of those, it is the rows of `job`.
        """
        run_id = self.run_ids.get(self._job_of_table.get(name, job))
        if (name, run_id) not in self._frames:
            exists = run_id and self.warehouse.describe(name)
            rows = self.warehouse.read(name, run_id=str(run_id)) if exists else self.warehouse.spark.range(0)
            table = jobs.outputs()[name]
            self._frames[name, run_id] = table.completed(rows).select(table.names)
        return self._frames[name, run_id]

    def names(self, kind: str) -> list[str]:
        """Every store, category or market that the catalogue or a published table knows, sorted."""
        from endcap.lake.frames import union

        column = SUBJECT_COLUMNS[kind]
        outputs = jobs.outputs()
        tables: list[DataFrame | None] = []
        for name, job in self._job_of_table.items():
            if column in outputs[name].names:
                tables.append(self.read(name, job))
        for listing in (STORES, PRODUCTS):
            if column in listing.names:
                tables.append(self.catalogue.read(listing))

        values = [rows.select(column) for rows in tables if rows is not None]
        if not values:
            return []
        distinct = union(values).distinct().limit(_MOST_NAMES)
        names = distinct.toArrow()[column].drop_null()
        return sorted(names.to_pylist())

    def check(self, selection: Selection) -> None:
        """Refuse an unknown name. A misspelt store must not get a page that says that all is well."""
        for kind, names in selection.kinds.items():
            known = self.names(kind)
            missing = set(names).difference(known)
            if missing:
                raise unknown(kind, min(missing), known)

    def still_stand(self) -> bool:
        """Whether all these runs are still published. A rerun of a day deletes the rows that it supersedes."""
        rows = records(self.warehouse)
        for job, run_id in self.run_ids.items():
            standing = History.of(job, rows).published.values()
            if run_id not in standing:
                return False
        return True


@dataclass(frozen=True)
class Published:
    """One job's published run, narrowed to the stores, categories or markets that the report is about."""

    answers: Answers
    record: dict[str, Any]
    """Its row in `runs`."""
    selection: Selection

    @property
    def job(self) -> str:
        return self.record["job"]

    @property
    def as_of(self) -> date:
        return self.record["as_of"]

    @property
    def findings(self) -> list[str]:
        """The sentences that the run printed."""
        return (self.record["message"] or "").splitlines()

    @property
    def catalogue(self) -> InputCatalogue:
        return self.answers.catalogue

    @cached_property
    def settings(self) -> dict[str, Any]:
        """Those that the run had, which today's may differ from. One that it did not know yet has its default."""
        defaults = jobs.job(self.job).settings().model_dump()
        recorded = json.loads(self.record["settings"] or "{}")
        return defaults | recorded

    def of_stores(self, stores: Sequence[str]) -> Published:
        """The same run, narrowed to these stores in place of the selection's own."""
        selection = replace(self.selection, stores=tuple(stores))
        return replace(self, selection=selection)

    def query(self, sql: str, **own: pd.DataFrame) -> pd.DataFrame:
        """Answer Spark SQL, in which these names stand in braces:

            {TABLE}       an output table's published and selected rows
            {all_TABLE}   all of its published rows
            {NAME}        a small frame that is given in `own`

        The SQL bounds its own answer, and chooses subjects by subqueries, so that no user's text becomes part of it.
        """
        warehouse = self.answers.warehouse
        frames = {name: warehouse.spark.createDataFrame(rows) for name, rows in own.items()}
        for name in braced(sql) - set(own):
            frames[name] = self._read(name)
        return warehouse.query(sql, **frames).to_pandas(date_as_object=False)

    def row(self, sql: str) -> Any:
        """The one row of an aggregate, with its columns as attributes."""
        return next(self.query(sql).itertuples())

    def metric(self, scope: str, name: str) -> float | None:
        """One of the run's rows in `metrics`, or None if it did not measure that."""
        return self._metrics.get((scope, name))

    @cached_property
    def _metrics(self) -> dict[tuple[str, str], float]:
        warehouse = self.answers.warehouse
        if not warehouse.describe(METRICS.name):
            return {}
        rows = warehouse.fetch(METRICS.name, run_id=self.record["run_id"]).to_pylist()
        return {(row["scope"], row["name"]): row["value"] for row in rows if pd.notna(row["value"])}

    def _read(self, name: str) -> DataFrame:
        """The rows for a name that stands in braces."""
        table = name.removeprefix(_UNNARROWED)
        rows = self.answers.read(table, self.job)
        if name.startswith(_UNNARROWED):
            return rows
        return self.selection.narrow(rows, self.catalogue)
