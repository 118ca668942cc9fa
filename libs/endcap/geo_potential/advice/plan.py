"""The plan: sites are picked one after another, each for what the chain gains once those before it are open.

A site's gain can only fall as others open. So an old figure is a bound, and only the sites whose bounds lead are worked
out again (lazy greedy selection; Minoux 1978).
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from endcap.geo_potential.model import earth
from endcap.geo_potential.model.network import SITES_AT_ONCE, StoreNetwork
from endcap.geo_potential.model.scenario import Scenario, SiteEffect
from endcap.geo_potential.tables import GEO_OPPORTUNITIES
from endcap.running.fitting import Group, Results

_FIRST_BATCH = 32
_BATCH_GROWTH = 4
"""So many bounds are made exact at first, and so many times more whenever that has not settled the best site."""


@dataclass(frozen=True)
class SitePlanner:
    """What a worker does with one item."""

    network: StoreNetwork
    most_sites: int
    """A plan is shorter only where no further site gains anything."""
    apart_km: float
    """No two sites of a plan stand within this distance."""

    def __call__(self, group: Group) -> Results:
        """From one item's vacant `cells`, and its `sales` by store."""
        by_store_id = group["sales"].set_index("store_id").weekly_sales.astype(float)
        sales = self.network.stores.store_id.map(by_store_id).fillna(0)
        rows = self.plan(group["cells"], sales.to_numpy())
        return {GEO_OPPORTUNITIES.name: rows}

    def plan(self, cells: pd.DataFrame, sales: np.ndarray) -> pd.DataFrame:
        """The cells that are picked, with their figures and their `rank`. Of cells that tie, the earlier wins.

        `cells` are rows of the item's map, and `sales` are its weekly ones in each of the network's stores.
        """
        scenario = Scenario(self.network, sales)
        xyz = earth.xyz_of(cells)
        mean_sales = cells.mean_weekly_sales.to_numpy()
        gains = _GainBounds(scenario, xyz, mean_sales)

        picked = []
        figures = []
        for rank in range(1, self.most_sites + 1):
            site = gains.best()
            if not gains.bounds[site] > 0:
                break
            mean = mean_sales[site]
            effect = scenario.open(f"site {rank}", xyz[site], mean)
            gains.opened(site, self.apart_km)

            low = cells.low.iloc[site] / mean
            high = cells.high.iloc[site] / mean
            picked.append(site)
            figures.append(_figures(effect, low, high))

        rows = cells.iloc[picked].reset_index(drop=True)
        rows = rows.join(pd.DataFrame(figures))
        return rows.assign(rank=rows.index + 1)


class _GainBounds:
    """By cell: the most that the chain can gain by a site there, and whether that figure is exact."""

    def __init__(self, scenario: Scenario, xyz: np.ndarray, mean_sales: np.ndarray) -> None:
        self.scenario = scenario
        self.xyz = xyz
        self.mean_sales = mean_sales
        self.bounds = mean_sales.copy()  # No site gains more than it sells.
        self.is_exact = np.zeros(len(xyz), bool)

    def best(self) -> int:
        """The position of the cell with the greatest gain. It is known once the leading bound is exact."""
        batch_size = _FIRST_BATCH
        while True:
            leader = int(self.bounds.argmax())
            if self.is_exact[leader]:
                return leader
            self._make_exact(self._contenders(batch_size))
            batch_size = min(_BATCH_GROWTH * batch_size, SITES_AT_ONCE)

    def _contenders(self, most: int) -> np.ndarray:
        """Of the cells whose bounds could still beat the best exact gain, the positions of the `most` leading ones."""
        best_exact = self.bounds.max(where=self.is_exact, initial=0)
        could_win = self.bounds >= best_exact
        contenders = np.flatnonzero(could_win & ~self.is_exact)
        if len(contenders) <= most:
            return contenders
        leading = np.argpartition(-self.bounds[contenders], most)[:most]
        return contenders[leading]

    def _make_exact(self, cells: np.ndarray) -> None:
        """Work out the gains of the cells at those positions. This is the costly step that the bounds spare."""
        net_shares = self.scenario.net_shares(self.xyz[cells])
        self.bounds[cells] = self.mean_sales[cells] * net_shares
        self.is_exact[cells] = True

    def opened(self, site: int, apart_km: float) -> None:
        """Rule out the cells too near the site. The gains of those that share a home with it become mere bounds."""
        km = cdist(self.xyz[[site]], self.xyz)[0]
        self.bounds[km <= apart_km] = 0

        furthest_km = self.scenario.network.market.decay.furthest_km
        shares_no_home = km > 2 * furthest_km
        self.is_exact &= shares_no_home
        self.is_exact |= self.bounds == 0  # A gain of nothing can fall no further.


def _figures(effect: SiteEffect, low: float, high: float) -> dict[str, object]:
    """A site's columns of `geo_opportunities`. `low` and `high` are the map's interval, as multiples of its mean."""
    net_low, net_high = effect.net_interval(low, high)
    return {
        "gross_weekly_sales": effect.gross,
        "net_weekly_sales": effect.net,
        "net_low": net_low,
        "net_high": net_high,
        "residents": effect.residents,
        "losing_stores": list(effect.taken),
        "losing_weekly_sales": [round(loss, 2) for loss in effect.taken.values()],
    }
