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
            node = waiting.pop()
            yield node
            waiting += node["children"]

    def stages(self) -> pd.DataFrame:
        """Each stage's `start` and `end` in seconds, whether it `fits` groups, and whether it reads Delta's `log`."""
        fit_counters = set()
        for node in self.nodes():
            if node["nodeName"] == "MapInArrow" and "fitted#" in node["simpleString"]:
                fit_counters |= {metric["accumulatorId"] for metric in node["metrics"]}
        descriptions = {}
        for event in self.of_kind("StageSubmitted"):
            properties = event.get("Properties", {})
            descriptions[event["Stage Info"]["Stage ID"]] = properties.get("spark.job.description", "")

        rows = []
        for event in self.of_kind("StageCompleted"):
            stage = event["Stage Info"]
            counters = {counter["ID"] for counter in stage["Accumulables"]}
            picks_files = descriptions[stage["Stage ID"]].startswith("Delta:")
            row = {
                "start": stage["Submission Time"] / 1000,
                "end": stage["Completion Time"] / 1000,
                "fits": bool(counters & fit_counters),
                "log": picks_files or "recordDeltaOperation" in stage["Stage Name"],
            }
            rows.append(row)
        return pd.DataFrame(rows)

    def reading(self) -> dict[str, float]:
        """The Spark jobs, and the data files that all their scans opened."""
        names = {}
        for node in self.nodes():
            is_scan = node["nodeName"].startswith("Scan parquet")
            if is_scan and "DeltaLogFileIndex" not in node["metadata"]["Location"]:
                names |= {metric["accumulatorId"]: metric["name"] for metric in node["metrics"]}
        latest = {}
        for event in self.of_kind("DriverAccumUpdates"):
            latest.update(event["accumUpdates"])

        def total(name: str) -> float:
            return sum(value for counter, value in latest.items() if names.get(counter) == name)

        return {
            "Spark jobs": len(self.of_kind("JobStart")),
            "files read": total("number of files read"),
            "MB read": total("size of files read") / 2**20,
        }


def split(cost: Cost, run: pd.Series, stages: pd.DataFrame) -> dict[str, float]:
    """Parts that add up to the wall time. Each instant between the run's start and its writing goes to one of four.

    The `model` runs in the stages that fit groups. `Delta's log` counts only while its stages run alone. Every other
    stage is `reading`, joining and shuffling. While no stage runs, the `driver` is planning, or learning what groups
    share; the run's steps tell which.
    """
    began = run.started_at.timestamp()
    writing = run.finished_at.timestamp() - json.loads(run.step_seconds)[WRITING]
    instants = np.linspace(began, writing, 5000)[:, None]

    def seconds_in(some: pd.DataFrame) -> float:
        """For how long at least one of these stages ran."""
        running = (some.start.to_numpy() <= instants) & (instants < some.end.to_numpy())  # Instants by stages.
        return running.any(axis=1).mean() * (writing - began)

    in_any = seconds_in(stages)
    in_data = seconds_in(stages[~stages.log])
    in_model = seconds_in(stages[stages.fits])
    return {
        "start-up": began - cost.started,
        "Delta's log": in_any - in_data,
        "reading": in_data - in_model,
        "model": in_model,
        "driver": writing - began - in_any,
        "writing": cost.started + cost.wall - writing,
    }
