"""When a silence may be the end of a product's run or season, and not an outage.

Sales alone cannot tell the two apart, and only an outage claims a loss. So the signs of an end are sought elsewhere:
in the other stores, the category, the catalogue and last year. Arrays are series by days.
"""

from enum import IntEnum

import numpy as np

from endcap.shelf_state.model.calendar import WEEK
from endcap.shelf_state.model.demand import STOPPED_CATEGORY, BaseDemand
from endcap.shelf_state.model.facts import YEAR_AGO_DAYS
from endcap.shelf_state.model.forecast import Forecast
from endcap.shelf_state.model.grids import day_numbers, last_day_with, sum_over_silence
from endcap.shelf_state.model.shelves import Shelves

FEW_SALE_DAYS = 5  # A product with no more days of sales than this has hardly sold.
SEASON_END_DAYS = 28  # A silence this long at this time last year was the end of a season.
STOPPED_SHARE = 0.7  # Once this share of its other stores look bare, a product has stopped everywhere.
# Where the product still sells elsewhere or is in stock, an end takes a silence of so many times the longest outage.
LOCAL_END = 6


class EndSign(IntEnum):
    """The signs that the product's run or season may be over."""

    NONE = 0
    SELLS_ELSEWHERE = 1  # the only one that speaks against an end
    STOPPED_LAST_YEAR = 2
    HARDLY_SOLD = 3
    SEASON_OVER = 4  # by the catalogue, or because the whole category has all but stopped
    STOPPED_EVERYWHERE = 5


def end_signs(shelves: Shelves, demand: BaseDemand, forecast: Forecast) -> np.ndarray:
    """Each day's `EndSign`."""
    other_stores = shelves.in_other_stores(shelves.watched)
    stopped_stores = shelves.in_other_stores(forecast.bare * shelves.watched)
    sells_elsewhere = stopped_stores < STOPPED_SHARE * other_stores
    stopped_everywhere = ~sells_elsewhere & (other_stores > 0)

    # A category that is silent in one week stopped some time in the week before.
    category_stopped = demand.category < STOPPED_CATEGORY
    stopped_a_week_later = category_stopped[:, WEEK:].copy()
    category_stopped[:, :-WEEK] |= stopped_a_week_later
    past_season = day_numbers(shelves.sold) > shelves.season_ends_on[:, None]

    # Later signs overrule earlier ones.
    sign = np.zeros(shelves.shape, np.int8)
    sign[sells_elsewhere] = EndSign.SELLS_ELSEWHERE
    sign[_stopped_last_year(shelves), -SEASON_END_DAYS:] = EndSign.STOPPED_LAST_YEAR
    sign[_hardly_sold(shelves, only_here=other_stores == 0)] = EndSign.HARDLY_SOLD
    sign[category_stopped] = EndSign.SEASON_OVER
    sign[past_season] = EndSign.SEASON_OVER
    sign[stopped_everywhere] = EndSign.STOPPED_EVERYWHERE
    return sign


def _hardly_sold(shelves: Shelves, only_here: np.ndarray) -> np.ndarray:
    """The days on which the product is `only_here`, in no other store, and has sold on no more than a few so far."""
    if not only_here.any():
        return only_here
    sale_days = np.cumsum(shelves.sold, axis=1, dtype=np.int16)
    return only_here & (sale_days > 0) & (sale_days <= FEW_SALE_DAYS)


def _stopped_last_year(shelves: Shelves) -> np.ndarray:
    """By series: the product sold until about this time last year, and then nowhere, although the stores traded."""
    series_count, days = shelves.shape
    first = days - YEAR_AGO_DAYS[1]
    if first < 0:  # The window does not reach back so far.
        return np.zeros(series_count, bool)
    weeks_after = slice(first, first + SEASON_END_DAYS)

    trading = shelves.traffic[:, weeks_after] > 0
    mostly_traded = trading.sum(axis=1) > SEASON_END_DAYS / 2
    sold_before = shelves.sales_a_year_ago > 2 * FEW_SALE_DAYS
    sale_days_after = shelves.product_total(shelves.sold[:, weeks_after])
    return sold_before & mostly_traded & (sale_days_after == 0)


def too_long_for_an_outage(shelves: Shelves, end_sign: np.ndarray, longest_outage: int) -> np.ndarray:
    """The days of a silence that has outlasted an outage, with no sign that the product is still in the range."""
    wanted_on = last_day_with(shelves.ordered | shelves.waiting)
    days_since_wanted = day_numbers(wanted_on) - wanted_on
    lately_wanted = (wanted_on >= 0) & (days_since_wanted <= longest_outage)

    on_offer = shelves.listed | (shelves.book > 0)
    on_offer &= end_sign < EndSign.SEASON_OVER
    sells_elsewhere = end_sign == EndSign.SELLS_ELSEWHERE
    in_range = lately_wanted | on_offer | sells_elsewhere

    outlasted = shelves.silent_days > longest_outage
    return outlasted & shelves.watched & ~in_range


def may_have_ended(shelves: Shelves, end_sign: np.ndarray, too_long: np.ndarray, longest_outage: int) -> np.ndarray:
    """The days of each silence that shows a sign of an end on any of its days."""
    far_too_long = shelves.silent_days > LOCAL_END * longest_outage
    has_sign = end_sign > EndSign.SELLS_ELSEWHERE
    has_sign |= too_long | far_too_long
    days_with_sign = sum_over_silence(has_sign.astype(np.float32), shelves.sold)
    return days_with_sign > 0
