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


def refuse_oversized(file: File) -> None:
    """Reads only the archive's directory. Python's reader never unpacks more than that declares."""
    with reading(file, "an Excel workbook without a password"), file.open(seekable=True) as stream:
        size = sum(entry.file_size for entry in ZipFile(stream).infolist())
    if size > MOST_BYTES:
        limit = f"{size >> 20:,} MB, and the limit for a workbook is {MOST_BYTES >> 20} MB"
        raise EndcapError(f"{file.label} unpacks to {limit}. Save the sheet as CSV, which has no limit.")


def read(warehouse: Warehouse, number: int, file: File, table: Table, options: Options) -> Raw:
    import openpyxl

    warnings.filterwarnings("ignore", module="openpyxl")  # Of styles and extensions, which hold no values.
    with reading(file, "an Excel workbook"), file.open(seekable=True) as stream:
        book = openpyxl.load_workbook(stream, read_only=True, data_only=True)
        sheet, header = _chosen(book, file, table, options)
        found = positions(header.names, table, options.hints(table))
        words = {places[0] for name, places in found.items() if table[name].type == "string"}
        width, mark = len(header.names), "," if options.hints(table).decimal == "comma" else "."
        rows = list(islice(_lines(sheet, header.place + 1, width, words, mark), MOST_CELLS // width + 1))
    if len(rows) * width > MOST_CELLS:
        raise EndcapError(
            f"{file.label} has more than {MOST_CELLS:,} cells. Save the sheet as CSV, which has no limit."
        )
    frame = grids.uploaded(warehouse, width, [grids.body(grids.of_lines(number, width, rows), header.names)])
    notes = [f"sheet {sheet.title!r}, the header in row {header.place}"]
    return Raw(frame, header.names, {number: file.label}, written=True, decimal=None, notes=notes)


def _chosen(book: Any, file: File, table: Table, options: Options) -> tuple[Any, grids.Header]:
    """The sheet that was asked for, or is named after the table, or alone has the table's columns."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if options.sheet and options.sheet not in sheets:
        raise unknown(f"sheet in {file.label} named", options.sheet, sheets)
    named = [options.sheet] if options.sheet else [title for title in sheets if bare(title) == bare(table.name)]
    headers = {}
    for title in named or [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]:
        sheets[title].reset_dimensions()  # Some programs state a wrong size, and rows beyond it would be lost.
        head = islice(_lines(sheets[title], 1, _HEAD_COLUMNS), grids.HEAD_ROWS)
        headers[title] = grids.header_among(head, table, options.hints(table))
    ranked = sorted((title for title in headers if headers[title].names), key=lambda title: -headers[title].known)
    if not ranked:
        raise EndcapError(f"{file.label} is empty. Export it again.")
    enough = min(headers[ranked[0]].known, sum(not column.optional for column in table.columns))
    if len(fitting := [title for title in ranked if headers[title].known >= enough]) > 1:
        raise EndcapError(
            f"{file.label} has several sheets that could be {table.name}: {listed(fitting)}. Choose with --sheet."
        )
    return sheets[ranked[0]], headers[ranked[0]]


def _lines(sheet: Any, first: int, width: int, words: Collection[int] = (), mark: str = ".") -> Iterator[grids.Line]:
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
    if abs(value) >= 1e15:  # Excel keeps 15 digits. In this form, an id is refused as rounded.
        return f"{value:.14E}"
    if value == int(value):
        return str(int(value)).zfill(len(cell.number_format) if word and re.fullmatch("0+", cell.number_format) else 0)
    # 1.234 could be thousands, and 1.2340 cannot.
    return str(value) if word else re.sub(r"(?<=\.\d{3})$", "0", str(value)).replace(".", mark)
