"""The HTML page: one file that holds its data, its style and its scripts, and may fetch nothing.

Jinja writes what must be readable without scripts: the tasks, the findings and the top of each table. The rest is in
compressed blocks, from which the scripts draw:

    plan      the panels, and the title and columns of each query
    index     the subjects that the search box finds
    0, 1...   each query's rows
"""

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
"""Under the 25 MB that mail services commonly allow."""
FIRST_ROWS = 10
"""What a table shows until it is asked for more."""

_MARKUP_BYTES = 500_000
"""Room for all but the data."""
_NAME_COLUMNS = {"store": "store_name", "product": "product_name"}
"""The other kinds of subject are their own names."""


@dataclass(frozen=True)
class PackedSection:
    """One job's share of the page, with its rows fetched."""

    task: WeeklyTask
    accuracy: list[Accuracy]
    """Only the measures that the run has."""
    panels: list[PagePanel]
    packs: list[Packed]
    """One for each query that the panels use."""


def page(report: Overview) -> bytes:
    """The whole file, within MOST_BYTES."""
    job_names = [run.job for run in report.runs]
    sections = dict(zip(job_names, side_by_side(_packed_section, report.runs), strict=True))
    packs: list[Packed] = []
    for packed_section in sections.values():
        packs += packed_section.packs
    block_numbers = {packed.fetched.rows: number for number, packed in enumerate(packs)}
    panels = {job: layout.described(own.panels, block_numbers) for job, own in sections.items()}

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
        "rows": [_plan_entry(packed) for packed in packs],
    }
    blocks = {"plan": pack(plan), "index": packed_index}
    for number, packed in enumerate(packs):
        blocks[str(number)] = packed.text

    fetched = {packed.fetched.rows: packed.fetched for packed in packs}
    template = layout.templates().get_template("page.html")
    text = template.render(
        report=report,
        answers=sections,
        preview=lambda panel: _preview(panel, fetched),
        left_out=[held for held in fetched.values() if held.left_out],
        blocks=blocks,
    )
    return text.encode()


def _packed_section(run: Published) -> PackedSection:
    """Fetch and pack all that a job's section shows. Panels without any rows are dropped."""
    job_section = section(run.job)
    all_panels = [*job_section.panels(run), _problems()]
    fetched = {rows: fetch(run, rows) for rows in layout.columns_used(all_panels)}
    panels = []
    for panel in all_panels:
        if any(fetched[part.rows].total for part in panel.parts):
            panels.append(panel)

    # Any rows that have a subject's or a choice's column can be narrowed by it, so it is packed even if not shown.
    choice_columns = [panel.choice.column for panel in panels if panel.choice]
    keys = [*SUBJECT_COLUMNS.values(), *choice_columns]
    packs = []
    for rows, shown_columns in layout.columns_used(panels).items():
        held = fetched[rows]
        key_columns = dict.fromkeys(key for key in keys if key in held.frame)
        packs.append(Packed.of(held, key_columns | shown_columns))

    return PackedSection(
        task=job_section.task(run),
        accuracy=[test for test in job_section.accuracy(run) if test.measured],
        panels=panels,
        packs=packs,
    )


def _problems() -> PagePanel:
    """The panel with which every job's section ends."""
    rows = Rows(
        title="Problems",
        sql="(SELECT subject, cause FROM {problems} p)",
        order="subject, cause",
        worded=lambda found: found.assign(cause=reworded(found.cause)),
        most=MOST_BACKGROUND,
    )
    note = "What the run could not answer, or answered with a doubt."
    grid = Grid(rows, [Field("subject", "About"), Field("cause", "Why")])
    return PagePanel("Problems that the run noted", note, [grid])


def _plan_entry(packed: Packed) -> dict[str, Any]:
    """What the scripts know of a block before they unpack it."""
    return {
        "title": packed.fetched.rows.title,
        "columns": list(packed.decimals),
        "left_out": packed.fetched.left_out,
    }


def _index(frames: list[pd.DataFrame]) -> pd.DataFrame:
    """The `kind`, `id` and `name` of every store, product, category and market that some rows name."""
    found = [pd.DataFrame(columns=["kind", "id", "name"])]
    for kind, id_column in SUBJECT_COLUMNS.items():
        name_column = _NAME_COLUMNS.get(kind, id_column)
        for frame in frames:
            if id_column in frame:
                subjects = frame.dropna(subset=id_column).drop_duplicates(id_column)
                found.append(pd.DataFrame({"kind": kind, "id": subjects[id_column], "name": subjects[name_column]}))
    distinct = pd.concat(found).drop_duplicates(["kind", "id"])
    return distinct.sort_values(["kind", "name", "id"])


def _preview(panel: PagePanel, fetched: dict[Rows, Fetched]) -> dict[str, Any] | None:
    """The top of a panel's table, for a mail program that runs no scripts."""
    grid = panel.parts[0]
    needs_a_choice = panel.choice and not panel.choice.everything
    if needs_a_choice or not isinstance(grid, Grid):
        return None
    held = fetched[grid.rows]
    cells = layout.written(held.frame.head(FIRST_ROWS), grid.shown)
    note = f"The first {len(cells)} of {held.total:,} rows." if held.total > len(cells) else ""
    return {"fields": grid.shown, "cells": cells, "note": note}
