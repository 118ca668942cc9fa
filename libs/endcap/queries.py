"""The verbs that only look at a warehouse: tables, show and sql.

On a local folder, the first two read Delta's files themselves and start no engine.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING, Any, NamedTuple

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
"""The white space and the SQL comments before a statement's first word."""
_ONLY_LOOKS = r"(?i)(describe|desc|show|explain)\b"
_QUERY = r"(?i)[(\s]*(select|with)\b"
"""How a statement begins that asks about tables or plans, and how a query does."""
_CHANGES = r"(?i)\b(insert|update|delete|merge|create|drop|alter|truncate|replace)\b"
"""Words by which a statement may change something, wherever in it they stand."""


class _Listing(NamedTuple):
    """A line of `endcap tables`."""

    name: str
    kind: str
    """job, input or output."""
    rows: int | None
    """None for a job, and for an input that the warehouse does not hold itself."""
    note: str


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

    contracts = jobs.contracts()
    if table:
        if table not in contracts:
            raise unknown("table", table, contracts)
        return pd.DataFrame(contracts[table].described())

    all_settings = Settings.load(conf, settings)
    with opened(warehouse, all_settings, spark, engine=False) as place:
        row_counts = {name: place.count(name) for name in contracts if place.describe(name)}
    inputs = _present_inputs(row_counts, all_settings)

    lines = [_job_listing(name, inputs) for name in jobs.NAMES]
    for name, note in inputs.items():
        lines.append(_Listing(name, "input", row_counts.get(name), note))
    for name, count in row_counts.items():
        if name not in INPUTS:
            lines.append(_Listing(name, "output", count, contracts[name].comment))
    for name, contract in INPUTS.items():
        if name not in inputs:
            lines.append(_Listing(name, "input", None, f"missing: {contract.comment}"))
    return pd.DataFrame(lines).astype({"rows": "Int64"})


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


def _job_listing(name: str, present: Collection[str]) -> _Listing:
    """Whether a job can run on the inputs that are `present`, or which it lacks."""
    lacking = jobs.job(name).lacks(lambda needed: needed.name in present)
    note = f"lacks {', '.join(lacking)}" if lacking else "can run"
    return _Listing(name, "job", None, note)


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
    all_settings = Settings.load(conf, settings)
    with opened(warehouse, all_settings, spark, engine=False) as place:
        _require_table(place, table)
        if table == RUNS.name:
            newest_first = place.fetch(table).sort_by([("run_id", "descending")])
            return newest_first[:limit].to_pandas()
        writers = [] if table in INPUTS else _writers(table)
        if not writers:
            return place.fetch(table, limit).to_pandas()
        # All jobs write `metrics` and `problems`, so those have a latest run for each.
        published = latest_runs(records(place), writers)
        by_run = [place.fetch(table, limit, run_id=run_id) for run_id in published.values()]
    if not by_run:
        raise EndcapError(f"{table} has no published run. `endcap show runs` shows what happened.")
    return pa.concat_tables(by_run)[:limit].to_pandas()


def _require_table(warehouse: Warehouse, table: str) -> None:
    """Refuse a name that the warehouse lacks, and say whether it is misspelt or only not filled yet."""
    is_plain_name = re.fullmatch(r"\w+", table)
    if is_plain_name and warehouse.describe(table):
        return
    if table not in jobs.contracts():
        raise unknown("table", table, jobs.contracts())
    raise EndcapError(f"{warehouse.location} has no table {table} yet. `endcap tables` shows what it has.")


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
        all_settings = Settings.load(conf, settings)
        with opened(warehouse, all_settings, spark, spill_joins=spill_joins) as place, _bare_names(place, words):
            _refuse_changes(place.spark, query)
            answer = place.spark.sql(query)
            if limit is not None:
                answer = answer.limit(limit)
            return answer.toArrow().to_pandas()

    return within_memory(work)


def _refuse_changes(spark: SparkSession, query: str) -> None:
    """Raise unless the statement only reads.

    The engine's own parser is the judge: only a query can stand in the place of a table. The patterns alone would
    refuse a query that calls `replace`, or has the word "delete" in a text.
    """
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
def _bare_names(warehouse: Warehouse, words: set[str]) -> Iterator[None]:
    """Temporary views for the tables among a query's `words`. They go again, as the session may be a user's."""
    frames = _named_frames(warehouse, words)
    with ExitStack() as cleanup:
        for name, frame in frames.items():
            frame.createTempView(name)
            cleanup.callback(warehouse.spark.catalog.dropTempView, name)
        yield


def _named_frames(warehouse: Warehouse, words: set[str]) -> dict[str, DataFrame]:
    """The tables and views that the words name. Each costs a read of its log, so the others are left out."""
    frames = {}
    for name in words & set(jobs.contracts()):
        if warehouse.describe(name):
            frames[name] = warehouse.read(name)
    for name in jobs.outputs():
        view = f"{name}_latest"
        if view in words and name != RUNS.name and warehouse.describe(name):
            frames[view] = _latest(warehouse, name)
    if WITH_LISTS in words and warehouse.describe("shelf_actions"):
        frames[WITH_LISTS] = _actions_with_lists(warehouse)
    return frames


def _actions_with_lists(warehouse: Warehouse) -> DataFrame:
    """What the view `shelf_actions_with_lists` shows in a catalog."""
    has_lists = warehouse.describe("shopping_lists")
    lists = _latest(warehouse, "shopping_lists") if has_lists else warehouse.spark.sql(NO_LISTS)
    actions = _latest(warehouse, "shelf_actions")
    return warehouse.spark.sql(ACTIONS_WITH_LISTS, shelf_actions=actions, shopping_lists=lists)


def _latest(warehouse: Warehouse, table: str) -> DataFrame:
    """What the view `TABLE_latest` shows in a catalog."""
    published = latest_runs(records(warehouse), _writers(table))
    run_ids = list(published.values())
    if len(run_ids) == 1:
        return warehouse.read(table, None, run_id=run_ids[0])
    rows = warehouse.read(table)
    return rows.where(rows["run_id"].isin(["", *run_ids]))  # The empty id keeps the list from being empty.


def _writers(table: str) -> Sequence[str]:
    """The jobs that write to a table."""
    writers = []
    for name in jobs.NAMES:
        written = (*jobs.job(name).outputs, *SHARED)
        if any(output.name == table for output in written):
            writers.append(name)
    return writers
