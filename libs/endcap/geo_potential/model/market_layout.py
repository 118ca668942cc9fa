"""The formulas of `market`, worked out over the pairs of a store and a home within its reach."""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from endcap.geo_potential.model import earth
from endcap.geo_potential.model.market import Decay, HuffParameters, MarketData

HOMES_ACROSS = 15
"""Homes are merged until about so many lie between a store and the end of its reach. That bounds a store's cost."""
MOST_PAIRS = 20_000_000
COARSER = 1.4
"""While there are more pairs, the side of the merging grows by this factor, which about halves the homes."""
MOST_AFFLUENCE = 2
"""A home's income counts as no further from the median than this, in logs."""
CACHED_DECAYS = 3
"""A numerical gradient asks for the decay itself, and for one step along each of its two parameters."""


class Pulls(NamedTuple):
    of_stores: csr_array
    """Stores by homes."""
    of_networks: np.ndarray
    """Homes by networks: the sum over the stores in each."""
    of_competitors: np.ndarray
    """By home, if a competitor weighs as much as a store of ours."""


class MarketLayout:
    """The distances between stores and merged homes, as far as one decay reaches."""

    def __init__(self, observed: MarketData, decay: Decay) -> None:
        within_km = decay.furthest_km
        self.homes, competitors, tree = _merged(observed, within_km)
        self.km = earth.distances(observed.stores, tree, within_km)
        """Stores by homes."""
        self.affluence = _affluence(self.homes.income)
        networks, self.time_shares = _networks(observed.presence)

        competitor_km = earth.distances(earth.positions(competitors), tree, within_km)
        competitor_counts = competitors["count"].to_numpy()

        # Most steps of the fit leave the decay as it is, and the pulls are the costly part.
        @lru_cache(CACHED_DECAYS)
        def pulls_by(decay: Decay) -> Pulls:
            of_stores = decay.pulls(self.km)
            of_networks = of_stores.T @ networks.astype(float)
            of_competitors = competitor_counts @ decay.pulls(competitor_km)
            return Pulls(of_stores, of_networks, of_competitors)

        self.pulls_by = pulls_by

    def spending(self, parameters: HuffParameters) -> np.ndarray:
        """By home, in a week."""
        per_resident = np.exp(parameters.log_spending + parameters.income_elasticity * self.affluence)
        return self.homes.residents.to_numpy() * per_resident

    def competitor_pull(self, parameters: HuffParameters) -> np.ndarray:
        """By home, over all competitors within reach."""
        weight = np.exp(parameters.log_competitor_weight)
        return weight * self.pulls_by(parameters.decay).of_competitors

    def elsewhere(self, parameters: HuffParameters) -> np.ndarray:
        """By home: all pull that is not ours."""
        return np.exp(parameters.log_outside_pull) + self.competitor_pull(parameters)

    def log_drawn(self, parameters: HuffParameters) -> np.ndarray:
        """By store. Each is given one resident's spending, in case nobody lives within its reach."""
        pulls = self.pulls_by(parameters.decay)
        total_pull = pulls.of_networks + self.elsewhere(parameters)[:, None]
        per_pull = self.spending(parameters)[:, None] / total_pull
        by_network = pulls.of_stores @ per_pull
        drawn = np.sum(by_network * self.time_shares, axis=1)
        return np.log(drawn + np.exp(parameters.log_spending))

    def log_drawn_alone(self, parameters: HuffParameters) -> np.ndarray:
        """The same if no other store, ours or not, took anything."""
        pulls = self.pulls_by(parameters.decay).of_stores
        outside_pull = np.exp(parameters.log_outside_pull)
        shares = earth.with_values(pulls, pulls.data / (pulls.data + outside_pull))
        drawn = shares @ self.spending(parameters)
        return np.log(drawn + np.exp(parameters.log_spending))


def _merged(observed: MarketData, within_km: float) -> tuple[pd.DataFrame, pd.DataFrame, KDTree]:
    """The homes and the competitors, merged until few enough pairs lie within that distance; and the homes' tree."""
    side_km = within_km / HOMES_ACROSS
    while True:
        homes = earth.merged(observed.homes, "residents", side_km)
        competitors = earth.merged(observed.competitors, "count", side_km / 4)
        tree = KDTree(earth.positions(homes))
        outlets = np.vstack([observed.stores, earth.positions(competitors)])
        pair_count = tree.count_neighbors(KDTree(outlets), within_km)
        if pair_count <= MOST_PAIRS:
            return homes, competitors, tree
        side_km *= COARSER


def _affluence(income: pd.Series) -> np.ndarray:
    """By home: the log of its income over the median one; 0 where it is unknown."""
    log_income = np.log(income.where(income > 0))
    above_median = log_income - log_income.median()
    return above_median.fillna(0).clip(-MOST_AFFLUENCE, MOST_AFFLUENCE).to_numpy()


def _networks(presence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Stores by networks, twice: whether the store belongs to it, and the share of the store's time in it.

    A store competes with those that were there in its own time. A network is the stores of one stretch of the window,
    and stretches with the same stores count once.
    """
    is_best_stretch = presence == presence.max(axis=1, keepdims=True)  # So that each store belongs to some network.
    there = (presence >= 0.5) | is_best_stretch
    networks, repeats = np.unique(there, axis=1, return_counts=True)
    stretches = networks @ repeats
    return networks, networks * repeats / stretches[:, None]
