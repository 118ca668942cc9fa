"""What opening and closing stores would change in a `network`, one after another.

    what a site draws from a home = spending * its pull / (the home's total pull + its pull)
    the chain's gain              = the site's sales - shared * the part of them that our stores have now

A site takes from all who had the spending, in proportion to their pulls (Huff 1964). The map says what a site would
sell in today's network. The market model only says whose customers those are, and how the figure moves with each
change. So sales are kept in step with the spending drawn, at a rate for each store and site.
"""

from copy import copy
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit, logit

from endcap.geo_potential.model.network import StoreNetwork
from endcap.geo_potential.model.sharing import Z_80

MOST_LOSERS = 3
LEAST_LOSS = 0.005
"""A store that loses less than this share of a site's sales is not named."""
_NOTHING = 1e-12
"""Keeps a division or a log defined where nobody lives within reach."""


@dataclass(frozen=True)
class SiteEffect:
    """What one opening or closing does, in a week's money. For a closing, all is what the store's opening would do."""

    gross: float
    """What the site sells."""
    net: float
    """What the chain gains."""
    residents: float
    """The people whom it draws; one who spends half there counts half."""
    taken: dict[str, float]
    """What it takes from the stores of ours that lose most, by their names, the greatest first."""
    net_share_interval: np.ndarray
    """The two ends of the 80% interval of net over gross."""

    def net_interval(self, low: float, high: float) -> tuple[float, float]:
        """The 80% interval of the net figure. `low` and `high` are the gross figure's, as its multiples.

        The errors of the gross figure and of the net share add up as variances of logs, on each side apart.
        """
        low = min(low, 1)
        high = max(high, 1)
        gross_errors = np.log([low, high])

        net_share = max(self.net / self.gross, _NOTHING) if self.gross else 1.0
        share_ends = np.maximum(self.net_share_interval, _NOTHING)
        share_errors = np.log(share_ends / net_share)

        below, above = np.hypot(gross_errors, share_errors)
        least = self.net * np.exp(-below)
        most = self.net * np.exp(above)
        return least, min(most, self.gross * high)  # The chain cannot gain more than the site sells.


class _SiteReach(NamedTuple):
    """One site, and the homes within its reach."""

    xyz: np.ndarray
    homes: np.ndarray
    """Their positions in the network."""
    pull: np.ndarray
    """The site's, on each of them."""


