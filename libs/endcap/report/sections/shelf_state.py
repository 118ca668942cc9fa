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
"""The days that a shelf's story shows."""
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
"""A report's finding in the job's sentences, such as empty_shelf. Those of one word read well as they are."""
_BY_STAKE = "value_at_stake DESC NULLS LAST, units_at_stake DESC"
"""The costliest first. Without prices, the units decide."""
_TOTALS = f"""
    count(*) AS shelves, sum(units_at_stake) AS units_at_stake, sum(value_at_stake) AS value_at_stake,
    sum(value_at_stake * CAST(p_trouble >= {SURE} AS int)) AS sure_value"""
"""Sums over shelf actions. `sure_value` is the money on the shelves whose trouble is near certain."""


def task(run: Published) -> WeeklyTask:
    """Put the work list's shelves right. It says how many stores could not be judged, lest silence look like health."""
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
    return [
        Accuracy(
            measure="Error in foretelling a day without a sale (Brier score)",
            ours=ours,
            baseline=baseline,
            baseline_name="Run of zeros",
            style=SCORE,
        )
    ]


def panels(run: Published) -> list[PagePanel]:
    by_store = Choice("Store", "store_id", everything="All stores")
    store_sums = _summed("store", STORE)
    product_sums = _summed("product", PRODUCT)
    sold_out = f"Shelves that sold on {DAY(run.as_of)}, and then probably ran out before the close."
    return [
        PagePanel(
            title="The work list",
            note="The costliest shelves first.",
            parts=[_WORK_LIST],
            choice=by_store,
            for_stores=True,
        ),
        PagePanel("Stores whose shelves are not judged", _NOT_JUDGED, [_UNJUDGED_STORES], for_stores=True),
        PagePanel(
            title="Sold out during the day",
            note=sold_out,
            parts=[_SELL_OUTS],
            choice=by_store,
            for_stores=True,
        ),
        PagePanel("Shelf work by store", "The sums of each store's work list.", [store_sums], wide=False),
        PagePanel("Shelf work by product", "The sums over all stores.", [product_sums], wide=False),
        _story(),
        _report_value(run),
        _sources(),
    ]


def sheets(run: Published) -> dict[str, Grid]:
    return {"Shelf actions": _WORK_LIST, "Sell-outs": _SELL_OUTS}


# The lists


def _for_readers(text: str) -> str:
    """The job's text for a reader: empty_shelf becomes “empty shelf”, and days are written out."""

    def quoted(finding: re.Match[str]) -> str:
        words = finding[0].replace("_", " ")
        return f"“{words}”"

    return with_plain_days(_FINDING.sub(quoted, text))


def _hour(hours: pd.Series) -> pd.Series:
    """Hours of the day in words: 14 is "14:00 to 15:00"."""
    spans = {hour: f"{hour:02}:00 to {hour + 1:02}:00" for hour in range(24)}
    return hours.map(spans).astype(object)


def _worded_actions(rows: pd.DataFrame) -> pd.DataFrame:
    """Adds the `cause` in words, and rewords the evidence and the owner."""
    names_a_cause = rows.cause_known.ne(False)  # An earlier version's run has nulls here, and always named one.
    return rows.assign(
        cause=rows.state.map(_CAUSES).where(names_a_cause, "Cause unknown"),
        evidence=reworded(rows.evidence, _for_readers),
        owner=reworded(rows.owner, sentence_case),
    )


