"""Which products lists may name, and whether the inputs' ids match."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from pyspark.sql import functions as F

from endcap.errors import EndcapError, unknown
from endcap.lake.inputs import ASSORTMENT, INVENTORY, PRODUCTS, PROMOTIONS, TRANSACTIONS
from endcap.running.ids import Ids, Match, match
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.catalogue import Catalogue
from endcap.shopping_list.model.fees import find_fees
from endcap.shopping_list.prepare.stores import recent_stock
from endcap.shopping_list.prepare.tills import ListRun, Tills, day_number
from endcap.wording import counted

NAMED_IN_A_PROBLEM = 12
PROMOTION_DAYS = 91
"""The products of promotions that ended within so many days are expected to have sold."""
_SHELF_IDS = ("store_id", "product_id")
_LEVELS = ["department", "category", "section"]


def check_ids(run: ListRun, tills: Tills, products: pa.Table, promotions: pa.Table | None) -> None:
    """Refuse or report ids that do not match the sales, as when one table has lost its leading zeros."""
    sold = {TRANSACTIONS.name: tills.sales}
    checks = []
    if run.has(PRODUCTS):
        unlisted = products["product_id"].filter(products["in_catalogue"].is_null())
        if len(unlisted) == len(products):  # The refusal shows an id of each table, which takes a query.
            checks.append(Ids("product_id", sold | {PRODUCTS.name: run.read(PRODUCTS)}))
        elif len(unlisted):
            found = Match(
                table=TRANSACTIONS.name,
                column="product_id",
                other=PRODUCTS.name,
                total=len(products),
                unmatched=len(unlisted),
                example=unlisted[0].as_py(),
            )
            run.report_ids(found)
    if run.has(ASSORTMENT):
        begun = run.read(ASSORTMENT).where(F.col("starts_on") < run.as_of)  # A launch has not sold yet.
        for column in _SHELF_IDS:
            checks.append(Ids(column, {ASSORTMENT.name: begun} | sold))
    run.check_ids(*checks)

    # Stock and promotions may be of products that have not sold yet, so a mismatch there stops nothing.
    if run.has(INVENTORY):
        _check_stock(run, tills)
    if promotions is not None:
        _check_promotions(run, products, promotions)


def _check_stock(run: ListRun, tills: Tills) -> None:
    """Report book stock of which no store, or no product, has any sales."""
    frames = {INVENTORY.name: recent_stock(run), TRANSACTIONS.name: tills.sales}
    for found in match([Ids(column, frames) for column in _SHELF_IDS]):
        if found.total and found.unmatched == found.total:
            cause = f"No id is in transactions, {found.hint}. Book stock was not used."
            run.problem(f"{INVENTORY.name}.{found.column}", cause)


def _check_promotions(run: ListRun, products: pa.Table, promotions: pa.Table) -> None:
    """Report the products that were promoted of late and never sold."""
    today = day_number(run.as_of)
    last_day = promotions["last_day"].to_numpy()
    ended_lately = (last_day < today) & (last_day >= today - PROMOTION_DAYS)
    past = pc.unique(promotions["product_id"].filter(ended_lately))
    has_sold = pc.is_in(past, products["product_id"])
    unsold = past.filter(pc.invert(has_sold))
    if len(unsold):
        cause = (
            f"{len(unsold):,} of the {counted(len(past), 'product')} of recent promotions had no sales, such as "
            f"{pc.min(unsold).as_py()!r}. Ids are text: 007 is not 7."
        )
        run.problem(f"{PROMOTIONS.name}.product_id", cause)


def with_exclusions(run: ListRun, products: pa.Table, catalogue: Catalogue, baskets: Baskets) -> Catalogue:
    """The catalogue with its `goods` and `listable`. What is left out, or only suspected, is named in `problems`."""
    _check_named_products(run, catalogue)

    # Each of these marks has a value per product.
    excluded = _excluded(run, products)
    kept = _among(products, run.settings.keep_products)
    fee, suspect = find_fees(products, baskets)
    fee &= ~kept
    suspect &= ~kept & ~excluded
    if (fee | excluded).all():
        raise EndcapError("No product is left to list. Name fewer in exclude_products and exclude_categories.")

    if fee.any():
        names = _named(fee, products, catalogue)
        cause = f"Left out, since their text and their sales both say that they are no goods: {names}."
        run.problem("products.no_goods", f"{cause} To keep one, name it in keep_products.")
    if suspect.any():
        names = _named(suspect, products, catalogue)
        cause = f"These may be no goods, and may be on lists: {names}."
        run.problem("products.suspects", f"{cause} Name each in exclude_products or in keep_products.")
    return replace(catalogue, goods=~fee, listable=~fee & ~excluded)


def _check_named_products(run: ListRun, catalogue: Catalogue) -> None:
    """Report the ids in the settings that the catalogue lacks."""
    for setting in ("exclude_products", "keep_products", "pivot_products"):
        ids = sorted(set(getattr(run.settings, setting)))
        numbers = catalogue.find(ids)
        missing = [one for one, number in zip(ids, numbers, strict=True) if number < 0]
        if missing:
            run.problem(setting, f"{len(missing)} of these ids had no sales, such as {missing[0]!r}. 007 is not 7.")


def _named(marked: np.ndarray, products: pa.Table, catalogue: Catalogue) -> str:
    """The marked products for a message, with the most sold first."""
    found = np.flatnonzero(marked)
    lines = products["lines"].to_numpy()[found]
    most_sold = found[np.argsort(-lines, kind="stable")][:NAMED_IN_A_PROBLEM]
    names = ", ".join(f"{catalogue.ids[product]} ({catalogue.label(product)})" for product in most_sold)
    others = len(found) - len(most_sold)
    return f"{names} and {others:,} more" if others else names


def _excluded(run: ListRun, products: pa.Table) -> np.ndarray:
    """A misspelt category is refused, since it would put on the lists what must stay off them."""
    excluded = _among(products, run.settings.exclude_products)
    if not run.settings.exclude_categories:
        return excluded

    # The names of all products' levels count, also of those that have not sold.
    any_level = F.explode(F.array(*_LEVELS))
    names = run.read(PRODUCTS).select(any_level.alias("name")).dropna().distinct()
    spellings = pd.Series([row["name"] for row in names.collect()], dtype=str)
    plain_spellings = spellings.str.strip().str.casefold()

    levels = products.select(_LEVELS).to_pandas()
    for name in run.settings.exclude_categories:
        meant = spellings[plain_spellings == name.strip().casefold()]
        if meant.empty:
            raise unknown("department, category or section (in exclude_categories)", name, sorted(spellings))
        is_within = levels.isin(list(meant)).any(axis=1)
        excluded = excluded | is_within.to_numpy()
    return excluded


def _among(products: pa.Table, ids: list[str]) -> np.ndarray:
    """For each product, whether it has one of these ids."""
    return pc.is_in(products["product_id"], pa.array(ids, pa.string())).to_numpy()
