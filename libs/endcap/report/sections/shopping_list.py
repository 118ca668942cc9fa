"""Shopping lists: what they ask of the stores, some shoppers' lists, what drives them, and who is due to buy again.

A report gets mailed around, so it names no shopper.
"""

import re
from datetime import date, timedelta
from functools import partial
from string import ascii_uppercase
from typing import Any

import pandas as pd

from endcap.report.catalogue import labelled
from endcap.report.features import drivers, list_feature
from endcap.report.formats import CHANCE, COUNT, DAY, FINE_SHARE, MONEY, UNITS, reworded
from endcap.report.parts import (
    PRODUCT,
    STEPS,
    STORE,
    Accuracy,
    Choice,
    Field,
    Grid,
    HeatMap,
    PagePanel,
    Sentences,
    Step,
    WeeklyTask,
    address,
)
from endcap.report.published import Published
from endcap.report.rows import ITEMS, MOST_BACKGROUND, STORES, Rows, Subject, first
from endcap.wording import counted

TITLE = "Shopping lists"
SIMULATED_IN_DEMO = False
FRESH_DAYS = 2
LATER_ADDITIONS = "the chance of a visit, and each store's list for an unknown shopper"

RANKS = 10
"""So many of a list's products are shown."""
DRIVERS = 8
"""So many features are shown for a category."""
WITH_SUBSTITUTE = 4
ACTIVE = 8
"""The shoppers shown: those with the likeliest substitutes on their lists, and the first active ones."""
FEWEST_LISTS = 5
"""A product on fewer of a store's lists would give single shoppers away."""

_LAST_BOUGHT = re.compile(r"\b(?:last|most recently) (today|yesterday|(\d+) days ago)")
"""Where a list's reason counts days back from the run's day."""
_LISTS = """(
    SELECT l.*, coalesce(value_at_stake, expected_value) AS money FROM {shopping_lists} l
    LEFT ANTI JOIN (SELECT shopper_id FROM {shopper_profiles} p WHERE status = 'Gone') gone
    ON gone.shopper_id = l.shopper_id)"""
"""The lists of the shoppers who are not Gone, with the `money` that each row is expected to bring.

A run of the first release has no chance of a visit, and counts each shopper's next one whenever it comes.
"""
_TOTALS = "count(*) AS lists, avg(probability) AS probability, sum(probability) AS buyers, sum(money) AS money"
"""Sums over the rows of one product in `_LISTS`."""
_SUBJECTS = """(
    SELECT level, subject, sum(shoppers) AS all_buyers, sum(expected_buyers) AS all_expected
    FROM {repurchase_pivot} p GROUP BY level, subject)"""
"""Each category or product of the pivot, with the sums by which they are ordered."""


def task(run: Published) -> WeeklyTask:
    """Send the lists. The leading items are the products with the most expected buyers."""
    total = run.row(f"""
        SELECT count(DISTINCT shopper_id) AS shoppers, sum(money) AS money, count(value_at_stake) AS timed
        FROM {_LISTS} l""")
    gone = run.row("SELECT count(*) AS shoppers FROM {shopper_profiles} p WHERE status = 'Gone'").shoppers
    held_back = f"Left out as Gone: {counted(gone, 'shopper')}." if gone else ""
    if not total.shoppers:
        return WeeklyTask("No shopper has a list", held_back=held_back)

    untrained = run.row("SELECT count(*) AS models FROM {shopping_list_models} m WHERE decision = 'untrained'")
    if untrained.models:
        held_back += " The history is too short to train a model, so a simple rule made the lists."
    steps = [
        Step(
            what=f"Keep {labelled(row.product_name, row.product_id)} in stock",
            where=f"On {counted(row.lists, 'list')}",
            money=row.money,
            sureness=f"{CHANCE(row.probability)} will buy it",
            address=address("product", row.product_id),
        )
        for row in first(run, _BY_PRODUCT.rows, STEPS)
    ]
    when = "within 7 days" if total.timed else "at their next visit"
    return WeeklyTask(
        headline=f"Send {counted(total.shoppers, 'shopper')} their list",
        money=total.money,
        meaning=f"is what they are expected to spend on the listed products {when}",
        sureness=_sureness(run),
        steps=steps,
        held_back=held_back.strip(),
    )


