"""The workbook: the week's tasks, and each job's lists."""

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


def workbook(report: Overview) -> bytes:
    from xlsxwriter import Workbook

    tasks = pd.DataFrame(side_by_side(_task, report.jobs), columns=[field.column for field in _TASK_FIELDS])
    only = f"Only {report.selection}." if report.selection.kinds else ""
    content = BytesIO()
    with Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        _sheet(book, "This week", "What to do this week", [only, report.demo_note], tasks, _TASK_FIELDS)
        for status in report.jobs:
            run = status.run
            if not run:
                continue
            for name, grid in status.section.sheets(run).items():
                fetched = fetch(run, grid.rows, ROWS)
                notes = [f"As of {DAY(run.as_of)}.", only, *(notice.text for notice in status.notices)]
                if fetched.left_out:
                    notes += [fetched.left_out, "--store, --category or --market give the others."]
                _sheet(book, name, _marked(status, name), notes, fetched.frame, grid.saved)
    return content.getvalue()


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
    return row | {"as_of": status.run.as_of, **vars(status.section.task(status.run))}


def _sheet(
    book: Any, name: str, title: str, notes: Sequence[str | None], rows: pd.DataFrame, fields: Sequence[Field]
) -> None:
    sheet = book.add_worksheet(name[:_LONGEST_SHEET_NAME])
    sheet.write_string(0, 0, title, book.add_format({"bold": True, "font_size": 14}))
    _write_text(sheet, 1, 0, " ".join(filter(None, notes)))
    heading = book.add_format({"bold": True, "font_color": "white", "bg_color": TEAL})
    for column, field in enumerate(fields):
        values = rows[field.column].reset_index(drop=True).dropna()
        look = book.add_format({"num_format": field.style.excel})
        sheet.set_column(column, column, _width(field, values), look)
        _write_text(sheet, _HEADER_ROW, column, field.heading, heading)
        for number, value in values.items():
            row = _HEADER_ROW + 1 + number
            if field.style is TEXT:
                _write_text(sheet, row, column, str(value))
            elif field.style is DAY:
                sheet.write_datetime(row, column, value)
            else:
                sheet.write_number(row, column, value)
    sheet.freeze_panes(_HEADER_ROW + 1, 0)
    sheet.autofilter(_HEADER_ROW, 0, _HEADER_ROW + len(rows), len(fields) - 1)


def _width(field: Field, values: pd.Series) -> int:
    """In characters, with two to spare. The heading needs two more for its filter's button."""
    lengths = [len(field.style(value)) for value in values.head(_MEASURED_ROWS)]
    widest = max([len(field.heading) + 2, *lengths])
    return min(widest + 2, _WIDEST_COLUMN)


def _write_text(sheet: Any, row: int, column: int, text: str, *look: Any) -> None:
    """Never as a formula or a link. XlsxWriter takes a whole string in <r> tags for its own XML, so that is split."""
    if text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:], *look)
    elif text:
        sheet.write_string(row, column, text, *look)
