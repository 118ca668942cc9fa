"""CSV and TSV files as cells of text.

The driver looks at each file's first lines for its dialect. Then a worker decodes the file block by block, has
`splitting` cut each block into cells, and brings every row to the header's width.
"""

import codecs
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial, reduce
from typing import IO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from endcap.errors import EndcapError
from endcap.ingest.files import File, reading
from endcap.ingest.options import Options
from endcap.ingest.readers import grids, workers
from endcap.ingest.readers.splitting import (
    LONGEST_ROW,
    Unreadable,
    split,
    with_closed_quotes,
    without_spaces_around_quotes,
)
from endcap.lake.contract import Table
from endcap.lake.raw import Raw
from endcap.lake.warehouse import Warehouse

BLOCK = 2**20
"""Characters that are split at once."""

_HEAD_BYTES = 2**18
"""The separator and the header are looked for in so many."""
_UNDECODED = re.compile("[\udc80-\udcff]")
"""Python's stand-ins for bytes that the encoding does not have."""
_UTF16_PROBE = 20
_UTF16_ZEROS = 5
"""UTF-16 pairs each Latin letter with a zero, which is valid UTF-8. More than so many in the probe give it away."""
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_NOT_DECODED = "name the file's encoding, as in --encoding cp1252 (Excel's CSV) or --encoding utf-16"
_CUT_SHORT = "must not be cut short; export the file again or, if its last line is whole, end that with a line break"


@dataclass(frozen=True)
class _Dialect:
    """How a file is written. Files that agree in all this are read as one."""

    separator: str
    header: tuple[str, ...]
    place: int
    """The header's line."""
    codec: str

    @property
    def notes(self) -> list[str]:
        """For the user, unless the file is plain CSV."""
        if self.separator == "," and self.place == 1:
            return []
        return [f"{_SEPARATORS[self.separator]} between cells, the header in line {self.place}"]


def read(warehouse: Warehouse, files: Mapping[int, File], table: Table, options: Options) -> Iterator[Raw]:
    """One frame for all files of one layout, so that a year of daily exports is one scan."""
    alike: dict[_Dialect, dict[int, File]] = defaultdict(dict)
    for number, file in files.items():
        dialect = _dialect(warehouse, file, table, options)
        alike[dialect][number] = file
    for dialect, group in alike.items():
        reader = partial(_rows, dialect)
        schema = grids.schema(len(dialect.header))
        yield Raw(
            frame=workers.streamed(warehouse, group, reader, schema, "text"),
            header=dialect.header,
            origins={number: file.label for number, file in group.items()},
            unit="line",
            written=True,
            decimal="point" if dialect.separator == "," else None,
            notes=dialect.notes,
        )


def _dialect(warehouse: Warehouse, file: File, table: Table, options: Options) -> _Dialect:
    """The separator is the one under which a row names the table's columns, so no title or decimal comma misleads."""
    text = _first_lines(warehouse, file, options.codec)
    if not text.strip():
        raise file.refusal_as_empty()

    hints = options.hints(table)
    headers = {}
    for separator in _SEPARATORS:
        if separator == "," or separator in text:  # A file of one column has none, and counts as commas.
            lines = _lines(text, separator)
            headers[separator] = grids.header_among(lines, table, hints)
    best = max(headers, key=lambda separator: headers[separator].merit)
    header = headers[best]
    if not header.names:
        raise file.refusal_as_empty()
    return _Dialect(
        separator=best,
        header=header.names,
        place=header.place,
        codec=options.codec,
    )


def _first_lines(warehouse: Warehouse, file: File, codec: str) -> str:
    """Those among which the header is looked for. Bytes that the encoding lacks are reported later, by their line."""
    with reading(file, "text"):
        first_bytes = workers.head(warehouse, file, _HEAD_BYTES)
        head = codecs.decode(first_bytes, codec, errors="replace")
    if head[:_UTF16_PROBE].count("\0") > _UTF16_ZEROS:
        raise EndcapError(f"{file.label} is not {codec.upper()} text: {_NOT_DECODED}.")
    head = head.removeprefix("\ufeff")
    lines = io.StringIO(head, newline=None).readlines()  # Any system's line ends become the same.
    return grids.composed("".join(lines[: grids.HEAD_ROWS]))


