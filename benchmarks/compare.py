"""One job beside its peers, on one case."""

import json
import shutil
import subprocess
import sys
from argparse import Namespace
from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import timedelta
from pathlib import Path

import endcap
from benchmarks.bench import ROOT, Bench
from benchmarks.cases import Loop, StoredCase, read_table
from benchmarks.meter import Cost
from benchmarks.split import EventLog, split
from benchmarks.yardsticks import yardstick
from endcap import terminal

VERBS = ("ingest", "report", "show", "sql", "maintain")
OWN_PYTHON = "pymc_marketing"


@dataclass(frozen=True)
class Entry:
    """One timed process."""

    name: str
    cost: Cost
    accuracy: Mapping[str, float] = field(default_factory=dict)
    details: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    note: str = ""


def compare(bench: Bench, job: str, options: Namespace) -> list[Entry]:
    chosen = yardstick(job).SIZES[options.size] | {"seed": options.seed} | dict(options.case)
    if job == "geo_potential" and options.iowa:
        chosen["iowa"] = str(options.iowa.resolve())
    case = bench.case(job, chosen)
    terminal.say(f"{case.folder.name}: " + ", ".join(f"{count:,} {name}" for name, count in case.rows().items()))
    verbs = [Entry("ingest", bench.ingest(case))] if options.verbs else []
    warehouse = bench.warehouse(case)
    ours = run_job(bench, job, case, warehouse, with_split=options.split)
    daily = [_next_day(bench, job, case, with_split=options.split)] if options.daily else []
    if options.verbs:
        table = yardstick(job).TABLES[0]
        calls = {"report": (), "show": (table,), "sql": (f"SELECT count(*) FROM {table}_latest",), "maintain": ()}
        for verb, arguments in calls.items():
            out = {"out": warehouse / "report.html"} if verb == "report" else {}
            verbs.append(Entry(verb, bench.endcap(verb, *arguments, warehouse=warehouse, **out)))
    earlier = []
    if options.beside:
        other = replace(bench, source=_source_of(options.beside, bench.keep / options.beside), engine=None)
        cost = other.endcap("run", job, warehouse=bench.warehouse(case), as_of=case.as_of.date())
        earlier.append(Entry(options.beside, cost))
    return [ours, *daily, *earlier, *(_peers(bench, job, case, options) if options.peers else ()), *verbs]


def run_job(bench: Bench, job: str, case: StoredCase, warehouse: Path, *, with_split: bool) -> Entry:
    events = bench.new_folder() if with_split else None
    cost = bench.endcap("run", job, warehouse=warehouse, as_of=case.as_of.date(), events=events)
    run = endcap.show("runs", warehouse=warehouse).sort_values("run_id").iloc[-1]
    details = {"steps, s": json.loads(run.step_seconds)}
    if events:
        log = EventLog.read(events)
        details |= {"split, s": split(cost, run, log.stages()), "reading": log.reading()}
    answer = {table: endcap.show(table, limit=None, warehouse=warehouse) for table in yardstick(job).TABLES}
    return Entry("endcap", cost, yardstick(job).figures(case, answer, sampled=False), details)


def _next_day(bench: Bench, job: str, case: StoredCase, *, with_split: bool) -> Entry:
    """The case's own run, in a warehouse that has the run of the day before."""
    warehouse = bench.warehouse(case)
    bench.endcap("run", job, warehouse=warehouse, as_of=case.as_of.date() - timedelta(1))
    return replace(run_job(bench, job, case, warehouse, with_split=with_split), name="next day")


def _source_of(commit: str, folder: Path) -> Path:
    """Kept with the cases, so that a second run finds its kernels compiled."""
    if not (folder / "libs").exists():
        folder.mkdir(exist_ok=True)
        subprocess.run(["git", "archive", commit, "--output", folder / "source.tar", "libs"], cwd=ROOT, check=True)
        shutil.unpack_archive(folder / "source.tar", folder, filter="data")
    return folder / "libs"


def _peers(bench: Bench, job: str, case: StoredCase, options: Namespace) -> Iterator[Entry]:
    for name in yardstick(job).PEERS:
        if options.peer and name not in options.peer:
            continue
        python, out = options.pymc_python if name == OWN_PYTHON else sys.executable, bench.new_folder()
        if not python:
            terminal.say(f"Left out {name}, for lack of --pymc-python.")
            continue
        with terminal.step(f"Time {name}"):
            cost = bench.apart(python, "peer", job, name, str(case.folder), str(out), options.sample, bench.cores)
        loop = Loop(**json.loads((out / "loop.json").read_text()))
        answer = {file.stem: read_table(file) for file in out.glob("*.parquet")}
        if not answer:  # It has none for this kind of case.
            continue
        scaled = replace(cost, cpu=cost.cpu + loop.more_cpu, wall=cost.wall + loop.more_wall)
        yield Entry(name, scaled, yardstick(job).figures(case, answer, sampled=loop.sampled), note=loop.note)


def tell(entries: list[Entry]) -> None:
    """Each ratio in brackets is to the first entry: above 1, a peer's figure is greater than Endcap's."""
    first, scored = entries[0], [entry for entry in entries if entry.accuracy]
    if scored:
        rows = (
            [name, *(_beside(entry.accuracy.get(name), None if entry is first else ours, ".4g") for entry in scored)]
            for name, ours in first.accuracy.items()
        )
        terminal.grid(["accuracy", *(entry.name for entry in scored)], rows)
        terminal.say()
    header = ["cost", "CPU s", "wall s", "peak MB", "driver MB", "JVM MB"]
    terminal.grid(header, (_cost_row(entry, first) for entry in entries))
    for entry in entries:
        if entry.note:
            terminal.say(f"{entry.name}: {entry.note}")
        for title, parts in entry.details.items():
            terminal.say(f"{entry.name}, {title}: " + "; ".join(f"{key} {round(n, 1):g}" for key, n in parts.items()))


def _cost_row(entry: Entry, first: Entry) -> list[str]:
    cost, base = asdict(entry.cost), asdict(first.cost) if entry.name not in VERBS and entry is not first else {}
    formats = {"cpu": ",.1f", "wall": ",.1f", "memory": ",.0f"}
    row = [entry.name, *(_beside(cost[name], base.get(name), form) for name, form in formats.items())]
    row += [f"{cost[name]:,.0f}" if cost[name] else "" for name in ("driver_memory", "jvm_memory")]
    return row


def _beside(value: float | None, base: float | None, form: str) -> str:
    if value is None:
        return ""
    return f"{value:{form}}" + (f" ({value / base:.2f}x)" if base else "")
