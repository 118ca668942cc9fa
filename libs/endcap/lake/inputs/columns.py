"""The kinds of column that several input tables have."""

from endcap.lake.contract import Column, Rule

ADDITIVE = frozenset(
    {
        *("units", "quantity", "on_hand", "ordered_units", "received_units", "count"),
        *("sales", "sales_value", "spend", "impressions", "extra_spend", "extra_sales", "value"),
    }
)
"""The columns that --add-up sums. A price, a discount or a position is not among them."""

EMPTY_IS_ZERO = frozenset({"spend"})
"""The columns in which an empty cell or a dash is how people write none."""


def identifier(name: str, comment: str, *, key: bool = True, optional: bool = False) -> Column:
    """An id, which is text so that 007 is not 7. Most are part of their table's key."""
    return Column(name, "string", comment, key=key, optional=optional)


def text(name: str, comment: str) -> Column:
    """A description, which may always be left out."""
    return Column(name, "string", comment, optional=True)


def amount(name: str, comment: str, *, optional: bool = False, outcome_of: str | None = None) -> Column:
    """A number that cannot be negative."""
    rule = Rule(f"{name} >= 0", "must not be negative")
    return Column(name, "double", comment, optional=optional, rule=rule, outcome_of=outcome_of)


def later_day(name: str, start: str, comment: str, *, optional: bool = False, outcome: bool = False) -> Column:
    """A day on or after that in the column `start`. An `outcome`, such as a sale, is not known before it comes."""
    return Column(
        name,
        "date",
        comment,
        optional=optional,
        rule=Rule(f"{name} >= {start}", f"must not lie before {start}"),
        outcome_of=name if outcome else None,
    )


def one_of(name: str, values: tuple[str, ...]) -> Rule:
    """The rule for a column with two or more fixed values."""
    return Rule(
        condition=f"{name} IN {values}",
        cure=f"must be one of {', '.join(values)}",
        choices=values,
    )


def position(*, optional: bool) -> tuple[Column, Column]:
    """The columns lat and lon."""
    north = Rule("lat BETWEEN -90 AND 90", "must lie between -90 and 90 (a larger number is a longitude)")
    east = Rule("lon BETWEEN -180 AND 180", "must lie between -180 and 180")
    return (
        Column("lat", "double", "Latitude, in degrees (WGS 84)", optional=optional, rule=north),
        Column("lon", "double", "Longitude, in degrees (WGS 84)", optional=optional, rule=east),
    )


STORE = identifier("store_id", "The store")
PRODUCT = identifier("product_id", "The product")
DATE = Column("date", "date", "The calendar day", key=True)
STARTS = Column("starts_on", "date", "The first day", key=True)
VALUE = Column("sales_value", "double", "Money taken; negative for a return", optional=True)
