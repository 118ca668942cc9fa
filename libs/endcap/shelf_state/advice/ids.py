"""Ids in the other inputs that match nothing in the sales. Workers note them in passing, which spares a scan."""

import numpy as np
import pandas as pd

from endcap.lake.contract import Column, Table
from endcap.shelf_state.model.calendar import Calendar
from endcap.shelf_state.model.facts import Kind

IDS = Table(
    "ids",
    "The ids in each input",
    Column("input", "string", "The input table"),
    Column("field", "string", "The id's column"),
    Column("id", "string", "The id"),
    Column("matched", "boolean", "Whether the sales have it"),
)
CHECKED = (Kind.INVENTORY, Kind.ORDERS, Kind.ASSORTMENT, Kind.PROMOTIONS, Kind.SHELF_REPORTS)


def note_ids(facts: pd.DataFrame, calendar: Calendar) -> pd.DataFrame:
    # An end that was reported before the window is expected to match nothing.
    kind = np.where((facts.kind == Kind.SHELF_REPORTS) & (facts.day < 0), len(Kind), facts.kind)
    parts = []
    for field in ("product_id", "store_id"):
        ids = facts[field].cat.categories
        # Kinds by ids. The spare last row and column take those ends, and the rows without an id.
        present = np.zeros((len(Kind) + 1, len(ids) + 1), bool)
        present[kind, facts[field].cat.codes] = True
        matched = present[Kind.DAILY_SALES, :-1] if field == "product_id" else ids.isin(calendar.store_ids)
        for other in CHECKED:
            own = present[other, :-1]
            columns = {"input": other.name.lower(), "field": field, "id": ids[own], "matched": matched[own]}
            parts.append(pd.DataFrame(columns))
    return pd.concat(parts)
