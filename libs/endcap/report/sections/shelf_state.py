"""Shelves: the work list, the hours of sell-outs, the story of a shelf, and what reports are worth."""

import re

import pandas as pd

from endcap.lake.inputs import FINDINGS
from endcap.report.catalogue import labelled
from endcap.report.formats import (
    CHANCE,
    COUNT,
    DAY,
    MONEY,
    SCORE,
    SHARE,
    UNITS,
    reworded,
    sentence_case,
    with_plain_days,
)
from endcap.report.parts import (
    INK,
    ORANGE,
    PRODUCT,
    SERIES,
    STEPS,
    STORE,
    Accuracy,
    Choice,
    Field,
    Grid,
    Mark,
    PagePanel,
    Plot,
    Sentences,
    Step,
    WeeklyTask,
    address,
)
from endcap.report.published import Published
from endcap.report.rows import MOST_BACKGROUND, STORES, Rows, Subject, first
from endcap.running.views import ACTIONS_WITH_LISTS
from endcap.wording import counted

TITLE = "Shelves"
SIMULATED_IN_DEMO = True
FRESH_DAYS = 2
LATER_ADDITIONS = "the hours of sell-outs, and products that have ended"

SURE = 0.9
"""A shelf whose chance of trouble is this high is called near certain."""
STORY_DAYS = 90
_PROBABLY = 0.5
"""A shelf is shown as sold out if the chance is at least this."""

STATES = {
    "shelf_oos": ("Bare or sold out", ORANGE),
    "backroom": ("Bare, with stock in the backroom", "#e69f00"),
    "dc_oos": ("Bare, and the distribution centre is out", "#8e5ea2"),
    "not_orderable": ("Bare, and cannot be ordered", "#cc79a7"),
    "not_carried": ("Taken off the shelf", "#5b6773"),
    "display_not_built": ("Display missing", "#3b6fb6"),
    "demand_drop": ("Selling far less", "#56b4e9"),
    "ended": ("Its run or season is over", "#b8c1c9"),
    "healthy": ("Nothing wrong", "#d5ebe3"),
}
"""Each state's name for a reader, and its colour."""
_CAUSES = {state: name for state, (name, _) in STATES.items()}
_FINDING = re.compile(rf"\b({'|'.join(name for name in FINDINGS if '_' in name)})\b")
_BY_STAKE = "value_at_stake DESC NULLS LAST, units_at_stake DESC"
_TOTALS = f"""
    count(*) AS shelves, sum(units_at_stake) AS units_at_stake, sum(value_at_stake) AS value_at_stake,
    sum(value_at_stake * CAST(p_trouble >= {SURE} AS int)) AS sure_value"""


def task(run: Published) -> WeeklyTask:
    total = run.row(f"SELECT {_TOTALS}, count(DISTINCT store_id) AS stores FROM {{shelf_actions}} a")
    unjudged = run.row(f"SELECT count(*) AS stores FROM {_UNJUDGED.sql} u").stores
    held_back = f"No trouble is claimed in {counted(unjudged, 'store')}. {_NOT_JUDGED}" if unjudged else ""
    if not total.shelves:
        return WeeklyTask("No shelf could be judged" if unjudged else "No shelf needs attention", held_back=held_back)

    steps = [
        Step(
            what=row.action,
            where=f"{labelled(row.product_name, row.product_id)} · {row.store_name}",
            money=row.value_at_stake,
            sureness=f"{CHANCE(row.p_trouble)} sure",
            address=address("store", row.store_id),
        )
        for row in first(run, _WORK_LIST.rows, STEPS)
    ]
    headline = f"Put {counted(total.shelves, 'shelf', 'shelves')} right in {counted(total.stores, 'store')}"
    if pd.isna(total.value_at_stake):
        units = f"{UNITS(total.units_at_stake)} units are at stake each week"
        return WeeklyTask(headline, units=units, steps=steps, held_back=held_back)
    return WeeklyTask(
        headline=headline,
        money=total.value_at_stake,
        meaning="in sales at stake for each week that they stay as they are",
        sureness=f"{MONEY(total.sure_value)} of it is on shelves whose trouble is at least {SURE:.0%} sure.",
        steps=steps,
        held_back=held_back,
    )


