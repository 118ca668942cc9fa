"""Excel workbooks as cells of text.

A sheet's cells have types, but one column may mix them: a number in one row, and a text that looks like one in the
next. So every cell becomes text, and is then read by the same rules as a cell of CSV.
"""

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
from endcap.lake.inputs.columns import ADDITIVE
from endcap.lake.raw import Hints, Raw, bare, positions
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
_MERGED = re.compile(rb'mergeCell ref="([A-Z]+[0-9]+:[A-Z]+[0-9]+)"')
"""How a sheet's XML names a range of merged cells, such as A2:A4."""


def refuse_oversized(file: File) -> None:
    """Reads only the archive's directory. Python's reader never unpacks more than that declares."""
    with reading(file, "an Excel workbook without a password"), file.open(seekable=True) as stream:
        entries = ZipFile(stream).infolist()
    size = sum(entry.file_size for entry in entries)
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
        lines = _below_header(sheet, header, file, table, options.hints(table))
    rows = grids.of_lines(number, len(header.names), lines)
    return Raw(
        frame=grids.uploaded(warehouse, grids.body(rows, header.names)),
        header=header.names,
        origins={number: file.label},
        written=True,
        decimal=None,
        notes=[f"sheet {sheet.title!r}, the header in row {header.place}"],
    )


def _below_header(sheet: Any, header: grids.Header, file: File, table: Table, hints: Hints) -> list[grids.Line]:
    """All further rows of the sheet, as wide as the header."""
    text_positions = set()
    shared_positions = set()  # The columns in which one merged cell speaks for several rows.
    for name, places in positions(header.names, table, hints).items():
        if table[name].type == "string":
            text_positions.add(places[0])
        if name not in ADDITIVE:  # An amount would count once for each row.
            shared_positions.add(places[0])
    width = len(header.names)
    mark = "," if hints.decimal == "comma" else "."

    most_rows = MOST_CELLS // width
    all_lines = _lines(sheet, header.place + 1, width, text_positions, mark)
    lines = list(islice(all_lines, most_rows + 1))  # One row too many shows that the sheet is too large.
    if len(lines) > most_rows:
        raise EndcapError(
            f"{file.label} has more than {MOST_CELLS:,} cells. Save the sheet as CSV, which has no limit."
        )
    _fill_merged(sheet, lines, shared_positions)
    return lines


def _fill_merged(sheet: Any, lines: list[grids.Line], shared_positions: Collection[int]) -> None:
    """Give a merged cell's value to all its rows, in the columns at these positions.

    Excel keeps it in the first row alone. Left empty in the others, a promotion's store would mean all stores.
    """
    from openpyxl.utils import range_boundaries

    cells_by_row = dict(lines)
    for merged in _merged_ranges(sheet):
        column, first_row, _, last_row = range_boundaries(merged)
        position = column - 1
        if position not in shared_positions or first_row not in cells_by_row:  # It may be a title, or the header.
            continue
        value = cells_by_row[first_row][position]
        end_of_sheet = lines[-1][0]
        for row in range(first_row + 1, min(last_row, end_of_sheet) + 1):
            cells = cells_by_row[row]
            if any(cells):  # An empty row stays one.
                cells[position] = value


def _merged_ranges(sheet: Any) -> list[str]:
    """openpyxl knows them only of a workbook that it loads whole, which takes many times the memory."""
    with sheet._get_source() as source:
        xml = source.read()
    return [merged.decode() for merged in _MERGED.findall(xml)]


def _chosen(book: Any, file: File, table: Table, options: Options) -> tuple[Any, grids.Header]:
    """The sheet that was asked for, or is named after the table, or alone has the table's columns."""
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    headers = {}
    for title in _candidates(sheets, file, table, options.sheet):
        sheet = sheets[title]
        sheet.reset_dimensions()  # Some programs state a wrong size, and rows beyond it would be lost.
        lines = _lines(sheet, first=1, width=_HEAD_COLUMNS)
        head = islice(lines, grids.HEAD_ROWS)
        header = grids.header_among(head, table, options.hints(table))
        if header.names:
            headers[title] = header
    if not headers:
        raise file.refusal_as_empty()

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


def _candidates(sheets: dict[str, Any], file: File, table: Table, asked_for: str | None) -> list[str]:
    """The titles of the sheets that may hold the table. A hidden one counts only by its name."""
    if asked_for:
        if asked_for not in sheets:
            raise unknown(f"sheet in {file.label} named", asked_for, sheets)
        return [asked_for]
    named = [title for title in sheets if bare(title) == bare(table.name)]
    if named:
        return named
    return [title for title, sheet in sheets.items() if sheet.sheet_state == "visible"]


def _lines(
    sheet: Any, first: int, width: int, text_positions: Collection[int] = (), mark: str = "."
) -> Iterator[grids.Line]:
    """The rows from the `first` on. `text_positions` are those of ids and names, and `mark` is the decimal mark."""
    rows = sheet.iter_rows(min_row=first, max_col=width)
    for place, row in enumerate(rows, start=first):
        texts = []
        for position, cell in enumerate(row):
            texts.append(_text(cell, mark, as_shown=position in text_positions))
        yield place, texts


def _text(cell: Any, mark: str, *, as_shown: bool) -> str:
    """A cell as text that can be read in only one way. An id or a name is taken `as_shown` by Excel."""
    value = cell.value
    if value is None:
        return ""
    if isinstance(value, datetime):
        at_midnight = value.time() == time()
        return str(value.date() if at_midnight else value)
    is_number = isinstance(value, int | float) and not isinstance(value, bool)
    if not is_number:
        return grids.composed(str(value))

    if abs(value) >= _ROUNDED_FROM:  # In this form, an id is refused as rounded.
        return f"{value:.14E}"
    if value == int(value):
        digits = str(int(value))
        if as_shown and re.fullmatch("0+", cell.number_format):  # The format 000 shows 7 as 007.
            return digits.zfill(len(cell.number_format))
        return digits
    if as_shown:
        return str(value)
    # 1.234 could be thousands, and 1.2340 cannot.
    unmistakable = re.sub(r"(?<=\.\d{3})$", "0", str(value))
    return unmistakable.replace(".", mark)
