"""A shelf's answer as that of each of its units: any one of them is as likely to be sold as the next.

    a unit's chance of a sale = the shelf's expected sales / its stock

The stock on hand is taken to sell before any that is on order, so a delivery leaves these chances as they are.

A lot is the units that came to a shelf on one day. They all get the same row, so a worker returns it once.
"""

import numpy as np
import pandas as pd

from endcap.sell_through.advice.shelves import ShelfAdvice, basis_by_product
from endcap.sell_through.advice.units import at_each_discount, discount_columns, ladder_if, smallest_enough
from endcap.sell_through.model.common import Array, Numbers, ratio
from endcap.sell_through.model.shelves import fifo
from endcap.sell_through.model.shelves.books import MATURE, StockBooks, bare_periods
from endcap.sell_through.model.shelves.forecast import DemandForecast
from endcap.sell_through.model.shelves.levels import DemandLevels
from endcap.sell_through.model.shelves.movements import MovementKind
from endcap.sell_through.model.shelves.sales import SalesCurve, expected_sold
from endcap.sell_through.settings import SellThroughSettings


def lots(books: StockBooks, advice: ShelfAdvice, have_ids: bool, settings: SellThroughSettings) -> pd.DataFrame:
    """The rows of `LOTS`.

    Where units `have_ids`, every day of a delivery gets a row, and the engine matches the units on the shelf to them.
    """
    if have_ids:
        deliveries = books.movements[MovementKind.DELIVERY]
        listings = deliveries[["shelf", "day"]].rename(columns={"day": "listed"})
        listings = listings.drop_duplicates()
    else:
        listings = fifo.lots_in_stock(books)
    listings = listings.assign(
        days_listed=-listings.listed,
        days_not_counted=_days_not_counted(books, listings),
    )
    return listings.join(_for_one_unit(advice, settings), "shelf", how="inner")


def _for_one_unit(advice: ShelfAdvice, settings: SellThroughSettings) -> pd.DataFrame:
    """The shelves' rows, with the chances and the money of one of their units."""
    has_units = advice.shelves.on_hand.to_numpy() > 0
    forecast = advice.forecast.only(has_units)
    shelves = advice.shelves.assign(earnings=advice.plan.earnings)[has_units]
    chances = _Chances(forecast, shelves.days_of_horizon.to_numpy())
    today = shelves.discount.to_numpy()
    tomorrow = shelves.new_discount.to_numpy()
    _, low, high = chances.with_interval(today[:, None])
    shelves = shelves.assign(
        p_low=low[:, 0],
        p_high=high[:, 0],
        p_sold_after=chances.at(tomorrow[:, None])[:, 0],
        value_at_risk=shelves.value_at_risk / shelves.on_hand,
        markdown_cost=shelves.list_price * (tomorrow - today),
        **chances.decide(today, settings),
    )

    pursues_money = settings.holding_cost_per_day is not None
    if pursues_money and forecast.category.response.is_evident:
        is_priced = shelves.list_price.notna()
        net_revenue = shelves.earnings / (shelves.on_hand + shelves.incoming_units)
        shelves["best_discount"] = shelves.new_discount.where(is_priced)
        shelves["best_net_revenue"] = net_revenue.where(is_priced)
    return shelves


def price_points(
    books: StockBooks, forecast: DemandForecast, levels: DemandLevels, settings: SellThroughSettings
) -> pd.DataFrame:
    """The rows of `sell_through_products`: a unit on a new shelf of the product's usual depth, at each discount.

    Each row is labelled with its product's number.
    """
    products = books.movements.products
    horizon = np.full(len(products), settings.horizon_days)
    chances = _Chances(_new_shelves(books, forecast, levels), horizon)

    # A product without a shelf has only the catalogue's price.
    shelf_prices = pd.Series(books.prices.list_price)
    list_price = shelf_prices.groupby(books.movements.product).median()
    list_price = list_price.reindex(products.index).fillna(products.list_price)
    units_sold = books.by_product(books.units.sum(axis=1))
    no_discount = np.zeros(len(products))
    new = products[["product_id"]].assign(
        list_price=list_price,
        units_sold=np.rint(units_sold),
        basis=basis_by_product(books),
        **chances.decide(no_discount, settings),
    )
    has_tried = bool(forecast.category.response.deepest_tried)
    discounts = ladder_if(has_tried, settings)
    return at_each_discount(new, discounts, *chances.with_interval(discounts))


