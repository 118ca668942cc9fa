"""The plan: sites are picked one after another, each for what the chain gains once those before it are open.

A site's gain can only fall as others open. So an old figure is a bound, and only the sites whose bounds lead are worked
out again (lazy greedy selection; Minoux 1978).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from endcap.geo_potential.model import earth
from endcap.geo_potential.model.network import SITES_AT_ONCE, Change, Scenario, StoreNetwork
from endcap.geo_potential.tables import GEO_OPPORTUNITIES
from endcap.running.fitting import Group, Results

_FIRST_BATCH = 32


@dataclass(frozen=True)
class Planning:
    network: StoreNetwork
    count: int
    apart_km: float

    def __call__(self, group: Group) -> Results:
        """From one item's vacant `cells`, and its `sales` by store."""
        sold = group["sales"].set_index("store_id").weekly_sales.astype(float)
        sales = self.network.stores.store_id.map(sold).fillna(0).to_numpy()
        return {GEO_OPPORTUNITIES.name: self.plan(group["cells"], sales)}

    def plan(self, cells: pd.DataFrame, sales: np.ndarray) -> pd.DataFrame:
        """The cells that are picked, with their figures. Of cells that tie, the earlier wins."""
        scenario = Scenario(self.network, sales)
        at = earth.positions(cells)
        mean_sales = cells.mean_weekly_sales.to_numpy()
        bounds = mean_sales.copy()
        is_exact = np.zeros(len(cells), bool)

        def best() -> int:
            batch = _FIRST_BATCH
            while not is_exact[leader := int(bounds.argmax())]:
                rivals = np.flatnonzero(~is_exact & (bounds >= bounds.max(where=is_exact, initial=0)))
                if len(rivals) > batch:
                    rivals = rivals[np.argpartition(-bounds[rivals], batch)[:batch]]
                bounds[rivals] = mean_sales[rivals] * scenario.net_shares(at[rivals])
                is_exact[rivals] = True
                batch = min(4 * batch, SITES_AT_ONCE)
            return leader

        picked: list[int] = []
        figures = []
        while len(picked) < self.count and bounds[site := best()] > 0:
            picked.append(site)
            change = scenario.open(f"site {len(picked)}", at[site], mean_sales[site])
            figures.append(_figures(change, cells.low.iloc[site], cells.high.iloc[site], mean_sales[site]))

            km = cdist(at[[site]], at)[0]
            bounds[km <= self.apart_km] = 0
            is_exact &= km > 2 * self.network.market.decay.furthest_km
            is_exact |= bounds == 0
        return (
            cells.iloc[picked]
            .reset_index(drop=True)
            .join(pd.DataFrame(figures))
            .assign(rank=lambda rows: rows.index + 1)
        )


def _figures(change: Change, low: float, high: float, mean: float) -> dict[str, object]:
    net_low, net_high = change.net_interval(low / mean, high / mean)
    return {
        "gross_weekly_sales": change.gross,
        "net_weekly_sales": change.net,
        "net_low": net_low,
        "net_high": net_high,
        "residents": change.residents,
        "losing_stores": list(change.taken),
        "losing_weekly_sales": [round(loss, 2) for loss in change.taken.values()],
    }
