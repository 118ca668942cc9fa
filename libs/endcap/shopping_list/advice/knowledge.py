"""What a run found out about the whole chain, and the lists for shoppers whom it does not know."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.shopping_list.advice.lists import Rules
from endcap.shopping_list.advice.shelves import StoreShelves
from endcap.shopping_list.model.arrays import as_text
from endcap.shopping_list.model.calibration import Calibration
from endcap.shopping_list.model.demand import ChainDemand


@dataclass(frozen=True)
class Knowledge:
    """Its size follows the catalogue, and not the shoppers, so every worker can get a copy."""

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
        """Each store's list for a shopper whom it does not know."""
        products = []
        chances = []
        for shelves in stores.values():
            top = self.fillers(shelves)
            products.append(shelves.best_sellers[top])
            chances.append(shelves.chance[top])

        lengths = [len(listed) for listed in products]
        rows = {
            "store_id": np.repeat(list(stores), lengths),
            "rank": np.concatenate([np.arange(1, length + 1) for length in lengths]),
            "product": np.concatenate(products),
            "probability": np.concatenate(chances).astype(float).round(6),
        }
        return self.described(pd.DataFrame(rows))

    def fillers(self, shelves: StoreShelves) -> np.ndarray:
        """The places, among the store's best sellers, of enough to fill a list."""
        return shelves.top(self.rules.length, self.group if self.rules.one_per_group else None)

    def described(self, rows: pd.DataFrame, spend: np.ndarray | None = None) -> pd.DataFrame:
        """List rows with their product's id, name and expected value. The `spend` is by default the product's."""
        catalogue = self.demand.catalogue
        product = rows["product"].to_numpy()
        if spend is None:
            spend = self.usual_spend[product]
        return rows.assign(
            product_id=as_text(catalogue.ids, product),
            name=as_text(catalogue.names, product),
            expected_value=(rows.probability * spend).round(4),
        )
