"""Why a product is on a list, in words that the shopper would recognise."""

import numpy as np
import pandas as pd

from endcap.shopping_list.model.catalogue import Catalogue

WIDELY_PROMOTED = 0.5
"""Of the product's stores."""
ACCOMPANIED = 0.02
"""The value of the feature `companions` from which it is given as the reason."""
DUE_FROM = 0.8
DUE_TO = 2
"""Usual gaps since the last purchase. After that the habit has lapsed."""
LEAST_PURCHASES_FOR_DUE = 3
LEAST_GAP_FOR_DUE = 2
"""Days. What is bought daily is always due, which tells the shopper nothing."""
_TOLD = ["product_purchases", "visits", "product_days_since", "product_usual_gap", "section_share_season", "companions"]


def reasons(lists: pd.DataFrame, features: pd.DataFrame, catalogue: Catalogue) -> list[str]:
    """A sentence for each list row. `features` has a row for each."""
    told = [_habit(*facts) for facts in features[_TOLD].to_numpy().tolist()]
    for row in np.flatnonzero(features.offer_ahead > WIDELY_PROMOTED):
        told[row] += "; widely on promotion"

    product, replaces, substitute = (lists[name].to_numpy() for name in ("product", "replaces", "substitute"))
    for row in np.flatnonzero(replaces >= 0):
        lost = catalogue.label(replaces[row])
        if lost == catalogue.label(product[row]):  # Catalogues give one name to several products.
            lost = f"another {lost}"
        if substitute[row]:
            told[row] = f"Instead of {lost}, which is probably unavailable"
        else:
            told[row] += f"; added as {lost} is probably unavailable and has no substitute"
    return told


def _habit(purchases: float, visits: float, days: float, gap: float, section_share: float, companions: float) -> str:
    """The reason for one row, from its features in the order of `_TOLD`."""
    if not purchases:
        if companions > ACCOMPANIED:
            return "Bought by shoppers with similar baskets"
        return "A popular choice from a shelf that the shopper buys from" if section_share > 0 else "A popular product"
    when = _days_ago(days)
    if purchases == 1:
        return f"Bought once, {when}"
    has_rhythm = purchases >= LEAST_PURCHASES_FOR_DUE and gap >= LEAST_GAP_FOR_DUE
    if has_rhythm and DUE_FROM <= days / gap <= DUE_TO:
        return f"Due: bought about every {gap:.0f} days, most recently {when}"
    return f"Bought on {int(purchases)} of {int(visits)} visits, most recently {when}"


def _days_ago(days: float) -> str:
    if days > 1:
        return f"{int(days)} days ago"
    return "yesterday" if days else "today"
