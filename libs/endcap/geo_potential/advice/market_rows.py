"""The market as the rows that a run publishes, and back again for scoring sites later."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from endcap.geo_potential.model.market import Decay, HuffModel
from endcap.geo_potential.model.network import StoreNetwork
from endcap.geo_potential.model.sharing import Sharing


def summary(network: StoreNetwork, catchments: pd.DataFrame) -> dict[str, Any]:
    """The row of `geo_market`, but for `market_weight`, which is known only once the range is mapped."""
    market = network.market
    travel_km = _mean_travel_km(catchments, market.decay)
    return {
        **asdict(network.sharing),
        **asdict(market.decay),
        "outside_pull": market.outside_pull,
        "outside_error": market.outside_error,
        "competitor_weight": market.competitor_weight,
        "income_elasticity": market.income_elasticity,
        "spending_per_resident": market.spending_per_resident,
        "travel_km": travel_km,
        "apart_km": _apart_km(network.sharing, travel_km),
    }


def _mean_travel_km(catchments: pd.DataFrame, decay: Decay) -> float:
    """Over the customers of all open stores. If there are none, the reach stands in."""
    with_customers = catchments[catchments.residents > 0]
    if with_customers.empty:
        return decay.reach_km
    return np.average(with_customers.travel_km, weights=with_customers.residents)


def _apart_km(sharing: Sharing, travel_km: float) -> float:
    """The least distance between a plan's sites: from one mean journey with full sharing to two with none.

    The less that sites are charged for each other's customers, the more their distance must keep them apart. Where the
    locations bear the market model out, the charge is enough.
    """
    if sharing.evidence == "locations":
        return 0.0
    journeys = 2 - sharing.shared
    return journeys * travel_km


def homes(network: StoreNetwork) -> pd.DataFrame:
    """The rows of `geo_homes`. Their numbers keep their order, which a table does not."""
    rows = network.market.homes
    return rows.assign(home=np.arange(len(rows)))


def network_of(summary: pd.Series, homes: pd.DataFrame, catchments: pd.DataFrame) -> StoreNetwork:
    """From the published rows of `geo_market`, `geo_homes` and `geo_catchments`."""
    decay = Decay(
        reach_km=summary.reach_km,
        tail=summary["tail"],  # As an attribute, it would be pandas' method.
    )
    market = HuffModel(
        decay=decay,
        homes=homes.sort_values("home", ignore_index=True),
        outside_pull=summary.outside_pull,
        outside_error=summary.outside_error,
        competitor_weight=summary.competitor_weight,
        income_elasticity=summary.income_elasticity,
        spending_per_resident=summary.spending_per_resident,
    )
    sharing = Sharing(
        sharing=summary.sharing,
        evidence=summary.evidence,
        shared=summary.shared,
        shared_low=summary.shared_low,
        shared_high=summary.shared_high,
    )
    stores = catchments.sort_values("store_id", ignore_index=True)
    return StoreNetwork(market, sharing, stores)
