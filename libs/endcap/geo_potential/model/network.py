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
"""The weight of an attraction of 1, against 1 for the store's sales."""
MOST_LOG_ATTRACTION = 2
MOST_LOSERS = 3
LEAST_LOSS = 0.005
"""A store that loses less than this share of a site's sales is not named."""
_NOTHING = 1e-12
"""Keeps a division or a log defined where nobody lives within reach."""


class StoreNetwork:
    """`stores` has a row per open store, with store_id, lat, lon, and the `attraction` that multiplies its pull."""

    def __init__(self, market: HuffModel, sharing: Sharing, stores: pd.DataFrame) -> None:
        self.market = market
        self.sharing = sharing
        self.stores = stores
        self.at = earth.positions(stores)
        """Stores by x, y and z."""
        self.attraction = stores.attraction.to_numpy()

        self.homes = KDTree(earth.positions(market.homes))
        km = earth.distances(self.at, self.homes, market.decay.furthest_km)
        self.pulls = csr_array(diags_array(self.attraction) @ market.decay.pulls(km))
        """Stores by homes."""

        # These four are by home.
        self.spending = market.homes.weekly_spending.to_numpy()
        self.residents = market.homes.residents.to_numpy()
        self.elsewhere = market.homes.competitor_pull.to_numpy() + market.outside_pull
        self.total_pull = self.pulls.sum(axis=0) + self.elsewhere

        self.drawn = self.pulls @ (self.spending / self.total_pull)
        """By store: the spending that it draws in a week."""

    def calibrated(self, log_sales: np.ndarray) -> "StoreNetwork":
        """With the attractions at which the stores draw about what they sell (Berry 1994). NaN changes nothing.

        Attractions are shrunk towards 1, since some of a store's success is its neighbourhood's.
        """
        log_factor = np.zeros(len(log_sales))
        for _ in range(CALIBRATION_ROUNDS):
            factor = np.exp(log_factor)
            total_pull = factor @ self.pulls + self.elsewhere
            drawn = factor * (self.pulls @ (self.spending / total_pull))
            log_drawn = np.log(np.where(drawn > 0, drawn, np.nan))
            shortfall = np.nan_to_num(log_sales - log_drawn)
            log_factor += (shortfall - SHRINKAGE * log_factor) / (1 + SHRINKAGE)
        log_factor = log_factor.clip(-MOST_LOG_ATTRACTION, MOST_LOG_ATTRACTION)
        attraction = self.attraction * np.exp(log_factor)
        return StoreNetwork(self.market, self.sharing, self.stores.assign(attraction=attraction))

    def pairs(self, sites: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """For each site and home within its reach: the site, the home and the pull."""
        decay = self.market.decay
        pairs = KDTree(sites).sparse_distance_matrix(self.homes, decay.furthest_km, output_type="ndarray")
        return pairs["i"], pairs["j"], decay.pull(pairs["v"])

    def drawn_at(self, sites: np.ndarray) -> np.ndarray:
        """The spending that one more store would draw, at each site in turn."""
        drawn = []
        batch_count = max(ceil(len(sites) / SITES_AT_ONCE), 1)
        for some in np.array_split(sites, batch_count):
            site, home, pull = self.pairs(some)
            from_home = self.spending[home] * pull / (self.total_pull[home] + pull)
            drawn.append(np.bincount(site, from_home, len(some)))
        return np.concatenate(drawn)


@dataclass(frozen=True)
class SiteEffect:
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
        high = max(high, 1)
        of_gross = np.log([min(low, 1), high])
        below, above = np.hypot(of_gross, of_kept)
        least = self.net * np.exp(-below)
        most = self.net * np.exp(above)
        return least, min(most, self.gross * high)  # The chain cannot gain more than the site sells.


class Scenario:
    """The network as it changes, for one item. `sales` are each store's of it; 0 where it has none to lose."""

    def __init__(self, network: StoreNetwork, sales: np.ndarray) -> None:
        self.network = network
        self.shared = network.sharing.shared
        sells = sales > 0
        # By home: the pull of everything, and that of our stores that sell the item.
        self.total_pull = network.total_pull.copy()
        self.our_pull = sells.astype(float) @ network.pulls

        # The stores that sell the item, which the sites join as they open.
        self.names = network.stores.store_id.to_numpy()[sells]
        self.at = network.at[sells]
        # What each would sell for the spending that a store of attraction 1 draws in its place.
        rates = network.attraction * sales / (network.drawn + _NOTHING)
        self.rates = rates[sells]
        self.chain_rate = sales.sum() / (network.drawn[sells].sum() + _NOTHING)

    def copy(self) -> "Scenario":
        """One that can change apart from this. Only the pulls are changed in place, so the rest is shared."""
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

        drawn_now = wanted / (total + pull)
        not_ours = 1 - self.our_pull[home] / total
        gained = np.bincount(site, drawn_now * not_ours, len(sites))

        # As far as stores do not share their customers, all that a site sells is a gain.
        share = 1 - self.shared + self.shared * gained / (at_first + _NOTHING)
        return np.where(at_first > 0, share, 0.0)

    def open(self, name: str, site: np.ndarray, sales: float) -> SiteEffect:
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

    def close(self, store: int, sales: float) -> SiteEffect:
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

    def _change(
        self, site: np.ndarray, home: np.ndarray, pull: np.ndarray, sales: float, at_first: float
    ) -> SiteEffect:
        """The opening of a site that sells `sales` when it draws `at_first`."""
        network = self.network
        total = self.total_pull[home]
        share = pull / (total + pull)
        drawn = network.spending[home] * share
        per_drawn = sales / at_first if at_first > 0 else 0.0
        gross = sales + self.shared * per_drawn * (drawn.sum() - at_first)
        # What the site would sell to the customers whom our stores have now.
        overlap = per_drawn * (drawn @ (self.our_pull[home] / total))
        lost = self.shared * overlap
        return SiteEffect(
            gross=gross,
            net=gross - lost,
            residents=network.residents[home] @ share,
            taken=self._losers(site, home, drawn / total, lost, least=LEAST_LOSS * gross),
            kept_range=self._kept_range(overlap / gross if gross else 0.0),
        )

    def _losers(
        self, site: np.ndarray, home: np.ndarray, taken_per_pull: np.ndarray, lost: float, least: float
    ) -> dict[str, float]:
        """Share out what is `lost` by the customers whom each store loses, and by what those are worth to it."""
        decay = self.network.market.decay
        km_to_stores = cdist(site[None], self.at)[0]
        near = np.flatnonzero(km_to_stores <= 2 * decay.furthest_km)  # Only these can reach one of the site's homes.

        km = cdist(self.at[near], self.network.homes.data[home])  # Near stores by homes.
        pulls = decay.pull(km) * (km <= decay.furthest_km)
        weights = pulls @ taken_per_pull * self.rates[near]
        losses = lost * weights / (weights.sum() + _NOTHING)
        greatest = np.argsort(-losses, kind="stable")[:MOST_LOSERS]
        return {self.names[near[one]]: float(losses[one]) for one in greatest if losses[one] > least}

    def _kept_range(self, overlap: float) -> np.ndarray:
        """The odds that a customer comes from our own stores fall in step with all pull that is not ours."""
        sharing = self.network.sharing
        doubt = Z_80 * self.network.market.outside_error
        log_odds = logit(np.clip(overlap, 0, 1))
        # The worst case comes first in both.
        overlaps = expit(log_odds + np.array([doubt, -doubt]))
        shared = np.array([sharing.shared_high, sharing.shared_low])
        return 1 - shared * overlaps
