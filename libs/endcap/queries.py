"""The verbs that only look at a warehouse: tables, show and sql."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any

from endcap import jobs
from endcap.errors import EndcapError, unknown
from endcap.lake.faults import explain
from endcap.lake.inputs import DAILY_SALES, INPUTS, TRANSACTIONS
from endcap.lake.warehouse import Warehouse
from endcap.running.record import RUNS, SHARED, latest_runs, records
from endcap.running.views import ACTIONS_WITH_LISTS, NO_LISTS, WITH_LISTS
from endcap.settings import Conf, Settings
from endcap.verbs import DEFAULT_WAREHOUSE, Place, opened, within_memory

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import DataFrame, SparkSession

_LEADING_COMMENTS = r"(?s)^(\s|--[^\n]*|/\*.*?\*/)*"
_ONLY_LOOKS = r"(?i)(describe|desc|show|explain)\b"
_QUERY = r"(?i)[(\s]*(select|with)\b"
_CHANGES = r"(?i)\b(insert|update|delete|merge|create|drop|alter|truncate|replace)\b"

_Entry = tuple[str, str, int | None, str]
"""A line of `endcap tables`: name, kind, rows and note."""


def tables(
    table: str | None = None,
    *,
    warehouse: Place = DEFAULT_WAREHOUSE,
    conf: Conf = None,
    settings: Mapping[str, Any] | None = None,
    spark: SparkSession | None = None,
) -> pd.DataFrame:
    """One table's contract, or else the jobs with what they lack, the tables that exist, and the missing inputs."""
    import pandas as pd

    known = jobs.contracts()
    if table:
        if table not in known:
            raise unknown("table", table, known)
        return pd.DataFrame(known[table].described())
    chosen = Settings.load(conf, settings)
    with opened(warehouse, chosen, spark, engine=False) as place:
        counts = {name: place.count(name) for name in known if place.describe(name)}

    inputs = _present_inputs(counts, chosen)
    outputs = [(name, "output", count, known[name].comment) for name, count in counts.items() if name not in INPUTS]
    entries = [
        *(_job_entry(name, inputs) for name in jobs.NAMES),
        *((name, "input", counts.get(name), note) for name, note in inputs.items()),
        *outputs,
        *((name, "input", None, f"missing: {INPUTS[name].comment}") for name in INPUTS if name not in inputs),
    ]
    return pd.DataFrame(entries, columns=["name", "kind", "rows", "note"]).astype({"rows": "Int64"})


def _present_inputs(stored: Collection[str], settings: Settings) -> dict[str, str]:
    """A note on each input that a run would find, by its name."""
    notes = {}
    for name, contract in INPUTS.items():
        source = settings.platform.inputs.get(name)
        if source and source.table:
            notes[name] = f"read from {source.table}"
        elif name in stored:
            notes[name] = contract.comment
    if TRANSACTIONS.name in notes:
        notes.setdefault(DAILY_SALES.name, "added up from transactions")
    return notes


def _job_entry(name: str, present: Collection[str]) -> _Entry:
    lacking = jobs.job(name).lacks(lambda needed: needed.name in present)
    note = f"lacks {', '.join(lacking)}" if lacking else "can run"
    return name, "job", None, note


def show(
    table: str,
    *,
    limit: int | None = 20,
    warehouse: Place = DEFAULT_WAREHOUSE,
    conf: Conf = None,
    settings: Mapping[str, Any] | None = None,
    spark: SparkSession | None = None,
) -> pd.DataFrame:
    """Some rows of a table; of an output, only those of the latest published run. `limit=None` gives them all."""
    import pyarrow as pa

    table = table.removesuffix("_latest")
    if limit is not None and limit < 0:
        raise EndcapError(f"The limit must not be negative, but is {limit}.")
    with opened(warehouse, Settings.load(conf, settings), spark, engine=False) as place:
        if not (re.fullmatch(r"\w+", table) and place.describe(table)):
            if table not in jobs.contracts():
                raise unknown("table", table, jobs.contracts())
            raise EndcapError(f"{place.location} has no table {table} yet. `endcap tables` shows what it has.")
        writers = [] if table in INPUTS else _writers(table)
        if table == RUNS.name:
            return place.fetch(table).sort_by([("run_id", "descending")])[:limit].to_pandas()
        if not writers:
            return place.fetch(table, limit).to_pandas()
        published = latest_runs(records(place), writers)
        parts = [place.fetch(table, limit, run_id=run_id) for run_id in published.values()]
    if not parts:
        raise EndcapError(f"{table} has no published run. `endcap show runs` shows what happened.")
    return pa.concat_tables(parts)[:limit].to_pandas()


