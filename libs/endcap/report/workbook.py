"""The workbook: the week's tasks, the work lists and the repurchase pivot."""

from collections.abc import Sequence
from io import BytesIO
from typing import Any

import pandas as pd

from endcap.report.charts import TEAL
from endcap.report.formats import DAY, MONEY, TEXT
from endcap.report.parts import Field, Grid
from endcap.report.published import Published, side_by_side
from endcap.report.sections import section

ROWS = 50_000
_HEADER_ROW = 3
_TASK_FIELDS = (
    Field("title", "Question"),
    Field("as_of", "As of", DAY),
    Field("headline", "What to do"),
    Field("money", "Money at stake", MONEY),
    Field("meaning", "What that money is"),
)


def workbook(runs: Sequence[Published], demo_note: str | None) -> bytes:
    from xlsxwriter import Workbook

    def marked(run: Published, text: str) -> str:
        return f"{text} (simulated)" if demo_note and section(run).SIMULATED_IN_DEMO else text

    def task(run: Published) -> dict[str, Any]:
        return {"title": marked(run, section(run).TITLE), "as_of": run.as_of, **vars(section(run).task(run))}

    week = Grid(pd.DataFrame(side_by_side(task, runs)), _TASK_FIELDS)
    lists = side_by_side(lambda run: section(run).sheets(run, ROWS), runs)
    content = BytesIO()
    with Workbook(content, {"in_memory": True, "nan_inf_to_errors": True}) as book:
        _sheet(book, "This week", "What to do this week", demo_note or "", week)
        for run, grids in zip(runs, lists, strict=True):
            for name, grid in grids.items():
                _sheet(book, name, marked(run, name), f"As of {DAY(run.as_of)}. {grid.extent}".strip(), grid)
    return content.getvalue()


def _sheet(book: Any, name: str, title: str, note: str, grid: Grid) -> None:
    sheet = book.add_worksheet(name)
    sheet.write_string(0, 0, title, book.add_format({"bold": True, "font_size": 14}))
    _write_text(sheet, 1, 0, note)
    heading = book.add_format({"bold": True, "font_color": "white", "bg_color": TEAL})
    for column, field in enumerate(grid.fields):
        values = grid.rows[field.column].reset_index(drop=True).dropna()
        widest = max([len(field.heading) + 2, *(len(field.style(value)) for value in values.head(200))])
        sheet.set_column(column, column, min(widest + 2, 70), book.add_format({"num_format": field.style.excel}))
        sheet.write_string(_HEADER_ROW, column, field.heading, heading)
        for row, value in values.items():
            if field.style is TEXT:
                _write_text(sheet, _HEADER_ROW + 1 + row, column, value)
            else:
                write = sheet.write_datetime if field.style is DAY else sheet.write_number
                write(_HEADER_ROW + 1 + row, column, value)
    sheet.freeze_panes(_HEADER_ROW + 1, 0)
    sheet.autofilter(_HEADER_ROW, 0, _HEADER_ROW + len(grid.rows), len(grid.fields) - 1)


def _write_text(sheet: Any, row: int, column: int, text: str) -> None:
    """Never as a formula or a link. XlsxWriter takes a whole string in <r> tags for its own XML, so that is split."""
    if text.startswith("<r>") and text.endswith("</r>"):
        sheet.write_rich_string(row, column, text[:1], text[1:2], text[2:])
    else:
        sheet.write_string(row, column, text)