_AT_STAKE = "the sales that seven more days like this are expected to cost, with the chance of trouble counted in."
_WORK_LIST = Grid(
    Rows(
        title="The work list",
        sql=f"({ACTIONS_WITH_LISTS})",
        order=f"{_BY_STAKE}, store_id, product_id",
        worded=_worded_actions,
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
"""A row for each shelf to put right."""

_SELL_OUTS = Grid(
    Rows(
        title="Sold out during the day",
        sql=f"""(SELECT store_id, product_id, ran_out_hour, p_out_at_close, units, lost_after_running_out
            FROM {{shelf_states}} s WHERE date = as_of AND p_out_at_close >= {_PROBABLY} AND units > 0)""",
        order="lost_after_running_out DESC, store_id, product_id",
        worded=lambda rows: rows.assign(hour=_hour(rows.ran_out_hour)),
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
"""A row for each shelf that sold on the run's day, and then probably ran out."""

_NOT_JUDGED = "Their sales fail the job's test of fit, as deliveries that stand in for till sales do."
_UNJUDGED = Rows(
    title="Stores that are not judged",
    sql="""(
        SELECT store_id, count(*) AS shelves FROM {shelf_states} s
        WHERE date = as_of AND NOT judged GROUP BY store_id)""",
    order="shelves DESC, store_id",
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
    return Grid(
        Rows(
            title=f"Shelf work by {kind}",
            sql=sums,
            order=f"{_BY_STAKE}, {kind}_id",
            most=MOST_BACKGROUND,
        ),
        fields,
    )


# The pictures


def _worded_days(rows: pd.DataFrame) -> pd.DataFrame:
    """Adds the label by which a `shelf` is chosen, and the hour at which it probably `ran_out`."""
    products = map(labelled, rows.product_name, rows.product_id)
    shelves = [f"{product} · {store}" for product, store in zip(products, rows.store_name, strict=True)]
    probably_ran_out = rows.p_out_at_close >= _PROBABLY
    return rows.assign(
        shelf=shelves,
        story=reworded(rows.story, _for_readers),
        reports=reworded(rows.reports, _for_readers),
        ran_out=_hour(rows.ran_out_hour.where(probably_ran_out)),
    )


def _story() -> PagePanel:
    """For the chosen shelf: its sales against those expected, and the chance of each state, day by day."""
    days = Rows(
        title="The story of a shelf",
        sql=f"""(
            SELECT t.*, concat(action, '. ', evidence) AS story, value_at_stake, units_at_stake
            FROM {{shelf_timelines}} t
            JOIN {{shelf_actions}} a ON a.store_id = t.store_id AND a.product_id = t.product_id
            WHERE t.date > date_sub(t.as_of, {STORY_DAYS}))""",
        order=f"{_BY_STAKE}, store_id, product_id, date",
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


def _report_value(run: Published) -> PagePanel:
    """The share of the doubt that reports would remove, against their coverage. Each reliability has a line."""

    def named(reliability: float) -> str:
        return f"{reliability:.0%} right"

    rows = Rows(
        title="What reports are worth",
        sql="(SELECT *, bits_removed / nullif(bits_before, 0) AS removed FROM {shelf_report_value} v)",
        order="reliability DESC, coverage",
        worded=lambda found: found.assign(right=found.reliability.map(named)),
    )
    levels = run.query("SELECT DISTINCT reliability FROM {shelf_report_value} v ORDER BY reliability DESC").reliability
    plot = Plot(
        rows=rows,
        title="Doubt removed",
        x=Field("coverage", "Shelves that get a report each day", SHARE),
        y=SHARE,
        marks=[Mark("line", "removed", "Doubt removed")],
        split_by="right",
        colours=dict(zip(map(named, levels), SERIES, strict=False)),
    )
    note = "How much of the doubt about unclear shelves more reports would remove, by how often they are right."
    return PagePanel("What reports are worth", note, [plot], wide=False)


def _sources() -> PagePanel:
    """How reliable each source of reports was assumed to be, and was found to be."""
    sources = "(SELECT * FROM {shelf_sources} s WHERE kind = 'source' AND measure = 'reliability')"
    fields = [
        Field("name", "Source"),
        Field("observations", "Reports", COUNT),
        Field("prior", "Assumed right", SHARE),
        Field("learned", "Found right", SHARE),
    ]
    grid = Grid(
        Rows(
            title="Sources of reports",
            sql=sources,
            order="observations DESC, name",
            most=MOST_BACKGROUND,
        ),
        fields,
    )
    note = "How often each source's reports agree with all the other evidence, in the sample that was learned from."
    return PagePanel("Whose reports to trust", note, [grid], wide=False)
