"""Rows of text cells, as text files and worksheets have them: finding the header, and handing the rest to Spark."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from endcap.lake.contract import Table
from endcap.lake.raw import FILE, FLAW, PLACE, Hints, cell, positions

HEAD_ROWS = 100
"""The header is looked for among so many rows."""

_PADDING = " \t\r\n\x00\x1a\u00a0\u200b\u3000\ufeff"
_UNIT_SEPARATOR = "\x1f"

Line = tuple[int, Sequence[str]]
"""A row's place in its file, and its cells."""


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...] = ()
    place: int = 0
    known: int = 0
    """How many of the table's columns it names."""

    @property
    def merit(self) -> tuple[int, int]:
        return self.known, sum(map(bool, self.names))


def header_among(lines: Iterable[Line], table: Table, hints: Hints) -> Header:
    """The first row that names most of the table's columns; of equals, the fullest."""

    def as_header(line: Line) -> Header:
        names = stripped(line[1])
        return Header(names, line[0], len(positions([name[:200] for name in names], table, hints)))

    return max(map(as_header, lines), key=lambda header: header.merit, default=Header())


def stripped(cells: Sequence[str]) -> tuple[str, ...]:
    """The cells without padding, up to the last that holds anything."""
    texts = [text.strip(_PADDING) for text in cells]
    while texts and not texts[-1]:
        texts.pop()
    return tuple(texts)


def uploaded(spark: SparkSession, width: int, files: Mapping[int, Sequence[Line]]) -> DataFrame:
    """Rows that the driver has read, by their file's number, as a frame of `width` cells."""
    lines = [line for rows in files.values() for line in rows]
    columns = {
        cell(at): pa.array([cells[at] if at < len(cells) else None for _, cells in lines], pa.string())
        for at in range(width)
    }
    columns[FILE] = pa.array([number for number, rows in files.items() for _ in rows], pa.int32())
    columns[PLACE] = pa.array([place for place, _ in lines], pa.int64())
    columns[FLAW] = pa.nulls(len(lines), pa.string())
    rows = pa.table(columns)
    # In one partition, no check needs a shuffle.
    return spark.createDataFrame(rows, from_arrow_schema(rows.schema)).coalesce(1)


def body(frame: DataFrame, width: int, skipped: Iterable[Sequence[str]]) -> DataFrame:
    """The rows without padding, less the empty ones and those that read like one of `skipped`.

    A file that is read in parallel has no first lines to skip, and exports joined end to end repeat their header.
    """
    trimmed = {cell(at): F.btrim(cell(at), F.lit(_PADDING)) for at in range(width)}
    texts = [F.coalesce(text, F.lit("")) for text in trimmed.values()]
    unwanted = {(*stripped(cells), *[""] * width)[:width] for cells in (*skipped, ())}
    alike = F.concat_ws(_UNIT_SEPARATOR, *texts).isin(*map(_UNIT_SEPARATOR.join, unwanted))
    begins_alike = texts[0].isin(*{cells[0] for cells in unwanted})  # Spares most rows the dearer comparison.
    return frame.where(~(begins_alike & alike) | F.col(FLAW).isNotNull()).withColumns(trimmed)
