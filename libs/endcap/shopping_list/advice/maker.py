"""Making some shoppers' lists. A run's workers and `endcap.list_maker` both do it here."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from endcap.shopping_list.advice.lists import Rules, make_lists
from endcap.shopping_list.advice.pivot import Bought
from endcap.shopping_list.advice.reasons import reasons
from endcap.shopping_list.advice.shelves import Shelves
from endcap.shopping_list.advice.spend import shopper_spend
from endcap.shopping_list.model.arrays import as_text
from endcap.shopping_list.model.calibration import Calibration, corrected
from endcap.shopping_list.model.features import features
from endcap.shopping_list.model.long_shots import own_products, row_among
from endcap.shopping_list.model.market import Market
from endcap.shopping_list.model.profiles import measurable_shoppers
from endcap.shopping_list.model.ranker import Ranker, Rule
from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.shortlist import OFFERED, SPARE, UNAVAILABLE, Candidates, shortlist
from endcap.shopping_list.model.visits import visit_features

STAND_INS = 3
"""How many of the store's best sellers in its group, and in its section, are tried for an unavailable product."""


@dataclass(frozen=True)
class Knowledge:
    """What a run found out about the whole chain. Its size follows the catalogue, not the shoppers."""

    market: Market
    calibration: Calibration
    rules: Rules
    group: np.ndarray
    """Each product's group of substitutes."""
    usual_spend: np.ndarray
    pivot_products: np.ndarray

    def store_lists(self, stores: Mapping[str, Shelves]) -> pd.DataFrame:
        """Each store's list for a shopper whom it does not know."""
        tops = [(shelves, self.fillers(shelves)) for shelves in stores.values()]
        rows = {
            "store_id": np.repeat(list(stores), [len(top) for _, top in tops]),
            "rank": np.concatenate([np.arange(1, len(top) + 1) for _, top in tops]),
            "product": np.concatenate([shelves.best_sellers[top] for shelves, top in tops]),
            "probability": np.concatenate([shelves.chance[top] for shelves, top in tops]).astype(float).round(6),
        }
        return self.described(pd.DataFrame(rows))

    def fillers(self, shelves: Shelves) -> np.ndarray:
        return shelves.top(self.rules.length, self.group if self.rules.one_per_group else None)

    def described(self, rows: pd.DataFrame, spend: np.ndarray | None = None) -> pd.DataFrame:
        """List rows with their product's id, name and expected value. The `spend` is by default the product's."""
        product = rows["product"].to_numpy()
        return rows.assign(
            product_id=as_text(self.market.catalogue.ids, product),
            name=as_text(self.market.catalogue.names, product),
            expected_value=(rows.probability * (self.usual_spend[product] if spend is None else spend)).round(4),
        )


