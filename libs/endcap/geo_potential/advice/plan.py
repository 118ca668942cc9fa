"""The plan: sites are picked one after another, each for what the chain gains once those before it are open.

A site's gain can only fall as others open. So an old figure is a bound, and only the sites whose bounds lead are worked
out again (lazy greedy selection; Minoux 1978).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from endcap.geo_potential.model import earth
from endcap.geo_potential.model.network import SITES_AT_ONCE, Scenario, SiteEffect, StoreNetwork
from endcap.geo_potential.tables import GEO_OPPORTUNITIES
from endcap.running.fitting import Group, Results

_FIRST_BATCH = 32
_BATCH_GROWTH = 4
"""So many bounds are made exact at first, and so many times more whenever that has not settled the best site."""


@dataclass(frozen=True)
class SitePlanner:
    """What a worker does with one item. No two sites of its plan stand within `apart_km`."""

    network: StoreNetwork
    count: int
    """The most sites in a plan."""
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
        gains = _GainBounds(scenario, at, mean_sales)

        picked: list[int] = []
        figures = []
        while len(picked) < self.count:
            site = gains.best()
            if not gains.bounds[site] > 0:
                break
            picked.append(site)
            change = scenario.open(f"site {len(picked)}", at[site], mean_sales[site])
            figures.append(_figures(change, cells.low.iloc[site], cells.high.iloc[site], mean_sales[site]))
            gains.opened(site, self.apart_km)

        rows = cells.iloc[picked].reset_index(drop=True)
        rows = rows.join(pd.DataFrame(figures))
        return rows.assign(rank=rows.index + 1)


class _GainBounds:
    """By cell: the most that the chain can gain by a site there, and whether that figure is exact."""

    def __init__(self, scenario: Scenario, at: np.ndarray, mean_sales: np.ndarray) -> None:
        self.scenario = scenario
        self.at = at
        self.mean_sales = mean_sales
        self.bounds = mean_sales.copy()  # No site gains more than it sells.
        self.is_exact = np.zeros(len(at), bool)

    def best(self) -> int:
        """The cell with the greatest gain. It is known once the leading bound is exact."""
        batch = _FIRST_BATCH
        while True:
            leader = int(self.bounds.argmax())
            if self.is_exact[leader]:
                return leader
            rivals = self._rivals(batch)
            self.bounds[rivals] = self.mean_sales[rivals] * self.scenario.net_shares(self.at[rivals])
            self.is_exact[rivals] = True
            batch = min(_BATCH_GROWTH * batch, SITES_AT_ONCE)

    def _rivals(self, most: int) -> np.ndarray:
        """Of the cells whose bounds could still beat the best exact gain, the `most` leading ones."""
        best_exact = self.bounds.max(where=self.is_exact, initial=0)
        rivals = np.flatnonzero(~self.is_exact & (self.bounds >= best_exact))
        if len(rivals) <= most:
            return rivals
        leading = np.argpartition(-self.bounds[rivals], most)[:most]
        return rivals[leading]

    def opened(self, site: int, apart_km: float) -> None:
        """Rule out the cells too near the site. The gains of those that share a home with it become mere bounds."""
        km = cdist(self.at[[site]], self.at)[0]
        self.bounds[km <= apart_km] = 0
        reach_km = self.scenario.network.market.decay.furthest_km
        self.is_exact &= km > 2 * reach_km
        self.is_exact |= self.bounds == 0


def _figures(change: SiteEffect, low: float, high: float, mean: float) -> dict[str, object]:
    """A site's columns of `geo_opportunities`. `low`, `high` and `mean` are the map's for its cell."""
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
