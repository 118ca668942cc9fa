"""A table's contract. Ingest, checks, Delta's comments, `endcap tables` and the reference page all come from it."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd
    import pyarrow as pa
    from pyspark.sql import DataFrame

# A run's day, and every date of an input, lies between these.
EARLIEST_DAY = date(1900, 1, 1)
LATEST_DAY = date(2200, 12, 31)

_ARROW_NAMES = {"int": "int32", "bigint": "int64", "date": "date32", "boolean": "bool"}
"""The types that Arrow calls otherwise than Spark."""


@dataclass(frozen=True)
class Rule:
    """What every row must meet. A condition that comes out as null is met."""

    condition: str
    """Spark SQL over the table's typed columns."""
    cure: str
    """Completes the sentence "It ...", said of the column."""
    choices: tuple[str, ...] = ()
    """The only values allowed, if there are few. They may be written in any case, and with spaces."""


@dataclass(frozen=True)
class Column:
    """One column of a contract."""

    name: str
    type: str
    """Spark's name: string, boolean, int, bigint, float, double, binary, date, timestamp, timestamp_ntz, array<...>."""
    comment: str
    """What a value means, and in which unit. Users read it in Delta and in the reference."""
    key: bool = False
    """The key's columns together tell one row from another."""
    optional: bool = False
    """May be absent or empty."""
    rule: Rule | None = None
    outcome_of: str | None = None
    """The date column that says when this value became known. A run as of an earlier day sees it as empty."""


class Table:
    """A named list of columns.

    `day` names the column that dates a fact: a run reads no row dated after its own day. Plans have none.
    `repeats` says that rows may share a key, and that a merge replaces them together.
    """

    def __init__(self, name: str, comment: str, *columns: Column, day: str | None = None, repeats: bool = False):
        self.name = name
        self.comment = comment
        self.columns = columns
        self.day = day
        self.repeats = repeats

    def __repr__(self) -> str:
        return f"Table({self.name!r})"

    def __getitem__(self, name: str) -> Column:
        return {column.name: column for column in self.columns}[name]

    @property
    def names(self) -> list[str]:
        return [column.name for column in self.columns]

    @property
    def key(self) -> list[str]:
        return [column.name for column in self.columns if column.key]

    @property
    def timeline(self) -> str | None:
        """The column by which stored rows are kept together: the facts' day, or else the day in the key."""
        if self.day:
            return self.day
        for column in self.columns:
            if column.key and column.type == "date":
                return column.name
        return None

    @property
    def ddl(self) -> str:
        """The columns and their types, as Spark takes a schema in text."""
        return ", ".join(f"`{column.name}` {column.type}" for column in self.columns)

    def described(self) -> list[dict[str, str]]:
        """A row of words per column, for `endcap tables` and the reference page."""
        return [_described(column) for column in self.columns]

    @property
    def arrow_schema(self) -> pa.Schema:
        """Each field carries its column's comment."""
        import pyarrow as pa

        fields = []
        for column in self.columns:
            metadata = {"comment": column.comment}
            fields.append(pa.field(column.name, _arrow_type(column.type), metadata=metadata))
        return pa.schema(fields)

    def to_arrow(self, frame: pd.DataFrame) -> pa.Table:
        """A pandas frame in this table's types. NaN becomes null, and so does an optional column that is absent."""
        import pyarrow as pa

        arrays = []
        for column in self.columns:
            arrow_type = _arrow_type(column.type)
            is_left_out = column.optional and column.name not in frame
            if frame.empty or is_left_out:
                arrays.append(pa.nulls(len(frame), arrow_type))
            else:
                values = pa.array(frame[column.name], from_pandas=True)
                arrays.append(values.cast(arrow_type))
        return pa.table(arrays, schema=self.arrow_schema)

    def completed(self, stored: DataFrame) -> DataFrame:
        """Rows that an earlier version stored, with nulls in the columns that have been added since."""
        from pyspark.sql import functions as F

        present = stored.columns
        added = []
        for column in self.columns:
            if column.name not in present:
                null = F.lit(None).cast(column.type)
                added.append(null.alias(column.name))
        return stored.select("*", *added)

    def select(self, frame: DataFrame, *, comments: bool = False) -> DataFrame:
        """A Spark frame in this table's columns and types. An optional column may be absent."""
        from pyspark.sql import functions as F

        present = frame.columns
        values = []
        for column in self.columns:
            is_left_out = column.optional and column.name not in present
            value = F.lit(None) if is_left_out else F.col(column.name)
            value = value.cast(column.type)
            if comments:
                values.append(value.alias(column.name, metadata={"comment": column.comment}))
            else:
                values.append(value.alias(column.name))
        return frame.select(values)


def _described(column: Column) -> dict[str, str]:
    roles = []
    if column.key:
        roles.append("key")
    if column.optional:
        roles.append("optional")
    meaning = column.comment
    if column.rule:
        meaning += f". It {column.rule.cure}"
    return {
        "column": column.name,
        "type": column.type,
        "role": ", ".join(roles),
        "meaning": meaning,
    }


def _arrow_type(name: str) -> pa.DataType:
    """Arrow's type for one of Spark's names."""
    import pyarrow as pa

    if name.startswith("array<"):
        element = name.removeprefix("array<").removesuffix(">")
        return pa.list_(_arrow_type(element))
    if name.startswith("timestamp"):
        return pa.timestamp("us", "UTC" if name == "timestamp" else None)
    return pa.type_for_alias(_ARROW_NAMES.get(name, name))
