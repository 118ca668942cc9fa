"""Housekeeping: remove what no published run needs, compact small files, and vacuum."""

from __future__ import annotations

from collections.abc import Mapping
from datetime import timedelta
from typing import TYPE_CHECKING, Any

import pandas as pd

from endcap import jobs, terminal
from endcap.errors import EndcapError
from endcap.keeping.owners import by_owner
from endcap.lake.contract import Table
from endcap.lake.inputs import INPUTS
from endcap.lake.warehouse import Warehouse
from endcap.running.record import RUNS, SHARED, History, is_abandoned
from endcap.running.threads import side_by_side
from endcap.settings import Conf, Settings
from endcap.verbs import DEFAULT_WAREHOUSE, Place, opened

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_GOOD_FILE_BYTES = 16 * 2**20
"""Files of this size are not worth joining."""
_SPARE_FILES = 8
"""A table is compacted once it has so many more files than it would need at a good size."""
_MOST_DAYS = 50_000
"""More than any history, and few enough to take from a date."""


def maintain(
    *,
    keep_days: int | None = None,
    warehouse: Place = DEFAULT_WAREHOUSE,
    conf: Conf = None,
    settings: Mapping[str, Any] | None = None,
    spark: SparkSession | None = None,
) -> pd.DataFrame:
    """Tidy Endcap's own tables, and return each one's number of files before and after.

    With `keep_days`, a job's answers for days that many or more before its latest are removed. Inputs never are.
    """
    if keep_days is not None and keep_days < 1:
        raise EndcapError(f"--keep-days must be at least 1, which keeps the latest answer, but is {keep_days}.")
    all_settings = Settings.load(conf, settings)
    with opened(warehouse, all_settings, spark) as place:
        ours, _ = by_owner(place)
        contracts = jobs.contracts()
        with terminal.step("Remove unpublished rows"):
            for name in jobs.NAMES:
                _prune(place, name, keep_days)
            # The scratch tables of runs that died.
            for name in filter(is_abandoned, place.names()):
                place.drop(name)
        with terminal.step("Compact and vacuum"):
            rows = side_by_side(lambda name: _compact(place, contracts[name]), ours)
    return pd.DataFrame(rows, columns=["table", "files_before", "files_after"])


def _prune(warehouse: Warehouse, job: str, keep_days: int | None) -> None:
    """Let a job's old answers expire, and delete the rows of all its runs that do not stand."""
    history = History.load(warehouse, job)
    if not history.published:
        return
    if keep_days:
        latest_day = max(history.published)
        last_expired_day = latest_day - timedelta(min(keep_days, _MOST_DAYS))
        is_expired = f"job = '{job}' AND status = 'succeeded' AND as_of <= '{last_expired_day}'"
        # Unpublish first: no reader may meet a published run whose rows are half gone.
        warehouse.update(RUNS.name, "status", "expired", is_expired)
        history = History.load(warehouse, job)
    for table in (*jobs.job(job).outputs, *SHARED):
        warehouse.delete(table.name, history.obsolete(table))


def _compact(warehouse: Warehouse, table: Table) -> tuple[str, int, int]:
    """Join a table's files if it has too many, and vacuum it. Return its name, and its files before and after."""
    files_before, total_bytes = warehouse.files(table.name)
    files_needed = total_bytes / _GOOD_FILE_BYTES
    files_after = files_before
    if files_before > _SPARE_FILES + files_needed:
        # Facts stay together by day, so that a daily run goes on skipping old files.
        day_column = table.timeline if table.name in INPUTS else None
        warehouse.compact(table.name, day_column)
        files_after, _ = warehouse.files(table.name)
    warehouse.vacuum(table.name)
    return table.name, files_before, files_after
