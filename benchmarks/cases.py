"""A case on disk, and the loop in which a peer works through it."""

import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import pyarrow.parquet as pq

from endcap.demo.case import Case

Item = TypeVar("Item")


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
        return {file.stem: pq.read_metadata(file).num_rows for file in sorted((self.folder / "inputs").iterdir())}

    def input(self, name: str, **options: Any) -> pd.DataFrame:
        return read_table(self.folder / "inputs" / f"{name}.parquet", **options)

    def truth(self, name: str, **options: Any) -> pd.DataFrame:
        return read_table(self.folder / "truth" / f"{name}.parquet", **options)


@dataclass
class Loop:
    """Times a peer's loop, so that a sample of its groups can stand for them all."""

    limit: int | None = None
    """The user's limit on groups, in place of the peer's own."""
    sampled: bool = False
    note: str = ""
    more_cpu: float = 0.0
    more_wall: float = 0.0

    def over(self, groups: Sequence[Item], noun: str, most: int) -> Iterator[Item]:
        some = groups[: self.limit or most]
        if len(some) < len(groups):
            self.sampled = True
            self.note = f"timed on {len(some):,} of {len(groups):,} {noun} and scaled; accuracy and memory are theirs"
        return self._timed(some, len(groups))

    def settings(self, grid: Sequence[Item]) -> Iterator[Item]:
        """Try every setting, and count the time of one."""
        if len(grid) > 1:
            self.note = f"the best of {len(grid)} settings, chosen on the truth; the time is that of one"
        return self._timed(grid, 1)

    def _timed(self, items: Sequence[Item], stand_for: int) -> Iterator[Item]:
        cpu, wall = time.process_time(), time.perf_counter()
        yield from items
        more = stand_for / len(items) - 1
        self.more_cpu, self.more_wall = more * (time.process_time() - cpu), more * (time.perf_counter() - wall)
