"""The five jobs, and every table that Endcap knows."""

from collections.abc import Collection
from importlib import import_module

from endcap.errors import unknown
from endcap.lake.contract import Table
from endcap.lake.forgotten import FORGOTTEN
from endcap.lake.inputs import INPUTS, REJECTED_ROWS
from endcap.running.job import Job
from endcap.running.record import RUNS, SHARED, stamped

NAMES = ("shelf_state", "shopping_list", "geo_potential", "marketing_mix", "sell_through")
"""In the order in which they run: shelf state informs the others."""


def job(name: str) -> Job:
    """A job's description. Its package is imported only now, and its model only when it runs."""
    if name not in NAMES:
        raise unknown("job", name, NAMES)
    return import_module(f"endcap.{name}").JOB


def in_order(names: Collection[str]) -> list[str]:
    """The named jobs, or with "all" every job, each once and in the order in which they run."""
    checked = {job(name).name for name in names if name != "all"}
    if "all" in names:
        return list(NAMES)
    return sorted(checked, key=NAMES.index)


def outputs() -> dict[str, Table]:
    """Every table that runs write, by name. Each is as it is stored, with the columns `as_of` and `run_id`."""
    tables: list[Table] = []
    for name in NAMES:
        tables += job(name).outputs
    tables += SHARED
    stored = {table.name: stamped(table) for table in tables}
    return stored | {RUNS.name: RUNS}


def contracts() -> dict[str, Table]:
    """By name: the inputs, the outputs, and the tables that ingest and forget keep for themselves."""
    bookkeeping = {table.name: table for table in (REJECTED_ROWS, FORGOTTEN)}
    return INPUTS | outputs() | bookkeeping
