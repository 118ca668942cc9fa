"""Excel workbooks as cells of text."""

import re
import warnings
from collections.abc import Collection, Iterator
from datetime import datetime, time
from itertools import islice
from typing import Any
from zipfile import ZipFile

from endcap.errors import EndcapError, unknown
from endcap.ingest.files import File, reading
from endcap.ingest.options import Options
from endcap.ingest.readers import grids
from endcap.lake.contract import Table
from endcap.lake.raw import Raw, bare, positions
from endcap.lake.warehouse import Warehouse
from endcap.wording import listed

MOST_BYTES = 400 * 2**20
"""Unpacked. A full sheet, of a million rows with eight columns, takes less."""
MOST_CELLS = 12_000_000
"""Rows times columns, since one stray cell far out makes a small file a huge grid."""
_HEAD_COLUMNS = 2000
"""The header is looked for among so many columns."""
_ROUNDED_FROM = 1e15
"""Excel keeps 15 digits of a number."""


def refuse_oversized(file: File) -> None:
    """Reads only the archive's directory. Python's reader never unpacks more than that declares."""
    with reading(file, "an Excel workbook without a password"), file.open(seekable=True) as stream:
        size = sum(entry.file_size for entry in ZipFile(stream).infolist())
    if size > MOST_BYTES:
        limit = f"{size >> 20:,} MB, and the limit for a workbook is {MOST_BYTES >> 20} MB"
        raise EndcapError(f"{file.label} unpacks to {limit}. Save the sheet as CSV, which has no limit.")


def read(warehouse: Warehouse, number: int, file: File, table: Table, options: Options) -> Raw:
    """The one sheet that holds the table. It is read whole, on the driver."""
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # Of styles and extensions, which hold no values.
    with reading(file, "an Excel workbook"), file.open(seekable=True) as stream:
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        sheet, header = _chosen(book, file, table, options)
        hints = options.hints(table)
        found = positions(header.names, table, hints)
        words = {places[0] for name, places in found.items() if table[name].type == "string"}
        width = len(header.names)
        mark = "," if hints.decimal == "comma" else "."
        lines = _lines(sheet, header.place + 1, width, words, mark)
        rows = list(islice(lines, MOST_CELLS // width + 1))  # One row too many shows that the sheet is too large.
    if len(rows) * width > MOST_CELLS:
        raise EndcapError(
            f"{file.label} has more than {MOST_CELLS:,} cells. Save the sheet as CSV, which has no limit."
        )
    body = grids.body(grids.of_lines(number, width, rows), header.names)
    frame = grids.uploaded(warehouse, width, [body])
    notes = [f"sheet {sheet.title!r}, the header in row {header.place}"]
    return Raw(frame, header.names, {number: file.label}, written=True, decimal=None, notes=notes)


def _chosen(book: Any, file: File, table: Table, options: Options) -> tuple[Any, grids.Header]:
    """The sheet that was asked for, or is named after the table, or alone has the table's columns."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if options.sheet and options.sheet not in sheets:
        raise unknown(f"sheet in {file.label} named", options.sheet, sheets)
    named = [options.sheet] if options.sheet else [title for title in sheets if bare(title) == bare(table.name)]
    visible = [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]

    headers = {}
    for title in named or visible:
        sheet = sheets[title]
        sheet.reset_dimensions()  # Some programs state a wrong size, and rows beyond it would be lost.
        head = islice(_lines(sheet, 1, _HEAD_COLUMNS), grids.HEAD_ROWS)
        header = grids.header_among(head, table, options.hints(table))
        if header.names:
            headers[title] = header
    if not headers:
        raise EndcapError(f"{file.label} is empty. Export it again.")

    # A second sheet is a rival if it has as many known columns as the best, or as many as the table requires.
    ranked = sorted(headers, key=lambda title: -headers[title].known)
    best = ranked[0]
    required = sum(not column.optional for column in table.columns)
    enough = min(headers[best].known, required)
    fitting = [title for title in ranked if headers[title].known >= enough]
    if len(fitting) > 1:
        raise EndcapError(
            f"{file.label} has several sheets that could be {table.name}: {listed(fitting)}. Choose with --sheet."
        )
    return sheets[best], headers[best]


def _lines(sheet: Any, first: int, width: int, words: Collection[int] = (), mark: str = ".") -> Iterator[grids.Line]:
    """The rows from the `first` on. `words` are the positions of ids and names, and `mark` is the decimal mark."""
    for place, row in enumerate(sheet.iter_rows(min_row=first, max_col=width), first):
        yield place, [_text(cell, mark, word=at in words) for at, cell in enumerate(row)]


def _text(cell: Any, mark: str, *, word: bool) -> str:
    """A cell as text that can be read in only one way. A `word` is an id or a name, and is taken as Excel shows it."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime):
        return str(value.date() if value.time() == time() else value)
    if isinstance(value, bool) or not isinstance(value, int | float):
        return grids.composed(str(value))
    if abs(value) >= _ROUNDED_FROM:  # In this form, an id is refused as rounded.
        return f"{value:.14E}"
    if value == int(value):
        digits = str(int(value))
        if word and re.fullmatch("0+", cell.number_format):  # The format 000 shows 7 as 007.
            return digits.zfill(len(cell.number_format))
        return digits
    if word:
        return str(value)
    # 1.234 could be thousands, and 1.2340 cannot.
    unmistakable = re.sub(r"(?<=\.\d{3})$", "0", str(value))
    return unmistakable.replace(".", mark)