def accuracy(run: Published) -> list[Accuracy]:
    ours = run.metric("model", "r_precision_10")
    baseline = run.metric("own_frequency", "r_precision_10")
    measure = "Hits among a list's top 10, of those possible in the next basket (r-precision)"
    return [
        Accuracy(
            measure=measure,
            ours=ours,
            baseline=baseline,
            baseline_name="Most often bought",
            style=FINE_SHARE,
            higher_is_better=True,
        )
    ]


def panels(run: Published) -> list[PagePanel]:
    of_store = f"What the store's shoppers are likeliest to buy, of the products on {FEWEST_LISTS} lists or more."
    unknown = "The store's recent best sellers that are available."
    by_store = Choice("Store", "store_id")
    return [
        PagePanel("Products on the lists", "Over all shoppers who are not Gone.", [_BY_PRODUCT]),
        PagePanel(
            title="Keep these in stock",
            note=of_store,
            parts=[_BY_STORE],
            choice=by_store,
            wide=False,
            for_stores=True,
        ),
        PagePanel(
            title="The list for an unknown shopper",
            note=unknown,
            parts=[_STORE_LISTS],
            choice=by_store,
            wide=False,
        ),
        _samples(run),
        _drivers(),
        _heat_maps(run),
    ]


def sheets(run: Published) -> dict[str, Grid]:
    return {"Listed products": _BY_PRODUCT, "Store lists": _STORE_LISTS, "Repurchase pivot": _pivot(run)}


def _sureness(run: Published) -> str:
    """Whether the lists' chances came true in the run's test."""
    promised = run.metric("model", "expected_hits_20")
    hits = run.metric("model", "hits_20")
    if promised is None or hits is None:
        return "The run could not test its chances."
    return f"In its test, a list was expected to make {promised:.2f} hits, and made {hits:.2f}."


# The lists

