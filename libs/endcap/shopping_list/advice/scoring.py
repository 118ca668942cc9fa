"""Making some stores' lists, and their shoppers' lists, profiles and share of the pivot."""

import math
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from operator import call

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from endcap.lake.contract import Column, Table
from endcap.running.fitting import Group, Results
from endcap.running.threads import side_by_side
from endcap.shopping_list import tables
from endcap.shopping_list.advice.knowledge import Knowledge
from endcap.shopping_list.advice.maker import ScoredShoppers
from endcap.shopping_list.advice.parts import STORE, part_rows
from endcap.shopping_list.advice.pivot import pivot_cells
from endcap.shopping_list.advice.shelves import ChainSales, StoreRows, StoreShelves
from endcap.shopping_list.model.arrays import Columns, in_millionths, numbered, starts
from endcap.shopping_list.model.baskets import Baskets
from endcap.shopping_list.model.profiles import profile_shoppers
from endcap.shopping_list.model.ranker import Ranker, UntrainedRule
from endcap.shopping_list.model.receipts import read_baskets
from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.shortlist import SPARE

TOTALS = Table(
    "totals",
    "Each batch's share of the run's figures",
    Column("name", "string", "The figure"),
    Column("millionths", "bigint", "Its value, in whole numbers, which add up alike in any order"),
)
OUTPUTS = (
    tables.SHOPPING_LISTS,
    tables.SHOPPER_PROFILES,
    tables.REPURCHASE_PIVOT,
    tables.STORE_LISTS,
    tables.PARTS,
    TOTALS,
)
BATCH_CANDIDATES = 40_000
"""Few enough at a time for a worker: each takes about 1 kB while its features are made."""
BATCH_SHELVES = 30_000_000
"""Stores times products: each takes a byte while a batch of stores is answered."""
_NO_ROWS = {"product": np.empty(0, int), "current": np.empty(0, bool), "day": np.empty(0, int)}
"""What stands in for an assortment, or for unavailable products, that the run does not have."""


