"""Run each job beside its peers, and print accuracy, CPU time, wall time and peak memory.

Beside the five jobs there are:
  history   shelf state with five years in its tables, against only the window that it needs
  links     what shelf state's answer does for three other jobs (accuracy only)

A ratio in brackets is the peer's figure over Endcap's. A peer's groups are shared among all cores, and it is timed from
its start to its answer. Every result is also appended to results.jsonl in the --keep folder.
"""

import argparse
import json
import os
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks.bench import INTERFACES, Bench
from benchmarks.compare import compare, tell
from benchmarks.history import history
from benchmarks.links import links
from benchmarks.verbs import VERBS
from endcap import jobs, terminal
from endcap.settings import parse_override

SUBJECTS = (*jobs.NAMES, "history", "links")


def parser() -> argparse.ArgumentParser:
    top = argparse.ArgumentParser(
        prog="python -m benchmarks",
        description=__doc__,
        formatter_class=argparse.RawTextHelpFormatter,
    )
    add = top.add_argument
    add("subjects", nargs="*", metavar="WHAT", help=f"of {', '.join(SUBJECTS)};\nby default the five jobs")
    sizes = "large is ten times the usual; scale is each job's stated target (%(default)s)"
    add("--size", choices=("small", "usual", "large", "scale"), default="usual", help=sizes)
    add("--seed", type=int, default=0, help="of the simulation; moves the baskets' cut back by so many weeks")
    add("--case", type=_option, action="append", default=[], metavar="KEY=VALUE", help="an option of the job's `make`")
    add("--set", type=parse_override, action="append", default=[], metavar="KEY=VALUE", help="a setting of Endcap's")
    add("--interface", choices=INTERFACES, default="command", help="how Endcap is started (%(default)s)")
    add("--engine", choices=("embedded", "jvm"), help="by default the embedded one, except under spark-submit")
    add("--beside", metavar="COMMIT", help="also time the job as it stood at that commit")
    add("--cores", type=int, help="hold Endcap and its peers to so many cores (needs Linux)")
    add("--no-peers", dest="peers", action="store_false", help="run only Endcap")
    add("--peer", action="append", metavar="NAME", help="run only this peer; repeatable")
    add("--daily", action="store_true", help="also time a run that follows the run of the day before")
    add("--sample", type=int, metavar="N", help="time a peer's loop on N groups, and scale it")
    add("--verbs", action="store_true", help="also time the other commands on each job's case")
    add("--verb", choices=VERBS, action="append", default=[], metavar="NAME", help="or only this one; repeatable")
    add("--split", action="store_true", help="run on Spark, and split each job's time by its event log")
    add("--keep", type=Path, metavar="DIR", help="keep cases and ingested warehouses here, and reuse them")
    add("--iowa", type=Path, metavar="DIR", help="Iowa's liquor sales, in place of the simulated geography")
    add("--pymc-python", type=Path, metavar="FILE", help="a Python 3.12 with pymc-marketing, nutpie and pyarrow")
    return top


def main() -> None:
    options = parser().parse_args()
    unknown = set(options.subjects) - set(SUBJECTS)
    if unknown:
        parser().error(f"there is no {min(unknown)}. Choose from: {', '.join(SUBJECTS)}")
    if options.cores:
        available = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, available[: options.cores])
    with TemporaryDirectory() as scratch:
        keep = (options.keep or Path(scratch)).resolve()
        keep.mkdir(parents=True, exist_ok=True)
        bench = Bench(
            keep=keep,
            scratch=Path(scratch),
            interface=options.interface,
            cores=options.cores or os.cpu_count() or 1,
            settings=dict(options.set),
            engine=options.engine,
        )
        _run(bench, options)


def _run(bench: Bench, options: argparse.Namespace) -> None:
    for subject in sorted(set(options.subjects or jobs.NAMES), key=SUBJECTS.index):
        terminal.say(f"\n== {subject}: {options.size} size, {bench.interface}, {bench.cores} cores")
        if subject == "links":
            links(bench, options)
            continue
        entries = history(bench, options) if subject == "history" else compare(bench, subject, options)
        tell(entries)
        result = {
            "subject": subject,
            "options": vars(options),
            "entries": [asdict(entry) for entry in entries],
        }
        with (bench.keep / "results.jsonl").open("a") as results:
            print(json.dumps(result, default=str), file=results)


def _option(text: str) -> tuple[str, Any]:
    """KEY=VALUE as a pair. A value that is no JSON stays text."""
    key, value = text.split("=", 1)
    with suppress(ValueError):
        return key, json.loads(value)
    return key, value


if __name__ == "__main__":
    main()
