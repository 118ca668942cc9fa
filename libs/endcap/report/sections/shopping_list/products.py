"""The lists added up by product, for the chain and for each store, and each store's list for an unknown shopper."""

from endcap.report.formats import CHANCE, COUNT, MONEY, UNITS
from endcap.report.parts import PRODUCT, STORE, Field, Grid
from endcap.report.rows import MOST_BACKGROUND, STORES, Rows

RANKS = 10
"""So many of a list's products are shown."""
FEWEST_LISTS = 5
"""A product on fewer of a store's lists would give single shoppers away."""

LISTS = """(
    SELECT l.*, coalesce(value_at_stake, expected_value) AS money FROM {shopping_lists} l
    LEFT ANTI JOIN (SELECT shopper_id FROM {shopper_profiles} p WHERE status = 'Gone') gone
    ON gone.shopper_id = l.shopper_id)"""
"""The lists of the shoppers who are not Gone, with the `money` that each row is expected to bring.

A run of the first release has no chance of a visit, and counts each shopper's next one whenever it comes.
"""
_TOTALS = "count(*) AS lists, avg(probability) AS probability, sum(probability) AS buyers, sum(money) AS money"
"""Sums over the rows of one product in `LISTS`."""

_DEMAND = (
    Field("lists", "On lists", COUNT),
    Field("probability", "Chance of a purchase", CHANCE, "at the next visit, on average over those lists."),
    Field("buyers", "Expected buyers", UNITS, "at their next visit."),
    Field("money", "Expected spend", MONEY, "times the chance of a visit within 7 days, where that is known."),
)
BY_PRODUCT = Grid(
    Rows(
        title="Products on the lists",
        sql=f"(SELECT product_id, {_TOTALS} FROM {LISTS} l GROUP BY product_id)",
        order="round(buyers, 6) DESC, product_id",
        most=MOST_BACKGROUND,
    ),
    [*PRODUCT, *_DEMAND],
)
"""A row for each listed product, over the whole chain."""

BY_STORE = Grid(
    Rows(
        title="Keep these in stock",
        sql=f"""(
            SELECT * FROM (
                SELECT *, row_number() OVER (PARTITION BY store_id ORDER BY round(buyers, 6) DESC, product_id) AS place
                FROM (SELECT store_id, product_id, {_TOTALS} FROM {LISTS} l GROUP BY store_id, product_id) l
                WHERE lists >= {FEWEST_LISTS}
            ) l WHERE place <= {RANKS})""",
        order="round(buyers, 6) DESC, store_id, product_id",
        of_each=STORES,
        most=MOST_BACKGROUND,
    ),
    [*PRODUCT, *STORE, *_DEMAND],
)
"""Each store's products with the most expected buyers."""

STORE_LISTS = Grid(
    Rows(
        title="Lists for an unknown shopper",
        sql="{store_lists}",
        order="store_id, rank",
        of_each=STORES,
        most=MOST_BACKGROUND,
    ),
    [
        *PRODUCT,
        *STORE,
        Field("rank", "Place", COUNT),
        Field("probability", "Chance that a basket holds it", CHANCE),
        Field("expected_value", "Expected spend", MONEY),
    ],
)
"""A row for each store and place on its list for an unknown shopper."""
