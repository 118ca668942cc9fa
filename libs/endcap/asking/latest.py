"""A job's latest published run, from which questions are answered without a new fit."""

from __future__ import annotations

from typing import TYPE_CHECKING

from endcap.errors import EndcapError
from endcap.lake.contract import Table
from endcap.lake.warehouse import Warehouse
from endcap.running.record import History

if TYPE_CHECKING:
    import pyarrow as pa


class LatestRun:
    """The tables of one run. It is picked once, so that all that a question reads comes from the same fit."""

    def __init__(self, warehouse: Warehouse, job: str) -> None:
        run_id = History.load(warehouse, job).latest()
        if not run_id:
            raise EndcapError(f"{warehouse.location} has no published run of {job}. Make one with `endcap run {job}`.")
        self._warehouse = warehouse
        self._job = job
        self._run_id = run_id

    def rows(self, table: Table, limit: int | None = None) -> pa.Table:
        """What the run wrote to a table that every run of this version fills. Without any rows, the run is outdated."""
        if self._warehouse.describe(table.name):
            found = self.rows_where(table, limit)
            if len(found):
                return found
        raise self.outdated(table)

    def rows_where(self, table: Table, limit: int | None, **equal: str) -> pa.Table:
        """Those of its rows whose columns have the given values, without `as_of` and `run_id`. There may be none."""
        rows = self._warehouse.fetch(table.name, limit, run_id=self._run_id, **equal)
        return rows.select(table.names)

    def outdated(self, table: Table) -> EndcapError:
        """The error to raise where the run lacks this table, or wrote it in an earlier form."""
        return EndcapError(
            f"The latest run of {self._job} left no {table.name} that this version of Endcap can answer from. "
            f"Run it again: `endcap run {self._job}`."
        )
