"""From the chain's stores to its market: which stores take part, the fit, and today's network.

`stores` is the frame of `prepare.stores.located`, with a row for each store that is listed or has sales.
"""

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

from endcap.geo_potential.model import earth, sharing
from endcap.geo_potential.model.market import MarketData
from endcap.geo_potential.model.network import StoreNetwork
from endcap.geo_potential.model.surroundings import CATCHMENT_KM
from endcap.geo_potential.model.trading import Trading

SETTLED_WEEKS = 13
"""A store that has traded for less than this, where others have traded longer, counts less in the market model."""


def learn_market(
    homes: pd.DataFrame,
    competitors: pd.DataFrame,
    stores: pd.DataFrame,
    trading: Trading,
) -> tuple[StoreNetwork, pd.Series]:
    """Today's network, and the spending that each store draws in a week, on the index of `stores`.

    What is drawn is NaN where the market model does not fit the sales.
    """
    sellers = _in_market(stores, homes)
    trading = trading.of_stores(sellers.store_id)
    sales_to_learn = sellers.weekly_sales.where(sellers.is_used)
    settled_weeks = min(SETTLED_WEEKS, sellers.weeks.median())
    observed = MarketData(
        homes=homes,
        competitors=competitors,
        store_xyz=earth.xyz_of(sellers),
        log_sales=np.log(sales_to_learn.to_numpy()),
        weights=np.minimum(sellers.weeks.to_numpy() / settled_weeks, 1),
        presence=trading.presence,
    )
    fit, verdict = sharing.learn(observed, trading)

    open_stores = sellers.loc[sellers.is_open, ["store_id", "lat", "lon", "weekly_sales"]]
    network = StoreNetwork(
        market=fit.market(),
        sharing=verdict,
        stores=open_stores.assign(attraction=1.0),
    )
    fits_the_sales = np.isfinite(fit.log_drawn).any()
    if fits_the_sales:
        network = network.calibrated(observed.log_sales[sellers.is_open])
    drawn = pd.Series(np.exp(fit.log_drawn), sellers.index)
    return network, drawn


def _in_market(stores: pd.DataFrame, homes: pd.DataFrame) -> pd.DataFrame:
    """The stores that draw on the homes, also from just off the grid. Their sales include the lost ones."""
    has_coordinates = stores.cell.notna()
    sellers = stores[has_coordinates & stores.weekly_sales.notna()]

    home_tree = KDTree(earth.xyz_of(homes))
    km_to_a_home, _ = home_tree.query(earth.xyz_of(sellers))
    is_near = km_to_a_home <= CATCHMENT_KM
    sellers = sellers[sellers.is_used | is_near]
    return sellers.assign(weekly_sales=sellers.weekly_sales + sellers.weekly_lost_sales)
