"""How people choose among stores (Huff 1964, with an outside option), learned from what the stores sell.

    pull of a store on a home = (1 + tail * km / reach) ^ (-1 / tail)
    what the store draws      = Σ over homes of spending * pull / (our stores' pulls + competitors' + the outside pull)
    spending of a home        = residents * spending per resident * (income / typical income) ^ elasticity

With a tail near 0 the pull falls exponentially, and with a long one as a power. Distances are as the crow flies. The
parameters are the posterior's mode under weak priors, with errors in log sales; `market_fit` finds it.

A home is a point that stands for the people around it. Pulls are multiples of that of a typical store next door.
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
    """Near the store, its pull falls by 1% with each hundredth of this distance."""
    tail: float
    """How much more slowly it falls far away."""

    @property
    def furthest_km(self) -> float:
        """Where the pull has become too faint to count. A home that is nearer is within reach."""
        base = FAINTEST_PULL**-self.tail  # The formula, solved for the distance.
        faint_km = self.reach_km / self.tail * (base - 1)
        return min(faint_km, FURTHEST_KM)

    def pull(self, km: np.ndarray) -> np.ndarray:
        """At each distance, also beyond the reach."""
        per_km = self.tail / self.reach_km
        exponent = -1 / self.tail
        log_base = np.log(1 + km * per_km)
        return np.exp(log_base * exponent)

    def pulls(self, km: csr_array) -> csr_array:
        """For each stored pair of a sparse array of distances."""
        return earth.with_values(km, self.pull(km.data))


class HuffParameters(NamedTuple):
    """The formula's unknowns, on scales on which any value is allowed, so that the fit needs no bounds."""

    log_reach: float
    """Of kilometres."""
    logit_tail: float
    """Of the tail as a share of `LONGEST_TAIL`."""
    log_outside_pull: float
    log_competitor_weight: float
    income_elasticity: float
    log_spending: float
    """Of what a resident with the typical income has to spend in a week."""

    @property
    def decay(self) -> Decay:
        return Decay(
            reach_km=float(np.exp(self.log_reach)),
            tail=float(LONGEST_TAIL * expit(self.logit_tail)),
        )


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
    """A competitor's pull, where a store of ours in its place has 1."""
    income_elasticity: float
    """The percent by which spending rises with 1% more income."""
    spending_per_resident: float
    """In money a week, as the mean over all residents."""


@dataclass(frozen=True)
class MarketData:
    """What a market is learned from."""

    homes: pd.DataFrame
    """lat, lon, residents and income."""
    competitors: pd.DataFrame
    """lat, lon and count."""
    store_xyz: np.ndarray
    """Stores by x, y and z."""
    log_sales: np.ndarray
    """By store, of a week. NaN for one that draws customers but is not learned from, such as one off the grid."""
    weights: np.ndarray
    """By store: how much its sales count in the fit, which is 1 if it traded for long."""
    presence: np.ndarray
    """Stores by stretches of the window: the share of each for which the store was there."""

    @property
    def has_sales(self) -> np.ndarray:
        """By store: whether the model is fitted to its sales."""
        return np.isfinite(self.log_sales)
