"""Learn on a sample, judge every shelf in parallel, and rank each store's work."""

from functools import partial

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from endcap.lake.frames import exact_sum, stacked
from endcap.running.groups import Group, Results, fit_groups
from endcap.running.ids import Match
from endcap.shelf_state.answers import SERIES, STAKES, answers, observe
from endcap.shelf_state.ids import IDS, count_ids, note_ids
from endcap.shelf_state.model import Model, learn
from endcap.shelf_state.prepare import Prepared, ShelfRun, prepare, sample
from endcap.shelf_state.review import Replay, what_was_learned
from endcap.shelf_state.settings import ShelfStateSettings
from endcap.shelf_state.store_calendar import Calendar
from endcap.shelf_state.tables import (
    SHELF_ACTIONS,
    SHELF_HISTORY,
    SHELF_REPORT_VALUE,
    SHELF_SOURCES,
    SHELF_STATES,
    SHELF_TIMELINES,
)


def answer(run: ShelfRun) -> None:
    with run.step("Survey the stores"):
        prepared = prepare(run)
    with run.step("Learn from a sample"):
        model = _learn(run, prepared)
    with run.step("Judge every shelf"):
        # By product, because a product's stores share their demand pattern and are evidence for each other.
        judge = partial(_judge, prepared.calendar, model, run.settings)
        outputs = [SHELF_STATES, SHELF_HISTORY, SHELF_ACTIONS, SHELF_TIMELINES, IDS]
        rows = fit_groups(run, {"facts": prepared.facts}, ["product_id"], judge, outputs, together=True, ordered=False)
    with run.step("Sum up"):
        _sum_up(run, rows)
    actions = rows[SHELF_ACTIONS.name]
    top = actions.orderBy(_largest(*STAKES)).limit(run.settings.timelines).select(SERIES)
    run.write(SHELF_STATES, rows[SHELF_STATES.name])
    run.write(SHELF_HISTORY, rows[SHELF_HISTORY.name])
    run.write(SHELF_ACTIONS, actions.withColumns({"rank": _rank(*STAKES), "visit_rank": _rank("visit_value")}))
    run.write(SHELF_TIMELINES, rows[SHELF_TIMELINES.name].join(F.broadcast(top), SERIES, "semi"))


def _learn(run: ShelfRun, prepared: Prepared) -> Model:
    settings, priors, sources = run.settings, run.settings.priors, prepared.sources
    observed = list(observe(sample(run, prepared), prepared.calendar, priors))
    model, tally = learn(Model.believed(priors, sources), observed, settings.learning_rounds)
    replay, learned = Replay(model, observed, priors.demand_drop_level), what_was_learned(sources, tally, priors)
    run.write(SHELF_SOURCES, learned)
    run.write(SHELF_REPORT_VALUE, replay.report_value(settings.report_coverages, settings.report_reliabilities))
    run.log_model({"learned": learned.drop(columns="prior").to_dict("records")})
    for name, value in (replay.accuracy() | {"learning_series_days": replay.days}).items():
        run.metric("all", name, value)
    for source in sorted(set(priors.source_reliability) - set(sources)):
        run.problem("priors.source_reliability", f"{source!r} is no source in shelf_reports.")
    return model


def _judge(calendar: Calendar, model: Model, settings: ShelfStateSettings, group: Group) -> Results:
    facts = group.coded("facts")
    return answers(facts, calendar, model, settings) | {IDS.name: note_ids(facts, calendar)}


def _largest(*columns: str) -> list[Column]:
    return [*(F.desc_nulls_last(column) for column in columns), *map(F.asc, SERIES)]


def _rank(*columns: str) -> Column:
    return F.row_number().over(Window.partitionBy("store_id").orderBy(*_largest(*columns)))


def _sum_up(run: ShelfRun, rows: dict[str, DataFrame]) -> None:
    """Record the totals and the ids that match nothing, from one query."""
    # Only a product whose assortment has ended is certain not to be carried, and it has no shelf to count.
    today = rows[SHELF_STATES.name].where((F.col("date") == run.as_of) & (F.col("p_not_carried") < 1))
    amounts = [
        (today, {"series": F.lit(1), "empty_shelves": F.col("p_empty")}),
        (rows[SHELF_ACTIONS.name], {"actions": F.lit(1)} | {name: F.col(name) for name in STAKES}),
        (rows[SHELF_HISTORY.name], {name: F.col(name) for name in ("lost_units", "lost_value")}),
    ]
    sums = (frame.agg(*(exact_sum(c).alias(name) for name, c in columns.items())) for frame, columns in amounts)
    found = stacked([count_ids(rows[IDS.name]), *sums]).collect()
    for row in sorted((row for row in found if row.input), key=lambda row: (row.input, row.field)):
        run.report_ids(Match(row.input, row.field, "daily_sales", row.total, row.unmatched, row.example))
    totals = dict.fromkeys(["series", "empty_shelves", "actions", "units_at_stake", "lost_units"], 0.0)
    totals |= {name: row[name] for row in found for _, columns in amounts for name in columns if row[name] is not None}
    for name, value in totals.items():
        run.metric("all", name, value)
    at_stake = totals.get("value_at_stake")
    stake = f"{totals['units_at_stake']:,.0f} units" if at_stake is None else f"sales of {at_stake:,.0f}"
    run.say(
        f"About {totals['empty_shelves']:,.0f} of {totals['series']:,.0f} shelves are bare today. "
        f"The {totals['actions']:,.0f} tasks on the work lists put {stake} a week at stake."
    )
