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
SLOW_CATEGORIES = ("KITCHEN GADGETS", "TOYS AND GAMES", "COOKWARE & BAKEWARE", "CANDLES/ACCESSORIES")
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
_ALSO_SEASONAL = ("products", "stock_units", "markdowns")
"""The tables to which the seasonal styles add rows."""
TABLES = {table: source for source, tables in _SOURCES.items() for table in tables}
"""Each input table, with the part of a `Retailer` that makes it."""


@dataclass(frozen=True)
class Retailer:
    """Each part is made when it is first asked for."""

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
    styles: int = 18
    """The seasonal styles, each stocked as many like units in a few stores."""
    shelf_days: int = 270
    media_days: int = 1096
    land_degrees: float = 2.0

    as_of = baskets.CUT

    def table(self, name: str) -> pd.DataFrame:
        """An input table's rows."""
        rows = getattr(self, TABLES[name]).inputs[name]
        if name in _ALSO_SEASONAL:
            return pd.concat([rows, self.season.inputs[name]], ignore_index=True)
        return rows

    @cached_property
    def panel(self) -> Case:
        """The baskets and the catalogue, cut down if `shoppers` or `products` say so."""
        if not (self.shoppers or self.products):
            return self._whole_panel
        lines = self._whole_panel.inputs["transactions"]
        catalogue = self._whole_panel.inputs["products"]
        sellers = self._best_sellers.index[: self.products]
        lines = lines[lines.store_id.isin(self._store_ids) & lines.product_id.isin(sellers)]
        shoppers = _by_frequency(lines.shopper_id)[: self.shoppers]
        truth = self._whole_panel.truth["baskets"]
        in_any_table = [*sellers, *self._followed, *self._slow.index]
        inputs = {
            "transactions": lines[lines.shopper_id.isin(shoppers)],
            "products": catalogue[catalogue.product_id.isin(in_any_table)],
        }
        later = truth[truth.shopper_id.isin(shoppers) & truth.product_id.isin(sellers)]
        return Case(inputs, {"baskets": later}, self.as_of)

    @cached_property
    def land(self) -> geography.Land:
        return geography.simulate(self.seed, self.stores, len(self._followed), self.land_degrees)

    @cached_property
    def shelves(self) -> Case:
        """The followed products' shelves, whose demand comes from the stores' sites."""
        product_pull = np.where(self._followed.isin(self._slow.index), 1, STAPLE_PULL)
        case = shelves.simulate(
            self.seed,
            self.stores,
            len(self._followed),
            self.shelf_days,
            faults=0.5,
            last_day=self.as_of,
            pull=self.land.pull * product_pull,
            neglect=np.where(self.land.region == geography.EAST, EASTERN_NEGLECT, 1),
        )
        case.inputs["stores"] = case.inputs["stores"].merge(self.land.inputs["stores"], on="store_id")
        case = _renamed(case, store_id=_in_order("S", self._store_ids), product_id=_in_order("P", self._followed))
        for table in (case.inputs["daily_sales"], case.truth["demand"]):
            table["sales_value"] = (table.units * self._price(table.product_id)).round(2)
        case.inputs["stores"] = self._all_stores(case.inputs["stores"])
        return case

    @cached_property
    def stock(self) -> Case:
        """The slow sellers' single units, which do not sell while their simulated shelf is bare."""
        # Arrays are (day, store, product). The staples come first among the followed products.
        states = self.shelves.truth["states"].state.to_numpy().reshape(self.shelf_days, self.stores, -1)
        followed = np.isin(states[:, :, self.staples :], shelves.BARE)
        # The other slow sellers' shelves are never bare.
        not_followed = len(self._slow) - followed.shape[2]
        bare = np.pad(followed, [(0, 0), (0, 0), (0, not_followed)])
        case = stock.simulate(
            self.seed,
            len(self._slow),
            self.units,
            len(SLOW_CATEGORIES),
            self.stores,
            last_day=self.as_of,
            category=self._slow.category.map(SLOW_CATEGORIES.index).to_numpy(),
            bare=bare,
        )
        case = _renamed(
            case,
            store_id=_in_order("S", self._store_ids),
            product_id=_in_order("P", self._slow.index),
            unit_id=_in_order("U", labels("simulated-", self.units)),
        )
        units = case.inputs["stock_units"]
        units["list_price"] = self._price(units.product_id)
        return case

    @cached_property
    def season(self) -> Case:
        return seasons.seasonal_units(self.seed, list(self._store_ids), self.as_of, self.styles)

    @cached_property
    def advertising(self) -> Case:
        markets = [geography.WEST, geography.EAST]
        case = media.simulate(self.seed, len(markets), self.media_days, last_day=self.as_of)
        return _renamed(case, market=_in_order("M", np.array(markets, dtype=object)))

    @cached_property
    def _whole_panel(self) -> Case:
        return baskets.cut(self.as_of)

    @cached_property
    def _store_ids(self) -> pd.Index:
        """The stores with the most till lines, largest first."""
        return _by_frequency(self._whole_panel.inputs["transactions"].store_id)[: self.stores]

    @cached_property
    def _best_sellers(self) -> pd.DataFrame:
        """The catalogue, best seller first, with the usual price."""
        lines = self._whole_panel.inputs["transactions"].query("quantity > 0 and sales_value > 0")
        catalogue = self._whole_panel.inputs["products"].set_index("product_id")
        unit_prices = lines.sales_value / lines.quantity
        catalogue["price"] = unit_prices.groupby(lines.product_id).median().round(2)
        order = _by_frequency(lines.product_id)
        return catalogue.loc[order[order.isin(catalogue.index)]]

    @cached_property
    def _slow(self) -> pd.DataFrame:
        """Each slow category's best sellers, taking the categories in turn."""
        sellers = self._best_sellers
        slow = sellers[sellers.category.isin(SLOW_CATEGORIES) & (sellers.price >= LEAST_SLOW_PRICE)]
        rank_in_category = slow.groupby("category").cumcount().to_numpy()
        in_turn = np.argsort(rank_in_category, kind="stable")
        return slow.iloc[in_turn[: self.slow_sellers]]

    @cached_property
    def _followed(self) -> pd.Index:
        """The products whose shelves are simulated: the staples, and then a quarter of the slow sellers."""
        staples = self._best_sellers.index[self._best_sellers.department.isin(STAPLE_DEPARTMENTS)]
        return staples[: self.staples].append(self._slow.index[: self.slow_sellers // 4])

    def _all_stores(self, sites: pd.DataFrame) -> pd.DataFrame:
        """The stores with simulated sites, and the others of the baskets, which have only a name."""
        sites = sites.assign(name="Store " + sites.store_id + " (simulated site)", dc_id="simulated " + sites.dc_id)
        in_baskets = self.table("transactions").store_id.unique()
        others = pd.DataFrame({"store_id": np.setdiff1d(in_baskets, sites.store_id)})
        others = others.assign(name="Store " + others.store_id)
        return pd.concat([sites, others], ignore_index=True)

    def _price(self, product_ids: pd.Series) -> pd.Series:
        return product_ids.map(self._best_sellers.price)


def _by_frequency(ids: pd.Series) -> pd.Index:
    """The distinct ids, commonest first. Ties go by id, so that the order never depends on the rows'."""
    return ids.value_counts().sort_index().sort_values(ascending=False, kind="stable").index


def _in_order(prefix: str, names: pd.Index | np.ndarray) -> pd.Series:
    """The names that take the place of a simulator's ids."""
    return pd.Series(np.asarray(names), labels(prefix, len(names)))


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
