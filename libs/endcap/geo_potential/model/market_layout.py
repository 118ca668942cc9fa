"""The formulas of `market`, worked out over the pairs of a store and a home within its reach.

The fit tries many parameters on the same distances. So the pairs are found once, as a sparse array, and each trial is a
few products with it.

A store competes with those that were there in its own time. So the window is told apart into networks: a network is
the stores of one stretch, and stretches with the same stores count as one.
"""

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
COMPETITOR_FINENESS = 4
"""Competitors are merged too, but only if they are so many times nearer to each other."""
MOST_PAIRS = 20_000_000
COARSER = 1.4
"""While there are more pairs, the side of the merging grows by this factor, which about halves the homes."""
MOST_RELATIVE_INCOME = 2
"""A home's income counts as no further from the median than this, in logs."""
LEAST_PRESENCE = 0.5
"""A store belongs to a stretch's network if it was there for this share of the time."""
CACHED_DECAYS = 3
"""A numerical gradient asks for the decay itself, and for one step along each of its two parameters."""


class Pulls(NamedTuple):
    """All that depends on the decay alone."""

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
        self.homes, competitors, home_tree = _merged(observed, within_km)
        self.km = earth.distances(observed.store_xyz, home_tree, within_km)
        """Stores by homes."""
        self.relative_income = _relative_income(self.homes.income)
        is_member, self.time_shares = _networks(observed.presence)

        competitor_km = earth.distances(earth.xyz_of(competitors), home_tree, within_km)
        competitor_counts = competitors["count"].to_numpy()

        # Most steps of the fit leave the decay as it is, and the pulls are the costly part.
        @lru_cache(CACHED_DECAYS)
        def pulls_by(decay: Decay) -> Pulls:
            of_stores = decay.pulls(self.km)
            return Pulls(
                of_stores=of_stores,
                of_networks=of_stores.T @ is_member.astype(float),
                of_competitors=competitor_counts @ decay.pulls(competitor_km),
            )

        self.pulls_by = pulls_by

    def spending(self, parameters: HuffParameters) -> np.ndarray:
        """By home, in money a week."""
        for_income = parameters.income_elasticity * self.relative_income
        per_resident = np.exp(parameters.log_spending + for_income)
        return self.homes.residents.to_numpy() * per_resident

    def competitor_pull(self, parameters: HuffParameters) -> np.ndarray:
        """By home, over all competitors within reach."""
        weight = np.exp(parameters.log_competitor_weight)
        pulls = self.pulls_by(parameters.decay)
        return weight * pulls.of_competitors

    def other_pull(self, parameters: HuffParameters) -> np.ndarray:
        """By home: all pull that is not ours."""
        outside_pull = np.exp(parameters.log_outside_pull)
        return outside_pull + self.competitor_pull(parameters)

    def log_drawn(self, parameters: HuffParameters) -> np.ndarray:
        """By store: the log of the spending that it draws in a week, over the networks of its time."""
        pulls = self.pulls_by(parameters.decay)

        # These two are homes by networks.
        total_pull = pulls.of_networks + self.other_pull(parameters)[:, None]
        spending_per_pull = self.spending(parameters)[:, None] / total_pull

        by_network = pulls.of_stores @ spending_per_pull
        drawn = np.sum(by_network * self.time_shares, axis=1)
        return _log_above_zero(drawn, parameters)

    def log_drawn_alone(self, parameters: HuffParameters) -> np.ndarray:
        """The same if no other store, ours or not, took anything."""
        pulls = self.pulls_by(parameters.decay).of_stores
        outside_pull = np.exp(parameters.log_outside_pull)
        shares = pulls.data / (pulls.data + outside_pull)
        drawn = earth.with_values(pulls, shares) @ self.spending(parameters)
        return _log_above_zero(drawn, parameters)


def _log_above_zero(drawn: np.ndarray, parameters: HuffParameters) -> np.ndarray:
    """The log, once each store is given one resident's spending, in case nobody lives within its reach."""
    of_one_resident = np.exp(parameters.log_spending)
    return np.log(drawn + of_one_resident)


def _merged(observed: MarketData, within_km: float) -> tuple[pd.DataFrame, pd.DataFrame, KDTree]:
    """The homes and the competitors, merged until few enough pairs lie within that distance; and the homes' tree."""
    side_km = within_km / HOMES_ACROSS
    while True:
        homes = earth.merged(observed.homes, "residents", side_km)
        competitors = earth.merged(observed.competitors, "count", side_km / COMPETITOR_FINENESS)
        home_tree = KDTree(earth.xyz_of(homes))
        all_stores = np.vstack([observed.store_xyz, earth.xyz_of(competitors)])
        pair_count = home_tree.count_neighbors(KDTree(all_stores), within_km)
        if pair_count <= MOST_PAIRS:
            return homes, competitors, home_tree
        side_km *= COARSER


def _relative_income(income: pd.Series) -> np.ndarray:
    """By home: the log of its income over the median one; 0 where it is unknown."""
    log_income = np.log(income.where(income > 0))
    above_median = (log_income - log_income.median()).fillna(0)
    bounded = above_median.clip(-MOST_RELATIVE_INCOME, MOST_RELATIVE_INCOME)
    return bounded.to_numpy()


def _networks(presence: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Stores by networks, twice: whether the store belongs to it, and the share of the store's time in it."""
    # A store counts in the stretch in which it was there most, so that each belongs to some network.
    is_best_stretch = presence == presence.max(axis=1, keepdims=True)
    was_there = (presence >= LEAST_PRESENCE) | is_best_stretch

    is_member, stretches_of_network = np.unique(was_there, axis=1, return_counts=True)
    stretches_of_store = is_member @ stretches_of_network
    time_shares = is_member * stretches_of_network / stretches_of_store[:, None]
    return is_member, time_shares
