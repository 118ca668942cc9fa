"""What the driver learns from: a panel of shoppers, the catalogue, the promotions and the chain's sales."""

from concurrent.futures import ThreadPoolExecutor

import pandas as pd
from pyspark.sql import functions as F

from endcap.errors import EndcapError, unknown
from endcap.lake.inputs import ASSORTMENT, PRODUCTS, PROMOTIONS, TRANSACTIONS
from endcap.running.ids import Ids
from endcap.shopping_list.baskets import Baskets
from endcap.shopping_list.catalogue import Catalogue
from endcap.shopping_list.market import Offers
from endcap.shopping_list.panel import Panel
from endcap.shopping_list.prepare import SHOPPER_PURCHASES, ListRun, Prepared
from endcap.shopping_list.profiles import MEASURABLE_BUYERS, MEASURABLE_DAYS
from endcap.shopping_list.scoring import purchases
from endcap.shopping_list.shelves import Chain


def gather(run: ListRun, prepared: Prepared) -> tuple[Panel, Chain]:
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


def _count_shoppers(run: ListRun, prepared: Prepared) -> dict[str, int]:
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


def _check_ids(run: ListRun, prepared: Prepared) -> None:
    sold, checks = {TRANSACTIONS.name: prepared.sales}, []
    if run.has(PRODUCTS):
        checks.append(Ids("product_id", sold | {PRODUCTS.name: run.read(PRODUCTS)}))
    for table, column in ((PROMOTIONS, "product_id"), (ASSORTMENT, "store_id"), (ASSORTMENT, "product_id")):
        if run.has(table):
            checks.append(Ids(column, {table.name: run.read(table)} | sold))
    run.check_ids(*checks)


def _listable(run: ListRun, products: pd.DataFrame) -> pd.Series:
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
