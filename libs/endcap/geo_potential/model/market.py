"""How people choose among stores (Huff 1964, with an outside option), learned from what the stores sell.

    pull of a store on a home = (1 + tail * km / reach) ^ (-1 / tail)
    what the store draws      = Σ over homes of spending * pull / (our stores' pulls + competitors' + the outside pull)
    spending of a home        = residents * spending per resident * (income / typical income) ^ elasticity

With a tail near 0 the pull falls exponentially, and with a long one as a power. Distances are as the crow flies. The
parameters are the posterior's mode under weak priors, with errors in log sales; `market_fit` finds it.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.sparse import csr_array
from scipy.special import expit

from endcap.geo_potential.model import earth

FAINTEST_PULL = 1e-3
FURTHEST_KM = 100.0
"""A store draws nobody from where its pull is fainter, or from further away."""
LONGEST_TAIL = 0.5
"""Beyond this, more customers would come from ever further away."""


@dataclass(frozen=True)
class Decay:
    """How a store's pull falls with the distance: the first line of the formula."""

    reach_km: float
    tail: float

    @property
    def furthest_km(self) -> float:
        """Where the pull has become too faint to count."""
        faint_km = self.reach_km / self.tail * (FAINTEST_PULL**-self.tail - 1)
        return min(faint_km, FURTHEST_KM)

    def pull(self, km: np.ndarray) -> np.ndarray:
        log_base = np.log(1 + km * (self.tail / self.reach_km))
        return np.exp(log_base * (-1 / self.tail))

    def pulls(self, km: csr_array) -> csr_array:
        """For each stored pair of a sparse array of distances."""
        return earth.with_values(km, self.pull(km.data))


class HuffParameters(NamedTuple):
    """On the scales on which they are fitted."""

    log_reach: float
    logit_tail: float
    log_outside_pull: float
    log_competitor_weight: float
    income_elasticity: float
    log_spending: float

    @property
    def decay(self) -> Decay:
        reach_km = np.exp(self.log_reach)
        tail = LONGEST_TAIL * expit(self.logit_tail)
        return Decay(float(reach_km), float(tail))


@dataclass(frozen=True)
class HuffModel:
    """A fitted market, as a run publishes it."""

    decay: Decay
    homes: pd.DataFrame
    """lat, lon, residents, income, weekly_spending and competitor_pull."""
    outside_pull: float
    """The pull of not spending at any store, ours or a listed competitor's."""
    outside_error: float
    """The standard error, in logs, of all pull that is not ours."""
    competitor_weight: float
    income_elasticity: float
    spending_per_resident: float


@dataclass(frozen=True)
class MarketData:
    """What a market is learned from."""

    homes: pd.DataFrame
    """lat, lon, residents and income."""
    competitors: pd.DataFrame
    """lat, lon and count."""
    stores: np.ndarray
    """Stores by x, y and z."""
    log_sales: np.ndarray
    """Of a week. NaN for a store that draws customers but is not learned from, such as one off the grid."""
    weights: np.ndarray
    """1 for a store that traded for long."""
    presence: np.ndarray
    """Stores by stretches of the window: the share of each for which the store was there."""

    @property
    def has_sales(self) -> np.ndarray:
        """By store: whether the model is fitted to its sales."""
        return np.isfinite(self.log_sales)
