"""Shopping lists: some shoppers' lists, what drives them, and who is due to buy again.

A report gets mailed around, so it names no shopper.
"""

from string import ascii_uppercase

import pandas as pd

from endcap.report import charts
from endcap.report.features import list_feature
from endcap.report.formats import CHANCE, COUNT, FINE_SHARE, MONEY
from endcap.report.parts import STEPS, Accuracy, Chart, Field, Grid, Panel, Step, Task, View
from endcap.report.published import Published
from endcap.wording import counted

TITLE, SIMULATED_IN_DEMO = "Shopping lists", False
RANKS, SUBJECTS, DRIVERS = 10, 30, 8
WITH_SUBSTITUTE, ACTIVE = 4, 8
"""The shoppers shown: those with the likeliest substitutes on their lists, and the first active ones."""

_FIELDS = (
    Field("product_name", "Product", beside="product_id"),
    Field("reason", "Why it is on the list"),
    Field("probability", "Chance", CHANCE),
    Field("expected_value", "Expected spend", MONEY),
)
_SUBJECTS = """(
    SELECT level, subject, sum(shoppers) AS buyers, sum(expected_buyers) AS expected
    FROM {repurchase_pivot} p GROUP BY level, subject)"""


def task(run: Published) -> Task:
    total = run.row("SELECT count(*) AS lists FROM {shopping_lists} l WHERE rank = 1")
    if not total.lists:
        return Task("No shopper has a list")
    products = run.query(f"""
        SELECT product_id, count(*) AS lists, sum(expected_value) AS money FROM {{shopping_lists}} l
        GROUP BY product_id ORDER BY sum(probability) DESC, product_id LIMIT {STEPS}""")
    steps = [
        Step(f"Keep {row.product_label} in stock", f"On {counted(row.lists, 'list')}", row.money)
        for row in run.catalogue.named(products).itertuples()
    ]
    money = run.metric("lists", "expected_value") or None
    meaning = "is what they are expected to spend on the listed products at their next visit"
    return Task(f"Send {counted(total.lists, 'shopper')} their list", money, meaning, steps)


def accuracy(run: Published) -> Accuracy:
    ours, baseline = (run.metric(scope, "r_precision_10") for scope in ("model", "own_frequency"))
    measure = "Hits among a list's top 10, of those possible in the next basket (r-precision)"
    return Accuracy(measure, ours, baseline, "Most often bought", FINE_SHARE, higher_is_better=True)


def panels(run: Published) -> list[Panel]:
    return [_lists(run), _drivers(run), _pivots(run)]


