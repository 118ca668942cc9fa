"""CSV and TSV files as cells of text. Python decodes them, and Arrow's reader splits them, block by block."""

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
from pyarrow import csv

from endcap.errors import EndcapError
from endcap.ingest.files import File, reading
from endcap.ingest.options import Options
from endcap.ingest.readers import grids, workers
from endcap.lake.contract import Table
from endcap.lake.raw import Raw
from endcap.lake.warehouse import Warehouse

BLOCK = 2**20
"""Characters that are split at once."""
LONGEST_ROW = 2**27
"""In characters. A polygon is one cell."""

_HEAD_BYTES = 2**18
"""The separator and the header are looked for in so many."""
_UNDECODED = re.compile("[\udc80-\udcff]")
"""Python's stand-ins for bytes that the encoding does not have."""
_SEPARATORS = {",": "commas", ";": "semicolons", "\t": "tabs", "|": "bars"}
_NOT_DECODED = "name the file's encoding, as in --encoding cp1252 (Excel's CSV) or --encoding utf-16"
_OPEN_QUOTE = 'has a quote that does not close its cell. Inside quotes, write a quote as "".'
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
        if (self.separator, self.place) == (",", 1):
            return []
        return [f"{_SEPARATORS[self.separator]} between cells, the header in line {self.place}"]


def read(warehouse: Warehouse, files: Mapping[int, File], table: Table, options: Options) -> Iterator[Raw]:
    """One frame for all files of one layout, so that a year of daily exports is one scan."""
    alike: dict[_Dialect, dict[int, File]] = defaultdict(dict)
    for number, file in files.items():
        alike[_dialect(warehouse, file, table, options)][number] = file
    for dialect, group in alike.items():
        yield Raw(
            workers.streamed(warehouse, group, partial(_rows, dialect), grids.schema(len(dialect.header)), "text"),
            dialect.header,
            {number: file.label for number, file in group.items()},
            unit="line",
            written=True,
            decimal="point" if dialect.separator == "," else None,
            notes=dialect.notes,
        )


def _dialect(warehouse: Warehouse, file: File, table: Table, options: Options) -> _Dialect:
    """The separator is the one under which a row names the table's columns, so no title or decimal comma misleads."""
    text = _first_lines(warehouse, file, options.codec)
    hints = options.hints(table)
    empty = f"{file.label} is empty. Export it again."
    if not text.strip():
        raise EndcapError(empty)

    headers = {}
    for separator in _SEPARATORS:
        if separator == "," or separator in text:  # A file of one column has none, and counts as commas.
            headers[separator] = grids.header_among(_lines(text, separator), table, hints)
    best = max(headers, key=lambda separator: headers[separator].merit)
    header = headers[best]
    if not header.names:
        raise EndcapError(empty)
    return _Dialect(best, header.names, header.place, options.codec)


def _first_lines(warehouse: Warehouse, file: File, codec: str) -> str:
    with reading(file, "text"):
        head = codecs.decode(workers.head(warehouse, file, _HEAD_BYTES), codec, errors="replace")
    if head[:20].count("\0") > 5:  # UTF-16 pairs each Latin letter with a zero, and that is valid UTF-8.
        raise EndcapError(f"{file.label} is not {codec.upper()} text: {_NOT_DECODED}.")
    lines = io.StringIO(head.removeprefix("\ufeff"), newline=None).readlines()
    return grids.composed("".join(lines[: grids.HEAD_ROWS]))


def _lines(text: str, separator: str) -> list[grids.Line]:
    """The rows of a short text, of any widths, in their order."""
    unpadded = _quoted_cells(separator).sub(r"\1", text)
    lines: list[grids.Line] = []
    for places, columns in _split(unpadded, separator, 1):
        rows = zip(*(column.to_pylist() for column in columns), strict=True)
        lines += zip((places + 1).tolist(), rows, strict=True)
    return sorted(lines)


def _rows(dialect: _Dialect, number: int, file: File, stream: IO[bytes]) -> Iterator[pa.RecordBatch]:
    """The rows below the header, each with its line. A short row has its last cells empty."""
    width = len(dialect.header)
    for first_line, block in _blocks(stream, dialect, file):
        groups = _split(block, dialect.separator, width)
        last_place = max(places.max(initial=0) for places, _ in groups)
        is_padded = '"' in block or grids.is_padded(block)
        lacks_line_end = not block.endswith("\n")
        for places, given in groups:
            cells = [grids.trimmed(column) for column in given] if is_padded else given
            flaws = None
            if len(cells) > width:
                cells, flaws = _narrowed(cells, dialect)
            elif len(cells) < width:
                if lacks_line_end and any(column[-1].as_py() for column in cells):
                    flaws = pa.array([_CUT_SHORT if place == last_place else None for place in places], pa.string())
                cells = cells + [pa.repeat("", len(places))] * (width - len(cells))
            rows = grids.of_columns(number, cells, pa.array(places + first_line), flaws)
            yield grids.body(rows, dialect.header)


def _narrowed(cells: list[pa.Array], dialect: _Dialect) -> tuple[list[pa.Array], pa.Array]:
    """Rows with too many cells in the header's width, and their flaws.

    Spare cells that are empty do no harm. Otherwise a separator inside a cell has pushed the others along, and the
    last cell takes all the rest, so that rejected_rows loses nothing.
    """
    last = len(dialect.header) - 1
    is_spilled = reduce(pc.or_, (pc.not_equal(spare, "") for spare in cells[last + 1 :]))
    cure = f"must not have more cells than the header; put quotes around text with {_SEPARATORS[dialect.separator]}"
    flaws = pc.if_else(is_spilled, cure, pa.scalar(None, pa.string()))
    the_rest = pc.binary_join_element_wise(*cells[last:], dialect.separator)
    last_cells = pc.if_else(is_spilled, the_rest, cells[last])
    return [*cells[:last], last_cells], flaws


