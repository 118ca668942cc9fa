"""How large baskets will be on each coming day. Weekends and paydays bring larger ones.

    log(size) - the shopper's mean log(size) = season + weekday's effect + effect of the part of the month

Each term is the mean of the left side over its own visits, shrunk towards 0. The season's are the latest visits.
"""

import numpy as np

from endcap.shopping_list.model.arrays import fading, ratio, shrunk
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.offers import DAYS_AHEAD

DAYS_IN_PART_OF_MONTH = 3
"""The month is cut into parts of this length, in which paydays show."""
SEASON_HALF_LIFE = 10
"""Days."""
CALENDAR_PRIOR = 200
"""Each effect's visits are joined by this many of the usual size."""


def size_ahead(baskets: Baskets, day: int) -> np.ndarray:
    """For each of the `DAYS_AHEAD` after `day`: how much larger than usual its baskets will be, in logarithms."""
    log_size = np.log(baskets.visit_size)
    own_mean = ratio(baskets.per_shopper(log_size), baskets.visits)
    excess = log_size - own_mean[baskets.visit_shopper]

    recency = fading(day - baskets.visit_day, SEASON_HALF_LIFE)
    recent_excess = (excess * recency).sum()
    season_effect = shrunk(recent_excess, recency.sum(), prior=0, strength=CALENDAR_PRIOR)

    # One calendar runs from the first visit to the last day ahead.
    first_day = baskets.visit_day.min()
    days = np.arange(first_day, day + DAYS_AHEAD + 1)
    weekday = days % 7
    dates = days.astype("datetime64[D]")
    first_of_month = dates.astype("datetime64[M]")
    part_of_month = (dates - first_of_month).astype(int) // DAYS_IN_PART_OF_MONTH

    ahead = np.full(DAYS_AHEAD, season_effect)
    for kind_of_day in (weekday, part_of_month):
        kind_of_visit = kind_of_day[baskets.visit_day - first_day]
        kind_count = kind_of_day.max() + 1
        total_excess = np.bincount(kind_of_visit, excess, kind_count)
        visits = np.bincount(kind_of_visit, minlength=kind_count)
        effect = shrunk(total_excess, visits, prior=0, strength=CALENDAR_PRIOR)
        ahead += effect[kind_of_day[-DAYS_AHEAD:]]
    return ahead