def sql(
    query: str,
    *,
    limit: int | None = None,
    warehouse: Place = DEFAULT_WAREHOUSE,
    conf: Conf = None,
    settings: Mapping[str, Any] | None = None,
    spark: SparkSession | None = None,
) -> pd.DataFrame:
    """Answer a Spark SQL query in which the warehouse's tables and `_latest` views go by their bare names."""
    words = set(re.findall(r"\w+", query.lower()))

    def work(spill_joins: bool) -> pd.DataFrame:
        chosen = Settings.load(conf, settings)
        with opened(warehouse, chosen, spark, spill_joins=spill_joins) as place, _bare_names(place, words):
            _refuse_changes(place.spark, query)
            answer = place.spark.sql(query)
            return (answer if limit is None else answer.limit(limit)).toArrow().to_pandas()

    return within_memory(work)


def _refuse_changes(spark: SparkSession, query: str) -> None:
    """The engine's own parser is the judge: only a query can stand in the place of a table."""
    from pyspark.errors import PySparkException

    statement = re.sub(_LEADING_COMMENTS, "", query).rstrip("; \t\r\n")
    may_change = re.search(_CHANGES, statement)
    if re.match(_ONLY_LOOKS, statement) and not may_change:
        return
    try:
        spark.sql(f"SELECT 1 FROM (\n{statement}\n) asked").schema  # noqa: B018 (Connect parses only when asked)
    except PySparkException as error:
        if re.match(_QUERY, statement) and not may_change:
            return  # A query with a mistake, which the engine describes best without our wrapping.
        raise EndcapError(
            f"endcap sql only reads, and this is no query that it can answer. Change inputs with `endcap ingest`. "
            f"({explain(error).splitlines()[0]})"
        ) from error


@contextmanager
def _bare_names(place: Warehouse, words: set[str]) -> Iterator[None]:
    """Temporary views for the tables that a query names. Each costs a read of its log, so the others get none."""
    frames = {name: place.read(name) for name in words & set(jobs.contracts()) if place.describe(name)}
    for name in jobs.outputs():
        if f"{name}_latest" in words and name != RUNS.name and place.describe(name):
            frames[f"{name}_latest"] = _latest(place, name)
    if WITH_LISTS in words and place.describe("shelf_actions"):
        lists = _latest(place, "shopping_lists") if place.describe("shopping_lists") else place.spark.sql(NO_LISTS)
        actions = _latest(place, "shelf_actions")
        frames[WITH_LISTS] = place.spark.sql(ACTIONS_WITH_LISTS, shelf_actions=actions, shopping_lists=lists)
    with ExitStack() as cleanup:
        for name, frame in frames.items():
            frame.createTempView(name)
            cleanup.callback(place.spark.catalog.dropTempView, name)
        yield


def _latest(place: Warehouse, table: str) -> DataFrame:
    """What the view `TABLE_latest` shows in a catalog."""
    run_ids = list(latest_runs(records(place), _writers(table)).values())
    if len(run_ids) == 1:
        return place.read(table, None, run_id=run_ids[0])
    rows = place.read(table)
    return rows.where(rows["run_id"].isin(["", *run_ids]))  # The empty id keeps the list from being empty.


def _writers(table: str) -> Sequence[str]:
    """The jobs that write to a table."""
    writers = []
    for name in jobs.NAMES:
        written = (*jobs.job(name).outputs, *SHARED)
        if any(output.name == table for output in written):
            writers.append(name)
    return writers