def accuracy(run: Published) -> list[Accuracy]:
    ours = run.metric("all", "no_sale_brier")
    baseline = run.metric("all", "no_sale_brier_baseline")
    return [Accuracy("Error in foretelling a day without a sale (Brier score)", ours, baseline, "Run of zeros", SCORE)]


def panels(run: Published) -> list[PagePanel]:
    by_store = Choice("Store", "store_id", everything="All stores")
    sold_out = f"Shelves that sold on {DAY(run.as_of)}, and then probably ran out before the close."
    return [
        PagePanel("The work list", "The costliest shelves first.", [_WORK_LIST], by_store, for_stores=True),
        PagePanel("Stores whose shelves are not judged", _NOT_JUDGED, [_UNJUDGED_STORES], for_stores=True),
        PagePanel("Sold out during the day", sold_out, [_SELL_OUTS], by_store, for_stores=True),
        PagePanel("Shelf work by store", "The sums of each store's work list.", [_summed("store", STORE)], wide=False),
        PagePanel("Shelf work by product", "The sums over all stores.", [_summed("product", PRODUCT)], wide=False),
        _story(),
        _report_value(run),
        _sources(),
    ]


def sheets(run: Published) -> dict[str, Grid]:
    return {"Shelf actions": _WORK_LIST, "Sell-outs": _SELL_OUTS}


# The lists


def _spoken(text: str) -> str:
    """The job's text for a reader: empty_shelf becomes “empty shelf”, and days are written out."""
    return with_plain_days(_FINDING.sub(lambda finding: f"“{finding[0].replace('_', ' ')}”", text))


def _hour(hours: pd.Series) -> pd.Series:
    return hours.map({hour: f"{hour:02}:00 to {hour + 1:02}:00" for hour in range(24)}).astype(object)


def _worded_actions(rows: pd.DataFrame) -> pd.DataFrame:
    return rows.assign(
        cause=rows.state.map(_CAUSES).where(rows.cause_known.ne(False), "Cause unknown"),
        evidence=reworded(rows.evidence, _spoken),
        owner=reworded(rows.owner, sentence_case),
    )


_AT_STAKE = "the sales that seven more days like this are expected to cost, with the chance of trouble counted in."
_WORK_LIST = Grid(
    Rows(
        "The work list",
        f"({ACTIONS_WITH_LISTS})",
        f"{_BY_STAKE}, store_id, product_id",
        _worded_actions,
        of_each=STORES,
    ),
    [
        *PRODUCT,
        *STORE,
        Field("action", "What to do"),
        Field("owner", "Who does it"),
        Field("cause", "What is probably wrong", below="evidence"),
        Field("evidence", "Evidence", on_page=False),
        Field("probability", "Chance of that cause", CHANCE, on_page=False),
        Field("p_trouble", "Chance of trouble", CHANCE, "how sure it is that something is wrong, whatever the cause."),
        Field("since", "Since", DAY),
        Field("lists_lost", "Lists that lost it", COUNT, "the store's shoppers on whose list it had to give way."),
        Field("units_at_stake", "Units a week", UNITS),
        Field("value_at_stake", "At stake a week", MONEY, _AT_STAKE),
    ],
)

_SELL_OUTS = Grid(
    Rows(
        "Sold out during the day",
        f"""(SELECT store_id, product_id, ran_out_hour, p_out_at_close, units, lost_after_running_out
            FROM {{shelf_states}} s WHERE date = as_of AND p_out_at_close >= {_PROBABLY} AND units > 0)""",
        "lost_after_running_out DESC, store_id, product_id",
        lambda rows: rows.assign(hour=_hour(rows.ran_out_hour)),
        of_each=STORES,
        most=MOST_BACKGROUND,
    ),
    [
        *PRODUCT,
        *STORE,
        Field("hour", "Probably ran out"),
        Field("p_out_at_close", "Chance that it ran out", CHANCE),
        Field("units", "Units sold", UNITS),
        Field("lost_after_running_out", "Units lost", UNITS, "what the rest of the day is expected to have sold."),
    ],
)

