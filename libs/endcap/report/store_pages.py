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
from endcap.report.rows import fetch
from endcap.report.selection import speaks_of
from endcap.running.threads import side_by_side

INDEX = "index.html"
"""The file that lists the stores' pages."""
STORES_AT_ONCE = 200
"""Their rows are in memory together."""

_MAY_BE_CUT = "This list may be cut. `endcap report --per-store --store ID` gives it whole."
_SAFE_ID = re.compile(r"[a-z0-9_-]{1,60}")
"""Such an id can stand in a file's name as it is."""
_READABLE_LENGTH = 40
"""Of any other id, a file's name shows so many characters, and then a hash."""

_ListsByStore = dict[str, list[dict[str, Any]]]
"""One job's tables for each store id, as templates/store.html takes them."""


def store_pages(report: Overview) -> Iterator[tuple[str, bytes]]:
    """Each file's name and content. A store without advice gets a page too, which replaces its older one."""
    stores = _stores(report)
    statuses = [status for status in report.jobs if speaks_of(status.job, "store")]
    jobs_with_panels = [(status, _store_panels(status)) for status in statuses]
    store_template = layout.templates().get_template("store.html")
    for start in range(0, len(stores), STORES_AT_ONCE):
        batch = stores.iloc[start : start + STORES_AT_ONCE]
        lists_by_job = side_by_side(partial(_lists, list(batch.store_id)), jobs_with_panels)
        for store in batch.itertuples():
            own_lists = [lists.get(store.store_id, []) for lists in lists_by_job]
            sections = list(zip(statuses, own_lists, strict=True))
            text = store_template.render(report=report, store=store, sections=sections)
            yield store.file, text.encode()

    index_template = layout.templates().get_template("stores.html")
    yield INDEX, index_template.render(report=report, stores=stores).encode()


def _stores(report: Overview) -> pd.DataFrame:
    """The `store_id`, `store_name` and `file` of the selected stores, or else of all, in the order of their names."""
    ids = list(report.selection.stores) or report.answers.names("store")
    stores = pd.DataFrame({"store_id": pd.Series(ids, dtype=object)})
    stores = report.answers.catalogue.named(stores)
    stores = stores.assign(file=stores.store_id.map(file_name))
    return stores.sort_values(["store_name", "store_id"])


def file_name(store_id: str) -> str:
    """The name of a store's page. No other store shares it, even where the file system ignores case."""
    if _SAFE_ID.fullmatch(store_id):
        return f"store-{store_id}.html"
    readable = re.sub(r"[^a-z0-9]+", "-", store_id.lower()).strip("-")[:_READABLE_LENGTH]
    digest = hashlib.blake2s(store_id.encode(), digest_size=4).hexdigest()
    return f"store-{readable}.{digest}.html"


def _store_panels(status: JobStatus) -> list[PagePanel]:
    if not status.run:
        return []
    return [panel for panel in status.section.panels(status.run) if panel.for_stores]


def _lists(store_ids: Sequence[str], job: tuple[JobStatus, list[PagePanel]]) -> _ListsByStore:
    """Fetch one job's tables for all these stores together, and part them by store."""
    status, panels = job
    lists: _ListsByStore = {}
    if not status.run:
        return lists
    run = status.run.of_stores(store_ids)
    for panel in panels:
        grid = cast(Grid, panel.parts[0])
        fetched = fetch(run, grid.rows)
        note = _MAY_BE_CUT if fetched.left_out else ""
        # A narrow page has no room for the store's own name, or for a column that is empty.
        without_store = [field for field in grid.shown if field.link != "store"]
        for store_id, rows in fetched.frame.groupby("store_id", sort=False):
            fields = [field for field in without_store if rows[field.column].notna().any()]
            table = {"fields": fields, "cells": layout.written(rows, fields), "note": note}
            lists.setdefault(str(store_id), []).append({"panel": panel, "table": table})
    return lists
