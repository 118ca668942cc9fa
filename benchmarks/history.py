"""Whether a daily run reads only its window: shelf state on five years of facts, and on the window's days alone."""

from argparse import Namespace
from dataclasses import replace

from benchmarks.bench import Bench
from benchmarks.compare import Entry, run_job
from benchmarks.yardsticks import shelf_state
from endcap.settings import Settings

JOB = "shelf_state"
FIVE_YEARS = 1826


def history(bench: Bench, options: Namespace) -> list[Entry]:
    window = Settings.load(None, bench.settings).of(JOB).history_days
    chosen = shelf_state.SIZES[options.size] | {"seed": options.seed, "days": FIVE_YEARS} | dict(options.case)
    entries = []
    for name, cut in (("window alone", {"kept_days": window}), ("five years", {})):
        case = bench.case(JOB, chosen | cut)
        warehouse = bench.warehouse(case)
        files = sum(1 for _ in warehouse.glob("*/[!_]*.parquet"))
        entry = run_job(bench, JOB, case, warehouse, with_split=True)
        rows = sum(case.rows().values())
        entries.append(replace(entry, name=name, note=f"{rows:,} rows in {files:,} files"))
    return entries
