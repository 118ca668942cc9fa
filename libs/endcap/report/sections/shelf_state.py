"""Shelves: the work list, the story of a shelf, and what reports are worth."""

import re
from datetime import timedelta
from functools import partial

import pandas as pd

from endcap.lake.inputs import FINDINGS
from endcap.report import charts
from endcap.report.formats import CHANCE, COUNT, DAY, MONEY, SCORE, SHARE
from endcap.report.parts import STEPS, Accuracy, Chart, Field, Grid, Panel, Step, Task, View
from endcap.report.published import Published
from endcap.running.views import ACTIONS_WITH_LISTS
from endcap.wording import counted

TITLE, SIMULATED_IN_DEMO = "Shelves", True
ROWS, STORES, SHELVES, DAYS, SOURCES = 10, 25, 12, 90, 10

CAUSES = {
    "shelf_oos": ("Empty shelf", charts.ORANGE),
    "backroom": ("Backroom", "#e69f00"),
    "dc_oos": ("Warehouse out", "#8e5ea2"),
    "not_orderable": ("Not orderable", "#cc79a7"),
    "not_carried": ("Taken out", "#5b6773"),
    "display_not_built": ("No display", "#3b6fb6"),
    "demand_drop": ("Less demand", "#56b4e9"),
    "healthy": ("Healthy", "#d5ebe3"),
}
_FINDING = re.compile(rf"\b({'|'.join(FINDINGS)})\b")
_BY_STAKE = "value_at_stake DESC NULLS LAST, units_at_stake DESC, store_id, product_id"
_FIELDS = (
    Field("store_id", "Store id", on_page=False),
    Field("store_name", "Store", on_page=False),
    Field("product_id", "Product id", on_page=False),
    Field("product_name", "Product", below="store_name", beside="product_id"),
    Field("action", "What to do", below="owner"),
    Field("owner", "Who", on_page=False),
    Field("cause", "Likeliest cause", below="evidence"),
    Field("evidence", "Evidence", on_page=False),
    Field("probability", "Chance", CHANCE),
    Field("since", "Since", DAY),
    Field("lists_lost", "Lists that lost it", COUNT),
    Field("units_at_stake", "Units a week", COUNT),
    Field("value_at_stake", "At stake a week", MONEY),
)


def task(run: Published) -> Task:
    total = run.row("""
        SELECT count(*) AS shelves, count(DISTINCT store_id) AS stores, sum(value_at_stake) AS money
        FROM {shelf_actions} a""")
    if not total.shelves:
        return Task("No shelf needs attention")
    steps = [
        Step(row.action, f"{row.product_label} · {row.store_name}{_lists_lost(row.lists_lost)}", row.value_at_stake)
        for row in _work_list(run, ROWS).rows.head(STEPS).itertuples()
    ]
    headline = f"Put {counted(total.shelves, 'shelf', 'shelves')} right in {counted(total.stores, 'store')}"
    return Task(headline, total.money, "in sales at stake for each week that they stay as they are", steps)


def accuracy(run: Published) -> Accuracy:
    ours, baseline = (run.metric("all", name) for name in ("no_sale_brier", "no_sale_brier_baseline"))
    measure = "Error in foretelling a day without a sale (Brier score)"
    return Accuracy(measure, ours, baseline, "Run of zeros", SCORE)


def panels(run: Published) -> list[Panel]:
    return [_work_lists(run), _timelines(run), _report_value(run), _sources(run)]


def sheets(run: Published, limit: int) -> dict[str, Grid]:
    return {"Shelf actions": _work_list(run, limit)}


def _lists_lost(count: float) -> str:
    return f" · lost from {counted(count, 'shopping list')}" if pd.notna(count) and count else ""


def _work_list(run: Published, limit: int) -> Grid:
    return run.top(f"({ACTIONS_WITH_LISTS})", _BY_STAKE, limit, _FIELDS, partial(_worded, run))


def _worded(run: Published, rows: pd.DataFrame) -> pd.DataFrame:
    causes = [CAUSES[state][0] for state in rows.state]
    return run.catalogue.named(rows).assign(cause=causes, evidence=rows.evidence.map(_spoken, "ignore"))


def _spoken(text: str) -> str:
    return _FINDING.sub(lambda finding: f"“{finding[0].replace('_', ' ')}”", text)


