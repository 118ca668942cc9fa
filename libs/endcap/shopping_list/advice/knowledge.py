"""What a run found out about the whole chain, and the lists for shoppers whom it does not know."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.shopping_list.advice.lists import CHANCE_DECIMALS, Rules
from endcap.shopping_list.advice.shelves import StoreShelves
from endcap.shopping_list.model.arrays import as_text
from endcap.shopping_list.model.calibration import Calibration
from endcap.shopping_list.model.demand import ChainDemand

MONEY_DECIMALS = 4


@dataclass(frozen=True)
class Knowledge:
    """All that a list needs besides the ranker, the shopper's own baskets and the store's shelves.

    Its size follows the catalogue, and not the shoppers, so every worker can get a copy. A run stores it for
    `endcap.list_maker` under the names of these fields, and of the fields within them.
    """

    demand: ChainDemand
    calibration: Calibration
    rules: Rules
    group: np.ndarray
    """Each product's group of substitutes."""
    usual_spend: np.ndarray
    """On one purchase of each product."""
    pivot_products: np.ndarray
    """The numbers of the products that have rows of their own in the pivot."""

    def store_lists(self, stores: Mapping[str, StoreShelves]) -> pd.DataFrame:
        """The rows of store_lists for these stores, which are given by their ids."""
        ranks = []
        products = []
        chances = []
        for shelves in stores.values():
            top = self.fillers(shelves)
            ranks.append(np.arange(1, len(top) + 1))
            products.append(shelves.best_sellers[top])
            chances.append(shelves.chance[top])

        lengths = [len(listed) for listed in products]
        rows = pd.DataFrame(
            {
                "store_id": np.repeat(list(stores), lengths),
                "rank": np.concatenate(ranks),
                "product": np.concatenate(products),
                "probability": np.concatenate(chances).astype(float).round(CHANCE_DECIMALS),
            }
        )
        return self.described(rows)

    def fillers(self, shelves: StoreShelves) -> np.ndarray:
        """The places, among the store's best sellers, of enough to fill a list."""
        group = self.group if self.rules.one_per_group else None
        return shelves.top(self.rules.length, group)

    def described(self, rows: pd.DataFrame, spend: np.ndarray | None = None) -> pd.DataFrame:
        """List rows with their product's id, name and expected value. A row's `spend` is by default its product's."""
        catalogue = self.demand.catalogue
        product = rows["product"].to_numpy()
        if spend is None:
            spend = self.usual_spend[product]
        return rows.assign(
            product_id=as_text(catalogue.ids, product),
            name=as_text(catalogue.names, product),
            expected_value=(rows.probability * spend).round(MONEY_DECIMALS),
        )