def sheets(run: Published, limit: int) -> dict[str, Grid]:
    """A row for each subject and band of days, and a column for each band of chance."""
    bands = run.row("SELECT count(DISTINCT days_from) AS days FROM {repurchase_pivot} p").days
    cells = _cells(run, limit // max(bands, 1))
    keys = ["level", "subject", "item_name", "days"]
    table = cells.groupby([*keys, "chance"], sort=False).shoppers.sum().unstack(fill_value=0)
    sums = cells.groupby(keys, sort=False)[["shoppers", "expected_buyers"]].sum()
    fields = [
        Field("level", "Level"),
        Field("subject", "Category or product id"),
        Field("item_name", "Name"),
        Field("days", "Days since the last purchase"),
        *(Field(band, f"Chance {band}", COUNT) for band in cells.sort_values("score_from").chance.unique()),
        Field("shoppers", "All buyers", COUNT),
        Field("expected_buyers", "Expected to buy again", COUNT),
    ]
    total = run.count("(SELECT DISTINCT level, subject, days_from FROM {repurchase_pivot} p)")
    return {"Repurchase pivot": Grid((sums.join(table) if len(cells) else sums).reset_index(), fields, total)}


def _lists(run: Published) -> Panel:
    rows = run.query(f"""
        WITH chosen AS (
            (SELECT shopper_id FROM {{shopping_lists}} l WHERE replaces_product_id IS NOT NULL AND rank <= {RANKS}
             ORDER BY probability DESC, shopper_id LIMIT {WITH_SUBSTITUTE})
            UNION
            (SELECT shopper_id FROM {{shopper_profiles}} p WHERE measurable AND status = 'Active'
             ORDER BY shopper_id LIMIT {ACTIVE})
        )
        SELECT l.*, visits, days_since_visit, basket_size
        FROM {{shopping_lists}} l JOIN chosen ON chosen.shopper_id = l.shopper_id
        JOIN {{shopper_profiles}} p ON p.shopper_id = l.shopper_id
        WHERE l.rank <= {RANKS} ORDER BY l.shopper_id, l.rank""")
    lists = [one for _, one in run.catalogue.named(rows).groupby("shopper_id")]
    lists.sort(key=lambda one: (one.replaces_product_id.isna().all(), -one.probability.sum()))
    views = []
    for letter, one in zip(ascii_uppercase, lists, strict=False):
        shopper = one.iloc[0]
        habit = (
            f"{counted(shopper.visits, 'visit')}, the last {counted(shopper.days_since_visit, 'day')} ago, "
            f"with about {counted(round(shopper.basket_size), 'product')} in a basket."
        )
        views.append(View(f"Shopper {letter} · {shopper.store_name}", [habit, Grid(one, _FIELDS)]))
    note = f"The top {RANKS} products of a few shoppers, who stay unnamed. The table shopping_lists has every list."
    return Panel("A shopper's next basket", note, views, "Shopper")


def _drivers(run: Published) -> Panel:
    rows = run.query(f"""
        SELECT d.* FROM {{shopping_list_drivers}} d
        LEFT JOIN {_SUBJECTS} s ON s.level = d.scope AND s.subject = d.subject
        WHERE d.scope IN ('all', 'category') AND d.rank <= {DRIVERS}
        ORDER BY d.scope, s.expected DESC NULLS LAST, d.subject, d.rank LIMIT {(SUBJECTS + 1) * DRIVERS}""")
    rows = rows.assign(label=rows.feature.map(list_feature))
    measure = "Mean effect (SHAP, log odds)"
    views = [
        View("All categories" if scope == "all" else subject, [charts.drivers("", some, measure)])
        for (scope, subject), some in rows.groupby(["scope", "subject"], sort=False)
    ]
    note = f"The {DRIVERS} facts that move the chance of a purchase most, overall and in up to {SUBJECTS} categories."
    return Panel("What drives a purchase", note, views, "Category", wide=False)


def _cells(run: Published, subjects: int) -> pd.DataFrame:
    """The pivot's cells for the named products, and then for the categories with the most expected buyers."""
    cells = run.query(f"""
        SELECT p.* FROM {{repurchase_pivot}} p JOIN (
            SELECT * FROM {_SUBJECTS} s ORDER BY level DESC, expected DESC, subject LIMIT {subjects}
        ) s ON s.level = p.level AND s.subject = p.subject
        ORDER BY p.level DESC, s.expected DESC, p.subject, p.days_from, p.score_from""")
    return run.catalogue.items(cells, "subject").assign(
        days=[f"{row.days_from}\N{EN DASH}{row.days_to}" for row in cells.itertuples()],
        chance=[f"{100 * row.score_from:.0f}\N{EN DASH}{row.score_to:.0%}" for row in cells.itertuples()],
    )


def _pivots(run: Published) -> Panel:
    cells = _cells(run, SUBJECTS)
    days, chances = cells.sort_values("days_from").days.unique(), cells.sort_values("score_from").chance.unique()
    views = []
    for _, some in cells.groupby(["level", "subject"], sort=False):
        table = some.pivot(index="days", columns="chance", values="shoppers").reindex(index=days, columns=chances)
        total = f"Of {counted(some.shoppers.sum(), 'buyer')}, about {some.expected_buyers.sum():,.0f} will buy again."
        views.append(View(some.item_label.iloc[0], [_heat_map(table.fillna(0), total)]))
    note = f"The last year's buyers by recency and by their chance of buying again, in up to {SUBJECTS} categories."
    return Panel("Who is due to buy again", note, views, "Category", wide=False)


def _heat_map(table: pd.DataFrame, note: str) -> Chart:
    cells = {"type": "heatmap", "x": list(table.columns), "y": list(table.index), "z": table.to_numpy().tolist()}
    look = {"colorscale": [[0, "#f1f8f4"], [1, "#2fae9e"]], "showscale": False, "xgap": 2, "ygap": 2}
    counts = {"texttemplate": "%{z:.3~s}", "textfont": {"color": charts.INK, "size": 11}}
    hover = {"hovertemplate": "%{z:,} buyers, last %{y} days ago, with a chance of %{x}<extra></extra>"}
    layout = {
        "xaxis": charts.axis("Chance of buying on the next visit", type="category", showline=False),
        "yaxis": charts.axis("Days since the last purchase", type="category", autorange="reversed", showgrid=False),
    }
    return Chart("", [cells | look | counts | hover], layout, note, height=370)