def _work_lists(run: Published) -> Panel:
    rows = run.query(f"""
        SELECT a.*, shelves FROM ({ACTIONS_WITH_LISTS}) a JOIN (
            SELECT store_id, count(*) AS shelves, sum(value_at_stake) AS money, sum(units_at_stake) AS units
            FROM {{shelf_actions}} a GROUP BY store_id ORDER BY money DESC NULLS LAST, units DESC, store_id
            LIMIT {STORES}
        ) worst ON worst.store_id = a.store_id
        WHERE a.rank <= {ROWS} ORDER BY money DESC NULLS LAST, units DESC, a.store_id, a.rank""")
    views = [
        View(store.store_name.iloc[0], [Grid(store, _FIELDS, store.shelves.iloc[0])])
        for _, store in _worded(run, rows).groupby("store_id", sort=False)
    ]
    note = (
        f"The costliest shelves first, for the chain and for up to {STORES} stores with the most at stake. "
        "“Lists that lost it” counts the store's shoppers on whose list the product had to give way."
    )
    return Panel("The work list", note, [View("All stores", [_work_list(run, ROWS)]), *views] if views else [], "Store")


def _timelines(run: Published) -> Panel:
    rows = run.query(f"""
        SELECT t.*, action, evidence FROM {{shelf_timelines}} t JOIN (
            SELECT * FROM {{shelf_actions}} a ORDER BY {_BY_STAKE} LIMIT {SHELVES}
        ) worst ON worst.store_id = t.store_id AND worst.product_id = t.product_id
        WHERE t.date > DATE '{run.as_of - timedelta(DAYS)}'
        ORDER BY value_at_stake DESC NULLS LAST, units_at_stake DESC, t.store_id, t.product_id, t.date""")
    views = []
    for _, days in run.catalogue.named(rows).groupby(["store_id", "product_id"], sort=False):
        today = days.iloc[-1]
        story = f"{today.action}. {_spoken(today.evidence)}"
        views.append(View(f"{today.product_label} · {today.store_name}", [story, _timeline(days)]))
    note = f"The last {DAYS} days of the costliest shelves: sales above, and below them the chance of each state."
    return Panel("The story of a shelf", note, views, "Shelf")


def _timeline(days: pd.DataFrame) -> Chart:
    above = {"yaxis": "y2", "hovertemplate": "%{y:.1f}"}
    sold = {"type": "bar", "x": charts.values(days.date), "y": charts.values(days.units), "name": "Sold"}
    reported = days[days.reports.fillna("") != ""]
    top = 1.12 * max(days.units.max(), days.expected_units.max(), 1)
    reports = charts.dots(reported.date, [top] * len(reported), "Report", symbol="triangle-down", size=11)
    said = [charts.literal(_spoken(text), 120) for text in reported.reports]
    traces = [
        sold | {"marker": {"color": "#a9b4be"}} | above,
        charts.line(days.date, days.expected_units, "Expected", width=1.5) | above,
        reports | above | {"text": said, "hovertemplate": "%{text}"},
    ]
    traces += [
        charts.layer(days.date, days[f"p_{state}"].round(3), name, colour, "hvh")
        | {"hovertemplate": "%{y:.0%}", "showlegend": bool(days[f"p_{state}"].max() >= 0.05)}
        for state, (name, colour) in CAUSES.items()
    ]
    layout = {
        "yaxis": charts.axis("Chance", domain=[0, 0.42], range=[0, 1], tickformat=".0%"),
        "yaxis2": charts.axis("Units a day", domain=[0.5, 1], rangemode="tozero"),
        "xaxis": {"range": charts.values([days.date.min() - timedelta(1), days.date.max() + timedelta(1)])},
        "hovermode": "x unified",
    }
    return Chart("", traces, layout, height=460, wide=True)


def _report_value(run: Published) -> Panel:
    rows = run.query("SELECT * FROM {shelf_report_value} v ORDER BY reliability DESC, coverage LIMIT 1000")
    traces = [
        charts.line(some.coverage, some.bits_removed / some.bits_before, f"{right:.0%} right", colour)
        | {"mode": "lines+markers"}
        for (right, some), colour in zip(rows.groupby("reliability", sort=False), charts.SERIES, strict=False)
    ]
    layout = {
        "xaxis": charts.axis("Shelves that get a report each day", tickformat=".0%"),
        "yaxis": charts.axis("Doubt removed", tickformat=".0%", rangemode="tozero"),
        "showlegend": True,
    }
    note = "How much of the doubt about unclear shelves more reports would remove, by how often they are right."
    return Panel.of("What reports are worth", note, Chart("", traces, layout) if traces else None, wide=False)


def _sources(run: Published) -> Panel:
    sources = "(SELECT * FROM {shelf_sources} s WHERE kind = 'source' AND measure = 'reliability')"
    fields = [
        Field("name", "Source"),
        Field("observations", "Reports", COUNT),
        Field("prior", "Assumed right", SHARE),
        Field("learned", "Found right", SHARE),
    ]
    grid = run.top(sources, "observations DESC, name", SOURCES, fields)
    note = "How often each source's reports agree with all the other evidence, in the sample that was learned from."
    return Panel.of("Whose reports to trust", note, grid, wide=False)
