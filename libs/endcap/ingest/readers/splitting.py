"""Splitting a block of CSV into cells with Arrow, and making up for two of Arrow's ways.

It reads rows of one width only, and it takes quotes on trust. Real exports have ragged rows and stray quotes.
"""

import io
import re
from collections import defaultdict
from typing import IO, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import csv

LONGEST_ROW = 2**27
"""In characters. A polygon is one cell."""

_OPEN_QUOTE = 'has a quote that does not close its cell. Inside quotes, write a quote as "".'


class SameWidth(NamedTuple):
    """Those rows of a text that have one number of cells."""

    lines: np.ndarray
    """[row]: the line in which it begins, counted from 0."""
    columns: list[pa.Array]
    """[column][row]"""


class Unreadable(Exception):
    """A fault at a position in a block. Only the caller knows in which line of the file the block begins."""

    def __init__(self, block: str, position: int, cause: str):
        super().__init__(cause)
        self.lines_before = block.count("\n", 0, position)


def split(text: str, separator: str, width: int) -> list[SameWidth]:
    """The rows in groups of one width each. Those of the expected `width` come last, even if there are none."""
    # Arrow hands back the rows of other widths, and then reads those, a width at a time.
    whole_lines = text if text.endswith("\n") else f"{text}\n"
    usual, others = _read(whole_lines, separator, width)
    groups = []
    unusual_rows: list[int] = []
    for other_width, handed_back in others.items():
        numbers = [row.number - 1 for row in handed_back]
        their_text = "".join(f"{row.text}\n" for row in handed_back)
        columns, _ = _read(their_text, separator, other_width)
        groups.append(SameWidth(np.array(numbers), columns))
        unusual_rows += numbers
    row_count = len(usual[0]) + len(unusual_rows)
    usual_rows = np.delete(np.arange(row_count), unusual_rows)
    groups.append(SameWidth(usual_rows, usual))

    # So far the rows are numbered. Those are their lines too, unless a quoted cell holds a line break.
    if '"' not in text or row_count == whole_lines.count("\n"):
        return groups
    return _numbered_by_line(groups, row_count)


def _read(text: str, separator: str, width: int) -> tuple[list[pa.Array], dict[int, list[csv.InvalidRow]]]:
    """The columns of the rows that have this width, and the other rows by their widths."""
    others: dict[int, list[csv.InvalidRow]] = defaultdict(list)

    def hand_back(row: csv.InvalidRow) -> str:
        others[row.actual_columns].append(row)
        return "skip"

    names = [str(position) for position in range(width)]
    data = text.encode()
    table = csv.read_csv(
        pa.py_buffer(data),
        csv.ReadOptions(
            column_names=names,
            use_threads=False,  # With threads, Arrow does not know the number of a row that it hands back.
            block_size=len(data) + 1,
        ),
        csv.ParseOptions(
            delimiter=separator,
            newlines_in_values=True,
            ignore_empty_lines=False,  # They count as lines.
            invalid_row_handler=hand_back,
        ),
        csv.ConvertOptions(
            column_types=dict.fromkeys(names, pa.string()),
            check_utf8=False,  # Python has just encoded it.
        ),
    )
    return [_in_one_piece(column) for column in table.columns], others


def _in_one_piece(column: pa.ChunkedArray) -> pa.Array:
    """Combining would copy even a single chunk."""
    return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def _numbered_by_line(groups: list[SameWidth], row_count: int) -> list[SameWidth]:
    """Each row moves down by the line breaks inside the cells of all rows before it."""
    breaks = np.zeros(row_count, np.int64)  # [row]
    for rows, columns in groups:
        for column in columns:
            breaks[rows] += pc.count_substring(column, "\n").to_numpy()
    breaks_before = breaks.cumsum() - breaks
    lines = np.arange(row_count) + breaks_before
    return [SameWidth(lines[rows], columns) for rows, columns in groups]


def without_spaces_around_quotes(text: str, separator: str) -> str:
    """Arrow would take a quote after a space for part of the cell."""
    return _quoted_cells(separator).sub(r"\1", text)


def with_closed_quotes(block: str, separator: str, rest: IO[str]) -> str:
    """The block without spaces around quoted cells. If it ends inside such a cell, it is read on from the `rest`.

    Arrow lets a quote that is left open swallow the rows after it, so that is refused here.
    """
    if _is_well_quoted(block, separator):  # Nearly every block is spared the slow search below.
        return block

    quoted = _quoted_cells(separator)
    start = 0
    while found := quoted.search(block, start):
        is_closed = bool(found[2])
        following = block[found.end() : found.end() + 1]
        if is_closed and following in (separator, "\n", ""):
            start = found.end()
            continue
        # The cell may have line breaks, with the block's end among them.
        may_go_on = not is_closed and len(block) < LONGEST_ROW
        more = _up_to_a_quote(rest) if may_go_on else ""
        if not more:
            raise Unreadable(block, found.start(), _OPEN_QUOTE)
        block += more
    return without_spaces_around_quotes(block, separator)


def _is_well_quoted(block: str, separator: str) -> bool:
    """Whether every cell either is in quotes from end to end, or does not open with one."""
    in_quotes = '"(?:[^"]|"")*"'
    unquoted = f' *(?:[^" {separator}\n][^{separator}\n]*)?'
    a_cell = f"(?:{in_quotes}|{unquoted})"
    only_such_cells = f"^(?:{a_cell}[{separator}\n])*{a_cell}$"
    as_bytes = pa.scalar(block.encode(errors="replace"))
    return pc.match_substring_regex(as_bytes, only_such_cells).as_py()


def _quoted_cells(separator: str) -> re.Pattern[str]:
    """A cell that opens with a quote, and the spaces around it. The second group is its closing quote, if any."""
    return re.compile(rf'(?<![^{separator}\n]) *("(?:[^"]++|"")*+("?)) *')


def _up_to_a_quote(text: IO[str]) -> str:
    """The next lines, up to the first with a quote that is not doubled."""
    lines = io.StringIO()
    while lines.tell() < LONGEST_ROW:
        line = text.readline(LONGEST_ROW)
        lines.write(line)
        has_lone_quote = '"' in line.replace('""', "")
        if has_lone_quote or not line:
            break
    return lines.getvalue()
