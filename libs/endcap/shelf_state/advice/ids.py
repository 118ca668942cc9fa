"""The ids of the sales and of the other inputs. Workers note them in passing, which spares a scan of each table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from endcap.lake.inputs import DAILY_SALES
from endcap.running.compiled import kernel
from endcap.shelf_state.model.calendar import Calendar
from endcap.shelf_state.model.facts import FactKind

CHECKED = (
    FactKind.INVENTORY,
    FactKind.ORDERS,
    FactKind.ASSORTMENT,
    FactKind.PROMOTIONS,
    FactKind.SHELF_REPORTS,
)
"""The inputs whose ids should occur in the sales. Each kind has its table's name."""


def note_ids(facts: pd.DataFrame, calendar: Calendar) -> pd.DataFrame:
    """The rows of `SIGHTINGS`, for a check of each of these inputs against the sales."""
    # An end that was reported before the window is expected to match nothing, so it gets a spare kind.
    is_old_end = (facts.kind == FactKind.SHELF_REPORTS) & (facts.day < 0)
    kind = np.where(is_old_end, len(FactKind), facts.kind)

    products = _ids_by_kind(facts.product_id, kind)
    stores = _ids_by_kind(facts.store_id, kind)
    return pd.concat(
        [
            *_sightings("product_id", products, in_sales=products[FactKind.DAILY_SALES]),
            # A store may have sold none of these products, so all the chain's stores count.
            *_sightings("store_id", stores, in_sales=calendar.store_ids),
        ]
    )


def _ids_by_kind(column: pd.Series, kind: np.ndarray) -> list[np.ndarray]:
    """For each `FactKind`, the ids that its rows have in this categorical column."""
    ids = column.cat.categories.to_numpy()
    # Kinds by ids. The last row takes the spare kind, and the last column the rows without an id.
    present = np.zeros((len(FactKind) + 1, len(ids) + 1), bool)
    _mark(present, kind, column.cat.codes.to_numpy(np.int32))
    return [ids[of_kind] for of_kind in present[:-1, :-1]]


@kernel
def _mark(present: np.ndarray, kind: np.ndarray, code: np.ndarray) -> None:
    """`present[kind, code] = True`, without the 64-bit copies of both that NumPy would make."""
    for row in range(len(kind)):
        present[kind[row], code[row]] = True


def _sightings(field: str, ids_by_kind: list[np.ndarray], in_sales: np.ndarray) -> Iterator[pd.DataFrame]:
    """Both sides of each check of this field: the input's ids, and those of the sales."""
    for kind in CHECKED:
        check = {
            "input": kind.name.lower(),
            "field": field,
            "other": DAILY_SALES.name,
        }
        yield pd.DataFrame(check | {"id": ids_by_kind[kind], "in_other": False})
        yield pd.DataFrame(check | {"id": in_sales, "in_other": True})