_DEMAND = (
    Field("lists", "On lists", COUNT),
    Field("probability", "Chance of a purchase", CHANCE, "at the next visit, on average over those lists."),
    Field("buyers", "Expected buyers", UNITS, "at their next visit."),
    Field("money", "Expected spend", MONEY, "times the chance of a visit within 7 days, where that is known."),
)
_BY_PRODUCT = Grid(
    Rows(
        title="Products on the lists",
        sql=f"(SELECT product_id, {_TOTALS} FROM {_LISTS} l GROUP BY product_id)",
        order="round(buyers, 6) DESC, product_id",
        most=MOST_BACKGROUND,
    ),
    [*PRODUCT, *_DEMAND],
)
"""A row for each listed product, over the whole chain."""
_BY_STORE = Grid(
    Rows(
        title="Keep these in stock",
        sql=f"""(
            SELECT * FROM (
                SELECT *, row_number() OVER (PARTITION BY store_id ORDER BY round(buyers, 6) DESC, product_id) AS place
                FROM (SELECT store_id, product_id, {_TOTALS} FROM {_LISTS} l GROUP BY store_id, product_id) l
                WHERE lists >= {FEWEST_LISTS}
            ) l WHERE place <= {RANKS})""",
        order="round(buyers, 6) DESC, store_id, product_id",
        of_each=STORES,
        most=MOST_BACKGROUND,
    ),
    [*PRODUCT, *STORE, *_DEMAND],
)
"""Each store's products with the most expected buyers."""
_STORE_LISTS = Grid(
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


def _dated(as_of: date, reason: str) -> str:
    """The reason with a date in place of "yesterday" or "3 days ago". A report is read days after its run."""

    def day(found: re.Match[str]) -> str:
        word, number = found.groups()
        days_ago = int(number) if number else {"today": 0, "yesterday": 1}[word]
        return f"last on {DAY(as_of - timedelta(days_ago))}"

    return _LAST_BOUGHT.sub(day, reason)


def _habit(as_of: date, row: Any) -> str:
    """The sentences above a shopper's list, from any of its rows."""
    last_visit = as_of - timedelta(row.days_since_visit)
    visits = counted(row.visits, "visit")
    basket = counted(round(row.basket_size), "product")
    habit = f"{visits}, the last on {DAY(last_visit)}, with about {basket} in a basket."
    if pd.notna(row.p_visit):
        habit += f" The chance of a visit within 7 days is {CHANCE(row.p_visit)}."
    return habit


def _worded_samples(as_of: date, rows: pd.DataFrame) -> pd.DataFrame:
    """The sample's lists, with a letter in place of each shopper's id."""
    letters = dict(zip(rows.shopper_id.unique(), ascii_uppercase, strict=False))
    shown = rows.assign(
        shopper=[f"Shopper {letters[row.shopper_id]} · {row.store_name}" for row in rows.itertuples()],
        habit=[_habit(as_of, row) for row in rows.itertuples()],
        product=list(map(labelled, rows.product_name, rows.product_id)),
        reason=reworded(rows.reason, partial(_dated, as_of)),
    )
    # Without ids, these few lists are no part of a store's or a product's view.
    return shown[["shopper", "habit", "product", "reason", "probability", "expected_value"]]


def _samples(run: Published) -> PagePanel:
    """For the chosen one of a few shoppers: the top of the list, with each product's reason."""
    rows = Rows(
        title="A shopper's next basket",
        sql=f"""(
            SELECT l.*, visits, days_since_visit, basket_size, p_visit FROM {{shopping_lists}} l
            JOIN (
                (SELECT shopper_id FROM {{shopping_lists}} l WHERE replaces_product_id IS NOT NULL AND rank <= {RANKS}
                 ORDER BY probability DESC, shopper_id LIMIT {WITH_SUBSTITUTE})
                UNION
                (SELECT shopper_id FROM {{shopper_profiles}} p WHERE measurable AND status = 'Active'
                 ORDER BY shopper_id LIMIT {ACTIVE})
            ) chosen ON chosen.shopper_id = l.shopper_id
            JOIN {{shopper_profiles}} p ON p.shopper_id = l.shopper_id
            WHERE l.rank <= {RANKS})""",
        order="visits DESC, shopper_id, rank",
        worded=partial(_worded_samples, run.as_of),
    )
    fields = [
        Field("product", "Product"),
        Field("reason", "Why it is on the list"),
        Field("probability", "Chance of a purchase", CHANCE),
        Field("expected_value", "Expected spend", MONEY),
    ]
    note = f"The top {RANKS} products of a few shoppers, who stay unnamed. The table shopping_lists has every list."
    return PagePanel(rows.title, note, [Sentences(rows, "habit"), Grid(rows, fields)], Choice("Shopper", "shopper"))


# What drives a purchase, and who is due


def _drivers() -> PagePanel:
    """For the chosen category, or for all: the features that move the chance of a purchase most."""
    rows = Rows(
        title="What drives a purchase",
        sql=f"""(
            SELECT d.*, all_expected FROM {{shopping_list_drivers}} d
            LEFT JOIN {_SUBJECTS} s ON s.level = d.scope AND s.subject = d.subject
            WHERE (d.scope = 'all' OR s.level = 'category') AND d.rank <= {DRIVERS})""",
        order="scope, round(all_expected, 6) DESC, subject, rank",
        worded=lambda found: found.assign(
            category=found.subject.where(found.scope != "all", None),
            within=found.subject.where(found.scope != "all", "All categories"),
        ),
        whole=Subject("category", ("scope", "subject"), "categories"),
        most=MOST_BACKGROUND,
    )
    bars = drivers(rows, "", list_feature, "The mean effect, as SHAP values in log odds.")
    note = f"The {DRIVERS} facts that move the chance of a purchase most."
    return PagePanel(
        title=rows.title,
        note=note,
        parts=[bars],
        choice=Choice("Category", "within"),
        wide=False,
    )


def _day_bands(cells: pd.DataFrame) -> list[str]:
    """The label of each row's band of days since the last purchase."""
    return [f"{row.days_from}\N{EN DASH}{row.days_to}" for row in cells.itertuples()]


def _banded(cells: pd.DataFrame) -> pd.DataFrame:
    """The pivot's cells, with the labels of their bands of `days` and of `chance`."""
    chances = [f"{100 * row.score_from:.0f}\N{EN DASH}{row.score_to:.0%}" for row in cells.itertuples()]
    return cells.assign(days=_day_bands(cells), chance=chances)


def _bands(run: Published) -> pd.DataFrame:
    """Each pair of bands that occurs in the pivot, with its labels."""
    bands = "SELECT DISTINCT days_from, days_to, score_from, score_to FROM {repurchase_pivot} p"
    return _banded(run.query(bands))


def _heat_maps(run: Published) -> PagePanel:
    """For the chosen category or product: its buyers, by the days since their purchase and their chance of another."""

    def worded(cells: pd.DataFrame) -> pd.DataFrame:
        totals = [
            f"Of {counted(row.all_buyers, 'buyer')}, about {row.all_expected:,.0f} will buy again on their next visit."
            for row in cells.itertuples()
        ]
        return _banded(cells).assign(total=totals)

    rows = Rows(
        title="Who is due to buy again",
        sql=f"""(
            SELECT p.*, p.subject AS item_id, all_buyers, all_expected FROM {{repurchase_pivot}} p
            JOIN {_SUBJECTS} s ON s.level = p.level AND s.subject = p.subject)""",
        order="level DESC, round(all_expected, 6) DESC, item_id, days_from, score_from",
        worded=worded,
        whole=ITEMS,
        most=MOST_BACKGROUND,
    )
    bands = _bands(run)
    day_bands = bands.sort_values("days_from").days.unique()
    chance_bands = bands.sort_values("score_from").chance.unique()
    heat_map = HeatMap(
        rows,
        down=Field("days", "days since the last purchase"),
        across=Field("chance", "the chance of buying on the next visit"),
        value=Field("shoppers", "Buyers", COUNT),
        bands=(list(day_bands), list(chance_bands)),
    )
    note = "The last year's buyers, by how long ago they bought and by their chance of buying again."
    return PagePanel(
        title=rows.title,
        note=note,
        parts=[heat_map, Sentences(rows, "total")],
        choice=Choice("Item", "item"),
        wide=False,
    )


def _pivot(run: Published) -> Grid:
    """A row for each subject and band of days, and a column for each band of chance."""
    chances = _bands(run).drop_duplicates("chance").sort_values("score_from")
    # A band's start passes through text here, so it is matched within a tolerance.
    counts = "".join(
        f"sum(CASE WHEN abs(score_from - {start:.9f}) < 1e-6 THEN shoppers ELSE 0 END) AS band_{number}, "
        for number, start in enumerate(chances.score_from)
    )
    rows = Rows(
        title="Repurchase pivot",
        sql=f"""(
            SELECT p.level, p.subject AS item_id, days_from, days_to, all_expected, {counts}
                sum(shoppers) AS shoppers, sum(expected_buyers) AS expected_buyers
            FROM {{repurchase_pivot}} p JOIN {_SUBJECTS} s ON s.level = p.level AND s.subject = p.subject
            GROUP BY p.level, p.subject, days_from, days_to, all_expected)""",
        order="level DESC, round(all_expected, 6) DESC, item_id, days_from",
        worded=lambda found: found.assign(
            name=found.product_name.where(found.level == "product", found.item_id),
            days=_day_bands(found),
        ),
        whole=ITEMS,
    )
    fields = [
        Field("level", "Level"),
        Field("item_id", "Category or product id"),
        Field("name", "Name"),
        Field("days", "Days since the last purchase"),
        *(Field(f"band_{number}", f"Chance {band}", COUNT) for number, band in enumerate(chances.chance)),
        Field("shoppers", "All buyers", COUNT),
        Field("expected_buyers", "Expected to buy again", COUNT),
    ]
    return Grid(rows, fields)
