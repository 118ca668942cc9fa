"""Making some shoppers' lists. A run's workers and `endcap.list_maker` both do it here, so their lists agree."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from endcap.shopping_list.advice.choice import ShoppersInStores
from endcap.shopping_list.advice.knowledge import MONEY_DECIMALS, Knowledge
from endcap.shopping_list.advice.lists import CHANCE_DECIMALS, make_lists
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
from endcap.shopping_list.model.shortlist import UNAVAILABLE, Candidates
from endcap.shopping_list.model.visits import visit_features


class ScoredShoppers:
    """Some shoppers, with a chance for each of their candidates. The lists and the pivot are both read off these."""

    def __init__(
        self,
        ranker: Ranker | UntrainedRule,
        knowledge: Knowledge,
        shoppers: Shoppers,
        store_ids: np.ndarray,
        shelves: Mapping[str, StoreShelves],
    ) -> None:
        """`store_ids` has each shopper's store, and `shelves` has each of those stores by its id."""
        self._knowledge = knowledge
        self._shoppers = shoppers
        self._store_ids = store_ids

        store, distinct_ids = pd.factorize(store_ids)
        stores = [shelves[store_id] for store_id in distinct_ids]
        self._in_stores = ShoppersInStores(
            knowledge=knowledge,
            shoppers=shoppers,
            stores=stores,
            store=store,
            states=np.stack([one.state for one in stores]),
        )

        self._own, self._own_rule_chance = own_products(shoppers)
        self._listable = self._in_stores.listable(self._own)
        # The pivot's named products are scored too, though no list may be allowed to name them.
        in_pivot = np.isin(self._own.product, knowledge.pivot_products)
        self._candidates = self._listable.union(self._own[in_pivot])

        # The features and the scores have a row for each of the candidates.
        self._features = features(shoppers, self._candidates)
        scores = ranker.predict(self._features)
        calibration = knowledge.calibration
        measurable = measurable_shoppers(shoppers.baskets)[self._candidates.shopper]
        probability = calibration.of_candidates(scores.probability.to_numpy(), measurable)
        self._scores = scores.assign(probability=probability)

        visit_chance = ranker.visit_chance(visit_features(shoppers))
        self.p_visit = corrected(visit_chance, calibration.visits).round(CHANCE_DECIMALS)
        """For each shopper, the chance of a visit within a week."""

    def lists(self) -> pd.DataFrame:
        """The rows of shopping_lists. They also keep the columns of `make_lists`, such as the `shopper`'s number."""
        catalogue = self._knowledge.demand.catalogue
        rows = make_lists(self._listable_scores(), self._knowledge.rules)
        listed = self._candidates[rows.index.to_numpy()]
        rows = self._knowledge.described(rows, self._spend(listed))
        value_at_stake = rows.expected_value * self.p_visit[listed.shopper]
        return rows.assign(
            shopper_id=self._shoppers.baskets.shopper_ids[listed.shopper],
            store_id=self._store_ids[listed.shopper],
            reason=reasons(rows, self._features.loc[rows.index], catalogue),
            replaces_product_id=as_text(catalogue.ids, rows.replaces.to_numpy()),
            value_at_stake=value_at_stake.round(MONEY_DECIMALS),
        )

    def bought(self) -> Bought:
        """All that the shoppers have bought: at the model's chance where it was scored, and else at the rule's."""
        chance = corrected(self._own_rule_chance, self._knowledge.calibration.long_shots)
        model_chance = self._scores.probability.to_numpy()
        row = row_among(self._own, self._candidates)
        is_scored = row >= 0
        chance[is_scored] = model_chance[row[is_scored]]

        baskets = self._shoppers.baskets
        last_day = baskets.day[baskets.pairs.last]
        return Bought(
            shopper=self._own.shopper,
            product=self._own.product,
            days_since=self._shoppers.demand.day - last_day,
            chance=chance,
        )

    def _listable_scores(self) -> pd.DataFrame:
        """What `make_lists` chooses from. The index is each candidate's row among all that were scored."""
        knowledge = self._knowledge
        candidates = self._candidates
        scored = self._scores.assign(
            shopper=candidates.shopper,
            product=candidates.product,
            group=knowledge.group[candidates.product],
            section=knowledge.demand.catalogue.section[candidates.product],
            unavailable=self._in_stores.state_of(candidates) == UNAVAILABLE,
        )
        is_listable = row_among(candidates, self._listable) >= 0
        return scored[is_listable]

    def _spend(self, listed: Candidates) -> np.ndarray:
        """For each list row, the shopper's usual spend on one purchase of the product."""
        baskets = self._shoppers.baskets
        row_of_pair = row_among(self._own, listed)
        return shopper_spend(
            baskets,
            row=row_of_pair[baskets.pairs.of_purchase],
            of_product=self._knowledge.usual_spend[listed.product],
        )
