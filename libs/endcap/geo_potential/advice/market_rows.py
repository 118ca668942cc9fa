"""The market as the rows that a run publishes, and back again for scoring sites later."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np
import pandas as pd

from endcap.geo_potential.model.market import Decay, HuffModel
from endcap.geo_potential.model.network import StoreNetwork
from endcap.geo_potential.model.sharing import Sharing

_FIGURES = ("outside_pull", "outside_error", "competitor_weight", "income_elasticity", "spending_per_resident")


def summary(network: StoreNetwork, catchments: pd.DataFrame) -> dict[str, Any]:
    """The row of geo_market, but for the market's weight in the potential."""
    market = network.market
    drawing = catchments[catchments.residents > 0]
    travel_km = market.decay.reach_km
    if len(drawing):
        travel_km = np.average(drawing.travel_km, weights=drawing.residents)

    # The less that sites are charged for each other's customers, the more their distance must keep them apart.
    apart_km = 0.0
    if network.sharing.evidence != "locations":
        apart_km = (2 - network.sharing.shared) * travel_km
    figures = {name: getattr(market, name) for name in _FIGURES}
    return asdict(network.sharing) | asdict(market.decay) | figures | {"travel_km": travel_km, "apart_km": apart_km}


def homes(network: StoreNetwork) -> pd.DataFrame:
    """The rows of `geo_homes`. Their numbers keep their order, which a table does not."""
    return network.market.homes.assign(home=np.arange(len(network.market.homes)))


def network_of(summary: pd.Series, homes: pd.DataFrame, catchments: pd.DataFrame) -> StoreNetwork:
    """From the published rows of `geo_market`, `geo_homes` and `geo_catchments`."""
    market = HuffModel(
        decay=Decay(summary.reach_km, summary["tail"]),
        homes=homes.sort_values("home", ignore_index=True),
        **{name: summary[name] for name in _FIGURES},
    )
    sharing = Sharing(**{field.name: summary[field.name] for field in fields(Sharing)})
    return StoreNetwork(market, sharing, catchments.sort_values("store_id", ignore_index=True))
