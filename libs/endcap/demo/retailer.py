"""One retailer: The Complete Journey's baskets, and simulations of all else for its stores and products.

The baskets are those of a panel of households. The simulated `daily_sales` stand for all of a store's customers, for a
short range of products, so the two do not add up to each other.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from endcap.demo import baskets, geography, media, seasons, shelves, stock
from endcap.demo.case import Case, labels

STAPLE_DEPARTMENTS = ("GROCERY", "PRODUCE")
"""Their best sellers are the staples."""
SLOW_CATEGORIES = ("KITCHEN GADGETS", "TOYS AND GAMES", "COOKWARE & BAKEWARE", "CANDLES/ACCESSORIES")
"""Their products are the slow sellers, which are stocked as single units."""
EASTERN_NEGLECT = 4.0
"""How much more often the eastern stores let a shelf down, so that their sales understate their area."""
STAPLE_PULL = 4
"""How much faster a staple sells than a slow seller."""
LEAST_SLOW_PRICE = 4
"""Cheaper products are not stocked as single units."""

_SOURCES = {
    "panel": ("transactions", "products"),
    "shelves": ("daily_sales", "inventory", "orders", "promotions", "shelf_reports", "stores"),
    "land": ("regions", "areas", "area_features", "places"),
    "advertising": ("media_spend", "market_sales", "market_factors"),
    "stock": ("stock_units", "markdowns"),
}
"""The input tables that each property of a `Retailer` makes."""
_ALSO_SEASONAL = ("products", "stock_units", "markdowns")
"""The tables to which the seasonal styles add rows."""
TABLES = {table: source for source, tables in _SOURCES.items() for table in tables}
"""Each input table, with the part of a `Retailer` that makes it."""


@dataclass(frozen=True)
class Retailer:
    """The retailer's size and seed. Each part is made when it is first asked for, so that one job's demo is quick.

    The parts build on each other. The panel gives stores and products, and the land gives each store its demand. That
    demand meets the shelves, and the stock sells only from shelves that are not bare.
    """

    seed: int = 0
    shoppers: int | None = None
    """Keep only so many of the panel's shoppers."""
    products: int | None = None
    """Keep only the baskets' lines of so many best sellers."""
    stores: int = 100
    """The largest stores get a site, shelves and stock."""
    staples: int = 24
    """The best sellers whose shelves are followed."""
    slow_sellers: int = 64
    """The products that are stocked as single units. The shelves of a quarter of them are followed too."""
    units: int = 40_000
    """The single units of the slow sellers, in all stores together."""
    styles: int = 18
    """The seasonal styles, each stocked as many like units in a few stores."""
    shelf_days: int = 270
    media_days: int = 1096
    """The days of history of the shelves, and of the advertising."""
    land_degrees: float = 2.0
    """The land's extent from south to north."""

    as_of = baskets.CUT

    def table(self, name: str) -> pd.DataFrame:
        """An input table's rows."""
        source = getattr(self, TABLES[name])
        rows = source.inputs[name]
        if name in _ALSO_SEASONAL:
            return pd.concat([rows, self.season.inputs[name]], ignore_index=True)
        return rows

    @cached_property
    def panel(self) -> Case:
        """The baskets and the catalogue, cut down if `shoppers` or `products` say so."""
        whole = self._whole_panel
        if not (self.shoppers or self.products):
            return whole

        kept_products = self._best_sellers.index[: self.products]
        lines = whole.inputs["transactions"]
        in_kept_store = lines.store_id.isin(self._store_ids)
        lines = lines[in_kept_store & lines.product_id.isin(kept_products)]
        kept_shoppers = _by_frequency(lines.shopper_id)[: self.shoppers]

        catalogue = whole.inputs["products"]
        in_any_table = [*kept_products, *self._shelf_products, *self._slow_products.index]
        inputs = {
            "transactions": lines[lines.shopper_id.isin(kept_shoppers)],
            "products": catalogue[catalogue.product_id.isin(in_any_table)],
        }
        next_baskets = whole.truth["baskets"]
        of_kept_shopper = next_baskets.shopper_id.isin(kept_shoppers)
        of_kept_product = next_baskets.product_id.isin(kept_products)
        truth = {"baskets": next_baskets[of_kept_shopper & of_kept_product]}
        return Case(inputs, truth, self.as_of)

    @cached_property
    def land(self) -> geography.Land:
        """The regions and the stores' sites. Its stores still have the simulator's ids."""
        return geography.simulate(
            seed=self.seed,
            stores=self.stores,
            products=len(self._shelf_products),
            width=self.land_degrees,
        )

    @cached_property
    def shelves(self) -> Case:
        """The followed products' shelves, whose demand comes from the stores' sites."""
        is_slow = self._shelf_products.isin(self._slow_products.index)
        product_pull = np.where(is_slow, 1, STAPLE_PULL)
        is_eastern = self.land.region == geography.EAST
        case = shelves.simulate(
            seed=self.seed,
            stores=self.stores,
            products=len(self._shelf_products),
            days=self.shelf_days,
            faults=0.5,
            last_day=self.as_of,
            pull=self.land.pull * product_pull,
            neglect=np.where(is_eastern, EASTERN_NEGLECT, 1),
        )
        sites = self.land.inputs["stores"]
        case.inputs["stores"] = case.inputs["stores"].merge(sites, on="store_id")

        # The panel's ids and prices take the place of the simulator's.
        case = _renamed(
            case,
            store_id=_new_ids("S", self._store_ids),
            product_id=_new_ids("P", self._shelf_products),
        )
        for table in (case.inputs["daily_sales"], case.truth["demand"]):
            sales_value = table.units * self._price(table.product_id)
            table["sales_value"] = sales_value.round(2)
        case.inputs["stores"] = self._all_stores(case.inputs["stores"])
        return case

    @cached_property
    def stock(self) -> Case:
        """The slow sellers' single units, which do not sell while their simulated shelf is bare."""
        category_numbers = self._slow_products.category.map(SLOW_CATEGORIES.index)
        case = stock.simulate(
            seed=self.seed,
            products=len(self._slow_products),
            units=self.units,
            categories=len(SLOW_CATEGORIES),
            stores=self.stores,
            last_day=self.as_of,
            category=category_numbers.to_numpy(),
            bare=self._bare_slow_shelves(),
        )
        case = _renamed(
            case,
            store_id=_new_ids("S", self._store_ids),
            product_id=_new_ids("P", self._slow_products.index),
            unit_id=_new_ids("U", labels("simulated-", self.units)),
        )
        units = case.inputs["stock_units"]
        units["list_price"] = self._price(units.product_id)
        return case

    @cached_property
    def season(self) -> Case:
        """Seasonal styles in the largest stores. They are products of their own, which no basket holds."""
        return seasons.seasonal_units(self.seed, list(self._store_ids), self.as_of, self.styles)

    @cached_property
    def advertising(self) -> Case:
        """A market for each region that has stores."""
        markets = np.array([geography.WEST, geography.EAST], dtype=object)
        case = media.simulate(
            seed=self.seed,
            markets=len(markets),
            days=self.media_days,
            last_day=self.as_of,
        )
        return _renamed(case, market=_new_ids("M", markets))

    @cached_property
    def _whole_panel(self) -> Case:
        return baskets.cut(self.as_of)

    @cached_property
    def _store_ids(self) -> pd.Index:
        """The stores with the most till lines, largest first."""
        lines = self._whole_panel.inputs["transactions"]
        return _by_frequency(lines.store_id)[: self.stores]

    @cached_property
    def _best_sellers(self) -> pd.DataFrame:
        """The products that have sold, by id and best seller first, with their median `price`."""
        inputs = self._whole_panel.inputs
        paid_lines = inputs["transactions"].query("quantity > 0 and sales_value > 0")
        unit_prices = paid_lines.sales_value / paid_lines.quantity
        usual_prices = unit_prices.groupby(paid_lines.product_id).median()
        catalogue = inputs["products"].set_index("product_id")
        catalogue["price"] = usual_prices.round(2)

        best_first = _by_frequency(paid_lines.product_id)
        is_listed = best_first.isin(catalogue.index)
        return catalogue.loc[best_first[is_listed]]

    @cached_property
    def _slow_products(self) -> pd.DataFrame:
        """Each slow category's best sellers, taking the categories in turn."""
        sellers = self._best_sellers
        is_slow = sellers.category.isin(SLOW_CATEGORIES)
        slow = sellers[is_slow & (sellers.price >= LEAST_SLOW_PRICE)]
        rank_in_category = slow.groupby("category").cumcount().to_numpy()
        in_turn = np.argsort(rank_in_category, kind="stable")
        return slow.iloc[in_turn[: self.slow_sellers]]

    @cached_property
    def _shelf_products(self) -> pd.Index:
        """The products whose shelves are followed: the staples, and then a quarter of the slow sellers."""
        is_staple = self._best_sellers.department.isin(STAPLE_DEPARTMENTS)
        staples = self._best_sellers.index[is_staple][: self.staples]
        slow_sellers = self._slow_products.index[: self.slow_sellers // 4]
        return staples.append(slow_sellers)

    def _bare_slow_shelves(self) -> np.ndarray:
        """(day, store, slow seller): whether the shelf is bare. One that is not followed never is."""
        states = self.shelves.truth["states"].state.to_numpy()
        states = states.reshape(self.shelf_days, self.stores, -1)
        bare = np.isin(states[:, :, self.staples :], shelves.BARE)
        not_followed = len(self._slow_products) - bare.shape[2]
        return np.pad(bare, [(0, 0), (0, 0), (0, not_followed)])

    def _all_stores(self, sites: pd.DataFrame) -> pd.DataFrame:
        """The stores with simulated sites, and the others of the baskets, which have only a name."""
        sites = sites.assign(
            name="Store " + sites.store_id + " (simulated site)",
            dc_id="simulated " + sites.dc_id,
        )
        in_baskets = self.table("transactions").store_id.unique()
        others = pd.DataFrame({"store_id": np.setdiff1d(in_baskets, sites.store_id)})
        others = others.assign(name="Store " + others.store_id)
        return pd.concat([sites, others], ignore_index=True)

    def _price(self, product_ids: pd.Series) -> pd.Series:
        return product_ids.map(self._best_sellers.price)


def _by_frequency(ids: pd.Series) -> pd.Index:
    """The distinct ids, commonest first. Ties go by id, so that the order never depends on the rows'."""
    counts = ids.value_counts().sort_index()
    return counts.sort_values(ascending=False, kind="stable").index


def _new_ids(prefix: str, names: pd.Index | np.ndarray) -> pd.Series:
    """The names, by the simulator's id that each replaces: with the prefix S, the first is for S0."""
    old_ids = labels(prefix, len(names))
    return pd.Series(np.asarray(names), index=old_ids)


def _renamed(case: Case, **names: pd.Series) -> Case:
    """The case with other ids. `names` holds, by column, the new id of each old one."""

    def renamed(table: pd.DataFrame) -> pd.DataFrame:
        table = table.copy()
        for column, new_ids in names.items():
            if column in table:
                table[column] = table[column].map(new_ids).astype(object)
        return table

    inputs = {name: renamed(table) for name, table in case.inputs.items()}
    truth = {name: renamed(table) for name, table in case.truth.items()}
    return Case(inputs, truth, case.as_of)
