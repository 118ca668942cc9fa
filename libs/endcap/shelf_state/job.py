"""Learn on a sample, test the fit, judge every shelf in parallel, and rank each store's work."""

from functools import partial

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from endcap.lake.frames import day_value, exact_sum, stacked
from endcap.running.groups import fit_groups
from endcap.running.ids import SIGHTINGS, match_sightings
from endcap.shelf_state.advice.answers import SERIES, STAKES, judge
from endcap.shelf_state.model.calendar import Calendar
from endcap.shelf_state.model.fit import FitTest
from endcap.shelf_state.model.shelves import shelves_in
from endcap.shelf_state.prepare.days import ShelfRun
from endcap.shelf_state.prepare.facts import all_facts
from endcap.shelf_state.prepare.sample import sample
from endcap.shelf_state.prepare.survey import survey
from endcap.shelf_state.sampled import tested_model
from endcap.shelf_state.tables import (
    SHELF_ACTIONS,
    SHELF_HISTORY,
    SHELF_STATES,
    SHELF_TIMELINES,
)
from endcap.wording import listed


def answer(run: ShelfRun) -> None:
    with run.step("Survey the stores"):
        calendar, sources = survey(run)
        facts = all_facts(run, calendar, sources)
    with run.step("Learn from a sample"):
        batches = list(shelves_in(sample(run, calendar, facts), calendar))
        tested = tested_model(run, batches, sources)
        trusted = _passes(run, calendar, tested.fit)
    with run.step("Judge every shelf"):
        # By product, because a product's stores share their demand pattern and are evidence for each other.
        work = partial(judge, calendar, tested.model, run.settings, trusted)
        outputs = [SHELF_STATES, SHELF_HISTORY, SHELF_ACTIONS, SHELF_TIMELINES, SIGHTINGS]
        rows = fit_groups(run, {"facts": facts}, ["product_id"], work, outputs, together=True, ordered=False)
    with run.step("Sum up"):
        for ids in match_sightings(rows[SIGHTINGS.name]):
            run.report_ids(ids)
        _sum_up(run, rows, trusted)
    _write(run, rows)


def _write(run: ShelfRun, rows: dict[str, DataFrame]) -> None:
    """A worker saw only some products, so ranking each store's tasks, and the chain's, is left to the engine."""
    run.write(SHELF_STATES, rows[SHELF_STATES.name])
    run.write(SHELF_HISTORY, rows[SHELF_HISTORY.name])

    actions = rows[SHELF_ACTIONS.name]
    ranks = {"rank": _rank(*STAKES), "visit_rank": _rank("visit_value")}
    run.write(SHELF_ACTIONS, actions.withColumns(ranks))

    top = actions.orderBy(_largest(*STAKES)).limit(run.settings.timelines).select(SERIES)
    timelines = rows[SHELF_TIMELINES.name].join(F.broadcast(top), SERIES, "semi")
    run.write(SHELF_TIMELINES, timelines)


def _passes(run: ShelfRun, calendar: Calendar, fit: FitTest) -> bool:
    """Whether the run may claim any trouble. If not, or not for all stores, it says why."""
    deliveries = "come on single days with gaps between them, like deliveries and unlike till sales"
    # Where most stores' sales are deliveries, so are those of the few that get one nearly every day.
    mostly_deliveries = calendar.delivered_to.mean() > 0.5
    failure = f"The sales {deliveries}." if mostly_deliveries else fit.failure()
    stores = calendar.store_ids[calendar.delivered_to].tolist()
    if failure:
        run.problem("daily_sales", failure)
        run.say(f"{failure} No shelf is judged, and no loss is claimed. Load the stores' own till sales.")
    elif stores:
        cause = f"The sales of these stores {deliveries}, so their shelves are not judged: {listed(stores)}"
        run.problem("daily_sales", cause)
        run.say(cause)
    run.metric("all", "passed_fit_test", not failure)
    return not failure


def _largest(*columns: str) -> list[Column]:
    """An order from the greatest down, in which the ids break ties."""
    descending = [F.desc_nulls_last(column) for column in columns]
    by_ids = [F.asc(column) for column in SERIES]
    return descending + by_ids


def _rank(*columns: str) -> Column:
    """A row's place in its own store's list."""
    store_list = Window.partitionBy("store_id").orderBy(*_largest(*columns))
    return F.row_number().over(store_list)


def _sum_up(run: ShelfRun, rows: dict[str, DataFrame], trusted: bool) -> None:
    """Record the totals, and say the chief ones."""
    totals = _totals(run, rows)
    for name, value in totals.items():
        run.metric("all", name, value)
    if trusted:
        at_stake = totals.get("value_at_stake")
        stake = f"{totals['units_at_stake']:,.0f} units" if at_stake is None else f"sales of {at_stake:,.0f}"
        run.say(
            f"About {totals['empty_shelves']:,.0f} of {totals['series']:,.0f} shelves are bare today. "
            f"The {totals['actions']:,.0f} tasks on the work lists put {stake} a week at stake."
        )


def _totals(run: ShelfRun, rows: dict[str, DataFrame]) -> dict[str, float]:
    """The run's figures by name, from one query."""
    today = rows[SHELF_STATES.name].where(F.col("date") == day_value(run.as_of))
    has_ended = F.col("state") == "ended"
    of_states = today.agg(
        F.count(F.when(~has_ended, 1)).alias("series"),
        F.count(F.when(has_ended, 1)).alias("ended_series"),
        exact_sum("p_empty").alias("empty_shelves"),
        exact_sum("p_out_at_close").alias("out_at_close"),
    )
    of_actions = rows[SHELF_ACTIONS.name].agg(
        F.count("*").alias("actions"),
        exact_sum("value_at_stake").alias("value_at_stake"),
        exact_sum("units_at_stake").alias("units_at_stake"),
    )
    of_history = rows[SHELF_HISTORY.name].agg(
        exact_sum("lost_units").alias("lost_units"),
        exact_sum("lost_value").alias("lost_value"),
    )
    # Each total stands in one row and is null in the others.
    sums = stacked([of_states, of_actions, of_history]).toArrow().to_pandas()
    found = sums.astype(float).max().dropna()

    # A sum over no rows is 0. Sums of money get no such default, so they stay out where there are no prices.
    zeros = dict.fromkeys(["empty_shelves", "out_at_close", "units_at_stake", "lost_units"], 0.0)
    return zeros | found.to_dict()
