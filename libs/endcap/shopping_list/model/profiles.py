"""Who can be measured, who is still coming, and how each category is bought.

These are plain counts and rules. Each shopper, and each buyer of a category, is judged against their own usual gap:

    usual gap = days from the first shopping day to the last / (shopping days - 1)
"""

import numpy as np
import pandas as pd

from endcap.shopping_list.model.arrays import ratio
from endcap.shopping_list.model.baskets import Baskets, Pairs
from endcap.shopping_list.model.catalogue import Catalogue

# Shoppers.
MEASURABLE_DAYS = 4  # Shopping days: three gaps are the least that show a rhythm.
ASSUMED_GAP = 30  # Days, for a shopper who has come once.
ACTIVE_GAPS = 2  # Usual gaps away, up to which a shopper is active.
GONE_GAPS = 6  # With visits at random, so long a silence happens once in 400 times.
GONE_DAYS = 28  # A daily shopper on holiday has not gone.

# Categories.
MEASURABLE_BUYERS = 10  # Measurable shoppers who bought the category on two days or more.
LAPSED_GAPS = 3  # Usual gaps without a category, after which a buyer has dropped it.
TEMPORARY_ABOVE = 0.5  # The share of a category's repeat buyers who dropped it.
GAPS_THAT_MATTER = 6  # The history that a category needs, within the next two bounds.
FEWEST_DAYS_THAT_MATTER = 28
MOST_DAYS_THAT_MATTER = 730
TIME_UNITS = {"day": 4, "week": 21, "month": 60, "quarter": 180, "year": np.inf}
"""Each unit's longest usual gap, in days."""


def measurable_shoppers(baskets: Baskets) -> np.ndarray:
    """For each shopper, whether they came on enough days to show a rhythm."""
    return baskets.shopping_days >= MEASURABLE_DAYS


def profile_shoppers(baskets: Baskets, day: int) -> pd.DataFrame:
    """The rows of shopper_profiles at the close of `day`, without the home store and the chance of a visit."""
    usual_gap = ratio(baskets.days_spanned, baskets.shopping_days - 1)
    days_away = baskets.on_last_visit(day - baskets.visit_day)
    gaps_away = days_away / np.nan_to_num(usual_gap, nan=ASSUMED_GAP)
    gone = (gaps_away > GONE_GAPS) & (days_away > GONE_DAYS)
    overdue = gaps_away > ACTIVE_GAPS

    purchases = baskets.per_shopper(baskets.visit_size)
    spend = np.bincount(baskets.shopper, baskets.spend, baskets.shopper_count)
    return pd.DataFrame(
        {
            "shopper_id": baskets.shopper_ids,
            "measurable": measurable_shoppers(baskets),
            "status": np.select([gone, overdue], ["Gone", "Occasional"], default="Active"),
            "visits": baskets.visits,
            "usual_gap_days": usual_gap,
            "days_since_visit": days_away.astype(int),
            "basket_size": ratio(purchases, baskets.visits),
            "basket_value": ratio(spend, baskets.visits),
        }
    )


def profile_categories(baskets: Baskets, catalogue: Catalogue) -> pd.DataFrame:
    """The rows of category_profiles. A category with too few repeat buyers gets only its counts."""
    buyers = _buyers(baskets, catalogue)
    repeat_buyers = buyers[buyers.days > 1]
    usual_gap, dropped_share = _gap_and_dropped_share(repeat_buyers)

    count = len(catalogue.categories)
    rows = pd.DataFrame(
        {
            "category": catalogue.categories.to_pylist(),
            "buyers": np.bincount(buyers.category, minlength=count),
            "repeat_buyers": np.bincount(repeat_buyers.category, minlength=count),
        }
    )
    measurable = rows.repeat_buyers >= MEASURABLE_BUYERS
    usual_gap = usual_gap.reindex(rows.index).where(measurable)
    dropped_share = dropped_share.reindex(rows.index).where(measurable)

    time_unit = pd.cut(usual_gap, bins=[0, *TIME_UNITS.values()], labels=list(TIME_UNITS))
    is_temporary = dropped_share > TEMPORARY_ABOVE
    nature = is_temporary.map({True: "Temporary", False: "Continuance"})
    history_days = np.ceil(GAPS_THAT_MATTER * usual_gap)
    return rows.assign(
        measurable=measurable,
        usual_gap_days=usual_gap,
        dropped_share=dropped_share,
        time_unit=time_unit.astype(object).where(measurable, None),
        nature=nature.where(measurable, None),
        history_days=history_days.clip(FEWEST_DAYS_THAT_MATTER, MOST_DAYS_THAT_MATTER),
    )


def _buyers(baskets: Baskets, catalogue: Catalogue) -> pd.DataFrame:
    """A row per measurable shopper and category: the days on which they bought it, and the day of their last visit."""
    category = catalogue.category[baskets.product]
    previous = baskets.previous_of(category)
    pairs = Pairs.of(previous)
    shopper = baskets.shopper[pairs.first]
    on_new_day = (previous < 0) | (baskets.day != baskets.day[previous])
    last_visit = baskets.on_last_visit(baskets.visit_day)
    rows = pd.DataFrame(
        {
            "category": category[pairs.first],
            "days": pairs.total(on_new_day),
            "first_day": baskets.day[pairs.first],
            "last_day": baskets.day[pairs.last],
            "last_visit": last_visit[shopper],
        }
    )
    return rows[measurable_shoppers(baskets)[shopper]]


def _gap_and_dropped_share(buyers: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """By category: the median of these repeat buyers' usual gaps, in days, and the share of them who dropped it.

    A buyer has dropped it who kept visiting without it for `LAPSED_GAPS` of their own gaps, and of the category's.
    """
    category = buyers.category
    own_gap = (buyers.last_day - buyers.first_day) / (buyers.days - 1)
    category_gap = own_gap.groupby(category).median()
    days_to_lapse = LAPSED_GAPS * np.maximum(own_gap, category.map(category_gap))
    days_without = buyers.last_visit - buyers.last_day
    dropped = days_without > days_to_lapse

    # Only a buyer who started long enough ago has had the time to drop it.
    days_observed = buyers.last_visit - buyers.first_day
    had_time = days_observed > days_to_lapse + own_gap
    dropped_share = dropped[had_time].groupby(category[had_time]).mean()
    return category_gap, dropped_share
