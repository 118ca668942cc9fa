"""A few shoppers' own lists, under letters in place of their ids."""

import re
from datetime import date, timedelta
from functools import partial
from string import ascii_uppercase
from typing import Any

import pandas as pd

from endcap.report.catalogue import labelled
from endcap.report.formats import CHANCE, DAY, MONEY, reworded
from endcap.report.parts import Choice, Field, Grid, PagePanel, Sentences
from endcap.report.published import Published
from endcap.report.rows import Rows
from endcap.report.sections.shopping_list.products import RANKS
from endcap.wording import counted

WITH_SUBSTITUTE = 4
ACTIVE = 8
"""The shoppers shown: those with the likeliest substitutes on their lists, and the first active ones."""

_LAST_BOUGHT = re.compile(r"\b(?:last|most recently) (today|yesterday|(\d+) days ago)")
"""Where a list's reason counts days back from the run's day."""


def sample_panel(run: Published) -> PagePanel:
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


def _habit(as_of: date, row: Any) -> str:
    """The sentences above a shopper's list, from any of its rows."""
    last_visit = as_of - timedelta(row.days_since_visit)
    visits = counted(row.visits, "visit")
    basket = counted(round(row.basket_size), "product")
    habit = f"{visits}, the last on {DAY(last_visit)}, with about {basket} in a basket."
    if pd.notna(row.p_visit):
        habit += f" The chance of a visit within 7 days is {CHANCE(row.p_visit)}."
    return habit


def _dated(as_of: date, reason: str) -> str:
    """The reason with a date in place of "yesterday" or "3 days ago". A report is read days after its run."""

    def day(found: re.Match[str]) -> str:
        word, number = found.groups()
        days_ago = int(number) if number else {"today": 0, "yesterday": 1}[word]
        return f"last on {DAY(as_of - timedelta(days_ago))}"

    return _LAST_BOUGHT.sub(day, reason)