@dataclass(frozen=True)
class Batch:
    """Some shoppers, each with a store."""

    ranker: Ranker | Rule
    knowledge: Knowledge
    shoppers: Shoppers
    store_ids: np.ndarray
    """For each shopper."""
    shelves: Mapping[str, Shelves]

    @cached_property
    def p_visit(self) -> np.ndarray:
        """For each shopper."""
        chance = self.ranker.visit_chance(visit_features(self.shoppers))
        return corrected(chance, self.knowledge.calibration.visits).round(6)

    def lists(self) -> pd.DataFrame:
        """The rows of shopping_lists, with each one's `shopper`."""
        baskets = self.shoppers.baskets
        catalogue = self.knowledge.market.catalogue
        candidates = self._candidates
        state = self._states[self._store[candidates.shopper], candidates.product]
        scored = self._scores.assign(
            shopper=candidates.shopper,
            product=candidates.product,
            group=self.knowledge.group[candidates.product],
            section=catalogue.section[candidates.product],
            unavailable=state == UNAVAILABLE,
        )
        # A product that is only here for the pivot may be one that no list may name.
        rows = make_lists(scored[self._may_be_listed], self.knowledge.rules)

        listed = candidates[rows.index.to_numpy()]
        row_of_purchase = row_among(self._own[0], listed)[baskets.pairs.of_purchase]
        spend = shopper_spend(baskets, row_of_purchase, self.knowledge.usual_spend[listed.product])
        rows = self.knowledge.described(rows, spend)
        return rows.assign(
            shopper_id=baskets.shopper_ids[listed.shopper],
            store_id=self.store_ids[listed.shopper],
            reason=reasons(rows, self._features.loc[rows.index], catalogue),
            replaces_product_id=as_text(catalogue.ids, rows.replaces.to_numpy()),
            value_at_stake=(rows.expected_value * self.p_visit[listed.shopper]).round(4),
        )

    def bought(self) -> Bought:
        """All that the shoppers have bought: at the model's chance where it was scored, and else at the rule's."""
        baskets = self.shoppers.baskets
        own, rule_chance = self._own
        chance = corrected(rule_chance, self.knowledge.calibration.long_shots)
        row = row_among(own, self._candidates)
        chance[row >= 0] = self._scores.probability.to_numpy()[row[row >= 0]]
        days_since = self.shoppers.market.day - baskets.day[baskets.pairs.last]
        return Bought(own.shopper, own.product, days_since, chance)

    @cached_property
    def _store(self) -> np.ndarray:
        """Each shopper's place in `shelves`."""
        return pd.Index(list(self.shelves)).get_indexer(self.store_ids)

    @cached_property
    def _states(self) -> np.ndarray:
        """Stores by products."""
        return np.stack([shelves.state for shelves in self.shelves.values()])

    @cached_property
    def _own(self) -> tuple[Candidates, np.ndarray]:
        return own_products(self.shoppers)

    @cached_property
    def _listable(self) -> Candidates:
        """The shortlists, stand-ins for what is unavailable on them, and best sellers where one may run short."""
        baskets = self.shoppers.baskets
        rules = self.knowledge.rules
        known = np.flatnonzero(baskets.visits > 0)
        best = shortlist(self.shoppers, known, rules.length + SPARE, self._states, self._store[known])
        offered = self._states[self._store[best.shopper], best.product] == OFFERED
        offered_count = np.bincount(best.shopper[offered], minlength=baskets.shopper_count)
        short = known if rules.one_per_group else known[offered_count[known] < rules.length]
        return best.union(self._fillers(short), *self._stand_ins(best[~offered]))

    @cached_property
    def _candidates(self) -> Candidates:
        own, _ = self._own
        return self._listable.union(own[np.isin(own.product, self.knowledge.pivot_products)])

    @property
    def _may_be_listed(self) -> np.ndarray:
        return row_among(self._candidates, self._listable) >= 0

    @cached_property
    def _features(self) -> pd.DataFrame:
        return features(self.shoppers, self._candidates)

    @cached_property
    def _scores(self) -> pd.DataFrame:
        scores = self.ranker.predict(self._features)
        measurable = measurable_shoppers(self.shoppers.baskets)[self._candidates.shopper]
        probability = self.knowledge.calibration.of_candidates(scores.probability.to_numpy(), measurable)
        return scores.assign(probability=probability)

    def _fillers(self, shoppers: np.ndarray) -> Candidates:
        found = [np.empty((2, 0), np.int32)]
        for store, shelves in enumerate(self.shelves.values()):
            theirs = shoppers[self._store[shoppers] == store]
            if len(theirs):
                popular = shelves.best_sellers[self.knowledge.fillers(shelves)]
                found.append(np.stack([theirs.repeat(len(popular)), np.tile(popular, len(theirs))]))
        return Candidates(*np.concatenate(found, axis=1))

    def _stand_ins(self, doubtful: Candidates) -> list[Candidates]:
        """For each unavailable one of these: the store's best sellers like it, and the shopper's own of its section."""
        store = self._store[doubtful.shopper]
        lost = doubtful[self._states[store, doubtful.product] == UNAVAILABLE]
        if not len(lost):
            return []
        section = self.knowledge.market.catalogue.section
        own, _ = self._own
        in_section = pd.Index(Candidates(own.shopper, section[own.product]).key)
        alike = own[in_section.isin(Candidates(lost.shopper, section[lost.product]).key)]
        found = [alike[self._states[self._store[alike.shopper], alike.product] == OFFERED]]

        best_sellers = [shelves.best_sellers for shelves in self.shelves.values()]
        seller = np.concatenate(best_sellers)
        seller_store = np.repeat(np.arange(len(best_sellers)), [len(products) for products in best_sellers])
        for level in (self.knowledge.group, section):
            wanted = pd.DataFrame({"store": self._store[lost.shopper], "key": level[lost.product]})
            on_shelf = pd.DataFrame({"store": seller_store, "key": level[seller], "stand_in": seller})
            best = on_shelf[on_shelf.key.isin(wanted.key)].groupby(["store", "key"]).head(STAND_INS)
            pairs = wanted.assign(shopper=lost.shopper).merge(best)
            found.append(Candidates(pairs.shopper.to_numpy(), pairs.stand_in.to_numpy()))
        return found
