"""The tables that sell-through writes."""

from endcap.lake.contract import Column, Table
from endcap.running.parts import parts_table

_CATEGORY = Column("category", "string", "The product's category, or (none)")
_BASIS = Column("basis", "string", "The narrowest history behind the answer: product, category or chain")
_DEEPEST_TRIED = Column(
    "deepest_tried", "double", "The deepest discount that the category has tried; 0 for none", optional=True
)
_DECISION = (
    Column("p_low", "double", "The lower end of the chance's 80% interval"),
    Column("p_high", "double", "The upper end of the chance's 80% interval"),
    Column(
        "discount_needed",
        "double",
        "The smallest discount that reaches the confidence, as a share of the list price; empty unless reached",
        optional=True,
    ),
    Column("discount_status", "string", "reached, unreachable, or unknown where the data cannot tell"),
    Column("beyond_tried", "boolean", "Whether discount_needed is deeper than any that the category has tried"),
    Column(
        "best_discount",
        "double",
        "The discount with the best expected net revenue; empty without a holding cost, a price or a known effect",
        optional=True,
    ),
    Column(
        "best_net_revenue", "double", "Expected revenue less holding cost at that discount, in money", optional=True
    ),
    _BASIS,
    _DEEPEST_TRIED,
)

SELL_THROUGH = Table(
    "sell_through",
    "Each unit on the shelf: its chance of a sale within the horizon, and what to do about it",
    Column("unit_id", "string", "The unit", key=True),
    Column("product_id", "string", "The product"),
    Column("store_id", "string", "The store", optional=True),
    _CATEGORY,
    Column("days_listed", "int", "Days since the listing; 0 on the listing day"),
    Column("days_not_counted", "int", "Of the unit's days in the window, those with a bare shelf or left out"),
    Column("list_price", "double", "The price before any discount, in money", optional=True),
    Column("discount", "double", "Today's discount, as a share of the list price"),
    Column("p_sold", "double", "The chance of a sale within the horizon, on the shelf at today's discount"),
    *_DECISION,
    Column("action", "string", "hold, mark down, clear, or send to shelf"),
    Column("new_discount", "double", "The discount that goes with the action; never less than today's"),
    Column("p_sold_after", "double", "The chance of a sale within the horizon at new_discount"),
    Column("value_at_risk", "double", "Today's price times the chance of no sale, in money", optional=True),
    Column("markdown_cost", "double", "What new_discount takes off today's price, in money", optional=True),
)
SELL_THROUGH_PRODUCTS = Table(
    "sell_through_products",
    "A newly listed unit of each product at each price point: its commonest list prices, each at every discount",
    Column("product_id", "string", "The product", key=True),
    Column(
        "list_price", "double", "The price before any discount, in money; empty if unknown", key=True, optional=True
    ),
    Column("discount", "double", "A share of the list price; only 0 where the category has tried none", key=True),
    _CATEGORY,
    Column("price", "double", "The price after the discount, in money", optional=True),
    Column("units_sold", "bigint", "The product's sales that the answer rests on"),
    Column("p_sold", "double", "The chance of a sale within the horizon, the listing day included, at this price"),
    *_DECISION,
)
SURVIVAL_CURVES = Table(
    "survival_curves",
    "The share of units still unsold by days on offer, at the discounts that they had: a row for each step and the end",
    Column("level", "string", "product or category", key=True),
    Column("item_id", "string", "The product or the category", key=True),
    Column("day", "int", "Days on offer; the listing day is day 1", key=True),
    Column("at_risk", "bigint", "Units on offer on that day"),
    Column("sold", "bigint", "Units sold on that day"),
    Column("survival", "double", "The Kaplan-Meier share still unsold at that day's close"),
    Column("low", "double", "The lower end of its 95% band"),
    Column("high", "double", "The upper end of its 95% band"),
    Column("median_days", "int", "The day by which half have sold; empty if the curve stays above half", optional=True),
    Column("exponential_survival", "double", "The share still unsold by the exponential model"),
    Column("exponential_rate", "double", "That model's sales per unit and day"),
    Column(
        "exponential_median_days", "double", "That model's median days to a sale; empty with no sale", optional=True
    ),
    Column("exponential_gap", "double", "The largest difference between the two curves"),
    Column(
        "exponential_p_value",
        "double",
        "A test of a constant rate against one that drifts with age: below 0.05 the exponential does not fit",
        optional=True,
    ),
)
SELL_THROUGH_DRIVERS = Table(
    "sell_through_drivers",
    "How much each driver multiplies the rate of sale",
    Column("category", "string", "The category, or (all) for a store's effect", key=True),
    Column("driver", "string", "discount, age, few_left, unit_price, product_price or store", key=True),
    Column("contrast", "string", "What is compared, or the store", key=True),
    Column("hazard_ratio", "double", "The multiplier; above 1 sells faster"),
    Column("low", "double", "The lower end of its 80% interval"),
    Column("high", "double", "The upper end of its 80% interval"),
)

