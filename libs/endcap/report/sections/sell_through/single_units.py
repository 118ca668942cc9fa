"""The tables of units that are advised one by one: in groups for the page, and each alone for the workbook."""

from dataclasses import replace

from endcap.report.formats import CHANCE, COUNT, MONEY, RATIO, SHARE
from endcap.report.parts import PRODUCT, STORE, Field, Grid, Interval
from endcap.report.rows import MOST_BACKGROUND, STORES, Rows
from endcap.report.sections.sell_through.shared import SAME_SHELF, worded_advice

_TRIED = """(
    SELECT category, max(greatest(discount, CASE WHEN NOT beyond_tried THEN discount_needed END)) AS known_tried
    FROM {all_sell_through} s GROUP BY category)"""
"""The deepest discount that each category is known to have tried, for a run of the first release.

That did not store the deepest one, but each one that it did not call beyond them was tried.
"""
_SINGLE_UNITS = f"""(
    SELECT s.*, new_discount > greatest(discount, coalesce(deepest_tried, known_tried)) + 1e-6 AS is_beyond,
        list_price * (1 - discount) * (1 - p_high) AS risk_low, list_price * (1 - discount) * (1 - p_low) AS risk_high
    FROM (
        SELECT * FROM {{sell_through}} s
        LEFT ANTI JOIN (SELECT store_id, product_id FROM {{stock_outlook}} o WHERE like_units) o ON {SAME_SHELF}
    ) s LEFT JOIN {_TRIED} t ON t.category = s.category)"""
"""The units that lie on no shelf of like units, and so are advised one by one.

`is_beyond` says whether the new discount is deeper than both today's and any that was tried. The risk is that of no
sale, so its low end comes from the high end of the chance.
"""
MOVED_UNITS = f"(SELECT * FROM {_SINGLE_UNITS} u WHERE action <> 'hold')"
"""The single units to move."""
HELD_UNITS = f"(SELECT * FROM {_SINGLE_UNITS} u WHERE action = 'hold' AND discount_status = 'unknown')"
"""The slow ones that stay as they are, because the effect of a discount is unknown."""
RISK = "sum(value_at_risk) AS value_at_risk, sum(risk_low) AS risk_low, sum(risk_high) AS risk_high"
"""Sums over single units: the value that is expected to stay unsold, and the ends of its 80% interval."""

_ADVICE = (
    Field("discount", "Discount now", SHARE),
    Field("new_discount", "New discount", SHARE),
    Field("p_sold", "Chance of a sale now", CHANCE),
    Field("p_sold_after", "Chance after", CHANCE),
    Field("markdown_cost", "Markdown cost", MONEY),
    Field(
        "value_at_risk",
        "Value at risk",
        MONEY,
        "today's price times the chance of no sale.",
        interval=Interval("risk_low", "risk_high", "80%"),
    ),
    Field("doubt", "Doubt", on_page=False),
)
"""The columns that a single unit and a group of them share."""


def _grouped(units: str, keys: str, *, by_discount: bool = False) -> str:
    """A subquery with a row for each of the `keys` and action, and with `by_discount` for each new discount too.

    Units beyond the discounts tried make a row of their own, so that the warning is true of all in its row.
    """
    groups = f"{keys}, category, action, is_beyond"
    if by_discount:
        groups += ", new_discount"
    return f"""(
        SELECT {keys}, category, action, is_beyond, count(*) AS units, {RISK}, sum(markdown_cost) AS markdown_cost,
            CASE WHEN count(*) = 1 THEN concat('Unit ', min(unit_id)) END AS only_unit,
            avg(discount) AS discount, avg(new_discount) AS new_discount,
            avg(p_sold) AS p_sold, avg(p_sold_after) AS p_sold_after
        FROM {units} u GROUP BY {groups})"""


_BY_RISK = "round(value_at_risk, 4) DESC NULLS LAST, units DESC, product_id, action, is_beyond"
"""The greatest value at risk first. The other columns only break ties."""
_PRODUCT_OR_UNIT = [replace(field, below="only_unit") if field.link else field for field in PRODUCT]
"""A group of one unit shows that unit's id under the product's name."""
_GROUP = (Field("action", "What to do", below="doubt"), Field("units", "Units", COUNT), *_ADVICE)

UNITS_BY_PRODUCT = Grid(
    Rows(
        title="Single units by product",
        sql=_grouped(MOVED_UNITS, "product_id"),
        order=_BY_RISK,
        worded=worded_advice,
    ),
    [*_PRODUCT_OR_UNIT, *_GROUP],
)

_SHELF_GROUPS = _grouped(MOVED_UNITS, "store_id, product_id", by_discount=True)
"""A store needs the very discount for its price tags, where the chain's table gives a mean."""
UNITS_BY_STORE = Grid(
    Rows(
        title="Single units by store",
        sql=f"(SELECT * FROM {_SHELF_GROUPS} u WHERE store_id IS NOT NULL)",
        order=f"{_BY_RISK}, store_id, new_discount",
        worded=worded_advice,
        of_each=STORES,
    ),
    [*_PRODUCT_OR_UNIT, *STORE, *_GROUP],
)

_WITHOUT_ADVICE = [field for field in _GROUP if field.column in ("units", "discount", "p_sold", "value_at_risk")]
HELD_BY_PRODUCT = Grid(
    Rows(
        title="Slow units that are held",
        sql=_grouped(HELD_UNITS, "product_id"),
        order=_BY_RISK,
        worded=worded_advice,
        most=MOST_BACKGROUND,
    ),
    [*_PRODUCT_OR_UNIT, *_WITHOUT_ADVICE],
)

EACH_UNIT = Grid(
    Rows(
        title="Single units",
        sql=MOVED_UNITS,
        order="value_at_risk DESC NULLS LAST, p_sold, unit_id",
        worded=worded_advice,
    ),
    [
        Field("unit_id", "Unit id"),
        *STORE,
        *PRODUCT,
        Field("action", "What to do"),
        Field("days_listed", "Days listed", COUNT),
        Field("list_price", "List price", RATIO),
        *_ADVICE,
    ],
)
"""For the workbook, from which a store picks the very units. The page shows only their groups."""
