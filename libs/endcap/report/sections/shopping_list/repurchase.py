"""Who is due to buy again: the repurchase pivot, as heat maps for the page and as a table for the workbook."""

import pandas as pd

from endcap.report.formats import COUNT
from endcap.report.parts import Choice, Field, Grid, HeatMap, PagePanel, Sentences
from endcap.report.published import Published
from endcap.report.rows import ITEMS, MOST_BACKGROUND, Rows
from endcap.wording import counted

SUBJECTS = """(
    SELECT level, subject, sum(shoppers) AS all_buyers, sum(expected_buyers) AS all_expected
    FROM {repurchase_pivot} p GROUP BY level, subject)"""
"""Each category or product of the pivot, with the sums by which they are ordered."""


def heat_map_panel(run: Published) -> PagePanel:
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
            JOIN {SUBJECTS} s ON s.level = p.level AND s.subject = p.subject)""",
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


def pivot_sheet(run: Published) -> Grid:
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
            FROM {{repurchase_pivot}} p JOIN {SUBJECTS} s ON s.level = p.level AND s.subject = p.subject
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


def _bands(run: Published) -> pd.DataFrame:
    """Each pair of bands that occurs in the pivot, with its labels."""
    bands = "SELECT DISTINCT days_from, days_to, score_from, score_to FROM {repurchase_pivot} p"
    return _banded(run.query(bands))


def _banded(cells: pd.DataFrame) -> pd.DataFrame:
    """The pivot's cells, with the labels of their bands of `days` and of `chance`."""
    chances = [f"{100 * row.score_from:.0f}\N{EN DASH}{row.score_to:.0%}" for row in cells.itertuples()]
    return cells.assign(days=_day_bands(cells), chance=chances)


def _day_bands(cells: pd.DataFrame) -> list[str]:
    """The label of each row's band of days since the last purchase."""
    return [f"{row.days_from}\N{EN DASH}{row.days_to}" for row in cells.itertuples()]
