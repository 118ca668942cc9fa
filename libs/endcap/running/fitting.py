"""What a worker does with the groups of one call: fit them, and set aside those that fail."""

import hashlib
import traceback
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from endcap.errors import EndcapError
from endcap.lake.contract import Table
from endcap.running.record import PROBLEMS

Results = Mapping[str, pd.DataFrame]
"""What a fit returns: rows by their table's name."""
Key = tuple[Any, ...]
"""A group's values in the grouping columns."""

COUNTS = ("fitted", "refused", "crashed")
"""A group has an answer, or has none because of its data, or has met a bug."""


def seed_of(*key: object) -> int:
    """A seed that depends on the key alone, in every process."""
    text = repr(tuple(map(str, key)))
    digest = hashlib.blake2s(text.encode(), digest_size=4).digest()
    return int.from_bytes(digest)


@dataclass(frozen=True)
class Group:
    """One group's rows, or those of many groups that are fitted together."""

    key: Key
    """The values of the grouping columns; empty where many groups come together."""
    tables: Mapping[str, pa.Table]
    """The rows of each input, by its name."""

    def __getitem__(self, name: str) -> pd.DataFrame:
        """An input's rows as a new pandas frame, with dates as datetime64."""
        return self.tables[name].to_pandas(date_as_object=False, use_threads=False)

    def coded(self, name: str) -> pd.DataFrame:
        """The same with text as categoricals, in no stated order: far smaller and faster where ids repeat."""
        return self.tables[name].to_pandas(date_as_object=False, strings_to_categorical=True, use_threads=False)

    @property
    def seed(self) -> int:
        return seed_of(*self.key)


@dataclass(frozen=True)
class Outcome:
    """What came of some groups."""

    counts: Mapping[str, int]
    """How many groups, by one of `COUNTS`."""
    tables: Mapping[str, pa.Table]
    """Their rows of each output, by its name."""


@dataclass(frozen=True)
class Fitting:
    """All that a worker must know to fit groups. `fit_groups` explains the fields."""

    fit: Callable[[Group], Results]
    by: list[str]
    outputs: Sequence[Table]
    together: bool
    ordered: bool
    schemas: Mapping[str, pa.Schema]
    """Of the inputs, in their order. The first input says which groups there are."""

    def outcomes(self, rows: Mapping[str, list[pa.RecordBatch]]) -> Iterator[Outcome]:
        """Fit the groups of one call, from each input's rows."""
        tables = {}
        for name, schema in self.schemas.items():
            table = _joined(rows.get(name, []), schema)
            tables[name] = _sorted(table) if self.ordered else table
        first = next(iter(tables.values()))
        if not len(first):
            return

        if self.together:
            try:
                results = self._typed(self.fit(Group((), tables)))
            except Exception:  # The halving below finds the groups that are to blame.
                pass
            else:
                keys = first.group_by(self.by, use_threads=False).aggregate([])
                yield Outcome({"fitted": len(keys)}, results)
                return
        # Taking rows from a table of many chunks would join them anew for each group.
        tables = {name: table.combine_chunks() for name, table in tables.items()}
        yield from self._group_by_group(tables)

    def _group_by_group(self, tables: Mapping[str, pa.Table]) -> Iterator[Outcome]:
        """Fit each group alone or, where they go together, halve the lot until the failing groups stand alone."""
        members = {name: _members(table, self.by) for name, table in tables.items()}
        keys = list(next(iter(members.values())))
        no_rows = np.empty(0, np.int64)

        def rows_of(some: list[Key]) -> Group:
            theirs = {}
            for name, table in tables.items():
                numbers = np.concatenate([members[name].get(key, no_rows) for key in some])
                theirs[name] = table.take(np.sort(numbers))
            return Group(() if self.together else some[0], theirs)

        def attempt(some: list[Key]) -> Iterator[Outcome]:
            try:
                results = self._typed(self.fit(rows_of(some)))
            except Exception as error:
                if len(some) == 1:
                    yield self._failure(some[0], error)
                    return
            else:
                yield Outcome({"fitted": len(some)}, results)
                return
            half = len(some) // 2
            yield from attempt(some[:half])
            yield from attempt(some[half:])

        if self.together:
            yield from attempt(keys)
        else:
            for key in keys:
                yield from attempt([key])

    def _failure(self, key: Key, error: Exception) -> Outcome:
        """A row of `problems` for the group. An error that Endcap did not raise on purpose is a bug, with a trace."""
        is_bug = not isinstance(error, EndcapError)
        named = [f"{name} {value}" for name, value in zip(self.by, key, strict=True)]
        problem = {
            "subject": ", ".join(named),
            "cause": f"{type(error).__name__}: {error}" if is_bug else str(error),
            "trace": "".join(traceback.format_exception(error)) if is_bug else None,
        }
        verdict = "crashed" if is_bug else "refused"
        tables = self._typed({PROBLEMS.name: pd.DataFrame([problem])})
        return Outcome({verdict: 1}, tables)

    def _typed(self, results: Results) -> dict[str, pa.Table]:
        """The frames that have rows, each in the types of its table's contract."""
        contracts = {table.name: table for table in self.outputs}
        typed = {}
        for name, frame in results.items():
            if len(frame):
                typed[name] = contracts[name].to_arrow(frame)
        return typed


def _joined(batches: list[pa.RecordBatch], schema: pa.Schema) -> pa.Table:
    """In the stated types, since each engine has its own kinds of Arrow text."""
    return pa.Table.from_batches([batch.cast(schema) for batch in batches], schema)


def _sorted(table: pa.Table) -> pa.Table:
    """By every column that Arrow can sort, so that a fit does not depend on the order in which rows arrive."""
    order = [(field.name, "ascending") for field in table.schema if not pa.types.is_nested(field.type)]
    return table.combine_chunks().sort_by(order)


def _members(table: pa.Table, by: list[str]) -> dict[Key, np.ndarray]:
    """The row numbers of each key."""
    row_numbers = pa.array(np.arange(len(table)))
    numbered = table.select(by).append_column("_row", row_numbers)
    groups = numbered.group_by(by, use_threads=False).aggregate([("_row", "list")])

    key_columns = [groups[name].to_pylist() for name in by]
    keys = zip(*key_columns, strict=True)
    numbers = [rows.values.to_numpy() for rows in groups["_row_list"]]
    return dict(zip(keys, numbers, strict=True))
