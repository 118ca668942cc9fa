"""The workbook: a sheet with the week's tasks, and one for each list that a job's section offers.

Figures are stored as numbers with a format, so that a reader can sort and sum them.
"""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

import pandas as pd

from endcap.report.formats import DAY, MONEY, TEXT
from endcap.report.overview import JobStatus, Overview
from endcap.report.parts import TEAL, Field
from endcap.report.rows import fetch
from endcap.running.threads import side_by_side

ROWS = 50_000
"""The most that a sheet holds."""

_HEADER_ROW = 3
"""From 0. Above it stand the title, the notes and an empty row."""
_LONGEST_SHEET_NAME = 31
"""Excel's limit."""
_MEASURED_ROWS = 200
"""A column is made as wide as so many of its first values."""
_WIDEST_COLUMN = 70
"""In characters."""
_TASK_FIELDS = (
    Field("title", "Question"),
    Field("as_of", "As of", DAY),
    Field("headline", "What to do"),
    Field("money", "Money at stake", MONEY),
    Field("meaning", "What that money is"),
    Field("sureness", "How sure it is"),
    Field("held_back", "What is held back"),
    Field("notices", "Warnings"),
)
"""The first sheet's columns. Most are fields of a `WeeklyTask`."""


def workbook(report: Overview) -> bytes:
    """The content of the .xlsx file."""
    from xlsxwriter import Workbook

    task_rows = side_by_side(_task, report.jobs)
    tasks = pd.DataFrame(task_rows, columns=[field.column for field in _TASK_FIELDS])
    selection_note = f"Only {report.selection}." if report.selection.kinds else ""
    content = BytesIO()
    with Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        _add_sheet(
            book,
            name="This week",
            title="What to do this week",
            notes=[selection_note, report.demo_note],
            rows=tasks,
            fields=_TASK_FIELDS,
        )
        for status in report.jobs:
            _add_lists(book, status, selection_note)
    return content.getvalue()


def _add_lists(book: Any, status: JobStatus, selection_note: str) -> None:
    """A job's sheets, if it has run. Each repeats the job's warnings, since a sheet may be passed on alone."""
    run = status.run
    if not run:
        return
    warnings = [notice.text for notice in status.notices]
    for name, grid in status.section.sheets(run).items():
        fetched = fetch(run, grid.rows, ROWS)
        notes = [f"As of {DAY(run.as_of)}.", selection_note, *warnings]
        if fetched.left_out:
            notes += [fetched.left_out, "--store, --category or --market give the others."]
        _add_sheet(
            book,
            name=name,
            title=_marked(status, name),
            notes=notes,
            rows=fetched.frame,
            fields=grid.saved,
        )


def _marked(status: JobStatus, text: str) -> str:
    return f"{text} (simulated)" if status.simulated else text


def _task(status: JobStatus) -> dict[str, Any]:
    """A job's row in the first sheet."""
    row = {
        "title": _marked(status, status.section.TITLE),
        "notices": " ".join(notice.text for notice in status.notices),
    }
    if not status.run:
        return row | {"headline": status.notices[0].tag}
    task = status.section.task(status.run)
    return row | {"as_of": status.run.as_of, **vars(task)}


def _add_sheet(
    book: Any, name: str, title: str, notes: Sequence[str | None], rows: pd.DataFrame, fields: Sequence[Field]
) -> None:
    """A title, a line of notes, and a table whose header stays in view and can filter."""
    sheet = book.add_worksheet(name[:_LONGEST_SHEET_NAME])
    title_format = book.add_format({"bold": True, "font_size": 14})
    sheet.write_string(0, 0, title, title_format)
    _write_text(sheet, 1, 0, " ".join(filter(None, notes)))

    heading_format = book.add_format({"bold": True, "font_color": "white", "bg_color": TEAL})
    for column, field in enumerate(fields):
        # The index keeps each value's row, and a missing value leaves its cell empty.
        values = rows[field.column].reset_index(drop=True).dropna()
        number_format = book.add_format({"num_format": field.style.excel})
        sheet.set_column(column, column, _width(field, values), number_format)
        _write_text(sheet, _HEADER_ROW, column, field.heading, heading_format)
        _write_values(sheet, column, field, values)

    last_row = _HEADER_ROW + len(rows)
    last_column = len(fields) - 1
    sheet.freeze_panes(_HEADER_ROW + 1, 0)
    sheet.autofilter(_HEADER_ROW, 0, last_row, last_column)


def _write_values(sheet: Any, column: int, field: Field, values: pd.Series) -> None:
    """Write a column's cells by their type, so that the id 007 stays text. `values` are by row below the header."""
    for number, value in values.items():
        row = _HEADER_ROW + 1 + number
        if field.style is TEXT:
            _write_text(sheet, row, column, str(value))
        elif field.style is DAY:
            sheet.write_datetime(row, column, value)
        else:
            sheet.write_number(row, column, value)


def _width(field: Field, values: pd.Series) -> int:
    """In characters, with two to spare. The heading needs two more for its filter's button."""
    lengths = [len(field.style(value)) for value in values.head(_MEASURED_ROWS)]
    widest = max([len(field.heading) + 2, *lengths])
    return min(widest + 2, _WIDEST_COLUMN)


def _write_text(sheet: Any, row: int, column: int, text: str, *cell_format: Any) -> None:
    """Never as a formula or a link. XlsxWriter takes a whole string in <r> tags for its own XML, so that is split."""
    if text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], *cell_format)
    elif text:
        sheet.write_string(row, column, text, *cell_format)
