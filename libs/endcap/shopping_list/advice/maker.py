"""Making some shoppers' lists. A run's workers and `endcap.list_maker` both do it here."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from endcap.shopping_list.advice.choice import ShoppersInStores
from endcap.shopping_list.advice.knowledge import Knowledge
from endcap.shopping_list.advice.lists import make_lists
from endcap.shopping_list.advice.pivot import Bought
from endcap.shopping_list.advice.reasons import reasons
from endcap.shopping_list.advice.shelves import StoreShelves
from endcap.shopping_list.advice.spend import shopper_spend
from endcap.shopping_list.model.arrays import as_text
from endcap.shopping_list.model.calibration import corrected
from endcap.shopping_list.model.features import features
from endcap.shopping_list.model.long_shots import own_products, row_among
from endcap.shopping_list.model.profiles import measurable_shoppers
from endcap.shopping_list.model.ranker import Ranker, UntrainedRule
from endcap.shopping_list.model.shoppers import Shoppers
from endcap.shopping_list.model.shortlist import UNAVAILABLE
from endcap.shopping_list.model.visits import visit_features


class ScoredShoppers:
    """Some shoppers, with a chance for each of their candidates. `store_ids` has each shopper's store."""

    def __init__(
        self,
        ranker: Ranker | UntrainedRule,
        knowledge: Knowledge,
        shoppers: Shoppers,
        store_ids: np.ndarray,
        shelves: Mapping[str, StoreShelves],
    ) -> None:
        self._knowledge = knowledge
        self._shoppers = shoppers
        self._store_ids = store_ids

        store, distinct_ids = pd.factorize(store_ids)
        stores = [shelves[store_id] for store_id in distinct_ids]
        states = np.stack([one.state for one in stores])
        self._in_stores = ShoppersInStores(knowledge, shoppers, stores, store, states)

        # The pivot's named products are scored too, though no list may be allowed to name them.
        self._own, self._rule_chance = own_products(shoppers)
        self._listable = self._in_stores.listable(self._own)
        in_pivot = np.isin(self._own.product, knowledge.pivot_products)
        self._candidates = self._listable.union(self._own[in_pivot])

        self._features = features(shoppers, self._candidates)
        scores = ranker.predict(self._features)
        measurable = measurable_shoppers(shoppers.baskets)[self._candidates.shopper]
        probability = knowledge.calibration.of_candidates(scores.probability.to_numpy(), measurable)
        self._scores = scores.assign(probability=probability)

        visit_chance = ranker.visit_chance(visit_features(shoppers))
        self.p_visit = corrected(visit_chance, knowledge.calibration.visits).round(6)
        """For each shopper."""

    def lists(self) -> pd.DataFrame:
        """The rows of shopping_lists, with each one's `shopper`."""
        knowledge = self._knowledge
        baskets = self._shoppers.baskets
        catalogue = knowledge.demand.catalogue
        candidates = self._candidates
        scored = self._scores.assign(
            shopper=candidates.shopper,
            product=candidates.product,
            group=knowledge.group[candidates.product],
            section=catalogue.section[candidates.product],
            unavailable=self._in_stores.state_of(candidates) == UNAVAILABLE,
        )
        may_be_listed = row_among(candidates, self._listable) >= 0
        rows = make_lists(scored[may_be_listed], knowledge.rules)

        listed = candidates[rows.index.to_numpy()]
        row_of_purchase = row_among(self._own, listed)[baskets.pairs.of_purchase]
        spend = shopper_spend(baskets, row_of_purchase, knowledge.usual_spend[listed.product])
        rows = knowledge.described(rows, spend)
        return rows.assign(
            shopper_id=baskets.shopper_ids[listed.shopper],
            store_id=self._store_ids[listed.shopper],
            reason=reasons(rows, self._features.loc[rows.index], catalogue),
            replaces_product_id=as_text(catalogue.ids, rows.replaces.to_numpy()),
            value_at_stake=(rows.expected_value * self.p_visit[listed.shopper]).round(4),
        )

    def bought(self) -> Bought:
        """All that the shoppers have bought: at the model's chance where it was scored, and else at the rule's."""
        baskets = self._shoppers.baskets
        chance = corrected(self._rule_chance, self._knowledge.calibration.long_shots)
        row = row_among(self._own, self._candidates)
        is_scored = row >= 0
        chance[is_scored] = self._scores.probability.to_numpy()[row[is_scored]]
        days_since = self._shoppers.demand.day - baskets.day[baskets.pairs.last]
        return Bought(self._own.shopper, self._own.product, days_since, chance)
