"""The ids of the sales and of the other inputs. Workers note them in passing, which spares a scan of each table."""

import numpy as np
import pandas as pd

from endcap.lake.inputs import DAILY_SALES
from endcap.shelf_state.model.calendar import Calendar
from endcap.shelf_state.model.facts import FactKind

CHECKED = (FactKind.INVENTORY, FactKind.ORDERS, FactKind.ASSORTMENT, FactKind.PROMOTIONS, FactKind.SHELF_REPORTS)


def note_ids(facts: pd.DataFrame, calendar: Calendar) -> pd.DataFrame:
    """The rows of `SIGHTINGS`, for a check of each of these inputs against the sales."""
    # An end that was reported before the window is expected to match nothing.
    is_old_end = (facts.kind == FactKind.SHELF_REPORTS) & (facts.day < 0)
    kind = np.where(is_old_end, len(FactKind), facts.kind)

    sightings = []
    for field in ("product_id", "store_id"):
        ids = facts[field].cat.categories
        # Kinds by ids. The spare last row and column take those ends, and the rows without an id.
        present = np.zeros((len(FactKind) + 1, len(ids) + 1), bool)
        present[kind, facts[field].cat.codes] = True
        sold = ids[present[FactKind.DAILY_SALES, :-1]] if field == "product_id" else calendar.store_ids
        for checked in CHECKED:
            check = {"input": checked.name.lower(), "field": field, "other": DAILY_SALES.name}
            sightings.append(pd.DataFrame(check | {"id": ids[present[checked, :-1]], "in_other": False}))
            sightings.append(pd.DataFrame(check | {"id": sold, "in_other": True}))
    return pd.concat(sightings)
