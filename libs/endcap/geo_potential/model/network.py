"""Our open stores in their market, and what opening or closing one would change. The formula is in `market`.

A site with the pull p on a home whose pulls add up to D draws spending * p / (D + p) of it. It takes that from all
who had it, in proportion to their pulls. What it takes from our own stores is no gain.
"""

from copy import copy
from dataclasses import dataclass, replace
from math import ceil

import numpy as np
import pandas as pd
from scipy.sparse import csr_array, diags_array
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from scipy.special import expit, logit

from endcap.geo_potential.model import earth
from endcap.geo_potential.model.market import HuffModel
from endcap.geo_potential.model.sharing import Z_80, Sharing

SITES_AT_ONCE = 2000
CALIBRATION_ROUNDS = 15
SHRINKAGE = 0.1
MOST_LOSERS = 3
LEAST_LOSS = 0.005
"""A store that loses less than this share of a site's sales is not named."""
_NOTHING = 1e-12


class StoreNetwork:
    """`stores` has a row per open store, with store_id, lat, lon, and the `attraction` that multiplies its pull."""

    def __init__(self, market: HuffModel, sharing: Sharing, stores: pd.DataFrame) -> None:
        self.market = market
        self.sharing = sharing
        self.stores = stores
        self.at = earth.positions(stores)
        self.homes = KDTree(earth.positions(market.homes))
        self.spending = market.homes.weekly_spending.to_numpy()
        self.residents = market.homes.residents.to_numpy()

        self.attraction = stores.attraction.to_numpy()
        km = earth.distances(self.at, self.homes, market.decay.furthest_km)
        self.pulls = csr_array(diags_array(self.attraction) @ market.decay.pulls(km))
        """Stores by homes."""
        self.elsewhere = market.homes.competitor_pull.to_numpy() + market.outside_pull
        self.total_pull = self.pulls.sum(axis=0) + self.elsewhere
        self.drawn = self.pulls @ (self.spending / self.total_pull)

    def calibrated(self, log_sales: np.ndarray) -> "StoreNetwork":
        """With the attractions at which the stores draw about what they sell (Berry 1994). NaN changes nothing.

        Attractions are shrunk towards 1, since some of a store's success is its neighbourhood's.
        """
        log_factor = np.zeros(len(log_sales))
        for _ in range(CALIBRATION_ROUNDS):
            factor = np.exp(log_factor)
            drawn = factor * (self.pulls @ (self.spending / (factor @ self.pulls + self.elsewhere)))
            shortfall = np.nan_to_num(log_sales - np.log(np.where(drawn > 0, drawn, np.nan)))
            log_factor += (shortfall - SHRINKAGE * log_factor) / (1 + SHRINKAGE)
        attraction = self.attraction * np.exp(log_factor.clip(-2, 2))
        return StoreNetwork(self.market, self.sharing, self.stores.assign(attraction=attraction))

    def pairs(self, sites: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each site and home within its reach: the site, the home and the pull."""
        decay = self.market.decay
        pairs = KDTree(sites).sparse_distance_matrix(self.homes, decay.furthest_km, output_type="ndarray")
        return pairs["i"], pairs["j"], decay.pull(pairs["v"])

    def drawn_at(self, sites: np.ndarray) -> np.ndarray:
        """The spending that one more store would draw, at each site in turn."""
        drawn = []
        for some in np.array_split(sites, max(ceil(len(sites) / SITES_AT_ONCE), 1)):
            site, home, pull = self.pairs(some)
            drawn.append(np.bincount(site, self.spending[home] * pull / (self.total_pull[home] + pull), len(some)))
        return np.concatenate(drawn)


@dataclass(frozen=True)
class Change:
    """What one opening or closing does, in a week's money. For a closing, all is what the store's opening would do."""

    gross: float
    net: float
    residents: float
    taken: dict[str, float]
    """What it takes from the stores of ours that lose most, by their names, the greatest first."""
    kept_range: np.ndarray
    """The 80% interval of net over gross."""

    def net_interval(self, low: float, high: float) -> tuple[float, float]:
        """`low` and `high` are the gross figure's, as its multiples. The two doubts add up as variances of logs."""
        kept = max(self.net / self.gross, _NOTHING) if self.gross else 1.0
        of_kept = np.log(np.maximum(self.kept_range, _NOTHING) / kept)
        below, above = np.hypot(np.log([min(low, 1), max(high, 1)]), of_kept)
        return self.net * np.exp(-below), min(self.net * np.exp(above), self.gross * max(high, 1))


class Scenario:
    """The network as it changes, for one item. `sales` are each store's of it; 0 where it has none to lose."""

    def __init__(self, network: StoreNetwork, sales: np.ndarray) -> None:
        self.network = network
        self.shared = network.sharing.shared
        self.total_pull = network.total_pull.copy()
        self.our_pull = (sales > 0).astype(float) @ network.pulls

        # The stores that sell the item, which the sites join as they open.
        self.names = network.stores.store_id.to_numpy()[sales > 0]
        self.at = network.at[sales > 0]
        # What each would sell for the spending that a store of attraction 1 draws in its place.
        self.rates = (network.attraction * sales / (network.drawn + _NOTHING))[sales > 0]
        self.chain_rate = sales.sum() / (network.drawn[sales > 0].sum() + _NOTHING)

    def copy(self) -> "Scenario":
        other = copy(self)
        other.total_pull = self.total_pull.copy()
        other.our_pull = self.our_pull.copy()
        return other

    def net_shares(self, sites: np.ndarray) -> np.ndarray:
        """For each site, the chain's gain as a share of what it would sell if nothing had changed yet."""
        network = self.network
        site, home, pull = network.pairs(sites)
        wanted = network.spending[home] * pull
        total = self.total_pull[home]
        at_first = np.bincount(site, wanted / (network.total_pull[home] + pull), len(sites))
        gained = np.bincount(site, wanted / (total + pull) * (1 - self.our_pull[home] / total), len(sites))
        return np.where(at_first > 0, 1 - self.shared + self.shared * gained / (at_first + _NOTHING), 0.0)

    def open(self, name: str, site: np.ndarray, sales: float) -> Change:
        """`sales` are what the site would sell if nothing had changed yet."""
        _, home, pull = self.network.pairs(site[None])
        drawn = self.network.spending[home] @ (pull / (self.network.total_pull[home] + pull))
        change = self._change(site, home, pull, sales, drawn)

        # In a city without our stores, a site sells far less than it could draw. It leaves the rest to later sites.
        attraction = min(sales / (self.chain_rate * drawn + _NOTHING), 1)
        self.total_pull[home] += attraction * pull
        self.our_pull[home] += attraction * pull
        self.names = np.append(self.names, name)
        self.at = np.vstack([self.at, site])
        self.rates = np.append(self.rates, sales / (drawn + _NOTHING))
        return replace(change, residents=attraction * change.residents)

    def close(self, store: int, sales: float) -> Change:
        """The store is given by its position in the network."""
        site = self.network.at[store]
        _, home, pull = self.network.pairs(site[None])
        pull *= self.network.attraction[store]
        self.total_pull[home] -= pull
        self.our_pull[home] -= pull
        stays = self.names != self.network.stores.store_id.iloc[store]
        self.names = self.names[stays]
        self.at = self.at[stays]
        self.rates = self.rates[stays]
        return self._change(site, home, pull, sales, self.network.drawn[store])

    def _change(self, site: np.ndarray, home: np.ndarray, pull: np.ndarray, sales: float, at_first: float) -> Change:
        """The opening of a site that sells `sales` when it draws `at_first`."""
        network = self.network
        total = self.total_pull[home]
        share = pull / (total + pull)
        drawn = network.spending[home] * share
        per_drawn = sales / at_first if at_first > 0 else 0.0
        gross = sales + self.shared * per_drawn * (drawn.sum() - at_first)
        overlap = per_drawn * (drawn @ (self.our_pull[home] / total))

        # The loss is shared out by the customers whom each store loses, and by what those are worth to it.
        decay = network.market.decay
        near = np.flatnonzero(cdist(site[None], self.at)[0] <= 2 * decay.furthest_km)
        km = cdist(self.at[near], network.homes.data[home])
        weights = (decay.pull(km) * (km <= decay.furthest_km)) @ (drawn / total) * self.rates[near]
        losses = self.shared * overlap * weights / (weights.sum() + _NOTHING)
        greatest = np.argsort(-losses, kind="stable")[:MOST_LOSERS]
        taken = {self.names[near[one]]: float(losses[one]) for one in greatest if losses[one] > LEAST_LOSS * gross}

        kept_range = self._kept_range(overlap / gross if gross else 0.0)
        return Change(gross, gross - self.shared * overlap, network.residents[home] @ share, taken, kept_range)

    def _kept_range(self, overlap: float) -> np.ndarray:
        """The odds that a customer comes from our own stores fall in step with all pull that is not ours."""
        sharing = self.network.sharing
        doubt = Z_80 * self.network.market.outside_error
        overlaps = expit(logit(np.clip(overlap, 0, 1)) + np.array([doubt, -doubt]))
        return 1 - np.array([sharing.shared_high, sharing.shared_low]) * overlaps
