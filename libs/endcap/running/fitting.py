"""What a worker does with the groups of one call: fit them, and set aside those that fail."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from pyspark.sql.pandas.types import to_arrow_schema
from pyspark.sql.types import StructType

from endcap.errors import EndcapError
from endcap.lake.contract import Table
from endcap.running import parcels
from endcap.running.record import PROBLEMS

Results = Mapping[str, pd.DataFrame]

_CHUNK_ROWS = 5_000
_HELD_ROWS = 100_000


def seed_of(*key: object) -> int:
    """A seed that depends on the key alone, in every process."""
    return int.from_bytes(hashlib.blake2s(repr(tuple(map(str, key))).encode(), digest_size=4).digest())


@dataclass(frozen=True)
class Group:
    """One group's rows, or those of many groups that are fitted together."""

    key: tuple[Any, ...]
    """The values of the grouping columns; empty where many groups come together."""
    tables: Mapping[str, pa.Table]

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
class Fitting:
    fit: Callable[[Group], Results]
    by: list[str]
    outputs: Sequence[Table]
    together: bool
    ordered: bool

    @property
    def schema(self) -> pa.Schema:
        """A row of the result holds a chunk of one output's rows, or a count of the groups that were fitted."""
        chunks = [(t.name, pa.list_(pa.struct([(f.name, f.type) for f in t.arrow_schema]))) for t in self.outputs]
        return pa.schema([("groups_fitted", pa.int64()), *chunks])

    def work(
        self, schemas: Mapping[str, StructType], call_bytes: int, batches: Iterable[pa.RecordBatch]
    ) -> Iterator[pa.RecordBatch]:
        arrow_schemas = {name: to_arrow_schema(schema) for name, schema in schemas.items()}
        held: dict[str, list[pa.Table]] = defaultdict(list)
        fitted = rows = 0
        for tables in parcels.unpack(batches, arrow_schemas, call_bytes):
            for succeeded, results in self._fit_call(tables):
                fitted += succeeded
                for name, table in results.items():
                    held[name].append(table)
                    rows += len(table)
                if rows >= _HELD_ROWS:
                    yield from self._chunks(held)
                    held, rows = defaultdict(list), 0
        yield from self._chunks(held)
        yield self._row("groups_fitted", pa.array([fitted], pa.int64()))

    def _fit_call(self, tables: dict[str, pa.Table]) -> Iterator[tuple[bool, dict[str, pa.Table]]]:
        if not len(next(iter(tables.values()))):
            return
        if self.ordered:
            tables = {name: _sorted(table) for name, table in tables.items()}
        if self.together:
            try:
                results = self._typed(self.fit(Group((), tables)))
            except Exception:  # The halving below finds the groups that are to blame.
                pass
            else:
                yield True, results
                return
        members = {name: _members(table, self.by) for name, table in tables.items()}
        keys = list(next(iter(members.values())))

        def attempt(some: list[tuple[Any, ...]]) -> Iterator[tuple[bool, dict[str, pa.Table]]]:
            nobody = np.empty(0, np.int64)
            rows = {name: np.concatenate([members[name].get(key, nobody) for key in some]) for name in tables}
            theirs = {name: table.take(np.sort(rows[name])) for name, table in tables.items()}
            try:
                yield True, self._typed(self.fit(Group(() if self.together else some[0], theirs)))
            except Exception as error:
                if len(some) == 1:
                    yield False, self._typed({PROBLEMS.name: self._problem(some[0], error)})
                else:
                    yield from attempt(some[: len(some) // 2])
                    yield from attempt(some[len(some) // 2 :])

        tables = {name: table.combine_chunks() for name, table in tables.items()}
        for some in [keys] if self.together else ([key] for key in keys):
            yield from attempt(some)

    def _problem(self, key: tuple[Any, ...], error: Exception) -> pd.DataFrame:
        subject = ", ".join(f"{name} {value}" for name, value in zip(self.by, key, strict=True))
        cause = str(error) if isinstance(error, EndcapError) else f"{type(error).__name__}: {error}"
        return pd.DataFrame({"subject": [subject], "cause": [cause]})

    def _typed(self, results: Results) -> dict[str, pa.Table]:
        contracts = {table.name: table for table in self.outputs}
        return {name: contracts[name].to_arrow(frame) for name, frame in results.items() if len(frame)}

    def _chunks(self, held: Mapping[str, list[pa.Table]]) -> Iterator[pa.RecordBatch]:
        for name, tables in held.items():
            kind = self.schema.field(name).type
            for batch in pa.concat_tables(tables).combine_chunks().to_batches(_CHUNK_ROWS):
                rows = pa.StructArray.from_arrays(batch.columns, fields=list(kind.value_type))
                yield self._row(name, pa.ListArray.from_arrays([0, len(rows)], rows, kind))

    def _row(self, name: str, value: pa.Array) -> pa.RecordBatch:
        schema = self.schema
        return pa.record_batch([value if f.name == name else pa.nulls(1, f.type) for f in schema], schema=schema)


def _sorted(table: pa.Table) -> pa.Table:
    order = [(field.name, "ascending") for field in table.schema if not pa.types.is_nested(field.type)]
    return table.combine_chunks().sort_by(order)


def _members(table: pa.Table, by: list[str]) -> dict[tuple[Any, ...], np.ndarray]:
    """The row numbers of each key."""
    numbered = table.select(by).append_column("_row", pa.array(np.arange(len(table))))
    groups = numbered.group_by(by, use_threads=False).aggregate([("_row", "list")])
    keys = zip(*(groups[name].to_pylist() for name in by), strict=True)
    return {key: rows.values.to_numpy() for key, rows in zip(keys, groups["_row_list"], strict=True)}
