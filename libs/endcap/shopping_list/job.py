"""Learn from a panel on the driver, then make every shopper's list: in parallel, unless the panel holds them all."""

from collections.abc import Mapping

import pyarrow as pa
from pyspark.sql import functions as F

from endcap.running.groups import fit_groups
from endcap.shopping_list import tables
from endcap.shopping_list.advice import parts, scoring
from endcap.shopping_list.advice.drivers import drivers
from endcap.shopping_list.advice.lists import Rules
from endcap.shopping_list.advice.maker import Knowledge
from endcap.shopping_list.advice.pivot import MILLIONTHS
from endcap.shopping_list.advice.spend import product_spend
from endcap.shopping_list.champion import Standing, choose_model
from endcap.shopping_list.model.calibration import Calibration
from endcap.shopping_list.model.groups import describe_groups, group_substitutes
from endcap.shopping_list.model.panel import Panel
from endcap.shopping_list.model.profiles import profile_categories
from endcap.shopping_list.model.ranker import Ranker, Rule
from endcap.shopping_list.model.trial import Trial
from endcap.shopping_list.prepare.panel import gather
from endcap.shopping_list.prepare.stores import by_home_store, on_driver
from endcap.shopping_list.prepare.tills import ListRun, Tills, day_number

_PIVOT = tables.REPURCHASE_PIVOT
_BANDS = [*_PIVOT.key, "days_to", "score_to"]


def answer(run: ListRun) -> None:
    settings = run.settings
    with run.step("Gather the baskets"):
        tills = Tills.of(run)
        if tills.panel_share < 1:
            run.warm_workers()
        standing = Standing.of(run)
        panel, chain = gather(run, tills, for_training=not standing.serves)

    with run.step("Train or load the model"):
        trial = Trial.of(panel, settings.validation_days)
        ranker = choose_model(run, standing, panel, trial)

    with run.step("Measure and explain it"):
        calibration = _assess(run, ranker, trial)
        today = panel.on(day_number(run.as_of))
        knowledge = Knowledge(
            market=today.market,
            calibration=calibration,
            rules=Rules(settings.length, settings.one_per_group),
            group=group_substitutes(panel.baskets, panel.catalogue),
            usual_spend=product_spend(panel.baskets),
            pivot_products=panel.catalogue.find(settings.pivot_products),
        )
        run.write(tables.CATEGORY_PROFILES, profile_categories(panel.baskets, panel.catalogue))
        run.write(tables.PRODUCT_GROUPS, describe_groups(knowledge.group, panel.catalogue, chain.share))
        run.write(tables.PARTS, parts.part_rows({parts.CHAIN: knowledge}))
        if isinstance(ranker, Ranker):
            run.write(tables.DRIVERS, standing.drivers(run) if standing.serves else drivers(ranker, today))
            run.write(tables.PARTS, parts.part_rows({parts.RANKER: ranker}))

    with run.step("Make the lists"):
        scorer = scoring.Scorer(ranker, knowledge, chain)
        # A panel of all shoppers need not be read again, nor sent anywhere.
        stores = on_driver(run, tills) if tills.panel_share == 1 else None
        totals = _list_here(run, tills, scorer, panel, stores) if stores else _list_on_workers(run, tills, scorer)
    for name, total in sorted(totals.items()):
        run.metric("lists", name, total)
    if totals["replaced_rows"]:
        run.say(f"{totals['replaced_rows']:,.0f} products on the lists gave way, being probably unavailable.")


def _assess(run: ListRun, ranker: Ranker | Rule, trial: Trial) -> Calibration:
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


def _list_here(
    run: ListRun, tills: Tills, scorer: scoring.Scorer, panel: Panel, stores: Mapping[str, pa.Table]
) -> dict[str, float]:
    rows = dict(scorer.answer(panel.baskets, tills.shoppers.select("shopper_id", "home").toArrow(), stores))
    cells = rows[_PIVOT.name].groupby(_BANDS, as_index=False).sum()
    rows[_PIVOT.name] = cells.assign(expected_buyers=cells.expected_buyers / MILLIONTHS)
    totals = rows.pop(scoring.TOTALS.name)
    for table in tables.OUTPUTS:
        if table.name in rows:
            run.write(table, rows[table.name])
    return (totals.groupby("name").millionths.sum() / MILLIONTHS).to_dict()


def _list_on_workers(run: ListRun, tills: Tills, scorer: scoring.Scorer) -> dict[str, float]:
    inputs = by_home_store(run, tills)
    rows = fit_groups(run, inputs, ["home", "part"], scorer, scoring.OUTPUTS, together=True, ordered=False)
    cells = rows[_PIVOT.name].groupBy(*_BANDS)
    rows[_PIVOT.name] = cells.agg(
        F.sum("shoppers").alias("shoppers"), (F.sum("expected_buyers") / MILLIONTHS).alias("expected_buyers")
    )
    totals = rows.pop(scoring.TOTALS.name).groupBy("name").agg(F.sum("millionths").alias("millionths"))
    for table in tables.OUTPUTS:
        if table.name in rows:
            run.write(table, rows[table.name])
    return {name: millionths / MILLIONTHS for name, millionths in totals.collect()}
