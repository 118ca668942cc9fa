"""The commands beside `run`, timed on a warehouse in which one job has just run."""

from collections.abc import Collection, Iterator
from pathlib import Path

import endcap
from benchmarks.bench import Bench
from benchmarks.cases import StoredCase, read_table
from benchmarks.meter import Cost
from benchmarks.yardsticks import yardstick

VERBS = ("ingest", "tables", "show", "sql", "report", "sites", "budget", "forget", "maintain", "unpublish")
"""In the order in which they are timed. Those that change the warehouse come last."""
_ONLY_AFTER = {"sites": "geo_potential", "budget": "marketing_mix", "forget": "shopping_list"}
_SITES = 20


def timed_verbs(
    bench: Bench, job: str, case: StoredCase, warehouse: Path, chosen: Collection[str]
) -> Iterator[tuple[str, Cost]]:
    """Each of the chosen verbs that makes sense after this job, with its cost."""
    for verb in VERBS:
        if verb not in chosen or _ONLY_AFTER.get(verb, job) != job:
            continue
        options = {"warehouse": warehouse}
        if verb == "ingest":
            options["warehouse"] = bench.new_folder()
        if verb == "report":
            options["out"] = warehouse / "report.html"
        arguments = _arguments(verb, job, case, warehouse)
        yield verb, bench.endcap(verb, *arguments, **options)


def _arguments(verb: str, job: str, case: StoredCase, warehouse: Path) -> list[str]:
    """What the verb is asked about: the job's main table, its run, some sites or one shopper."""
    inputs = case.folder / "inputs"
    table = yardstick(job).TABLES[0]
    match verb:
        case "ingest":
            return [str(inputs)]
        case "show":
            return [table]
        case "sql":
            return [f"SELECT count(*) FROM {table}_latest"]
        case "sites":
            candidates = warehouse / "candidates.csv"
            stores = read_table(inputs / "stores.parquet")
            stores[["lat", "lon"]].dropna().head(_SITES).to_csv(candidates, index=False)
            return [str(candidates)]
        case "forget":
            lists = endcap.show(table, limit=1, warehouse=warehouse)
            return [lists.shopper_id.iloc[0]]
        case "unpublish":
            runs = endcap.show("runs", warehouse=warehouse)
            return [runs.run_id.max()]
    return []