@dataclass(frozen=True)
class Scorer:
    """All that a worker needs besides its own rows."""

    ranker: Ranker | UntrainedRule
    knowledge: Knowledge
    chain: ChainSales

    def __call__(self, group: Group) -> Results:
        """In a worker. `group` has some shoppers' `lines` and their stores' rows, each with a `home` and a `part`."""
        stores = dict(group.tables)
        lines = stores.pop("lines")
        homes = lines.group_by("shopper_id", use_threads=False).aggregate([("home", "one")])
        stores["homes"] = homes.rename_columns({"home_one": "home"})
        baskets = read_baskets(lines, self.knowledge.demand.catalogue)
        return self.answer(baskets, stores)

    def answer(self, baskets: Baskets, inputs: Mapping[str, pa.Table], threads: int = 1) -> Results:
        """`inputs` has the shoppers' `homes`, and the tables of `StoreRows` by `home` and `part`."""
        stores = dict(inputs)
        homes = stores.pop("homes").to_pandas().set_index("shopper_id").home
        home = homes[baskets.shopper_ids]  # For each shopper.
        _, store_ids = numbered(stores["traffic"]["home"])
        stores_a_batch = max(BATCH_SHELVES // len(self.knowledge.demand.catalogue), 1)

        results: dict[str, list[pd.DataFrame]] = defaultdict(list)
        for start in range(0, len(store_ids), stores_a_batch):
            some_stores = store_ids[start : start + stores_a_batch]
            for answered in self._answer_batch(baskets, home, stores, some_stores, threads):
                for name, rows in answered.items():
                    results[name].append(rows)
        return {name: pd.concat(parts, ignore_index=True) for name, parts in results.items()}

    def _answer_batch(
        self, baskets: Baskets, home: pd.Series, stores: Mapping[str, pa.Table], store_ids: pa.Array, threads: int
    ) -> list[Results]:
        """The results of these stores, and of the shoppers whose home is one of them."""
        shelves, answered_here = self._shelves(stores, store_ids)
        work = [partial(self._answer_stores, answered_here)]

        is_theirs = home.isin(shelves).to_numpy()
        shoppers = np.flatnonzero(is_theirs & (baskets.visits > 0))
        for some in self._batches(shoppers):
            their_homes = home.to_numpy()[some]
            work.append(partial(self._answer_shoppers, baskets, some, their_homes, shelves))
        return side_by_side(call, work, threads)

    def _batches(self, shoppers: np.ndarray) -> list[np.ndarray]:
        """The shoppers in batches of about equal size."""
        candidates = len(shoppers) * (self.knowledge.rules.length + SPARE)
        if not candidates:
            return []
        return np.array_split(shoppers, math.ceil(candidates / BATCH_CANDIDATES))

    def _shelves(
        self, stores: Mapping[str, pa.Table], store_ids: pa.Array
    ) -> tuple[dict[str, StoreShelves], dict[str, StoreShelves]]:
        """These stores' shelves, and those of the stores whose first part is here: the others are another worker's."""
        inputs = {name: self._by_store(rows, store_ids) for name, rows in stores.items()}
        shelves = {}
        with_first_part = {}
        for number, store in enumerate(store_ids.to_pylist()):
            rows = {"assortment": _NO_ROWS, "unavailable": _NO_ROWS}
            rows |= {name: by_store[number] for name, by_store in inputs.items()}
            shelves[store] = StoreShelves.of(self.chain, StoreRows(**rows))
            if rows["traffic"]["part"][0] == 0:
                with_first_part[store] = shelves[store]
        return shelves, with_first_part

    def _answer_stores(self, shelves: dict[str, StoreShelves]) -> Results:
        """The stores' own lists, and their shelves as parts for `endcap.list_maker`."""
        if not shelves:
            return {}
        parts = {STORE + store_id: one for store_id, one in shelves.items()}
        return {
            tables.STORE_LISTS.name: self.knowledge.store_lists(shelves),
            tables.PARTS.name: part_rows(parts),
        }

    def _answer_shoppers(
        self, baskets: Baskets, chosen: np.ndarray, home: np.ndarray, shelves: dict[str, StoreShelves]
    ) -> Results:
        """`home` has the store of each of the `chosen` shoppers."""
        demand = self.knowledge.demand
        theirs = baskets.only_shoppers(chosen)
        scored = ScoredShoppers(self.ranker, self.knowledge, Shoppers(theirs, demand), home, shelves)
        profiles = profile_shoppers(theirs, demand.day).assign(store_id=home, p_visit=scored.p_visit)
        lists = scored.lists()
        return {
            TOTALS.name: _totals(lists, profiles),
            tables.SHOPPING_LISTS.name: lists[tables.SHOPPING_LISTS.names],
            tables.SHOPPER_PROFILES.name: profiles,
            tables.REPURCHASE_PIVOT.name: pivot_cells(scored.bought(), demand.catalogue, self.knowledge.pivot_products),
        }

    def _by_store(self, table: pa.Table, stores: pa.Array) -> list[Columns]:
        """Each store's columns, with products by number. A store's rows come once for each part, and one copy stays."""
        numbers = [name for name in table.column_names if name not in ("home", "product_id")]
        columns = {name: table[name].to_numpy() for name in numbers}

        # Stores that were not asked for share one last number.
        store = pc.index_in(table["home"], stores).fill_null(len(stores)).to_numpy()
        first_part = np.full(len(stores) + 1, np.iinfo(np.int64).max)
        np.minimum.at(first_part, store, columns["part"].astype(np.int64))
        kept = columns["part"] == first_part[store]
        if "product_id" in table.column_names:
            columns["product"] = self.knowledge.demand.catalogue.find(table["product_id"])
            kept &= columns["product"] >= 0

        rows = np.flatnonzero(kept)
        rows = rows[np.argsort(store[rows], kind="stable")]
        bounds = starts(store[rows], len(stores))
        *rows_by_store, _of_other_stores = np.split(rows, bounds[1:])
        by_store = []
        for own in rows_by_store:
            by_store.append({name: values[own] for name, values in columns.items()})
        return by_store


def _totals(lists: pd.DataFrame, profiles: pd.DataFrame) -> pd.DataFrame:
    """One batch's rows of `TOTALS`."""
    replaced = lists.replaces >= 0
    terms = {
        "shoppers": np.ones(len(profiles)),
        "measurable_shoppers": profiles.measurable,
        "expected_visitors": profiles.p_visit,
        "expected_value": lists.expected_value,
        "value_at_stake": lists.value_at_stake,
        "replaced_rows": replaced,
        "replaced_value": lists.expected_value[replaced],
    }
    sums = []
    for values in terms.values():
        known = np.nan_to_num(values)
        sums.append(in_millionths(known).astype(np.int64).sum())
    return pd.DataFrame({"name": list(terms), "millionths": sums})
