"""Where a run's time went, from its row in `runs` and from Spark's event log."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.meter import Cost

WRITING = "Write the tables"
Event = dict[str, Any]


@dataclass(frozen=True)
class EventLog:
    events: list[Event]

    @classmethod
    def read(cls, folder: Path) -> "EventLog":
        with next(folder.glob("[!.]*")).open() as lines:
            return cls([json.loads(line) for line in lines if line.endswith("\n")])

    def of_kind(self, kind: str) -> list[Event]:
        return [event for event in self.events if event["Event"].endswith(kind)]

    def nodes(self) -> Iterator[Event]:
        """The operators of every query plan."""
        waiting = [event["sparkPlanInfo"] for event in self.events if "sparkPlanInfo" in event]
        while waiting:
            yield (node := waiting.pop())
            waiting += node["children"]

    def stages(self) -> pd.DataFrame:
        """Each stage's `start` and `end` in seconds, and whether it `fits` groups."""
        fitters = (n for n in self.nodes() if n["nodeName"] == "MapInArrow" and "fitted#" in n["simpleString"])
        counters = {metric["accumulatorId"] for node in fitters for metric in node["metrics"]}
        rows = [
            (
                s["Submission Time"] / 1000,
                s["Completion Time"] / 1000,
                any(a["ID"] in counters for a in s["Accumulables"]),
            )
            for s in (event["Stage Info"] for event in self.of_kind("StageCompleted"))
        ]
        return pd.DataFrame(rows, columns=["start", "end", "fits"])

    def reading(self) -> dict[str, float]:
        """The Spark jobs, and the data files that all their scans opened."""
        scans = (node for node in self.nodes() if node["nodeName"].startswith("Scan parquet"))
        data = (node for node in scans if "DeltaLogFileIndex" not in node["metadata"]["Location"])
        names = {metric["accumulatorId"]: metric["name"] for node in data for metric in node["metrics"]}
        updates = dict(update for event in self.of_kind("DriverAccumUpdates") for update in event["accumUpdates"])
        files, size = (
            sum(value for counter, value in updates.items() if names.get(counter) == f"{what} of files read")
            for what in ("number", "size")
        )
        return {"Spark jobs": len(self.of_kind("JobStart")), "files read": files, "MB read": size / 2**20}


def split(cost: Cost, run: pd.Series, stages: pd.DataFrame) -> dict[str, float]:
    """Parts that add up to the wall time. Each instant between the run's start and its writing goes to one of three.

    The `model` runs in the stages that fit groups. `Spark` is every other stage: reading, joining and shuffling. While
    no stage runs, the `driver` is planning, or learning what groups share; the run's steps tell which.
    """
    began = run.started_at.timestamp()
    writing = run.finished_at.timestamp() - json.loads(run.step_seconds)[WRITING]
    instants = np.linspace(began, writing, 5000)[:, None]
    running = (stages.start.to_numpy() <= instants) & (instants < stages.end.to_numpy())
    model, busy = running[:, stages.fits.to_numpy(bool)].any(axis=1).mean(), running.any(axis=1).mean()
    shares = {"Spark": busy - model, "driver": 1 - busy, "model": model}
    working = {name: share * (writing - began) for name, share in shares.items()}
    return {"start-up": began - cost.started, **working, "writing": cost.started + cost.wall - writing}
