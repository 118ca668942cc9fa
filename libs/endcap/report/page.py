"""The HTML page: one file that holds its data, its style and its scripts, and may fetch nothing."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from endcap.report import layout
from endcap.report.formats import reworded
from endcap.report.overview import Overview
from endcap.report.packing import Packed, pack, pack_frame, within
from endcap.report.parts import SUBJECT_COLUMNS, Accuracy, Field, Grid, PagePanel, WeeklyTask
from endcap.report.published import Published
from endcap.report.rows import MOST_BACKGROUND, Fetched, Rows, fetch
from endcap.report.sections import section
from endcap.running.threads import side_by_side

MOST_BYTES = 24_000_000
FIRST_ROWS = 10
"""What a table shows until it is asked for more."""

_MARKUP_BYTES = 500_000
"""Room for all but the data."""
_NAMES = {"store": "store_name", "product": "product_name"}


@dataclass(frozen=True)
class Answer:
    """One job's share of the page."""

    task: WeeklyTask
    accuracy: list[Accuracy]
    panels: list[PagePanel]
    packs: list[Packed]


def page(report: Overview) -> bytes:
    """The whole file, within MOST_BYTES."""
    runs = report.runs
    answers = {run.job: answer for run, answer in zip(runs, side_by_side(_answer, runs), strict=True)}
    packs = [packed for answer in answers.values() for packed in answer.packs]
    numbers = {packed.fetched.rows: number for number, packed in enumerate(packs)}
    panels = {job: layout.described(answer.panels, numbers) for job, answer in answers.items()}

    # The index is made before any cut, so that a subject whose rows are left out is still found, and told so.
    index = _index([packed.fetched.frame for packed in packs])
    packed_index = pack_frame(index, dict.fromkeys(index))
    room = MOST_BYTES - _MARKUP_BYTES - len(packed_index) - len(pack(panels))
    packs = within(room, packs)

    # The scripts unpack the plan first, and a table's block when it is drawn.
    plan = {
        "panels": panels,
        "subjects": SUBJECT_COLUMNS,
        "first_rows": FIRST_ROWS,
        "rows": [_about(packed) for packed in packs],
    }
    blocks = {"plan": pack(plan), "index": packed_index}
    for number, packed in enumerate(packs):
        blocks[str(number)] = packed.text

    fetched = {packed.fetched.rows: packed.fetched for packed in packs}
    template = layout.templates().get_template("page.html")
    text = template.render(
        report=report,
        answers=answers,
        preview=lambda panel: _preview(panel, fetched),
        left_out=[one for one in fetched.values() if one.left_out],
        blocks=blocks,
    )
    return text.encode()


def _answer(run: Published) -> Answer:
    """Fetch and pack all that a job's section shows. Panels without any rows are dropped."""
    own = section(run.job)
    panels = [*own.panels(run), _problems()]
    fetched = {rows: fetch(run, rows) for rows in layout.columns_used(panels)}
    panels = [panel for panel in panels if any(fetched[part.rows].total for part in panel.parts)]

    # Any rows that have a subject's or a choice's column can be narrowed by it.
    keys = [*SUBJECT_COLUMNS.values(), *(panel.choice.column for panel in panels if panel.choice)]
    packs = []
    for rows, columns in layout.columns_used(panels).items():
        present = dict.fromkeys(key for key in keys if key in fetched[rows].frame)
        packs.append(Packed.of(fetched[rows], present | columns))
    return Answer(own.task(run), [test for test in own.accuracy(run) if test.measured], panels, packs)


def _problems() -> PagePanel:
    """The panel with which every job's section ends."""
    rows = Rows(
        "Problems",
        "(SELECT subject, cause FROM {problems} p)",
        "subject, cause",
        lambda found: found.assign(cause=reworded(found.cause)),
        most=MOST_BACKGROUND,
    )
    note = "What the run could not answer, or answered with a doubt."
    return PagePanel(
        "Problems that the run noted", note, [Grid(rows, [Field("subject", "About"), Field("cause", "Why")])]
    )


def _about(packed: Packed) -> dict[str, Any]:
    return {"title": packed.fetched.rows.title, "columns": list(packed.decimals), "left_out": packed.fetched.left_out}


def _index(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """Every store, product, category and market that some rows name."""
    found = [pd.DataFrame(columns=["kind", "id", "name"])]
    for kind, column in SUBJECT_COLUMNS.items():
        for frame in frames:
            if column in frame:
                first = frame.dropna(subset=column).drop_duplicates(column)
                found.append(pd.DataFrame({"kind": kind, "id": first[column], "name": first[_NAMES.get(kind, column)]}))
    return pd.concat(found).drop_duplicates(["kind", "id"]).sort_values(["kind", "name", "id"])


def _preview(panel: PagePanel, fetched: dict[Rows, Fetched]) -> dict[str, Any] | None:
    """The top of a panel's table, for a mail program that runs no scripts."""
    grid = panel.parts[0]
    if not isinstance(grid, Grid) or (panel.choice and not panel.choice.everything):
        return None
    held = fetched[grid.rows]
    cells = layout.written(held.frame.head(FIRST_ROWS), grid.shown)
    note = f"The first {len(cells)} of {held.total:,} rows." if held.total > len(cells) else ""
    return {"fields": grid.shown, "cells": cells, "note": note}
