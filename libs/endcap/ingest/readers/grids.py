"""Rows of text cells, as text files and worksheets have them: finding the header, and tidying the rest."""

import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import reduce

import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import DataFrame

from endcap.ingest.readers import workers
from endcap.lake.contract import Table
from endcap.lake.derive import mentioned
from endcap.lake.raw import FILE, FLAW, PLACE, Hints, cell, positions
from endcap.lake.warehouse import Warehouse

HEAD_ROWS = 100
"""The header is looked for among so many rows."""

_PADDING = " \t\r\n\x00\x1a\u200b\u3000\ufeff"

Line = tuple[int, Sequence[str]]
"""A row's place in its file, and its cells."""


@dataclass(frozen=True)
class Header:
    names: tuple[str, ...] = ()
    place: int = 0
    known: int = 0
    """How many of the table's columns it names, and of those that they are derived from."""

    @property
    def merit(self) -> tuple[int, int]:
        # pandas leaves the first name empty, which must not make a row of values the fuller one.
        return self.known, sum(map(bool, self.names[1:]))


def header_among(lines: Iterable[Line], table: Table, hints: Hints) -> Header:
    """The first row that names most of the table's columns; of equals, the fullest."""

    def as_header(line: Line) -> Header:
        names = stripped(line[1])
        short = [name[:200] for name in names]
        return Header(names, line[0], len(positions(short, table, hints)) + len(mentioned(short, hints)))

    headers = (header for header in map(as_header, lines) if header.names)
    return max(headers, key=lambda header: header.merit, default=Header())


def stripped(cells: Sequence[str]) -> tuple[str, ...]:
    """The cells without padding, up to the last that holds anything."""
    texts = [text.strip(_PADDING) for text in cells]
    while texts and not texts[-1]:
        texts.pop()
    return tuple(texts)


def composed(text: str) -> str:
    """Text that looks the same becomes the same: accents join their letters, and no-break spaces become spaces."""
    return text if text.isascii() else unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def is_padded(text: str) -> bool:
    """Whether any cell of an unquoted text could need trimming."""
    return any(character in text for character in _PADDING.replace("\n", ""))


def trimmed(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim(cells, _PADDING)


def schema(width: int) -> pa.Schema:
    cells = [(cell(position), pa.string()) for position in range(width)]
    return pa.schema([*cells, (FILE, pa.int32()), (PLACE, pa.int64()), (FLAW, pa.string())])


def of_columns(number: int, cells: Sequence[pa.Array], places: pa.Array, flaws: pa.Array | None) -> pa.RecordBatch:
    files = pa.repeat(pa.scalar(number, pa.int32()), len(places))
    flaws = pa.nulls(len(places), pa.string()) if flaws is None else flaws
    return pa.record_batch([*cells, files, places, flaws], schema=schema(len(cells)))


def of_lines(
    number: int, width: int, lines: Sequence[Line], flaws: Sequence[str | None] | None = None
) -> pa.RecordBatch:
    columns = [
        trimmed(pa.array([cells[position] if position < len(cells) else "" for _, cells in lines], pa.string()))
        for position in range(width)
    ]
    places = pa.array([place for place, _ in lines], pa.int64())
    return of_columns(number, columns, places, pa.array(flaws, pa.string()) if flaws else None)


def body(rows: pa.RecordBatch, header: Sequence[str]) -> pa.RecordBatch:
    """Without the empty rows, and without the header, which exports that were joined end to end repeat."""
    for unwanted in (header, [""] * len(header)):
        if pc.any(pc.equal(rows[0], unwanted[0])).as_py():  # Spares most batches the dearer comparison.
            alike = reduce(pc.and_, (pc.equal(rows[position], text) for position, text in enumerate(unwanted)))
            rows = rows.filter(pc.or_(pc.invert(alike), rows[FLAW].is_valid()))
    return rows


def uploaded(warehouse: Warehouse, width: int, batches: Iterable[pa.RecordBatch]) -> DataFrame:
    return workers.uploaded(warehouse, pa.Table.from_batches(batches, schema(width)))