class Scenario:
    """The network as it changes, for one item."""

    def __init__(self, network: StoreNetwork, sales: np.ndarray) -> None:
        """`sales` are each store's of the item in a week; 0 where it has none to lose."""
        self.network = network
        self.shared = network.sharing.shared
        sells = sales > 0

        # By home: the pull of everything, and that of our stores that sell the item.
        self.total_pull = network.total_pull.copy()
        self.our_pull = sells.astype(float) @ network.pulls

        # By store that sells the item. Sites join these as they open.
        self.names = network.stores.store_id.to_numpy()[sells]
        self.xyz = network.store_xyz[sells]
        rates = network.attraction * sales / (network.drawn + _NOTHING)
        self.rates = rates[sells]
        """What each would sell for the spending that a store of attraction 1 draws in its place."""

        drawn_by_all = network.drawn[sells].sum()
        self.chain_rate = sales.sum() / (drawn_by_all + _NOTHING)
        """The item's sales for each unit of spending drawn, over all its stores."""

    def copy(self) -> "Scenario":
        """One that can change apart from this. Only the pulls are changed in place, so the rest is shared."""
        other = copy(self)
        other.total_pull = self.total_pull.copy()
        other.our_pull = self.our_pull.copy()
        return other

    def net_shares(self, site_xyz: np.ndarray) -> np.ndarray:
        """By site: the chain's gain if it opened next, as a share of what it would sell in today's network."""
        network = self.network
        site, home, pull = network.pairs(site_xyz)  # Until they are summed by site, arrays are by these pairs.

        def by_site(values: np.ndarray) -> np.ndarray:
            return np.bincount(site, weights=values, minlength=len(site_xyz))

        pulled_spending = network.spending[home] * pull
        drawn_today = by_site(pulled_spending / (network.total_pull[home] + pull))

        total_pull = self.total_pull[home]
        drawn_now = pulled_spending / (total_pull + pull)
        not_ours = 1 - self.our_pull[home] / total_pull
        gained = by_site(drawn_now * not_ours)

        # As far as stores do not share their customers, all that a site sells is a gain.
        of_unshared = 1 - self.shared
        of_shared = self.shared * gained / (drawn_today + _NOTHING)
        return np.where(drawn_today > 0, of_unshared + of_shared, 0.0)

    def open(self, name: str, xyz: np.ndarray, sales: float) -> SiteEffect:
        """Add a site that would have those weekly `sales` in today's network."""
        network = self.network
        site = self._reach(xyz)
        share_today = site.pull / (network.total_pull[site.homes] + site.pull)
        drawn_today = network.spending[site.homes] @ share_today
        effect = self._effect(site, sales, drawn_today)

        # In a city without our stores, a site sells far less than it could draw. It leaves the rest to later sites.
        sales_at_chain_rate = self.chain_rate * drawn_today
        attraction = min(sales / (sales_at_chain_rate + _NOTHING), 1)
        self._add_pull(site.homes, attraction * site.pull)

        # From now on it can lose sales to other sites.
        self.names = np.append(self.names, name)
        self.xyz = np.vstack([self.xyz, xyz])
        self.rates = np.append(self.rates, sales / (drawn_today + _NOTHING))
        return replace(effect, residents=attraction * effect.residents)

    def close(self, store: int, sales: float) -> SiteEffect:
        """Take away the store at that position in the network, which has those weekly `sales` today."""
        network = self.network
        site = self._reach(network.store_xyz[store], network.attraction[store])
        self._add_pull(site.homes, -site.pull)

        stays = self.names != network.stores.store_id.iloc[store]
        self.names = self.names[stays]
        self.xyz = self.xyz[stays]
        self.rates = self.rates[stays]
        return self._effect(site, sales, network.drawn[store])

    def _reach(self, xyz: np.ndarray, attraction: float = 1.0) -> _SiteReach:
        _, homes, pull = self.network.pairs(xyz[None])
        return _SiteReach(xyz, homes, pull * attraction)

    def _add_pull(self, homes: np.ndarray, pull: np.ndarray) -> None:
        """Of a store of ours that sells the item; negative where it closes."""
        self.total_pull[homes] += pull
        self.our_pull[homes] += pull

    def _effect(self, site: _SiteReach, sales: float, drawn_today: float) -> SiteEffect:
        """Of opening, now, a site that has those `sales` for what it draws in today's network."""
        network = self.network

        # These four are by home within the site's reach.
        total_pull = self.total_pull[site.homes]
        our_share = self.our_pull[site.homes] / total_pull
        site_share = site.pull / (total_pull + site.pull)
        drawn = network.spending[site.homes] * site_share

        # Earlier changes move the site's own sales too, as far as stores share their customers.
        rate = sales / drawn_today if drawn_today > 0 else 0.0
        change_in_drawn = drawn.sum() - drawn_today
        gross = sales + self.shared * rate * change_in_drawn

        # What the site would sell to the customers whom our stores have now.
        overlap = rate * (drawn @ our_share)
        overlap_share = overlap / gross if gross else 0.0
        lost = self.shared * overlap
        taken = self._losers(
            site,
            taken_per_pull=drawn / total_pull,
            lost=lost,
            least=LEAST_LOSS * gross,
        )
        return SiteEffect(
            gross=gross,
            net=gross - lost,
            residents=network.residents[site.homes] @ site_share,
            taken=taken,
            net_share_interval=self._net_share_interval(overlap_share),
        )

    def _losers(self, site: _SiteReach, taken_per_pull: np.ndarray, lost: float, least: float) -> dict[str, float]:
        """Share out the sales that are `lost` by the customers whom each store loses, and by their worth to it.

        `taken_per_pull` is by home: the spending that the site takes from a store with a pull of 1. Only the few
        stores that lose most, and more than the `least`, are named.
        """
        decay = self.network.market.decay
        km_to_stores = cdist(site.xyz[None], self.xyz)[0]
        near = np.flatnonzero(km_to_stores <= 2 * decay.furthest_km)  # Only these can reach one of the site's homes.

        home_xyz = self.network.home_tree.data[site.homes]
        km = cdist(self.xyz[near], home_xyz)  # Near stores by homes.
        pulls = decay.pull(km) * (km <= decay.furthest_km)
        weights = pulls @ taken_per_pull * self.rates[near]
        losses = lost * weights / (weights.sum() + _NOTHING)

        names = self.names[near]
        greatest_first = np.argsort(-losses, kind="stable")
        losers = {}
        for store in greatest_first[:MOST_LOSERS]:
            if losses[store] > least:
                losers[names[store]] = float(losses[store])
        return losers

    def _net_share_interval(self, overlap_share: float) -> np.ndarray:
        """The worst and the best case of net over gross, where that share of a site's customers are ours now.

        The odds that a customer comes from our own stores fall in step with all pull that is not ours.
        """
        sharing = self.network.sharing
        margin = Z_80 * self.network.market.outside_error
        log_odds = logit(np.clip(overlap_share, 0, 1))
        overlap_shares = expit([log_odds + margin, log_odds - margin])
        shared = np.array([sharing.shared_high, sharing.shared_low])
        return 1 - shared * overlap_shares
