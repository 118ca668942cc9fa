"""Whom each store draws, and which stores share them: the rows of `geo_catchments` and `geo_overlaps`."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from endcap.geo_potential.model import earth
from endcap.geo_potential.model.network import StoreNetwork

MOST_NEIGHBOURS = 10
LEAST_OVERLAP = 0.01
"""A store's closest ties are listed: so many at most, and none under this share of its customers."""
_STORES_AT_ONCE = 1000
"""Bounds the pairs of stores that are held before the weak ties are dropped."""


def of_stores(network: StoreNetwork) -> pd.DataFrame:
    """The rows of `geo_catchments`."""
    catchments = _catchments(network, network.store_xyz, network.attraction, are_open=True)
    stores = network.stores.reset_index(drop=True)
    return stores.join(catchments)


def of_new_sites(network: StoreNetwork, site_xyz: np.ndarray) -> pd.DataFrame:
    """The same figures for a typical store at each site, as they would be if it alone opened."""
    attraction = np.ones(len(site_xyz))
    return _catchments(network, site_xyz, attraction, are_open=False)


def _catchments(network: StoreNetwork, site_xyz: np.ndarray, attraction: np.ndarray, *, are_open: bool) -> pd.DataFrame:
    """A row per site. If the sites `are_open`, their own pull is already part of the network's total."""
    market = network.market
    km = earth.distances(site_xyz, network.home_tree, market.decay.furthest_km)
    homes_per_site = np.diff(km.indptr)

    # These arrays have an entry for each pair of a site and a home within its reach.
    home = km.indices
    pull = market.decay.pull(km.data) * np.repeat(attraction, homes_per_site)
    rest_of_pull = network.total_pull[home]
    if are_open:
        rest_of_pull -= pull
    share = pull / (rest_of_pull + pull)
    residents = network.residents[home] * share
    spending = network.spending[home] * share
    competitor_pull = market.homes.competitor_pull.to_numpy()[home]
    our_pull = np.maximum(rest_of_pull - competitor_pull - market.outside_pull, 0)

    def total(values: np.ndarray) -> np.ndarray:
        """By site: the sum over its homes."""
        return earth.with_values(km, values).sum(axis=1)

    def mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """By site: the weighted mean over the homes that have a value, or NaN without any."""
        weighted_sum = total(weights * np.nan_to_num(values))
        weight = total(weights * np.isfinite(values))
        return weighted_sum / np.where(weight > 0, weight, np.nan)

    def share_going_to(their_pull: np.ndarray) -> np.ndarray:
        """By site: the share of the spending that it draws which would go to those others without it."""
        return np.nan_to_num(mean(their_pull / rest_of_pull, spending))

    incomes = market.homes.income.to_numpy(float)
    columns = {
        "residents": total(residents),
        "weekly_spending": total(spending),
        "income": mean(incomes[home], residents),
        "travel_km": mean(km.data, residents),
        "overlap": share_going_to(our_pull),
        "competitor_overlap": share_going_to(competitor_pull),
    }
    return pd.DataFrame(columns)


def overlaps(network: StoreNetwork) -> pd.DataFrame:
    """The rows of `geo_overlaps`."""
    ties = (
        _diversion_ratios(network)
        .sort_values(["store", "overlap", "neighbour"], ascending=[True, False, True])
        .groupby("store")
        .head(MOST_NEIGHBOURS)
    )
    store_ids = network.stores.store_id.to_numpy()
    offsets = network.store_xyz[ties.store] - network.store_xyz[ties.neighbour]
    return ties.assign(
        store_id=store_ids[ties.store],
        neighbour_id=store_ids[ties.neighbour],
        km=np.linalg.norm(offsets, axis=1),
    )


def _diversion_ratios(network: StoreNetwork) -> pd.DataFrame:
    """The `overlap` of a `store` and a `neighbour`, by their positions, unless it is slight.

    It is the share of the store's customers who would go to the neighbour if the store closed (Shapiro 1996).
    """
    pulls = network.pulls
    home = pulls.indices
    total_pull = network.total_pull[home]
    drawn = network.spending[home] * pulls.data / total_pull

    # Of what a store draws from a home, a neighbour gets its own pull over all pull that would be left.
    freed_per_pull = earth.with_values(pulls, drawn / (total_pull - pulls.data))
    pulls_by_home = csr_array(pulls.T)

    # One round even without stores, so that there is a frame with these columns.
    store_count = max(len(network.stores), 1)
    ties = []
    for start in range(0, store_count, _STORES_AT_ONCE):
        batch = slice(start, start + _STORES_AT_ONCE)
        moved = (freed_per_pull[batch] @ pulls_by_home).tocoo()  # Stores by neighbours, in money.
        store = start + moved.row
        pairs = pd.DataFrame(
            {
                "store": store,
                "neighbour": moved.col,
                "overlap": moved.data / network.drawn[store],
            }
        )
        is_other = pairs.store != pairs.neighbour
        is_close = pairs.overlap >= LEAST_OVERLAP
        ties.append(pairs[is_other & is_close])
    return pd.concat(ties)
