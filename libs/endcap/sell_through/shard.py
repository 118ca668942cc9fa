"""All answers for one shard: a category, or some of a large category's products.

Every shard of a category gets the same units that `teach`, and so fits the same coefficients. It then answers for its
own products from the units that `count` as their history.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.lake.contract import Column, Table
from endcap.sell_through import backtest
from endcap.sell_through.chain import fit_chain
from endcap.sell_through.curves import life_table, survival_curves
from endcap.sell_through.decisions import advise, price_points
from endcap.sell_through.drivers import category_drivers
from endcap.sell_through.hazard import Chain, Fit, fit_category
from endcap.sell_through.settings import SellThroughSettings
from endcap.sell_through.stock import Stock, product_numbers
from endcap.sell_through.tables import SELL_THROUGH, SELL_THROUGH_DRIVERS, SELL_THROUGH_PRODUCTS, SURVIVAL_CURVES

MOST_CHAIN_CATEGORIES = 300
"""The largest of the sample. Each one costs the driver a fit in every round."""

LIFE = Table(
    "life",
    "A shard's part of its category's life table",
    Column("category", "string", "The category", key=True),
    Column("day", "bigint", "Days on offer", key=True),
    *(Column(name, "bigint", "A sum") for name in ("change", "sold")),
)
TALLY = Table(
    "tally",
    "A shard's part of the backtest",
    Column("forecast", "string", "Whose forecast", key=True),
    Column("tenth", "int", "The tenth in which its chance lies", key=True),
    *(Column(name, "double", "A sum") for name in ("units", "predicted", "expected", "observed", "squared_error")),
)


@dataclass(frozen=True)
class Shared:
    """What every shard is given: the settings, and the chain as it was known today and one horizon ago."""

    settings: SellThroughSettings
    chain: Chain
    chain_before: Chain

    @classmethod
    def learn(cls, sample: Stock, settings: SellThroughSettings) -> "Shared":
        """From a sample of the stock, whose units also have a category."""
        largest = sample.units.category.value_counts().sort_index().nlargest(MOST_CHAIN_CATEGORIES).index

        def chain_on(day: int) -> Chain:
            spells = sample.spells(last=day)
            rows = spells.groupby(sample.units.category.to_numpy()[spells.unit]).indices
            return fit_chain([spells.iloc[rows[name]] for name in largest if name in rows] or [spells])

        return cls(settings, chain_on(0), chain_on(-settings.horizon_days))


def answer_shard(category: str, products: pd.Series, stock: Stock, shared: Shared) -> dict[str, pd.DataFrame]:
    """The rows of each table for the shard's own `products`."""
    stock = stock.with_products(products)
    results = {TALLY.name: _backtest(stock, shared), **_answer_today(products, stock, shared)}
    return {name: rows.assign(category=category) for name, rows in results.items()}


def _answer_today(products: pd.Series, stock: Stock, shared: Shared) -> dict[str, pd.DataFrame]:
    own = products.astype(stock.units.product_id.dtype).sort_values()
    taught, history, fit = _fit(stock, 0, shared.chain)
    units = stock.on_shelf()
    units = units[units.product_id.isin(own)]
    units = units.assign(days_not_counted=stock.only(units.index).days_not_counted())
    curves = survival_curves(life_table(product_numbers(history), history))
    return {
        SELL_THROUGH.name: advise(fit, units, shared.settings),
        SELL_THROUGH_PRODUCTS.name: price_points(fit, own, stock.units[stock.units.counts], shared.settings),
        SURVIVAL_CURVES.name: curves.assign(level="product", item_id=own.cat.categories[curves["item"]]),
        SELL_THROUGH_DRIVERS.name: category_drivers(taught),
        LIFE.name: life_table(np.zeros(len(history)), history),
    }


def _backtest(stock: Stock, shared: Shared) -> pd.DataFrame:
    then = -shared.settings.horizon_days
    _, history, fit = _fit(stock, then, shared.chain_before)
    if history.empty:
        return pd.DataFrame()
    units = stock.on_shelf(then)
    units = units[units.counts]
    return backtest.tally(fit, history, units, stock.only(units.index).spells(first=then + 1), -then)


def _fit(stock: Stock, day: int, chain: Chain) -> tuple[Fit, pd.DataFrame, Fit]:
    """As of that day: the category's fit, the spells of the shard's own products, and the fit applied to those."""
    spells = stock.spells(last=day)
    taught = fit_category(spells[stock.units.teaches.to_numpy()[spells.unit]], chain)
    history = spells[stock.units.counts.to_numpy()[spells.unit]]
    return taught, history, taught.applied_to(history)
