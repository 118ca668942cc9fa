"""What a worker does: score some stores' shoppers, and make their lists, profiles and share of the pivot."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from endcap.running.fitting import Group
from endcap.shopping_list.baskets import Baskets, changes
from endcap.shopping_list.explain import pivot_cells, reasons
from endcap.shopping_list.features import features
from endcap.shopping_list.lists import Rules, make_lists
from endcap.shopping_list.market import Market
from endcap.shopping_list.profiles import profile_shoppers
from endcap.shopping_list.ranker import Ranker
from endcap.shopping_list.shelves import Chain, Shelves
from endcap.shopping_list.shoppers import Shoppers
from endcap.shopping_list.tables import REPURCHASE_PIVOT, SHOPPER_PROFILES, SHOPPING_LISTS

UNTRIED = 15  # Candidates that a shopper has never bought.
SHOPPER_LOAD = 50  # A shopper's own arrays take as much memory as this many candidates.
BATCH_CANDIDATES = 150_000  # Each takes about 2 kB while its features are made.
BATCH_SHELVES = 5_000_000  # Stores times products.
STORE_INPUTS = ("sales", "traffic", "assortment", "empty")


def purchases(visits: pa.Table) -> pd.DataFrame:
    """A row per line of each visit, whatever the order in which the visits came."""
    visits = visits.sort_by([(name, "ascending") for name in ("shopper_id", "sold_at", "store_id", "basket_id")])
    lines = visits["lines"].combine_chunks()
    visit, flat = pc.list_parent_indices(lines).to_numpy(), lines.flatten()
    return pd.DataFrame({
        "shopper_id": visits["shopper_id"].combine_chunks().dictionary_encode().take(visit).to_pandas(),
        "day": visits["day"].to_numpy()[visit],
        "visit": visit,
        "product_id": flat.field("product_id").dictionary_encode().to_pandas(),
        "spend": flat.field("spend").to_numpy(zero_copy_only=False),
    })  # fmt: skip


@dataclass(frozen=True)
class Scorer:
    """All that a worker needs besides its own rows. Its size follows the catalogue, not the shoppers."""

    ranker: Ranker
    market: Market
    chain: Chain
    rules: Rules
    pivot_products: list[str]

    def __call__(self, group: Group) -> dict[str, pd.DataFrame]:
        """`group` has `visits` and the `STORE_INPUTS`, each with the shoppers' `home` store and its `part`."""
        stores = {name: self._by_store(group.tables[name]) for name in STORE_INPUTS}
        results = defaultdict(list)
        for visits, homes in self._batches(group.tables["visits"]):
            shelves = {
                store: Shelves.of(self.chain, *(rows.iloc[of.get(store, [])] for rows, of in stores.values()))
                for store in homes.unique()
            }
            baskets = Baskets.of(purchases(visits), self.market.catalogue)
            answer = self.answer(Shoppers(baskets, self.market), homes[baskets.shopper_ids].to_numpy(), shelves)
            for name, rows in answer.items():
                results[name].append(rows)
        return {name: pd.concat(parts, ignore_index=True) for name, parts in results.items()}

    def answer(self, shoppers: Shoppers, home: np.ndarray, shelves: Mapping[str, Shelves]) -> dict[str, pd.DataFrame]:
        catalogue = self.market.catalogue
        candidates = self._candidates(shoppers, home, shelves)
        facts, (shopper, product) = features(shoppers, candidates), shoppers.split(candidates)
        bought = facts.product_purchases.to_numpy() > 0
        allowed, empty = np.zeros((2, len(candidates)), bool)
        for store, rows in _rows_by_store(home, shopper):
            allowed[rows] = shelves[store].allows(product[rows], bought[rows])
            empty[rows] = shelves[store].empty[product[rows]]
        scored = self.ranker.predict(facts).assign(
            shopper=shopper, product=product, empty=empty, days_since=facts.product_days_since
        )
        lists = make_lists(scored[allowed], self.market, self.rules)
        facts = facts.loc[lists.index]
        return {
            SHOPPING_LISTS.name: lists.assign(
                shopper_id=shoppers.baskets.shopper_ids[lists.shopper],
                product_id=catalogue.ids[lists["product"]],
                name=catalogue.names[lists["product"]],
                expected_value=(lists.probability * facts.product_spend.fillna(facts.price)).round(4),
                store_id=home[lists.shopper],
                reason=reasons(lists, facts, catalogue),
                replaces_product_id=np.where(lists.replaces >= 0, catalogue.ids[lists.replaces], None),
            )[SHOPPING_LISTS.names],
            SHOPPER_PROFILES.name: profile_shoppers(shoppers.baskets, self.market.day).assign(store_id=home),
            REPURCHASE_PIVOT.name: pivot_cells(scored, catalogue, self.pivot_products),
        }

    def _candidates(self, shoppers: Shoppers, home: np.ndarray, shelves: Mapping[str, Shelves]) -> np.ndarray:
        """All that a shopper has bought, likely new products, enough best sellers to fill a list, and stand-ins."""
        group = self.market.relations.group
        own = np.concatenate([shoppers.bought(), shoppers.untried(UNTRIED)])
        shopper, product = shoppers.split(own)
        found = [own]
        for store, rows in _rows_by_store(home, shopper):
            popular, theirs = shelves[store].best_sellers, np.unique(shopper[rows])
            if self.rules.one_per_group:
                popular = popular[~pd.Index(group[popular]).duplicated()]
            found.append(shoppers.join(theirs[:, None], popular[: self.rules.length]).ravel())
            if shelves[store].empty.any():
                wanted = pd.DataFrame({"shopper": shopper[rows], "product": product[rows]})
                wanted = wanted.merge(shelves[store].stand_ins(group, self.market.catalogue.section))
                found.append(shoppers.join(wanted.shopper.to_numpy(), wanted.stand_in.to_numpy()))
        candidates = np.sort(np.concatenate(found))
        return candidates[changes(candidates)]

    def _batches(self, visits: pa.Table) -> Iterator[tuple[pa.Table, pd.Series]]:
        """Whole shoppers' visits, few enough at a time for a worker's memory, and each shopper's home store."""
        rows = visits.select(["home", "shopper_id"]).to_pandas()
        rows["lines"] = pc.list_value_length(visits["lines"]).to_numpy()
        by_shopper = rows.groupby(["home", "shopper_id"])
        shoppers = by_shopper.lines.sum().reset_index()
        load = (shoppers.lines + UNTRIED + self.rules.length + SHOPPER_LOAD) / BATCH_CANDIDATES
        load += ~shoppers.home.duplicated() * len(self.market.catalogue) / BATCH_SHELVES
        batch, visits = load.cumsum().to_numpy().astype(int), visits.combine_chunks()
        for number, some in rows.groupby(batch[by_shopper.ngroup()]).indices.items():
            yield visits.take(some), shoppers[batch == number].set_index("shopper_id").home

    def _by_store(self, table: pa.Table) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
        """A store's rows come once for each of its parts: keep one copy, and number the products."""
        rows = table.to_pandas(strings_to_categorical=True)
        rows = rows[rows.part == rows.groupby("home", observed=True).part.transform("min")]
        if "product_id" in rows:
            rows = rows.assign(product=self.market.catalogue.ids.get_indexer(rows.product_id))
            rows = rows[rows["product"] >= 0]
        return rows.select_dtypes(exclude="category"), rows.groupby("home", observed=True).indices


def _rows_by_store(home: np.ndarray, shopper: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    number, stores = pd.factorize(home)
    return ((stores[n], rows) for n, rows in pd.Series(shopper).groupby(number[shopper]).indices.items())