def _lines(text: str, separator: str) -> list[grids.Line]:
    """The rows of a short text, of any widths, in their order."""
    text = without_spaces_around_quotes(text, separator)
    lines: list[grids.Line] = []
    for group in split(text, separator, width=1):
        places = (group.lines + 1).tolist()
        columns = [column.to_pylist() for column in group.columns]
        rows = [list(row) for row in zip(*columns, strict=True)]
        lines += zip(places, rows, strict=True)
    return sorted(lines)


def _rows(dialect: _Dialect, number: int, file: File, stream: IO[bytes]) -> Iterator[pa.RecordBatch]:
    """The rows below the header, each with its line. A short row has its last cells empty."""
    width = len(dialect.header)
    for first_line, block in _blocks(stream, dialect, file):
        groups = split(block, dialect.separator, width)
        last_line = max(group.lines.max(initial=0) for group in groups)
        is_padded = '"' in block or grids.is_padded(block)
        lacks_line_end = not block.endswith("\n")  # Only the file's last block can.
        for lines, cells in groups:
            if is_padded:
                cells = [grids.trimmed(column) for column in cells]
            flaws = None
            if len(cells) > width:
                cells, flaws = _narrowed(cells, dialect)
            elif len(cells) < width:
                if lacks_line_end:
                    flaws = _cut_short(cells, lines, last_line)
                empty = pa.repeat("", len(lines))
                cells = cells + [empty] * (width - len(cells))
            places = pa.array(lines + first_line)
            rows = grids.of_columns(number, cells, places, flaws)
            yield grids.body(rows, dialect.header)


def _cut_short(cells: list[pa.Array], lines: np.ndarray, last_line: int) -> pa.Array | None:
    """The flaws of rows with too few cells, in a file without a last line end. Only the very last row has one."""
    holds_anything = any(column[-1].as_py() for column in cells)
    if not holds_anything:
        return None
    flaws = [_CUT_SHORT if line == last_line else None for line in lines]
    return pa.array(flaws, pa.string())


def _narrowed(cells: list[pa.Array], dialect: _Dialect) -> tuple[list[pa.Array], pa.Array]:
    """Rows with too many cells in the header's width, and their flaws.

    Spare cells that are empty do no harm. Otherwise a separator inside a cell has pushed the others along, and the
    last cell takes all the rest, so that rejected_rows loses nothing.
    """
    last = len(dialect.header) - 1
    spare_cells = cells[last + 1 :]
    are_filled = (pc.not_equal(spare, "") for spare in spare_cells)
    is_spilled = reduce(pc.or_, are_filled)
    cure = f"must not have more cells than the header; put quotes around text with {_SEPARATORS[dialect.separator]}"
    no_flaw = pa.scalar(None, pa.string())
    flaws = pc.if_else(is_spilled, cure, no_flaw)
    the_rest = pc.binary_join_element_wise(*cells[last:], dialect.separator)
    last_cells = pc.if_else(is_spilled, the_rest, cells[last])
    return [*cells[:last], last_cells], flaws


def _blocks(stream: IO[bytes], dialect: _Dialect, file: File) -> Iterator[tuple[int, str]]:
    """Whole rows from the header on, each block with the number of its first line."""
    codec = "utf-8-sig" if dialect.codec == "utf-8" else dialect.codec  # That one drops a byte order mark.
    text = io.TextIOWrapper(stream, codec, errors="surrogateescape")
    for _title in range(dialect.place - 1):
        text.readline()
    line = dialect.place
    while True:
        try:
            block = _next_block(text, dialect)
        except Unreadable as fault:
            raise EndcapError(f"{file.label}, line {line + fault.lines_before} {fault}") from None
        if not block:
            return
        yield line, grids.composed(block)
        line += block.count("\n")


def _next_block(text: IO[str], dialect: _Dialect) -> str:
    """About BLOCK characters, up to the end of a row. At the file's end it is empty."""
    block = text.read(BLOCK) + text.readline(LONGEST_ROW)
    if len(block) >= LONGEST_ROW:
        start_of_last_line = block.rfind("\n") + 1
        raise Unreadable(block, start_of_last_line, f"is above {LONGEST_ROW >> 20} MB long.")
    if '"' in block:
        block = with_closed_quotes(block, dialect.separator, text)
    foreign = None if block.isascii() else _UNDECODED.search(block)
    if foreign:
        raise Unreadable(block, foreign.start(), f"is not {dialect.codec.upper()} text: {_NOT_DECODED}.")
    return block
