"""Learn from a panel on the driver, then score every shopper in parallel."""

from datetime import date, timedelta

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake.frames import exact_sum
from endcap.running.groups import fit_groups
from endcap.shopping_list import tables
from endcap.shopping_list.accuracy import Trial, measure
from endcap.shopping_list.champion import choose_model
from endcap.shopping_list.explain import MILLIONTHS, drivers
from endcap.shopping_list.gather import gather
from endcap.shopping_list.lists import Rules
from endcap.shopping_list.panel import LEAST_AHEAD, LEAST_PAST
from endcap.shopping_list.prepare import ListRun, Prepared, day_number, prepare
from endcap.shopping_list.ranker import Ranker
from endcap.shopping_list.relations import describe_groups
from endcap.shopping_list.scoring import Scorer


def answer(run: ListRun) -> None:
    settings, today = run.settings, day_number(run.as_of)
    _check_history(run, run.as_of)
    with run.step("Gather the baskets"):
        prepared = prepare(run)
        panel, chain = gather(run, prepared)
    with run.step("Train or load the model"):
        # The last visit, not the run's day, ends the trial: a run may be as of a day without facts.
        last_day = int(panel.baskets.visit_day.max())
        _check_history(run, run.as_of - timedelta(today - last_day))
        trial = Trial.of(panel, last_day - settings.validation_days, last_day)
        ranker = choose_model(run, panel, trial)
    with run.step("Measure and explain it"):
        _assess(run, ranker, trial)
        market = panel.on(today).market
        run.write(tables.CATEGORY_PROFILES, market.relations.categories)
        run.write(tables.PRODUCT_GROUPS, describe_groups(market.relations.group, panel.catalogue, chain.best_sellers))
    with run.step("Make the lists"):
        rules = Rules(settings.length, settings.one_per_group)
        lists = _score(run, prepared, Scorer(ranker, market, chain, rules, settings.pivot_products))
    with run.step("Sum up"):
        _sum_up(run, lists)


def _check_history(run: ListRun, last_day: date) -> None:
    days, needed = (last_day - run.first_day).days + 1, LEAST_PAST + LEAST_AHEAD + run.settings.validation_days
    if days < needed:
        raise EndcapError(
            f"shopping_list needs at least {needed} days of transactions to train and measure a model, and has {days} "
            f"({run.first_day} to {last_day}). Load a longer history, or choose a later --as-of."
        )


def _assess(run: ListRun, ranker: Ranker, trial: Trial) -> None:
    lists = trial.lists(ranker)
    model, baseline = measure(lists, trial.truth), measure(trial.own_frequency(), trial.truth)
    for scope, figures in (("model", model), ("own_frequency", baseline)):
        for name, value in figures.items():
            run.metric(scope, name, value)
    run.write(tables.DRIVERS, drivers(ranker, trial, lists))
    if not model["shoppers"]:
        run.problem("accuracy", "No measurable shopper came during validation_days, so the lists were not measured.")
        return
    run.say(
        f"On {model['shoppers']:,} shoppers' latest baskets, the top 10 of a list had an r-precision of "
        f"{model['r_precision_10']:.1%}, against {baseline['r_precision_10']:.1%} for their most frequent products."
    )


def _score(run: ListRun, prepared: Prepared, scorer: Scorer) -> DataFrame:
    outputs = [tables.SHOPPING_LISTS, tables.SHOPPER_PROFILES, tables.REPURCHASE_PIVOT]
    inputs = prepared.by_home_store()
    rows = fit_groups(run, inputs, ["home", "part"], scorer, outputs, together=True, ordered=False, call_megabytes=32)
    lists, profiles, cells = (rows[table.name] for table in outputs)
    pivot = cells.groupBy(tables.REPURCHASE_PIVOT.names[:-2]).agg(
        F.sum("shoppers").alias("shoppers"), (F.sum("expected_buyers") / MILLIONTHS).alias("expected_buyers")
    )
    for table, frame in zip(outputs, (lists, profiles, pivot), strict=True):
        run.write(table, frame)
    return lists


def _sum_up(run: ListRun, lists: DataFrame) -> None:
    replaced, value = F.col("replaces_product_id").isNotNull(), F.col("expected_value")
    totals = lists.select(
        exact_sum(value).alias("expected_value"),
        F.count_if(replaced).alias("replaced_rows"),
        exact_sum(F.when(replaced, value)).alias("replaced_value"),
    ).collect()[0]
    for name, total in totals.asDict().items():
        run.metric("lists", name, total or 0)
    if totals["replaced_rows"]:
        run.say(f"{totals['replaced_rows']:,} products on the lists gave way, being probably unavailable.")
