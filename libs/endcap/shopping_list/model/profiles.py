"""Who can be measured, who is still coming, and how each category is bought."""

import numpy as np
import pandas as pd

from endcap.shopping_list.model.arrays import ratio
from endcap.shopping_list.model.baskets import Baskets, Pairs
from endcap.shopping_list.model.catalogue import Catalogue

MEASURABLE_DAYS = 4  # Shopping days: three gaps are the least that show a rhythm.
MEASURABLE_BUYERS = 10  # Measurable shoppers who bought the category on two days or more.
ASSUMED_GAP = 30  # Days, for a shopper who has come once.
ACTIVE_GAPS = 2  # Usual gaps away, up to which a shopper is active.
GONE_GAPS = 6
GONE_DAYS = 28  # A daily shopper on holiday has not gone.
LAPSED_GAPS = 3  # Usual gaps without a category, after which a buyer has dropped it.
TEMPORARY_ABOVE = 0.5  # The share of a category's repeat buyers who dropped it.
TIME_UNITS = {"day": 4, "week": 21, "month": 60, "quarter": 180, "year": np.inf}  # Each unit's longest usual gap.
GAPS_THAT_MATTER = 6  # The history that a category needs.
DAYS_THAT_MATTER = (28, 730)


def measurable_shoppers(baskets: Baskets) -> np.ndarray:
    return baskets.shopping_days >= MEASURABLE_DAYS


def profile_shoppers(baskets: Baskets, day: int) -> pd.DataFrame:
    """One row per shopper. With visits at random, six usual gaps of silence happen once in 400 times."""
    first_to_last = baskets.per_shopper(np.nan_to_num(baskets.visit_gap))
    usual_gap = ratio(first_to_last, baskets.shopping_days - 1)
    away = baskets.on_last_visit(day - baskets.visit_day)
    gaps_away = away / np.nan_to_num(usual_gap, nan=ASSUMED_GAP)
    gone = (gaps_away > GONE_GAPS) & (away > GONE_DAYS)
    spend = np.bincount(baskets.shopper, baskets.spend, baskets.shopper_count)
    return pd.DataFrame(
        {
            "shopper_id": baskets.shopper_ids,
            "measurable": measurable_shoppers(baskets),
            "status": np.select([gone, gaps_away > ACTIVE_GAPS], ["Gone", "Occasional"], "Active"),
            "visits": baskets.visits,
            "usual_gap_days": usual_gap,
            "days_since_visit": away.astype(int),
            "basket_size": ratio(baskets.per_shopper(baskets.visit_size), baskets.visits),
            "basket_value": ratio(spend, baskets.visits),
        }
    )


def profile_categories(baskets: Baskets, catalogue: Catalogue) -> pd.DataFrame:
    """One row per category, from its measurable buyers.

    A buyer has dropped a category who kept visiting for three of their own gaps, and of the category's, without it.
    """
    buyers = _buyers(baskets, catalogue)
    repeat = buyers[buyers.days > 1]
    gap = (repeat.last_day - repeat.first_day) / (repeat.days - 1)
    usual_gap = gap.groupby(repeat.category).median()
    patience = LAPSED_GAPS * np.maximum(gap, repeat.category.map(usual_gap))
    dropped = repeat.last_visit - repeat.last_day > patience
    # Only a buyer who started long enough ago has had the time to drop it.
    had_time = repeat.last_visit - repeat.first_day > patience + gap
    dropped_share = dropped[had_time].groupby(repeat.category[had_time]).mean()

    count = len(catalogue.categories)
    rows = pd.DataFrame(
        {
            "category": catalogue.categories.to_pylist(),
            "buyers": np.bincount(buyers.category, minlength=count),
            "repeat_buyers": np.bincount(repeat.category, minlength=count),
        }
    )
    rows["measurable"] = rows.repeat_buyers >= MEASURABLE_BUYERS
    rows["usual_gap_days"] = usual_gap.reindex(rows.index).where(rows.measurable)
    rows["dropped_share"] = dropped_share.reindex(rows.index).where(rows.measurable)
    time_unit = pd.cut(rows.usual_gap_days, [0, *TIME_UNITS.values()], labels=list(TIME_UNITS))
    rows["time_unit"] = time_unit.astype(object).where(rows.measurable, None)
    nature = (rows.dropped_share > TEMPORARY_ABOVE).map({True: "Temporary", False: "Continuance"})
    rows["nature"] = nature.where(rows.measurable, None)
    rows["history_days"] = np.ceil(GAPS_THAT_MATTER * rows.usual_gap_days).clip(*DAYS_THAT_MATTER)
    return rows


def _buyers(baskets: Baskets, catalogue: Catalogue) -> pd.DataFrame:
    """A row per measurable shopper and category: the days on which they bought it, and their last visit."""
    category = catalogue.category[baskets.product]
    previous = baskets.previous_of(category)
    pairs = Pairs.of(previous)
    shopper = baskets.shopper[pairs.first]
    first_of_day = (previous < 0) | (baskets.day != baskets.day[previous])
    rows = pd.DataFrame(
        {
            "category": category[pairs.first],
            "days": pairs.total(first_of_day),
            "first_day": baskets.day[pairs.first],
            "last_day": baskets.day[pairs.last],
            "last_visit": baskets.on_last_visit(baskets.visit_day)[shopper],
        }
    )
    return rows[measurable_shoppers(baskets)[shopper]]
