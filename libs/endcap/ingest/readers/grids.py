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
"""White space, and the marks that nobody sees: DOS's end of file, a zero-width space and a byte order mark."""
_LONGEST_NAME = 200
"""A row of values is tried as the header too, and one of its cells may be a whole polygon."""

Line = tuple[int, list[str]]
"""A row's place in its file, and its cells."""


@dataclass(frozen=True)
class Header:
    """A row that may be the header, and its line."""

    names: tuple[str, ...] = ()
    place: int = 0
    known: int = 0
    """How many of the table's columns it names, and of those that they are derived from."""

    @property
    def merit(self) -> tuple[int, int]:
        """Greater for the likelier header: first by its known names, and then by its filled cells."""
        # pandas leaves the first name empty, which must not make a row of values the fuller one.
        filled = [name for name in self.names[1:] if name]
        return self.known, len(filled)


def header_among(lines: Iterable[Line], table: Table, hints: Hints) -> Header:
    """The first row that names most of the table's columns; of equals, the fullest. Empty rows give one of no names."""
    candidates = []
    for place, cells in lines:
        names = _stripped(cells)
        if not names:
            continue
        short = [name[:_LONGEST_NAME] for name in names]
        found = positions(short, table, hints)
        read_by_sql = mentioned(short, hints)
        candidates.append(Header(names, place, known=len(found) + len(read_by_sql)))
    return max(candidates, key=lambda header: header.merit, default=Header())


def _stripped(cells: Sequence[str]) -> tuple[str, ...]:
    """The cells without padding, up to the last that holds anything."""
    texts = [text.strip(_PADDING) for text in cells]
    while texts and not texts[-1]:
        texts.pop()
    return tuple(texts)


def composed(text: str) -> str:
    """Text that looks the same becomes the same: accents join their letters, and no-break spaces become spaces."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", text).replace("\u00a0", " ")


def is_padded(text: str) -> bool:
    """Whether any cell of an unquoted text could need trimming."""
    return any(character in text for character in _PADDING.replace("\n", ""))


def trimmed(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim(cells, _PADDING)


def schema(width: int) -> pa.Schema:
    """That of `Raw` rows with so many cells of text."""
    types = {cell(position): pa.string() for position in range(width)}
    types[FILE] = pa.int32()
    types[PLACE] = pa.int64()
    types[FLAW] = pa.string()
    return pa.schema(types)


def of_columns(number: int, cells: Sequence[pa.Array], places: pa.Array, flaws: pa.Array | None) -> pa.RecordBatch:
    """`Raw` rows of the file with this `number`, from an array for each column."""
    count = len(places)
    files = pa.repeat(pa.scalar(number, pa.int32()), count)
    if flaws is None:
        flaws = pa.nulls(count, pa.string())
    columns = [*cells, files, places, flaws]
    return pa.record_batch(columns, schema=schema(len(cells)))


def of_lines(
    number: int, width: int, lines: Sequence[Line], flaws: Sequence[str | None] | None = None
) -> pa.RecordBatch:
    """`Raw` rows of the file with this `number`, from lines that are cut or filled up to one width."""
    columns = []
    for position in range(width):
        texts = [cells[position] if position < len(cells) else "" for _, cells in lines]
        columns.append(trimmed(pa.array(texts, pa.string())))
    places = pa.array([place for place, _ in lines], pa.int64())
    flaw_column = pa.array(flaws, pa.string()) if flaws else None
    return of_columns(number, columns, places, flaw_column)


def body(rows: pa.RecordBatch, header: Sequence[str]) -> pa.RecordBatch:
    """Without the empty rows, and without the header, which exports that were joined end to end repeat."""
    empty_row = [""] * len(header)
    return _without(_without(rows, header), empty_row)


def _without(rows: pa.RecordBatch, unwanted: Sequence[str]) -> pa.RecordBatch:
    """Without the rows that have just these cells. A flawed one stays, to be reported."""
    first_matches = pc.equal(rows[0], unwanted[0])
    if not pc.any(first_matches).as_py():  # Spares most batches the dearer comparison.
        return rows
    cells_match = (pc.equal(rows[position], text) for position, text in enumerate(unwanted))
    differs = pc.invert(reduce(pc.and_, cells_match))
    is_flawed = rows[FLAW].is_valid()
    return rows.filter(pc.or_(differs, is_flawed))


def uploaded(warehouse: Warehouse, rows: pa.RecordBatch) -> DataFrame:
    """The rows of a file that the driver has read whole, as a frame."""
    return workers.uploaded(warehouse, pa.Table.from_batches([rows]))