def _blocks(stream: IO[bytes], dialect: _Dialect, file: File) -> Iterator[tuple[int, str]]:
    """Whole rows from the header on, each block with the number of its first line."""
    codec = "utf-8-sig" if dialect.codec == "utf-8" else dialect.codec
    text = io.TextIOWrapper(stream, codec, errors="surrogateescape")
    for _title in range(dialect.place - 1):
        text.readline()
    line = dialect.place
    while block := text.read(BLOCK) + text.readline(LONGEST_ROW):
        try:
            if len(block) >= LONGEST_ROW:
                raise _Unreadable(block, block.rfind("\n") + 1, f"is above {LONGEST_ROW >> 20} MB long.")
            if '"' in block:
                block = _with_closed_quotes(block, dialect.separator, text)
            if not block.isascii() and (foreign := _UNDECODED.search(block)):
                raise _Unreadable(block, foreign.start(), f"is not {dialect.codec.upper()} text: {_NOT_DECODED}.")
        except _Unreadable as fault:
            raise EndcapError(f"{file.label}, line {line + fault.lines_before} {fault}") from None
        yield line, grids.composed(block)
        line += block.count("\n")


class _Unreadable(Exception):
    """A fault at a position in a block. Only the caller knows in which line of the file the block begins."""

    def __init__(self, block: str, position: int, cause: str):
        super().__init__(cause)
        self.lines_before = block.count("\n", 0, position)


def _quoted_cells(separator: str) -> re.Pattern[str]:
    """A cell that opens with a quote, and the spaces around it. The second group is its closing quote, if any."""
    return re.compile(rf'(?<![^{separator}\n]) *("(?:[^"]++|"")*+("?)) *')


def _with_closed_quotes(block: str, separator: str, rest: IO[str]) -> str:
    """The block up to the end of its last row, and without spaces around quoted cells, which Arrow would misread.

    Arrow also lets a quote that is left open swallow the rows after it, so that is refused here.
    """
    in_quotes = '"(?:[^"]|"")*"'
    unquoted = f' *(?:[^" {separator}\n][^{separator}\n]*)?'
    a_cell = f"(?:{in_quotes}|{unquoted})"
    as_bytes = pa.scalar(block.encode(errors="replace"))
    if pc.match_substring_regex(as_bytes, f"^(?:{a_cell}[{separator}\n])*{a_cell}$").as_py():
        return block  # Nearly every block is spared the slow search below.

    quoted = _quoted_cells(separator)
    start = 0
    while found := quoted.search(block, start):
        is_closed = bool(found[2])
        following = block[found.end() : found.end() + 1]
        if is_closed and following in (separator, "\n", ""):
            start = found.end()
        elif not is_closed and len(block) < LONGEST_ROW and (more := _up_to_a_quote(rest)):
            block += more  # The cell has line breaks, and the block ended inside it.
        else:
            raise _Unreadable(block, found.start(), _OPEN_QUOTE)
    return quoted.sub(r"\1", block)


def _up_to_a_quote(text: IO[str]) -> str:
    """The next lines, up to the first with a quote that is not doubled."""
    lines = io.StringIO()
    while lines.tell() < LONGEST_ROW and (line := text.readline(LONGEST_ROW)):
        lines.write(line)
        if '"' in line.replace('""', ""):
            break
    return lines.getvalue()


def _split(text: str, separator: str, width: int) -> list[tuple[np.ndarray, list[pa.Array]]]:
    """The rows in groups of one width each: their lines, counted from 0, and their columns.

    Arrow reads rows of one width only. So it hands back the others, and then reads those.
    """
    others: dict[int, list[csv.InvalidRow]] = defaultdict(list)

    def columns(text: str, width: int) -> list[pa.Array]:
        names = [str(position) for position in range(width)]
        data = text.encode()
        table = csv.read_csv(
            pa.py_buffer(data),
            csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 1),
            csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, ignore_empty_lines=False, invalid_row_handler=aside
            ),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()), check_utf8=False),
        )
        return [column.combine_chunks() if column.num_chunks != 1 else column.chunk(0) for column in table.columns]

    def aside(row: csv.InvalidRow) -> str:
        others[row.actual_columns].append(row)
        return "skip"

    usual = columns(text if text.endswith("\n") else f"{text}\n", width)
    groups = []
    unusual_rows: list[int] = []
    for other_width, handed_back in list(others.items()):
        numbers = [row.number - 1 for row in handed_back]
        their_text = "".join(f"{row.text}\n" for row in handed_back)
        groups.append((np.array(numbers), columns(their_text, other_width)))
        unusual_rows += numbers
    count = len(usual[0]) + len(unusual_rows)
    groups.append((np.delete(np.arange(count), unusual_rows), usual))

    # So far the rows are numbered. Those are their lines too, unless a quoted cell holds a line break.
    if '"' not in text or count == text.count("\n", 0, -1) + 1:
        return groups
    breaks = np.zeros(count, np.int64)  # [row]
    for rows, cells in groups:
        breaks[rows] = sum(pc.count_substring(column, "\n").to_numpy() for column in cells)
    lines = np.arange(count) + breaks.cumsum() - breaks
    return [(lines[rows], cells) for rows, cells in groups]
