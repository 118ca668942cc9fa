"""The story of a shelf: the days that led to its place on the work list."""

import pandas as pd

from endcap.report.catalogue import labelled
from endcap.report.formats import DAY, SHARE, UNITS, reworded
from endcap.report.parts import INK, ORANGE, Choice, Field, Mark, PagePanel, Plot, Sentences
from endcap.report.rows import MOST_BACKGROUND, Rows, Subject
from endcap.report.sections.shelf_state.shared import BY_STAKE, PROBABLY_OUT, STATES, for_readers, hour_in_words

STORY_DAYS = 90
"""The days that a shelf's story shows."""


def story_panel() -> PagePanel:
    """For the chosen shelf: its sales against those expected, and the chance of each state, day by day."""
    days = Rows(
        title="The story of a shelf",
        sql=f"""(
            SELECT t.*, concat(action, '. ', evidence) AS story, value_at_stake, units_at_stake
            FROM {{shelf_timelines}} t
            JOIN {{shelf_actions}} a ON a.store_id = t.store_id AND a.product_id = t.product_id
            WHERE t.date > date_sub(t.as_of, {STORY_DAYS}))""",
        order=f"{BY_STAKE}, store_id, product_id, date",
        worded=_worded_days,
        whole=Subject("shelf", ("store_id", "product_id"), "shelves"),
        most=MOST_BACKGROUND,
    )
    day = Field("date", "Day", DAY)
    sales = [
        Mark("columns", "units", "Sold", "#a9b4be"),
        Mark("line", "expected_units", "Expected of a full shelf"),
        Mark("flag", "reports", "Report", INK),
        Mark("flag", "ran_out", "Ran out", ORANGE),
    ]
    states = [Mark("block", f"p_{state}", name, colour) for state, (name, colour) in STATES.items()]
    states.append(Mark("line", "p_out_at_close", "Nothing left at the close", INK))
    parts = (
        Sentences(days, "story"),
        Plot(
            rows=days,
            title="Units a day",
            x=day,
            y=UNITS,
            marks=sales,
            height=220,
            wide=True,
        ),
        Plot(
            rows=days,
            title="The chance of each state of the shelf",
            x=day,
            y=SHARE,
            marks=states,
            top=1,
            height=170,
            wide=True,
        ),
    )
    note = f"The last {STORY_DAYS} days of the chain's costliest shelves. The setting timelines says how many."
    return PagePanel("The story of a shelf", note, parts, Choice("Shelf", "shelf"))


def _worded_days(rows: pd.DataFrame) -> pd.DataFrame:
    """Adds the label by which a `shelf` is chosen, and the hour at which it probably `ran_out`."""
    products = map(labelled, rows.product_name, rows.product_id)
    shelves = [f"{product} · {store}" for product, store in zip(products, rows.store_name, strict=True)]
    probably_ran_out = rows.p_out_at_close >= PROBABLY_OUT
    return rows.assign(
        shelf=shelves,
        story=reworded(rows.story, for_readers),
        reports=reworded(rows.reports, for_readers),
        ran_out=hour_in_words(rows.ran_out_hour.where(probably_ran_out)),
    )
