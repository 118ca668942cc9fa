"""Our open stores in their market, as they are today. The formula is in `market`, with one more factor:

    pull of a store on a home = the store's attraction * the decay with the distance

The attraction stands for what only a store's sales show, such as its size. A new store's is 1.
"""

from math import ceil

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array
from scipy.spatial import KDTree

from endcap.geo_potential.model import earth
from endcap.geo_potential.model.market import HuffModel
from endcap.geo_potential.model.sharing import Sharing

SITES_AT_ONCE = 2000
"""Bounds the pairs of site and home that are held."""
CALIBRATION_ROUNDS = 15
SHRINKAGE = 0.1
"""The weight of an attraction of 1, against 1 for the store's sales."""
MOST_LOG_ATTRACTION = 2
"""No store pulls more than about seven times as much as a typical one, or less than a seventh."""


class StoreNetwork:
    """Every open store's pull on every home within its reach, and the spending that it draws by that."""

    def __init__(self, market: HuffModel, sharing: Sharing, stores: pd.DataFrame) -> None:
        """`stores` has a row per open store, with store_id, lat, lon and attraction."""
        self.market = market
        self.sharing = sharing
        self.stores = stores
        self.store_xyz = earth.xyz_of(stores)
        self.attraction = stores.attraction.to_numpy()

        homes = market.homes
        self.home_tree = KDTree(earth.xyz_of(homes))
        km = earth.distances(self.store_xyz, self.home_tree, market.decay.furthest_km)
        times_attraction = diags_array(self.attraction)
        self.pulls = csr_array(times_attraction @ market.decay.pulls(km))
        """Stores by homes."""

        # These four are by home. The other pull is all that is not ours.
        self.spending = homes.weekly_spending.to_numpy()
        self.residents = homes.residents.to_numpy()
        self.other_pull = homes.competitor_pull.to_numpy() + market.outside_pull
        self.total_pull = self.pulls.sum(axis=0) + self.other_pull

        self.drawn = self.pulls @ (self.spending / self.total_pull)
        """By store: the spending that it draws in a week."""

    def calibrated(self, log_sales: np.ndarray) -> "StoreNetwork":
        """With the attractions at which the stores draw about what they sell (Berry 1994).

        `log_sales` is by store, and NaN for one that is to stay as it is. Attractions are shrunk towards 1, since
        some of a store's success is its neighbourhood's.
        """
        log_factor = np.zeros(len(log_sales))
        for _ in range(CALIBRATION_ROUNDS):
            drawn = self._drawn_with(np.exp(log_factor))
            # A store that draws nobody has no shortfall that a greater pull could mend.
            log_drawn = np.log(np.where(drawn > 0, drawn, np.nan))
            shortfall = np.nan_to_num(log_sales - log_drawn)
            step = shortfall - SHRINKAGE * log_factor
            log_factor += step / (1 + SHRINKAGE)

        log_factor = log_factor.clip(-MOST_LOG_ATTRACTION, MOST_LOG_ATTRACTION)
        stores = self.stores.assign(attraction=self.attraction * np.exp(log_factor))
        return StoreNetwork(self.market, self.sharing, stores)

    def _drawn_with(self, factor: np.ndarray) -> np.ndarray:
        """By store: what it would draw if each store's pull were multiplied by its factor."""
        total_pull = factor @ self.pulls + self.other_pull
        spending_per_pull = self.spending / total_pull
        return factor * (self.pulls @ spending_per_pull)

    def pairs(self, site_xyz: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each pair of a site and a home within its reach: their two positions, and a typical store's pull."""
        decay = self.market.decay
        pairs = KDTree(site_xyz).sparse_distance_matrix(
            self.home_tree,
            max_distance=decay.furthest_km,
            output_type="ndarray",
        )
        site = pairs["i"]
        home = pairs["j"]
        km = pairs["v"]
        return site, home, decay.pull(km)

    def drawn_at(self, site_xyz: np.ndarray) -> np.ndarray:
        """By site: the spending that a typical store there would draw in a week, if it alone opened."""
        batch_count = max(ceil(len(site_xyz) / SITES_AT_ONCE), 1)
        drawn = []
        for batch in np.array_split(site_xyz, batch_count):
            site, home, pull = self.pairs(batch)
            total_with_site = self.total_pull[home] + pull
            from_home = self.spending[home] * pull / total_with_site
            drawn.append(np.bincount(site, weights=from_home, minlength=len(batch)))
        return np.concatenate(drawn)
