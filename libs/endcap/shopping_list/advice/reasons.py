"""Why a product is on a list, in words that the shopper would recognise.

A reason states facts from the row's features. What moved the model's chance is in `drivers`.
"""

import numpy as np
import pandas as pd

from endcap.shopping_list.model.catalogue import Catalogue

POPULAR = "A popular product"
"""The reason where nothing in the shopper's own history points to the product."""
LEAST_OFFER = 0.5
"""The value of the feature `offer_ahead` above which the promotion is mentioned.

The feature is against the product's own widest promotion, so it cannot tell one store from the whole chain.
"""
LEAST_COMPANIONS = 0.02
"""The value of the feature `companions` above which it is given as the reason."""
DUE_FROM = 0.8
DUE_TO = 2
"""Usual gaps since the last purchase. After that the habit has lapsed."""
LEAST_PURCHASES_FOR_DUE = 3
LEAST_GAP_FOR_DUE = 2
"""Days. What is bought daily is always due, which tells the shopper nothing."""
_FEATURES = [
    "product_purchases",
    "visits",
    "product_days_since",
    "product_usual_gap",
    "section_share_season",
    "companions",
]


def reasons(lists: pd.DataFrame, features: pd.DataFrame, catalogue: Catalogue) -> list[str]:
    """A sentence for each row of `lists`, as `make_lists` gives them. `features` has a row for each."""
    sentences = []
    for purchases, visits, days_since, gap, section_share, companions in features[_FEATURES].to_numpy().tolist():
        if purchases:
            sentences.append(_bought_before(purchases, visits, days_since, gap))
        else:
            sentences.append(_never_bought(section_share, companions))

    for row in np.flatnonzero(features.offer_ahead > LEAST_OFFER):
        sentences[row] += "; on promotion in some or all stores"

    product = lists["product"].to_numpy()
    replaces = lists.replaces.to_numpy()
    is_substitute = lists.substitute.to_numpy()
    for row in np.flatnonzero(replaces >= 0):
        replaced = catalogue.label(replaces[row])
        if replaced == catalogue.label(product[row]):  # Catalogues give one name to several products.
            replaced = f"another {replaced}"
        if is_substitute[row]:
            sentences[row] = f"Instead of {replaced}, which is probably unavailable"
        else:
            sentences[row] += f"; added as {replaced} is probably unavailable and has no substitute"
    return sentences


def _never_bought(section_share: float, companions: float) -> str:
    if companions > LEAST_COMPANIONS:
        return "Bought by shoppers with similar baskets"
    if section_share > 0:
        return "A popular choice from a shelf that the shopper buys from"
    return POPULAR


def _bought_before(purchases: float, visits: float, days_since: float, gap: float) -> str:
    """`visits` are all of the shopper's, and `gap` is their usual days between two purchases of the product."""
    when = _days_ago(days_since)
    if purchases == 1:
        return f"Bought once, {when}"
    has_rhythm = purchases >= LEAST_PURCHASES_FOR_DUE and gap >= LEAST_GAP_FOR_DUE
    if has_rhythm and DUE_FROM <= days_since / gap <= DUE_TO:
        return f"Due: bought about every {gap:.0f} days, most recently {when}"
    return f"Bought on {int(purchases)} of {int(visits)} visits, most recently {when}"


def _days_ago(days: float) -> str:
    if days > 1:
        return f"{int(days)} days ago"
    return "yesterday" if days else "today"
