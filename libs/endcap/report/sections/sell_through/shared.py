"""What the tables of shelves and of single units share."""

import pandas as pd

from endcap.report.formats import reworded, sentence_case

SAME_SHELF = "o.product_id = s.product_id AND coalesce(o.store_id, '') = coalesce(s.store_id, '')"
"""Joins `o` and `s`. Stock that belongs to no store has a null there, which would match nothing."""
_BEYOND_TRIED = "Deeper than any discount tried"
"""The warning on a row that `is_beyond` what the data can vouch for."""


def worded_advice(rows: pd.DataFrame) -> pd.DataFrame:
    """Adds the `doubt` about a discount beyond those tried, and gives the action a capital."""
    doubt = rows.is_beyond.map({True: _BEYOND_TRIED}).astype(object)
    return rows.assign(action=reworded(rows.action, sentence_case), doubt=doubt)
