"""Who can be measured, who is still coming, and how each category is bought."""

import numpy as np
import pandas as pd

from endcap.shopping_list.baskets import Baskets, changes, ratio
from endcap.shopping_list.catalogue import Catalogue

MEASURABLE_DAYS = 4  # Shopping days: three gaps are the least that show a rhythm.
MEASURABLE_BUYERS = 10  # Measurable shoppers who bought the category on two days or more.
ASSUMED_GAP = 30  # Days, for a shopper who has come once.
ACTIVE_GAPS, GONE_GAPS = 2, 6  # Usual gaps away, up to which a shopper is active and after which gone.
GONE_DAYS = 28  # A daily shopper on holiday has not gone.
LAPSED_GAPS = 3
TIME_UNITS = {"day": 4, "week": 21, "month": 60, "quarter": 180, "year": np.inf}  # Each unit's longest usual gap.
GAPS_THAT_MATTER, DAYS_THAT_MATTER = 6, (28, 730)  # The history that a category needs, and its limits.


def shopping_days(baskets: Baskets) -> np.ndarray:
    return baskets.per_shopper(baskets.visit_gap != 0)


def measurable_shoppers(baskets: Baskets) -> np.ndarray:
    return shopping_days(baskets) >= MEASURABLE_DAYS


def profile_shoppers(baskets: Baskets, day: int) -> pd.DataFrame:
    """One row per shopper. With visits at random, six usual gaps of silence happen once in 400 times."""
    days = shopping_days(baskets)
    usual_gap = ratio(baskets.per_shopper(np.nan_to_num(baskets.visit_gap)), days - 1)
    away = baskets.on_last_visit(day - baskets.visit_day)
    gaps_away = away / np.nan_to_num(usual_gap, nan=ASSUMED_GAP)
    gone = (gaps_away > GONE_GAPS) & (away > GONE_DAYS)
    return pd.DataFrame({
        "shopper_id": baskets.shopper_ids,
        "measurable": days >= MEASURABLE_DAYS,
        "status": np.select([gone, gaps_away > ACTIVE_GAPS], ["Gone", "Occasional"], "Active"),
        "visits": baskets.visits,
        "usual_gap_days": usual_gap,
        "days_since_visit": away.astype(int),
        "basket_size": ratio(baskets.per_shopper(baskets.visit_size), baskets.visits),
        "basket_value": ratio(np.bincount(baskets.shopper, baskets.spend, baskets.shoppers), baskets.visits),
    })  # fmt: skip


def profile_categories(baskets: Baskets, catalogue: Catalogue) -> pd.DataFrame:
    """One row per category, from its measurable buyers.

    A buyer has dropped a category who kept visiting for three of their own gaps, and of the category's, without it.
    """
    buyers = _buyers(baskets, catalogue)
    repeat = buyers[buyers.days > 1].assign(gap=lambda rows: (rows["last"] - rows["first"]) / (rows.days - 1))
    patience = LAPSED_GAPS * np.maximum(repeat.gap, repeat.groupby("category").gap.transform("median"))
    repeat["dropped"] = repeat.last_visit - repeat["last"] > patience
    # Only a buyer who started long enough ago has had the time to drop it.
    repeat["dropped"] = repeat.dropped.astype(float).where(repeat.last_visit - repeat["first"] > patience + repeat.gap)
    rows = repeat.groupby("category").agg(
        repeat_buyers=("gap", "size"), usual_gap_days=("gap", "median"), dropped_share=("dropped", "mean")
    )
    rows = rows.reindex(range(len(catalogue.categories))).fillna({"repeat_buyers": 0}).astype({"repeat_buyers": int})
    measurable = rows.repeat_buyers >= MEASURABLE_BUYERS
    gap, dropped = rows.usual_gap_days.where(measurable), rows.dropped_share.where(measurable)
    time_unit = pd.cut(gap, [0, *TIME_UNITS.values()], labels=list(TIME_UNITS)).astype(object)
    return rows.assign(
        category=catalogue.categories,
        measurable=measurable,
        buyers=np.bincount(buyers.category, minlength=len(rows)),
        usual_gap_days=gap,
        dropped_share=dropped,
        time_unit=time_unit.where(measurable, None),
        nature=(dropped > 0.5).map({True: "Temporary", False: "Continuance"}).where(measurable, None),
        history_days=np.ceil(GAPS_THAT_MATTER * gap).clip(*DAYS_THAT_MATTER),
    )


def _buyers(baskets: Baskets, catalogue: Catalogue) -> pd.DataFrame:
    """Each measurable shopper's first and last day in each category, the days between, and their last visit."""
    counted = measurable_shoppers(baskets)[baskets.shopper]
    width = len(catalogue.categories)
    key = (baskets.shopper * width + catalogue.category[baskets.product])[counted]
    order = np.argsort(key, kind="stable")
    key, day = key[order], baskets.day[counted][order]
    distinct = changes(key) | changes(day)
    key, day = key[distinct], day[distinct]
    first = np.flatnonzero(changes(key))
    days = np.diff(first, append=len(key))
    last_visit = baskets.on_last_visit(baskets.visit_day)
    return pd.DataFrame({
        "category": key[first] % width,
        "days": days,
        "first": day[first],
        "last": day[first + days - 1],
        "last_visit": last_visit[key[first] // width],
    })  # fmt: skip
