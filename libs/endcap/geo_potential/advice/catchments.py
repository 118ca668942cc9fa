"""Whom each store draws, and which stores share them."""

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from endcap.geo_potential.model import earth
from endcap.geo_potential.model.network import StoreNetwork

MOST_NEIGHBOURS = 10
LEAST_OVERLAP = 0.01
_STORES_AT_ONCE = 1000


def described(network: StoreNetwork, sites: np.ndarray, attraction: np.ndarray, *, are_open: bool) -> pd.DataFrame:
    """The catchment of each site: of open stores as they are, and of new ones as each would be if it opened alone."""
    homes = network.market.homes
    km = earth.distances(sites, network.homes, network.market.decay.furthest_km)
    home = km.indices  # This and the next arrays have an entry for each site and home within its reach.
    homes_per_site = np.diff(km.indptr)
    pull = network.market.decay.pull(km.data) * np.repeat(attraction, homes_per_site)
    others = network.total_pull[home] - pull * are_open  # An open store's own pull is part of the total.
    share = pull / (others + pull)
    residents = network.residents[home] * share
    spending = network.spending[home] * share

    def total(values: np.ndarray) -> np.ndarray:
        """By site: the sum over its homes."""
        return earth.with_values(km, values).sum(axis=1)

    def mean(values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """By site: the weighted mean over the homes that have a value, or NaN without any."""
        weight = total(weights * np.isfinite(values))
        return total(weights * np.nan_to_num(values)) / np.where(weight > 0, weight, np.nan)

    competitors = homes.competitor_pull.to_numpy()[home]
    ours = np.maximum(others - competitors - network.market.outside_pull, 0)
    columns = {
        "residents": total(residents),
        "weekly_spending": total(spending),
        "income": mean(homes.income.to_numpy(float)[home], residents),
        "travel_km": mean(km.data, residents),
        "overlap": np.nan_to_num(mean(ours / others, spending)),
        "competitor_overlap": np.nan_to_num(mean(competitors / others, spending)),
    }
    return pd.DataFrame(columns)


def of_stores(network: StoreNetwork) -> pd.DataFrame:
    """The rows of `geo_catchments`."""
    catchments = described(network, network.at, network.attraction, are_open=True)
    return network.stores.reset_index(drop=True).join(catchments)


def overlaps(network: StoreNetwork) -> pd.DataFrame:
    """Diversion ratios (Shapiro 1996): the share of a store's customers who would go to each other one if it closed."""
    pulls = network.pulls
    total = network.total_pull[pulls.indices]
    # Of what a store draws from a home, a neighbour gets its own pull over all pull that would be left.
    drawn = network.spending[pulls.indices] * pulls.data / total
    freed = earth.with_values(pulls, drawn / (total - pulls.data))
    by_home = csr_array(pulls.T)

    parts = []
    for start in range(0, max(len(network.at), 1), _STORES_AT_ONCE):
        moved = (freed[start : start + _STORES_AT_ONCE] @ by_home).tocoo()  # Stores by neighbours.
        store = start + moved.row
        overlap = moved.data / network.drawn[store]
        pairs = pd.DataFrame({"store": store, "neighbour": moved.col, "overlap": overlap})
        is_other = pairs.store != pairs.neighbour
        parts.append(pairs[is_other & (pairs.overlap >= LEAST_OVERLAP)])
    pairs = pd.concat(parts).sort_values(["store", "overlap", "neighbour"], ascending=[True, False, True])
    pairs = pairs.groupby("store").head(MOST_NEIGHBOURS)

    ids = network.stores.store_id.to_numpy()
    km = np.linalg.norm(network.at[pairs.store] - network.at[pairs.neighbour], axis=1)
    return pairs.assign(store_id=ids[pairs.store], neighbour_id=ids[pairs.neighbour], km=km)
