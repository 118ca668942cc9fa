"""The models' features in a category manager's words. One without an entry keeps its own name."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from endcap.report.formats import SCORE, reworded, sentence_case
from endcap.report.parts import GREY, ORANGE, TEAL, Bars, Field
from endcap.report.rows import Rows

_CLEAR_DIRECTION = 0.3
"""A weaker correlation between a feature and its effect counts as either way."""
_DIRECTIONS = {"More raises it": TEAL, "More lowers it": ORANGE, "Either way": GREY}

_LEVELS = {"product": "it", "group": "it or a substitute"}
"""What a feature of the lists counts the purchases of. Any other level, such as a category, goes by its own name."""
_VISITS = {
    "all": "all visits",
    "last_3": "the last few visits",
    "last_12": "the last dozen visits",
    "fortnight": "the last weeks' visits",
    "month": "the last month's visits",
    "season": "this season's visits",
    "ahead": "visits, given coming offers",
    "after_break": "visits after a break",
    "small": "small baskets",
    "small_after_break": "small baskets after a break",
    "large": "large baskets",
    "alone": "one-product baskets",
}
"""The visits over which it counts them."""
_OF_LISTS = {
    "alternatives": "How often substitutes are bought",
    "basket_size": "The shopper's usual basket size",
    "basket_size_ahead": "Basket size on the coming days",
    "basket_size_spread": "How much the shopper's baskets vary in size",
    "basket_share": "The shopper's liking for small baskets",
    "basket_share_lately": "Small baskets lately",
    "bought_on_offer": "How often it was bought on offer",
    "brand_loyalty": "Loyalty to the brand",
    "category_due": "How overdue the category is",
    "category_gap": "The category's usual days between purchases",
    "companions": "Goes with what the shopper buys",
    "companions_lately": "Goes with what the shopper bought last",
    "complements": "Goes with the last two baskets",
    "days_away": "Days since the last visit",
    "first_stop": "How often it is in a small basket",
    "gaps_away": "How overdue the next visit is",
    "large_baskets": "The shopper's share of large baskets",
    "last_basket_size": "The size of the last basket",
    "lift_ahead": "Lift from coming offers",
    "lift_change": "Coming offers against past ones",
    "lift_met": "How well it sold when the shopper came",
    "lift_off_offer": "Its sales when not on offer",
    "lift_on_offer": "Its sales when on offer",
    "offer_ahead": "On offer in the coming days",
    "offer_usually": "How often it is on offer",
    "popularity": "Popularity with all shoppers",
    "popularity_ahead": "Popularity, given coming offers",
    "popularity_now": "Popularity lately",
    "product_among_habits": "Bought in baskets of regular products",
    "product_days_known": "Days since it was first bought",
    "product_due": "How overdue it is",
    "product_last_basket_size": "The size of the basket that last held it",
    "product_last_spend": "Its last purchase's size, against the usual",
    "product_loyalty": "Loyalty to it within its section",
    "product_purchases": "Times it was bought",
    "product_spend": "The usual spend on it",
    "product_spend_against_others": "The spend on it, against other products",
    "product_usual_gap": "Usual days between its purchases",
    "product_visits_since": "Visits since it was last bought",
    "repeat_share": "The shopper's share of repeat purchases",
    "repurchase_gap": "Its buyers' usual days between purchases",
    "repurchase_per_visit": "How soon its buyers buy it again",
    "repurchase_rate": "How many of its buyers buy it again",
    "rule": "Own purchases, popularity and companions together",
    "section_popularity": "Its section's popularity",
    "single_product_baskets": "The shopper's share of one-product baskets",
    "small_baskets": "Small baskets",
    "stocked_up": "How well stocked the shopper is",
    "switched_days": "Days since switching to another product",
    "taste": "Bought by shoppers of like taste",
    "trend_days": "Its trend over the last days",
    "trend_today": "Its trend on the last day",
    "trend_weeks": "Its trend over the last weeks",
    "visit_gap": "Usual days between visits",
    "visits": "The shopper's number of visits",
}
"""The features of the shopping lists that follow no pattern."""
_OF_PLACES = {
    "catchment_places_per_resident": "Places per resident in the catchment",
    "catchment_population": "People in the catchment",
    "location": "What the stores around sell",
    "density": "How densely people live",
    "market": "The spending that a store here would draw",
    "nearest_centre": "The nearest centre",
    "population": "People in the cell",
    "population_lag": "People in the next cells",
    "population_over_lag": "People, against the next cells",
    "share_of_catchment": "The cell's share of its catchment",
}
"""The features that geo potential makes itself."""


def drivers(rows: Rows, title: str, feature_words: Callable[[str], str], note: str) -> Bars:
    """Bars of each `feature`'s `importance`, coloured by its `direction`. `feature_words` gives a feature's label."""

    def worded(found: pd.DataFrame) -> pd.DataFrame:
        raises, lowers, either = _DIRECTIONS
        clearly_raises = found.direction >= _CLEAR_DIRECTION
        clearly_lowers = found.direction <= -_CLEAR_DIRECTION
        ways = np.select([clearly_raises, clearly_lowers], [raises, lowers], either)
        return rows.worded(found).assign(
            label=reworded(found.feature, feature_words),
            way=ways.astype(object),
        )

    return Bars(
        rows=replace(rows, worded=worded),
        title=title,
        label="label",
        value=Field("importance", "Mean effect", SCORE),
        colour_by="way",
        colours=_DIRECTIONS,
        note=note,
    )


def list_feature(name: str) -> str:
    """A feature of the shopping lists in words. Many are named by a pattern, such as `product_share_last_3`."""
    level, _, rest = name.partition("_")
    what = _LEVELS.get(level, f"the {level}")
    kind, _, visits = rest.partition("_")
    if kind in ("share", "again") and visits in _VISITS:
        verb = "Bought" if kind == "share" else "Rebought"
        return f"{verb} {what} in {_VISITS[visits]}"
    if rest == "days_since":
        return f"Days since {what} was bought"
    return _OF_LISTS.get(name) or _plain(name)


def place_feature(name: str) -> str:
    """A feature of geo potential in words. Most are named after the user's own statistics and places."""
    if name in _OF_PLACES:
        return _OF_PLACES[name]
    spelled_out = re.sub("_lag$", " in the next cells", name)
    return _plain(spelled_out.replace(":", ": "))


def _plain(name: str) -> str:
    return sentence_case(name.replace("_", " "))
