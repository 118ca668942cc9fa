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
from benchmarks.verbs import VERBS, timed_verbs
from benchmarks.yardsticks import yardstick
from endcap import terminal

OWN_PYTHON = "pymc_marketing"
"""The peer that needs an environment of its own."""


@dataclass(frozen=True)
class Entry:
    """One timed process."""

    name: str
    cost: Cost
    accuracy: Mapping[str, float] = field(default_factory=dict)
    details: Mapping[str, Mapping[str, float]] = field(default_factory=dict)
    """By title, figures that are printed on one line, such as the seconds of a run's steps."""
    note: str = ""


def compare(bench: Bench, job: str, options: Namespace) -> list[Entry]:
    """Endcap's run comes first, and then whatever else the options ask for."""
    chosen = yardstick(job).SIZES[options.size] | {"seed": options.seed} | dict(options.case)
    if job == "geo_potential" and options.iowa:
        chosen["iowa"] = str(options.iowa.resolve())
    case = bench.case(job, chosen)
    counts = ", ".join(f"{count:,} {name}" for name, count in case.rows().items())
    terminal.say(f"{case.folder.name}: {counts}")

    warehouse = bench.warehouse(case)
    entries = [run_job(bench, job, case, warehouse, with_split=options.split)]
    if options.daily:
        entries.append(_next_day(bench, job, case, with_split=options.split))
    if options.beside:
        entries.append(_at_commit(bench, job, case, options.beside))
    if options.peers:
        entries += _peers(bench, job, case, options)
    verbs = VERBS if options.verbs else options.verb
    for verb, cost in timed_verbs(bench, job, case, warehouse, verbs):
        entries.append(Entry(verb, cost))
    return entries


def run_job(bench: Bench, job: str, case: StoredCase, warehouse: Path, *, with_split: bool) -> Entry:
    """Time Endcap's run, and score the tables that it wrote."""
    events = bench.new_folder() if with_split else None
    cost = bench.endcap("run", job, warehouse=warehouse, as_of=case.as_of.date(), events=events)
    run = endcap.show("runs", warehouse=warehouse).sort_values("run_id").iloc[-1]
    details = {"steps, s": json.loads(run.step_seconds)}
    if events:
        log = EventLog.read(events)
        details |= {"split, s": split(cost, run, log.stages()), "reading": log.reading()}
    answer = {table: endcap.show(table, limit=None, warehouse=warehouse) for table in yardstick(job).TABLES}
    accuracy = yardstick(job).figures(case, answer, sampled=False)
    return Entry("endcap", cost, accuracy, details)


def _next_day(bench: Bench, job: str, case: StoredCase, *, with_split: bool) -> Entry:
    """The case's own run, in a warehouse that has the run of the day before."""
    warehouse = bench.warehouse(case)
    bench.endcap("run", job, warehouse=warehouse, as_of=case.as_of.date() - timedelta(1))
    return replace(run_job(bench, job, case, warehouse, with_split=with_split), name="next day")


def _at_commit(bench: Bench, job: str, case: StoredCase, commit: str) -> Entry:
    """The job as it stood then, on the engine that it chose by itself."""
    source = _source_of(commit, bench.keep / commit)
    earlier = replace(bench, source=source, engine=None)
    cost = earlier.endcap("run", job, warehouse=bench.warehouse(case), as_of=case.as_of.date())
    return Entry(commit, cost)


def _source_of(commit: str, folder: Path) -> Path:
    """Kept with the cases, so that a second run finds its kernels compiled."""
    if not (folder / "libs").exists():
        folder.mkdir(exist_ok=True)
        subprocess.run(["git", "archive", commit, "--output", folder / "source.tar", "libs"], cwd=ROOT, check=True)
        shutil.unpack_archive(folder / "source.tar", folder, filter="data")
    return folder / "libs"


def _peers(bench: Bench, job: str, case: StoredCase, options: Namespace) -> Iterator[Entry]:
    """Each chosen peer that answers the case, with its time scaled to all groups."""
    for name in yardstick(job).PEERS:
        if options.peer and name not in options.peer:
            continue
        python = options.pymc_python if name == OWN_PYTHON else sys.executable
        out = bench.new_folder()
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
        accuracy = yardstick(job).figures(case, answer, sampled=loop.sampled)
        yield Entry(name, scaled, accuracy, note=loop.note)


def tell(entries: list[Entry]) -> None:
    """Each ratio in brackets is to the first entry: above 1, a peer's figure is greater than Endcap's."""
    first = entries[0]
    scored = [entry for entry in entries if entry.accuracy]
    if scored:
        rows = []
        for name, ours in first.accuracy.items():
            others = [_beside(entry.accuracy.get(name), ours, ".4g") for entry in scored[1:]]
            rows.append([name, f"{ours:.4g}", *others])
        terminal.grid(["accuracy", *(entry.name for entry in scored)], rows)
        terminal.say()
    header = ["cost", "CPU s", "wall s", "peak MB", "driver MB", "JVM MB"]
    terminal.grid(header, (_cost_row(entry, first) for entry in entries))
    for entry in entries:
        if entry.note:
            terminal.say(f"{entry.name}: {entry.note}")
        for title, parts in entry.details.items():
            figures = "; ".join(f"{key} {round(value, 1):g}" for key, value in parts.items())
            terminal.say(f"{entry.name}, {title}: {figures}")


def _cost_row(entry: Entry, first: Entry) -> list[str]:
    cost = asdict(entry.cost)
    is_compared = entry is not first and entry.name not in VERBS
    base = asdict(first.cost) if is_compared else {}
    formats = {"cpu": ",.1f", "wall": ",.1f", "memory": ",.0f"}
    row = [entry.name]
    for name, form in formats.items():
        row.append(_beside(cost[name], base.get(name), form))
    for name in ("driver_memory", "jvm_memory"):
        row.append(f"{cost[name]:,.0f}" if cost[name] else "")
    return row


def _beside(value: float | None, base: float | None, form: str) -> str:
    """The value, with its ratio to the base if there is one: `3.0 (1.50x)`."""
    if value is None:
        return ""
    ratio = f" ({value / base:.2f}x)" if base else ""
    return f"{value:{form}}{ratio}"
