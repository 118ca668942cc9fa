"""Ids in the other inputs that match nothing in the sales. Workers note them in passing, which spares a scan."""

import numpy as np
import pandas as pd

from endcap.lake.contract import Column, Table
from endcap.shelf_state.model.calendar import Calendar
from endcap.shelf_state.model.facts import FactKind

IDS = Table(
    "ids",
    "The ids in each input",
    Column("input", "string", "The input table"),
    Column("field", "string", "The id's column"),
    Column("id", "string", "The id"),
    Column("matched", "boolean", "Whether the sales have it"),
)
CHECKED = (FactKind.INVENTORY, FactKind.ORDERS, FactKind.ASSORTMENT, FactKind.PROMOTIONS, FactKind.SHELF_REPORTS)


def note_ids(facts: pd.DataFrame, calendar: Calendar) -> pd.DataFrame:
    """The rows of `IDS`. A product matches if it has sales among these facts, and a store if the calendar has it."""
    # An end that was reported before the window is expected to match nothing.
    kind = np.where((facts.kind == FactKind.SHELF_REPORTS) & (facts.day < 0), len(FactKind), facts.kind)
    parts = []
    for field in ("product_id", "store_id"):
        ids = facts[field].cat.categories
        # Kinds by ids. The spare last row and column take those ends, and the rows without an id.
        present = np.zeros((len(FactKind) + 1, len(ids) + 1), bool)
        present[kind, facts[field].cat.codes] = True
        matched = present[FactKind.DAILY_SALES, :-1] if field == "product_id" else ids.isin(calendar.store_ids)
        for other in CHECKED:
            own = present[other, :-1]
            columns = {"input": other.name.lower(), "field": field, "id": ids[own], "matched": matched[own]}
            parts.append(pd.DataFrame(columns))
    return pd.concat(parts)
