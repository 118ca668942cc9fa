"""A case on disk, and the loop in which a peer works through it."""

import math
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from multiprocessing import get_context
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import pyarrow.parquet as pq

from endcap.demo.case import Case

Item = TypeVar("Item")
Result = TypeVar("Result")

_inherited: list[Callable[[], Any]] = []
"""The calls that a forked process finds here."""


def write_tables(folder: Path, tables: Mapping[str, pd.DataFrame]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, table in tables.items():
        table.to_parquet(folder / f"{name}.parquet", index=False, coerce_timestamps="us")


def read_table(file: Path, **options: Any) -> pd.DataFrame:
    return pq.read_table(file, **options).to_pandas(date_as_object=False, coerce_temporal_nanoseconds=True)


@dataclass(frozen=True)
class StoredCase:
    """A folder with `inputs/` for ingest, `truth/` for the scorer, and the day `as_of`, which is written last."""

    folder: Path

    def write(self, case: Case) -> None:
        write_tables(self.folder / "inputs", case.inputs)
        write_tables(self.folder / "truth", case.truth)
        (self.folder / "as_of").write_text(str(case.as_of))

    def exists(self) -> bool:
        return (self.folder / "as_of").exists()

    @property
    def as_of(self) -> pd.Timestamp:
        return pd.Timestamp((self.folder / "as_of").read_text())

    def rows(self) -> dict[str, int]:
        """Each input table's number of rows, by its name."""
        files = sorted((self.folder / "inputs").iterdir())
        return {file.stem: pq.read_metadata(file).num_rows for file in files}

    def input(self, name: str, **options: Any) -> pd.DataFrame:
        return read_table(self.folder / "inputs" / f"{name}.parquet", **options)

    def truth(self, name: str, **options: Any) -> pd.DataFrame:
        return read_table(self.folder / "truth" / f"{name}.parquet", **options)


@dataclass
class Loop:
    """Shares a peer's groups among the cores and times them, so that a sample of groups can stand for them all."""

    limit: int | None = None
    """The user's limit on groups, in place of the peer's own."""
    cores: int = 1
    sampled: bool = False
    """Whether some groups were left out, so that only the answered ones may be scored."""
    note: str = ""
    """Printed under the figures: how the time was counted."""
    more_cpu: float = 0.0
    more_wall: float = 0.0
    """What to add to the peer's measured seconds."""

    def map(self, work: Callable[[Item], Result], groups: Sequence[Item], noun: str, most: int) -> list[Result]:
        """The work's result for each group, or for the first `most` of them."""
        some = groups[: self.limit or most]
        if len(some) < len(groups):
            self.sampled = True
            self.note = f"timed on {len(some):,} of {len(groups):,} {noun} and scaled; accuracy and memory are theirs"
        with self._counted(len(groups) / len(some)):
            return _on_cores(work, some, self.cores)

    def each_setting(self, work: Callable[[Item], Result], grid: Sequence[Item]) -> list[Result]:
        """Try every setting, and count the time of one."""
        with self._counted(1 / len(grid)):
            results = [work(setting) for setting in grid]
        if len(grid) > 1:
            choice = f"the best of {len(grid)} settings, chosen on the truth; the time is that of one"
            self.note = f"{choice}; {self.note}" if self.note else choice
        return results

    @contextmanager
    def _counted(self, times: float) -> Iterator[None]:
        """Count the block so many times, with what was added for the blocks inside it."""
        cpu = _cpu_seconds() + self.more_cpu
        wall = time.perf_counter() + self.more_wall
        yield
        self.more_cpu += (times - 1) * (_cpu_seconds() + self.more_cpu - cpu)
        self.more_wall += (times - 1) * (time.perf_counter() + self.more_wall - wall)


def _cpu_seconds() -> float:
    """Of this process and of its children that have ended."""
    return sum(os.times()[:4])


def _on_cores(work: Callable[[Item], Result], items: Sequence[Item], cores: int) -> list[Result]:
    """In forked processes, which is the cheapest way: they neither import the peer again nor copy its data."""
    if min(cores, len(items)) == 1:
        return [work(item) for item in items]
    _inherited[:] = [partial(work, item) for item in items]
    chunk_size = math.ceil(len(items) / (16 * cores))  # Many chunks a core, so that all end at about the same time.
    with ProcessPoolExecutor(cores, get_context("fork")) as pool:
        return list(pool.map(_call, range(len(items)), chunksize=chunk_size))


def _call(number: int) -> Any:
    return _inherited[number]()
