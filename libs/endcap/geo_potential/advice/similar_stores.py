"""The open stores most like a site, so that a planner can hold the model's figure against real sales.

Two sites are alike if they lie near each other in the standard scores of six traits: see `SimilarStores._traits`.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from endcap.geo_potential.model.design import ColumnScale
from endcap.geo_potential.model.network import StoreNetwork

SIMILAR_STORES = 3


class SimilarStores:
    """Finds them for stores and for new sites. Each answer is the last two columns of a row of `endcap sites`."""

    def __init__(self, network: StoreNetwork, potential: pd.Series, closing: Sequence[str]) -> None:
        """`potential` is the map's typical sales at each of the network's stores. Those `closing` are never named."""
        self.network = network
        self.closing = closing
        traits = self._traits(network.stores, potential)
        self.scale = ColumnScale(traits)
        self.store_scores = self.scale(traits)
        """Stores by traits."""

    def to_store(self, position: int) -> dict[str, object]:
        """For the store at that position in the network."""
        return self._nearest(self.store_scores[position])

    def to_sites(self, catchments: pd.DataFrame, potential: pd.Series) -> list[dict[str, object]]:
        """For each new site, from its catchment and the map's typical sales there."""
        scores = self.scale(self._traits(catchments, potential))
        return [self._nearest(of_site) for of_site in scores]

    def _traits(self, catchments: pd.DataFrame, potential: pd.Series) -> np.ndarray:
        """Sites by traits: their catchments, as a typical store would find them, and their potential."""
        residents = catchments.residents / catchments.get("attraction", 1)
        usual_income = self.network.stores.income.astype(float).median()
        income = catchments.income.astype(float).clip(0).fillna(usual_income)
        # Where nobody lives within reach, customers would have to come from its end.
        travel_km = catchments.travel_km.fillna(self.network.market.decay.furthest_km)
        traits = [
            np.log1p(residents),
            np.log1p(income),
            np.log1p(travel_km),
            catchments.overlap,
            catchments.competitor_overlap,
            np.log(potential),
        ]
        return np.nan_to_num(np.column_stack(traits))

    def _nearest(self, scores: np.ndarray) -> dict[str, object]:
        """For one site's scores, by trait. Of stores that tie, the one with the lesser id comes first."""
        distances = np.linalg.norm(self.store_scores - scores, axis=1)
        nearest_first = np.argsort(distances, kind="stable")
        stores = self.network.stores.iloc[nearest_first]
        stays_open = ~stores.store_id.isin(self.closing)
        nearest = stores[stays_open].head(SIMILAR_STORES)
        return {
            "similar_stores": nearest.store_id.tolist(),
            "similar_weekly_sales": nearest.weekly_sales.round(2).tolist(),
        }
