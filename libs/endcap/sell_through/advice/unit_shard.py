"""All answers for one shard of units: a category, or some of a large category's products.

A unit is `in_sample` if the category's coefficients are fitted on it, and `in_history` if its product's effect and
curve are. Units that are `alike` get only their curves here: the model for shelves answers for them.
"""

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from endcap.running.fitting import Group, Results
from endcap.sell_through.advice.drivers import unit_drivers
from endcap.sell_through.advice.parts import LIFE, MODELS, TALLY, packed, unpacked
from endcap.sell_through.advice.units import advise, by_shelf, price_points
from endcap.sell_through.model.common import largest_categories
from endcap.sell_through.model.survival import life_table, survival_curves
from endcap.sell_through.model.units import backtest
from endcap.sell_through.model.units.chain import BACKTEST_ROUNDS, ROUNDS, fit_chain
from endcap.sell_through.model.units.hazard import CategoryHazard, ChainPrior, HazardFit, fit_category
from endcap.sell_through.model.units.stock import Stock, product_numbers, spells_until
from endcap.sell_through.settings import SellThroughSettings
from endcap.sell_through.tables import (
    SELL_THROUGH,
    SELL_THROUGH_DRIVERS,
    SELL_THROUGH_PRODUCTS,
    STOCK_OUTLOOK,
    SURVIVAL_CURVES,
)

MOST_CHAIN_CATEGORIES = 300
"""The largest of the sample. Each one costs the driver a fit in every round."""


@dataclass(frozen=True)
class CategoryFits:
    """A category as it is known today, and as it was one horizon ago, for the backtest."""

    today: CategoryHazard
    before: CategoryHazard


@dataclass(frozen=True)
class UnitModel:
    """What every shard is given: the run's day and settings, and the chain as known today and one horizon ago."""

    as_of: date
    settings: SellThroughSettings
    chain: ChainPrior
    chain_before: ChainPrior

    @classmethod
    def learn(cls, sample: pd.DataFrame, as_of: date, settings: SellThroughSettings) -> "UnitModel":
        """From a sample of the units, which also have a category."""
        stock = _stock(sample, as_of, settings)
        spells = stock.spells()
        today = _by_category(spells, stock.units.category)
        before = []
        for own in today:
            before.append(spells_until(own, -settings.horizon_days))

        chain = _chain_of(today, spells, ROUNDS)
        chain_before = _chain_of(before, spells, BACKTEST_ROUNDS)
        return cls(as_of, settings, chain, chain_before)

    def fit_large_category(self, group: Group) -> Results:
        """For a category of several shards, from its sample."""
        (name,) = group.key
        stock = _stock(as_frame(group.tables["rows"]), self.as_of, self.settings)
        spells = stock.spells()
        spells_before = spells_until(spells, -self.settings.horizon_days)
        fits, drivers = self._fit(spells, spells_before)
        return {
            MODELS.name: packed(name, fits),
            SELL_THROUGH_DRIVERS.name: drivers.assign(category=name),
        }

    def answer_shard(self, group: Group) -> Results:
        """`answer`, for `fit_groups`."""
        name, _ = group.key
        rows = as_frame(group.tables["rows"])
        results = self.answer(group["products"], rows, unpacked(group))
        return {table: rows.assign(category=name) for table, rows in results.items()}

    def answer(self, products: pd.DataFrame, rows: pd.DataFrame, fits: CategoryFits | None) -> Results:
        """The rows of each table. A category that is a single shard has not been fitted yet, and is fitted here.

        `products` has each one's unit_cost and whether its units are `alike`. `rows` are the units, left-joined to
        their changes.
        """
        stock = _stock(rows, self.as_of, self.settings).with_products(products.product_id)
        # From here on, a product's row is its number.
        products = products.astype({"product_id": stock.units.product_id.dtype})
        products = products.sort_values("product_id")
        spells = stock.spells()
        results = _curves(_of_units(spells, stock.units.in_history))
        if products.alike.all():
            return results

        spells_before = spells_until(spells, -self.settings.horizon_days)
        if fits is None:
            fits, drivers = self._fit(
                _of_units(spells, stock.units.in_sample),
                _of_units(spells_before, stock.units.in_sample),
            )
            results[SELL_THROUGH_DRIVERS.name] = drivers

        # By unit.
        is_single = ~products.alike.to_numpy(bool)[product_numbers(stock.units)]
        in_history = stock.units.in_history & is_single

        fit = HazardFit.of(_of_units(spells, in_history), fits.today, self.chain)
        advised = advise(fit, _to_advise(stock, is_single, products), self.settings)
        history = stock.units[in_history]
        single_products = products.product_id[~products.alike]
        history_before = _of_units(spells_before, in_history)
        return results | {
            SELL_THROUGH.name: advised,
            STOCK_OUTLOOK.name: by_shelf(advised, history, self.as_of, self.settings),
            SELL_THROUGH_PRODUCTS.name: price_points(fit, single_products, history, self.settings),
            TALLY.name: self._backtest(stock, in_history, history_before, fits.before),
        }

    def _fit(self, spells: pd.DataFrame, spells_before: pd.DataFrame) -> tuple[CategoryFits, pd.DataFrame]:
        """The category's two fits, and today's drivers."""
        today = fit_category(spells, self.chain)
        before = fit_category(spells_before, self.chain_before)
        fits = CategoryFits(today.category, before.category)
        return fits, unit_drivers(today)

    def _backtest(
        self, stock: Stock, scored: pd.Series, before: pd.DataFrame, category: CategoryHazard
    ) -> pd.DataFrame:
        """The rows of `TALLY`, over the units that are `scored` and were on the shelf one horizon ago.

        `before` are the spells up to that day, and `category` was fitted on none that are later.
        """
        if before.empty:
            return pd.DataFrame()
        horizon = self.settings.horizon_days
        units = stock.on_shelf(-horizon)
        units = units[scored[units.index]]
        since = stock.only(units.index).spells(first=1 - horizon)
        fit_before = HazardFit.of(before, category, self.chain_before)
        return backtest.tally(fit_before, before, units, since, horizon)