_NOT_JUDGED = "Their sales fail the job's test of fit, as deliveries that stand in for till sales do."
_UNJUDGED = Rows(
    "Stores that are not judged",
    "(SELECT store_id, count(*) AS shelves FROM {shelf_states} s WHERE date = as_of AND NOT judged GROUP BY store_id)",
    "shelves DESC, store_id",
)
_UNJUDGED_STORES = Grid(_UNJUDGED, [*STORE, Field("shelves", "Shelves not judged", COUNT)])


def _summed(kind: str, names: tuple[Field, ...]) -> Grid:
    """The work list added up by store or by product, whichever `kind` says."""
    sums = f"(SELECT {kind}_id, {_TOTALS} FROM {{shelf_actions}} a GROUP BY {kind}_id)"
    fields = [
        *names,
        Field("shelves", "Shelves", COUNT),
        Field("units_at_stake", "Units a week", UNITS),
        Field("value_at_stake", "At stake a week", MONEY),
        Field("sure_value", f"Of it, {SURE:.0%} sure", MONEY),
    ]
    return Grid(Rows(f"Shelf work by {kind}", sums, f"{_BY_STAKE}, {kind}_id", most=MOST_BACKGROUND), fields)


# The pictures


def _worded_days(rows: pd.DataFrame) -> pd.DataFrame:
    products = map(labelled, rows.product_name, rows.product_id)
    return rows.assign(
        shelf=[f"{product} · {store}" for product, store in zip(products, rows.store_name, strict=True)],
        story=reworded(rows.story, _spoken),
        reports=reworded(rows.reports, _spoken),
        ran_out=_hour(rows.ran_out_hour.where(rows.p_out_at_close >= _PROBABLY)),
    )


def _story() -> PagePanel:
    """For the chosen shelf: its sales against those expected, and the chance of each state, day by day."""
    days = Rows(
        "The story of a shelf",
        f"""(
            SELECT t.*, concat(action, '. ', evidence) AS story, value_at_stake, units_at_stake
            FROM {{shelf_timelines}} t
            JOIN {{shelf_actions}} a ON a.store_id = t.store_id AND a.product_id = t.product_id
            WHERE t.date > date_sub(t.as_of, {STORY_DAYS}))""",
        f"{_BY_STAKE}, store_id, product_id, date",
        _worded_days,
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
        Plot(days, "Units a day", day, UNITS, sales, height=220, wide=True),
        Plot(days, "The chance of each state of the shelf", day, SHARE, states, top=1, height=170, wide=True),
    )
    note = f"The last {STORY_DAYS} days of the chain's costliest shelves. The setting timelines says how many."
    return PagePanel("The story of a shelf", note, parts, Choice("Shelf", "shelf"))


def _report_value(run: Published) -> PagePanel:
    def named(reliability: float) -> str:
        return f"{reliability:.0%} right"

    rows = Rows(
        "What reports are worth",
        "(SELECT *, bits_removed / nullif(bits_before, 0) AS removed FROM {shelf_report_value} v)",
        "reliability DESC, coverage",
        lambda found: found.assign(right=found.reliability.map(named)),
    )
    levels = run.query("SELECT DISTINCT reliability FROM {shelf_report_value} v ORDER BY reliability DESC").reliability
    plot = Plot(
        rows,
        "Doubt removed",
        Field("coverage", "Shelves that get a report each day", SHARE),
        SHARE,
        [Mark("line", "removed", "Doubt removed")],
        split_by="right",
        colours=dict(zip(map(named, levels), SERIES, strict=False)),
    )
    note = "How much of the doubt about unclear shelves more reports would remove, by how often they are right."
    return PagePanel("What reports are worth", note, [plot], wide=False)


def _sources() -> PagePanel:
    sources = "(SELECT * FROM {shelf_sources} s WHERE kind = 'source' AND measure = 'reliability')"
    fields = [
        Field("name", "Source"),
        Field("observations", "Reports", COUNT),
        Field("prior", "Assumed right", SHARE),
        Field("learned", "Found right", SHARE),
    ]
    grid = Grid(Rows("Sources of reports", sources, "observations DESC, name", most=MOST_BACKGROUND), fields)
    note = "How often each source's reports agree with all the other evidence, in the sample that was learned from."
    return PagePanel("Whose reports to trust", note, [grid], wide=False)