_SHELF = (
    Column("store_id", "string", "The store; empty for units without one", key=True, optional=True),
    Column("product_id", "string", "The product", key=True),
)
_GAIN = (
    Column(
        "gain",
        "double",
        "What the shelf's whole plan is expected to earn over today's price, salvage included, in money",
        optional=True,
    ),
    Column("gain_low", "double", "The lower end of that gain's 80% interval", optional=True),
    Column("gain_high", "double", "The upper end of that gain's 80% interval", optional=True),
)

STOCK_OUTLOOK = Table(
    "stock_outlook",
    "Each shelf with stock, on hand or on its way: how much will sell, what will be left, and what to do tomorrow",
    *_SHELF,
    _CATEGORY,
    Column("like_units", "boolean", "Whether its units share one demand. Single units are advised in sell_through"),
    Column("on_hand", "double", "Units in stock at the close of the run's day"),
    Column(
        "incoming_units",
        "double",
        "Units that open orders are expected to bring by ends_on; empty for single units",
        optional=True,
    ),
    Column("next_delivery_on", "date", "The day on which the first of those are expected", optional=True),
    Column("list_price", "double", "The price before any discount, in money", optional=True),
    Column("discount", "double", "Today's discount, as a share of the list price"),
    Column(
        "expected_units", "double", "Units expected to sell within the horizon at today's price, incoming ones included"
    ),
    Column("units_low", "double", "The lower end of those sales' 80% interval"),
    Column("units_high", "double", "The upper end of those sales' 80% interval"),
    Column(
        "p_sold",
        "double",
        "The chance that a unit on hand sells within the horizon; empty with none on hand",
        optional=True,
    ),
    Column(
        "value_at_risk",
        "double",
        "Today's price times the units on hand that are not expected to sell by then",
        optional=True,
    ),
    Column("sell_through", "double", "Units sold so far, as a share of those and on_hand"),
    Column("weeks_of_cover", "double", "How long on_hand lasts at today's demand; empty with none", optional=True),
    Column("ends_on", "date", "The plan's last day: the season's end or, without one ahead, the horizon's"),
    Column("expected_left", "double", "Units expected to be left after ends_on, at today's price"),
    Column(
        "expected_sell_through", "double", "The sell-through expected by then at today's price, incoming units included"
    ),
    Column("left_with_plan", "double", "Units expected to be left after ends_on, with the plan", optional=True),
    Column("action", "string", "For tomorrow: hold, mark down, clear, or send to shelf", optional=True),
    Column("new_discount", "double", "The plan's discount for tomorrow; never less than today's", optional=True),
    Column("next_markdown_on", "date", "The day of the plan's first markdown; empty if it has none", optional=True),
    *_GAIN,
    Column("reason", "string", "Why the plan is as it is, in words", optional=True),
    _BASIS,
    _DEEPEST_TRIED,
)
MARKDOWN_PLAN = Table(
    "markdown_plan",
    "Each shelf of like units: its discounts from tomorrow to the season's end, with a row for each price",
    *_SHELF,
    Column("starts_on", "date", "The first day at this discount. A shelf's first row starts tomorrow", key=True),
    Column("ends_on", "date", "The last day at this discount"),
    _CATEGORY,
    Column("step", "int", "0 for today's discount, then 1 for the first markdown, and so on"),
    Column("discount", "double", "A share of the list price"),
    Column("price", "double", "The price after the discount, in money", optional=True),
    Column("expected_units", "double", "Units expected to sell on these days"),
    *_GAIN,
)
SELL_THROUGH_PARTS = parts_table(
    "sell_through_parts",
    "What the categories of single units share, as the run used it, for the runs of the next days",
    parts="A digest of the settings that shaped it",
)

OUTPUTS = (
    SELL_THROUGH,
    SELL_THROUGH_PRODUCTS,
    SURVIVAL_CURVES,
    SELL_THROUGH_DRIVERS,
    STOCK_OUTLOOK,
    MARKDOWN_PLAN,
    SELL_THROUGH_PARTS,
)
