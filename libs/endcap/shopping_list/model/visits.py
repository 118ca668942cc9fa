"""The chance that a shopper comes within the next seven days.

It starts from the BG/NBD model (Fader, Hardie and Lee 2005): visits come at a rate of the shopper's own, and after each
the shopper may leave for good. With x repeat days within t days, and `away` days of silence since,

    still coming = 1 / (1 + (1 + away / (PRIOR_DAYS + t)) ^ (PRIOR_VISITS + x) / (LOYALTY + x))
    chance       = still coming * (1 - (1 + 7 / (PRIOR_DAYS + t + away)) ^ -(PRIOR_VISITS + x))

A network then learns how this retailer's shoppers differ from that.
"""

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from endcap.shopping_list.model.shoppers import Shoppers

VISIT_DAYS = 7
PRIOR_VISITS = 0.7
PRIOR_DAYS = 12
"""The shape and the rate of the gamma prior on a shopper's visits a day."""
LOYALTY = 6
"""The odds against leaving after the first visit."""
LEAST_CHANCE = 1e-5
"""Of a visit, and of none, so that the log odds are finite."""
_HABITS = ["visit_gap", "days_away", "gaps_away", "basket_size", "stocked_up"]
"""Those of `Shoppers.habits` that the network reads."""


def visit_features(shoppers: Shoppers) -> pd.DataFrame:
    """A row per shopper. `start` is the formula's chance, in log odds, from which the network starts."""
    baskets = shoppers.baskets
    habits = shoppers.habits
    repeats = np.maximum(baskets.shopping_days - 1, 0)
    chance = formula_chance(repeats, baskets.days_spanned, habits["days_away"])

    columns = {name: habits[name] for name in _HABITS}
    columns["visits_fortnight"] = shoppers.totals["fortnight"]
    columns["visits_season"] = shoppers.totals["season"]
    columns["repeats"] = repeats
    columns["start"] = logit(chance.clip(LEAST_CHANCE, 1 - LEAST_CHANCE))
    return pd.DataFrame(columns)


def formula_chance(repeats: np.ndarray, span: np.ndarray, away: np.ndarray) -> np.ndarray:
    """The formula above, with x as `repeats` and t as `span`. Each array has a value per shopper."""
    # The shape and the rate of the gamma posterior on the shopper's visits a day.
    shape = PRIOR_VISITS + repeats
    days = PRIOR_DAYS + span

    log_odds_of_staying = np.log(LOYALTY + repeats)
    log_chance_of_silence = -shape * np.log1p(away / days)  # For one who stayed.
    still_coming = expit(log_odds_of_staying + log_chance_of_silence)
    no_visit = (1 + VISIT_DAYS / (days + away)) ** -shape
    return still_coming * (1 - no_visit)