def _new_shelves(books: StockBooks, forecast: DemandForecast, levels: DemandLevels) -> DemandForecast:
    """One for each product, like the mean of those that it has had. It is at its launch, unless most are mature."""
    products = len(books.movements.products)
    category = forecast.category
    is_known = np.isfinite(books.first_stock)
    first_stock = np.where(is_known, books.first_stock, books.on_hand)
    is_stocked = first_stock > 0
    shelf_count = books.by_product(is_stocked)

    def usual(values: Array, otherwise: Array | float) -> Array:
        """By product, the mean over its shelves."""
        total = books.by_product(np.where(is_stocked, values, 0))
        mean = ratio(total, shelf_count)
        return np.where(shelf_count > 0, mean, otherwise)

    median_stock = np.median(first_stock[is_stocked]) if is_stocked.any() else 1.0
    share_mature = usual(books.launch_week == -MATURE, 0.0)
    return DemandForecast(
        category,
        stock=usual(first_stock, median_stock),
        age=np.where(share_mature > 0.5, MATURE, 0),
        level=usual(forecast.level, levels.product_level),
        # A new shelf has the doubt about its product, and may be any of the product's shelves.
        level_variance=levels.product_variance + category.shelves.spread,
        drift=np.full(products, category.products.weekly_variance),
        dispersion=usual(forecast.dispersion, 1.0),
        is_counted=np.full(products, True),
        delivery_day=np.zeros((products, 0), np.int64),
        delivery_units=np.zeros((products, 0)),
        widening=forecast.widening,
    )


class _Chances:
    """A unit's chance of a sale within so many days.

    The methods take discounts as [case] or [shelf, case], and return chances as [shelf, case].
    """

    def __init__(self, forecast: DemandForecast, days: Numbers) -> None:
        self._forecast = forecast
        self._sales_curve = forecast.sales_curve(days)
        self._demand_at_list_price = forecast.weekly_demand(days).sum(axis=1, keepdims=True)

    def at(self, discounts: Array) -> Array:
        return _share_sold(self._sales_curve, self._demand(discounts))

    def with_interval(self, discounts: Array) -> tuple[Array, Array, Array]:
        """The interval is that of the chance: it holds the doubt about the level, and not the noise of the sales."""
        chance = self.at(discounts)
        demand = self._demand(discounts)
        level_known = self._sales_curve._replace(variance=np.zeros(len(demand)))
        low_factor, high_factor = self._forecast.widened(1 / self._sales_curve.variance)
        low = _share_sold(level_known, demand * low_factor[:, None])
        high = _share_sold(level_known, demand * high_factor[:, None])

        # Close to certainty, a mean can lie outside the middle 80%.
        low = np.minimum(low, chance)
        high = np.maximum(high, chance)
        return chance, low, high

    def decide(self, today: Array, settings: SellThroughSettings) -> dict[str, np.ndarray]:
        """By shelf, the discount that reaches the confidence. Only an evident response to price can rule that out."""
        response = self._forecast.category.response
        offered = ladder_if(response.is_evident, settings)
        needed = smallest_enough(
            offered,
            chances=self.at(offered),
            today=today,
            chance_today=self.at(today[:, None])[:, 0],
            confidence=settings.confidence,
        )
        return discount_columns(needed, response.is_evident, response.deepest_tried)

    def _demand(self, discounts: Array) -> Array:
        return self._demand_at_list_price * self._forecast.lift(discounts)


def _share_sold(curve: SalesCurve, demand: Array) -> Array:
    """[shelf, case]: the share of the stock that so much demand is expected to take."""
    return expected_sold(curve, demand) / curve.stock[:, None]


def _days_not_counted(books: StockBooks, listings: pd.DataFrame) -> Numbers:
    """Since each lot was listed: the days with a bare shelf, or in a period that is left out."""
    calendar = books.movements.calendar
    is_in_window = calendar.period_starts >= calendar.first_day
    is_left_out = is_in_window & ~calendar.on_record()
    is_bare = bare_periods(books.movements) & (books.ledger.sold <= 0)
    is_skipped = is_bare | is_left_out

    # [shelf, period]: how many are skipped from that period to the last.
    last_to_first = is_skipped[:, ::-1].cumsum(axis=1, dtype=np.int32)
    from_then_on = last_to_first[:, ::-1]
    listed = listings.listed.to_numpy()
    skipped_periods = from_then_on[listings.shelf, calendar.period_of(listed)]
    days_on_shelf = 1 - listed
    return np.minimum(calendar.period_days * skipped_periods, days_on_shelf)
