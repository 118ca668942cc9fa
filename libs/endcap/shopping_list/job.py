"""Learn from a panel on the driver, then make every shopper's list: in parallel, unless the panel holds them all."""

from collections.abc import Mapping
from concurrent.futures import Executor, ThreadPoolExecutor

import pandas as pd
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.running.compiled import load_runtime
from endcap.running.groups import fit_groups
from endcap.shopping_list import tables
from endcap.shopping_list.advice import parts, scoring
from endcap.shopping_list.advice.drivers import drivers
from endcap.shopping_list.advice.knowledge import Knowledge
from endcap.shopping_list.advice.lists import Rules
from endcap.shopping_list.advice.spend import product_spend
from endcap.shopping_list.champion import Standing, choose_model
from endcap.shopping_list.model.arrays import MILLIONTHS
from endcap.shopping_list.model.calibration import Calibration
from endcap.shopping_list.model.groups import describe_groups, group_substitutes
from endcap.shopping_list.model.panel import Panel
from endcap.shopping_list.model.profiles import profile_categories
from endcap.shopping_list.model.ranker import Ranker, UntrainedRule
from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.trial import Trial
from endcap.shopping_list.prepare.panel import gather
from endcap.shopping_list.prepare.stores import by_home_store, on_driver
from endcap.shopping_list.prepare.tills import ListRun, Tills, day_number

_PIVOT = tables.REPURCHASE_PIVOT
_BANDS = [*_PIVOT.key, "days_to", "score_to"]
"""The columns that name a cell of the pivot. Each batch of shoppers gives its own counts for it."""


def answer(run: ListRun) -> None:
    with ThreadPoolExecutor(1) as background:
        _answer(run, background)


def _answer(run: ListRun, background: Executor) -> None:
    """`background` is one more thread, for work whose result is needed only later."""
    with run.step("Gather the baskets"):
        asked_standing = background.submit(Standing.of, run)
        background.submit(load_runtime)
        tills = Tills.of(run)
        if not tills.panel_is_everybody:
            run.warm_workers()
        standing = asked_standing.result()
        panel, chain = gather(run, tills, for_training=not standing.serves)
        stores = on_driver(run, tills)

    with run.step("Train or load the model"):
        asked_today = background.submit(panel.on, day_number(run.as_of))
        trial = Trial.of(panel, run.settings.validation_days)
        ranker = choose_model(run, standing, panel, trial)

    with run.step("Measure and explain it"):
        assessing = background.submit(_assess, run, ranker, trial)
        group = group_substitutes(panel.baskets, panel.catalogue)
        run.write(tables.CATEGORY_PROFILES, profile_categories(panel.baskets, panel.catalogue))
        run.write(tables.PRODUCT_GROUPS, describe_groups(group, panel.catalogue, chain.share))
        today = asked_today.result()
        if isinstance(ranker, Ranker):
            _write_model(run, ranker, standing, today)
        knowledge = Knowledge(
            demand=today.demand,
            rules=Rules(run.settings.length, run.settings.one_per_group),
            group=group,
            usual_spend=product_spend(panel.baskets),
            pivot_products=panel.catalogue.find(run.settings.pivot_products),
            calibration=assessing.result(),
        )
        run.write(tables.PARTS, parts.part_rows({parts.CHAIN: knowledge}))

    with run.step("Make the lists"):
        scorer = scoring.Scorer(ranker, knowledge, chain)
        totals = _list_here(run, scorer, panel, stores) if stores else _list_on_workers(run, tills, scorer)

    for name, total in sorted(totals.items()):
        run.metric("lists", name, total)
    if totals["replaced_rows"]:
        run.say(f"{totals['replaced_rows']:,.0f} products on the lists gave way, being probably unavailable.")


def _write_model(run: ListRun, ranker: Ranker, standing: Standing, today: Shoppers) -> None:
    """Write the model and what drives it. One that was taken over keeps the drivers of its own run."""
    explained = standing.drivers(run) if standing.serves else drivers(ranker, today)
    run.write(tables.DRIVERS, explained)
    run.write(tables.PARTS, parts.part_rows({parts.RANKER: ranker}))


def _assess(run: ListRun, ranker: Ranker | UntrainedRule, trial: Trial) -> Calibration:
    """Record how the model did on the latest baskets, and return the correction that they call for."""
    lists = trial.lists(ranker)
    visits = trial.visits(ranker)
    calibration = trial.calibration(lists, visits)
    model = trial.measure(lists)
    baseline = trial.measure(trial.own_frequency())

    figures = {"model": model, "own_frequency": baseline, "correction": vars(calibration)}
    if len(visits):
        figures["visits"] = {"visitors": visits.came.sum(), "expected_visitors": visits.chance.sum()}
    for scope, of_scope in figures.items():
        for name, value in of_scope.items():
            run.metric(scope, name, value)

    if model["shoppers"]:
        run.say(
            f"On {model['shoppers']:,} shoppers' latest baskets, the top 10 of a list had an r-precision of "
            f"{model['r_precision_10']:.1%}, against {baseline['r_precision_10']:.1%} for their most frequent products."
        )
    else:
        run.problem("accuracy", "No measurable shopper came during validation_days, so the lists were not measured.")
    return calibration


def _list_here(run: ListRun, scorer: scoring.Scorer, panel: Panel, stores: Mapping[str, pa.Table]) -> dict[str, float]:
    """Write the lists and return the run's totals. A panel of all shoppers need not be read again, nor sent off."""
    rows = dict(scorer.answer(panel.baskets, stores, run.cores))
    cells = rows[_PIVOT.name].groupby(_BANDS, as_index=False).sum()
    rows[_PIVOT.name] = cells.assign(expected_buyers=cells.expected_buyers / MILLIONTHS)
    _write_outputs(run, rows)

    totals = rows[scoring.TOTALS.name].groupby("name").millionths.sum()
    return (totals / MILLIONTHS).to_dict()


def _list_on_workers(run: ListRun, tills: Tills, scorer: scoring.Scorer) -> dict[str, float]:
    """The same for any number of shoppers. Each worker's cells of the pivot and its totals are added up."""
    inputs = by_home_store(run, tills)
    rows = fit_groups(run, inputs, ["home", "part"], scorer, scoring.OUTPUTS, together=True, ordered=False)
    cells = rows[_PIVOT.name].groupBy(*_BANDS)
    rows[_PIVOT.name] = cells.agg(
        F.sum("shoppers").alias("shoppers"),
        (F.sum("expected_buyers") / MILLIONTHS).alias("expected_buyers"),
    )
    _write_outputs(run, rows)

    totals = rows[scoring.TOTALS.name].groupBy("name").agg(F.sum("millionths"))
    return {name: millionths / MILLIONTHS for name, millionths in totals.collect()}


def _write_outputs(run: ListRun, rows: Mapping[str, DataFrame | pd.DataFrame]) -> None:
    """Write those of the frames that are the job's outputs. The totals are not."""
    for table in tables.OUTPUTS:
        if table.name in rows:
            run.write(table, rows[table.name])