def as_frame(rows: pa.Table) -> pd.DataFrame:
    """The engine's rows of units. Their text is coded or stays in Arrow, which spares a Python string for each."""
    return rows.to_pandas(
        categories=["product_id", "store_id", "category"],
        types_mapper=dict.fromkeys([pa.string(), pa.large_string()], pd.StringDtype("pyarrow")).get,
        use_threads=False,
    )


def _stock(rows: pd.DataFrame, as_of: date, settings: SellThroughSettings) -> Stock:
    """The engine's rows as units, within the run's window."""
    return Stock.of(rows, settings.first_day(as_of), settings.days_left_out(as_of))


def _by_category(spells: pd.DataFrame, category_of_unit: pd.Series) -> list[pd.DataFrame]:
    """The spells of each of the largest categories, largest first."""
    number_of_unit, names = pd.factorize(category_of_unit)
    number_of_spell = number_of_unit[spells.unit]
    by_category = []
    for name in largest_categories(category_of_unit, MOST_CHAIN_CATEGORIES):
        by_category.append(spells[number_of_spell == names.get_loc(name)])
    return by_category


def _chain_of(by_category: list[pd.DataFrame], spells: pd.DataFrame, rounds: int) -> ChainPrior:
    """What the categories share. If none has a spell, an empty frame with the stores of `spells` gives the prior."""
    with_spells = [own for own in by_category if len(own)]
    return fit_chain(with_spells or [spells.iloc[:0]], rounds)


def _to_advise(stock: Stock, is_single: np.ndarray, products: pd.DataFrame) -> pd.DataFrame:
    """The single units on the shelf, with the columns that `advise` takes."""
    units = stock.on_shelf()
    units = units[is_single[units.index]]
    cost_of_product = products.unit_cost.to_numpy(float)
    return units.assign(
        days_not_counted=stock.only(units.index).days_not_counted(),
        unit_cost=cost_of_product[product_numbers(units)],
    )


def _of_units(spells: pd.DataFrame, flag: pd.Series) -> pd.DataFrame:
    """The spells of the units that have the flag."""
    if flag.all():  # The usual case, which needs no copy.
        return spells
    return spells[flag.to_numpy()[spells.unit]]


def _curves(spells: pd.DataFrame) -> dict[str, pd.DataFrame]:
    """The products' curves, and the shard's part of the category's life table."""
    life_by_product = life_table(product_numbers(spells), spells)
    curves = survival_curves(life_by_product)
    product_ids = spells.product_id.cat.categories[curves["item"]]
    all_one_item = np.zeros(len(spells))
    return {
        SURVIVAL_CURVES.name: curves.assign(level="product", item_id=product_ids),
        LIFE.name: life_table(all_one_item, spells),
    }
