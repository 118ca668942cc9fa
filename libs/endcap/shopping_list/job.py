"""The shopping-list job: learn from a panel on the driver, then score every shopper in parallel."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import pandas as pd
from pyspark.sql import functions as F

from endcap.errors import EndcapError, unknown
from endcap.lake.frames import exact_sum
from endcap.lake.inputs import ASSORTMENT, PRODUCTS, PROMOTIONS
from endcap.running.groups import fit_groups
from endcap.running.run import Run
from endcap.shopping_list import tables
from endcap.shopping_list.accuracy import Trial, measure
from endcap.shopping_list.baskets import Baskets
from endcap.shopping_list.catalogue import Catalogue
from endcap.shopping_list.champion import choose_model
from endcap.shopping_list.explain import MILLIONTHS, drivers
from endcap.shopping_list.lists import Rules
from endcap.shopping_list.market import Offers
from endcap.shopping_list.panel import LEAST_AHEAD, LEAST_PAST, Panel
from endcap.shopping_list.prepare import SHOPPER_PURCHASES, Prepared, day_number
from endcap.shopping_list.profiles import MEASURABLE_BUYERS, MEASURABLE_DAYS
from endcap.shopping_list.ranker import Ranker
from endcap.shopping_list.relations import describe_groups
from endcap.shopping_list.scoring import Scorer, purchases
from endcap.shopping_list.settings import ShoppingListSettings
from endcap.shopping_list.shelves import Chain


def answer(run: Run[ShoppingListSettings]) -> None:
    settings, today = run.settings, day_number(run.as_of)
    _check_history(run, run.as_of)
    with run.step("Gather the baskets"):
        prepared = Prepared.of(run)
        panel, chain = _gather(run, prepared)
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
        _score(run, prepared, Scorer(ranker, market, chain, rules, settings.pivot_products))


def _check_history(run: Run[ShoppingListSettings], last_day: date) -> None:
    days, needed = (last_day - run.first_day).days + 1, LEAST_PAST + LEAST_AHEAD + run.settings.validation_days
    if days < needed:
        raise EndcapError(
            f"shopping_list needs at least {needed} days of transactions to train and measure a model, and has {days} "
            f"({run.first_day} to {last_day}). Load a longer history, or choose a later --as-of."
        )


def _count_shoppers(run: Run, prepared: Prepared) -> dict[str, int]:
    totals = prepared.totals()
    if totals["measurable_shoppers"] < MEASURABLE_BUYERS:
        raise EndcapError(
            f"shopping_list needs at least {MEASURABLE_BUYERS} shoppers who bought on {MEASURABLE_DAYS} days or more, "
            f"and transactions has {totals['measurable_shoppers']}. Fill shopper_id, or load a longer history."
        )
    if totals["shared_cards"]:
        cause = f"Ids with over {SHOPPER_PURCHASES:,} purchases, as a shared card has: {totals['shared_cards']:,}."
        run.problem("transactions.shopper_id", f"{cause} Their lists come from a sample of their visits.")
    for name in ("shoppers", "measurable_shoppers"):
        run.metric("lists", name, totals[name])
    return totals


def _gather(run: Run[ShoppingListSettings], prepared: Prepared) -> tuple[Panel, Chain]:
    totals = _count_shoppers(run, prepared)
    with ThreadPoolExecutor() as pool:  # Each of these small queries is mostly waiting.
        visits, promotions = pool.submit(prepared.panel, totals), pool.submit(prepared.promotions)
        traffic = pool.submit(prepared.traffic().toArrow)
        products = prepared.products()
        _check_ids(run, prepared)
    catalogue = Catalogue.of(products.assign(listable=_listable(run, products)))
    baskets = Baskets.of(purchases(visits.result()), catalogue)
    chain = Chain.of(catalogue, products, traffic.result().to_pandas())
    return Panel(baskets, catalogue, Offers.of(promotions.result(), catalogue)), chain


def _check_ids(run: Run, prepared: Prepared) -> None:
    sold = prepared.sales
    if run.has(PRODUCTS):
        run.check_ids("product_id", {"transactions": sold, PRODUCTS.name: run.read(PRODUCTS)})
    if run.has(PROMOTIONS):
        run.check_ids("product_id", {PROMOTIONS.name: run.read(PROMOTIONS), "transactions": sold})
    for column in ("store_id", "product_id") if run.has(ASSORTMENT) else ():
        run.check_ids(column, {ASSORTMENT.name: run.read(ASSORTMENT), "transactions": sold})


def _listable(run: Run[ShoppingListSettings], products: pd.DataFrame) -> pd.Series:
    """A misspelt category is refused, since it would put on the lists what must stay off them."""
    settings, levels = run.settings, ["department", "category", "section"]
    excluded = products.product_id.isin(settings.exclude_products)
    if settings.exclude_categories:
        names = run.read(PRODUCTS).select(F.explode(F.array(*levels))).dropna().distinct().collect()
        spellings = pd.Series([name for (name,) in names], dtype=str)
        for name in settings.exclude_categories:
            meant = spellings[spellings.str.strip().str.casefold() == name.strip().casefold()]
            if meant.empty:
                raise unknown("department, category or section (in exclude_categories)", name, sorted(spellings))
            excluded |= products[levels].isin(list(meant)).any(axis=1)
    for setting in ("exclude_products", "pivot_products"):
        if missing := sorted(set(getattr(settings, setting)) - set(products.product_id)):
            run.problem(setting, f"{len(missing)} of these ids had no sales, such as {missing[0]!r}. 007 is not 7.")
    if excluded.all():
        raise EndcapError("exclude_products and exclude_categories leave no product to list. Exclude fewer.")
    return ~excluded


def _assess(run: Run[ShoppingListSettings], ranker: Ranker, trial: Trial) -> None:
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


def _score(run: Run, prepared: Prepared, scorer: Scorer) -> None:
    outputs = [tables.SHOPPING_LISTS, tables.SHOPPER_PROFILES, tables.REPURCHASE_PIVOT]
    inputs = prepared.by_home_store()
    rows = fit_groups(run, inputs, ["home", "part"], scorer, outputs, together=True, ordered=False, call_megabytes=32)
    lists, profiles, cells = (rows[table.name] for table in outputs)
    pivot = cells.groupBy(tables.REPURCHASE_PIVOT.names[:-2]).agg(
        F.sum("shoppers").alias("shoppers"), (F.sum("expected_buyers") / MILLIONTHS).alias("expected_buyers")
    )
    for table, frame in zip(outputs, (lists, profiles, pivot), strict=True):
        run.write(table, frame)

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
