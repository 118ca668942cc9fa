"""A small page for each store, with its whole lists and no scripts, and an index of them."""

import hashlib
import re
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, cast

import pandas as pd

from endcap.report import layout
from endcap.report.overview import JobStatus, Overview
from endcap.report.parts import Grid, PagePanel
from endcap.report.published import Published
from endcap.report.rows import fetch
from endcap.report.selection import speaks_of
from endcap.running.threads import side_by_side

INDEX = "index.html"
STORES_AT_ONCE = 200
"""Their rows are in memory together."""

_MAY_BE_CUT = "This list may be cut. `endcap report --per-store --store ID` gives it whole."
_SAFE_ID = re.compile(r"[a-z0-9_-]{1,60}")


def store_pages(report: Overview) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content. A store without advice gets a page too, which replaces its older one."""
    ids = list(report.selection.stores) or report.answers.names("store")
    stores = report.answers.catalogue.named(pd.DataFrame({"store_id": pd.Series(ids, dtype=object)}))
    stores = stores.assign(file=stores.store_id.map(file_name)).sort_values(["store_name", "store_id"])
    concerned = [status for status in report.jobs if speaks_of(status.job, "store")]
    panels = [_store_panels(status) for status in concerned]
    template = layout.templates().get_template("store.html")
    for start in range(0, len(stores), STORES_AT_ONCE):
        batch = stores.iloc[start : start + STORES_AT_ONCE]
        of_batch = partial(_lists, list(batch.store_id))
        lists = side_by_side(of_batch, list(zip(concerned, panels, strict=True)))
        for store in batch.itertuples():
            sections = [(one, own.get(store.store_id, [])) for one, own in zip(concerned, lists, strict=True)]
            yield store.file, template.render(report=report, store=store, sections=sections).encode()
    yield INDEX, layout.templates().get_template("stores.html").render(report=report, stores=stores).encode()


def file_name(store_id: str) -> str:
    """One that no other store shares, even where the file system ignores case."""
    if _SAFE_ID.fullmatch(store_id):
        return f"store-{store_id}.html"
    readable = re.sub(r"[^a-z0-9]+", "-", store_id.lower()).strip("-")[:40]
    digest = hashlib.blake2s(store_id.encode(), digest_size=4).hexdigest()
    return f"store-{readable}.{digest}.html"


def _store_panels(status: JobStatus) -> list[PagePanel]:
    if not status.run:
        return []
    return [panel for panel in status.section.panels(status.run) if panel.for_stores]


def _lists(store_ids: Sequence[str], job: tuple[JobStatus, list[PagePanel]]) -> dict[str, list[dict[str, Any]]]:
    """One job's tables, by store."""
    status, panels = job
    lists: dict[str, list[dict[str, Any]]] = {}
    for panel in panels:
        grid = cast(Grid, panel.parts[0])
        fetched = fetch(cast(Published, status.run).of_stores(store_ids), grid.rows)
        note = _MAY_BE_CUT if fetched.left_out else ""
        for store_id, rows in fetched.frame.groupby("store_id", sort=False):
            # A narrow page has no room for the store's own name, or for a column that is empty.
            fields = [one for one in grid.shown if one.link != "store" and rows[one.column].notna().any()]
            table = {"fields": fields, "cells": layout.written(rows, fields), "note": note}
            lists.setdefault(str(store_id), []).append({"panel": panel, "table": table})
    return lists
