"""Advertising, and the markets in which it runs."""

from endcap.lake.contract import Column, Rule, Table
from endcap.lake.inputs.columns import (
    STARTS,
    amount,
    identifier,
    later_day,
)

_MARKET = identifier("market", "The market; empty where there is only one", optional=True)
_MARKET_OR_ALL = identifier("market", "The market; empty for a row that holds for all markets together", optional=True)
_CHANNEL = identifier("channel", "The advertising channel")
_PERIOD = Column("date", "date", "The day, or the first day of a week or month", key=True)

MEDIA_SPEND = Table(
    "media_spend",
    "Advertising, past and planned",
    _MARKET_OR_ALL,
    _PERIOD,
    _CHANNEL,
    amount("spend", "Money spent; 0 for a channel that costs nothing, such as email"),
    amount("impressions", "Impressions, or another count of reach, such as emails sent", optional=True),
)
MARKET_SALES = Table(
    "market_sales",
    "Sales per market",
    _MARKET,
    _PERIOD,
    Column("sales", "double", "Money taken, or a count of conversions"),
    day="date",
)
MARKET_FACTORS = Table(
    "market_factors",
    "Other things that move sales, such as sunshine; later days hold forecasts",
    _MARKET_OR_ALL,
    _PERIOD,
    identifier("factor", "The factor's name"),
    Column("value", "double", "The factor, in its own unit"),
)
LIFT_TESTS = Table(
    "lift_tests",
    "Experiments that measured a channel's effect",
    _MARKET_OR_ALL,
    _CHANNEL,
    STARTS,
    later_day("ends_on", "starts_on", "The last day"),
    Column("extra_spend", "double", "Money spent beyond the control; negative where spend was cut"),
    Column("extra_sales", "double", "Sales beyond the control; negative where sales were lost"),
    Column(
        "standard_error", "double", "Of extra_sales, in its unit", rule=Rule("standard_error > 0", "must be above 0")
    ),
    day="ends_on",
)
