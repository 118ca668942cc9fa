"""How people choose among stores (Huff 1964, with an outside option), learned from what the stores sell.

    pull of a store on a home = (1 + tail * km / reach) ^ (-1 / tail)
    what the store draws      = Σ over homes of spending * pull / (our stores' pulls + competitors' + the outside pull)
    spending of a home        = residents * spending per resident * (income / typical income) ^ elasticity

With a tail near 0 the pull falls exponentially, and with a long one as a power. Distances are as the crow flies. The
parameters are the posterior's mode under weak priors, with errors in log sales.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from scipy.optimize import least_squares
from scipy.sparse import csr_array
from scipy.spatial import KDTree
from scipy.special import expit

from endcap.geo_potential.model import earth

FAINTEST_PULL = 1e-3
FURTHEST_KM = 100.0
HOMES_ACROSS = 15
"""Homes are merged until about so many lie between a store and the end of its reach. That bounds a store's cost."""
MOST_PAIRS = 20_000_000
LONGEST_TAIL = 0.5
"""Beyond this, more customers would come from ever further away."""
ROUNDS = 3
"""Each pairs stores and homes anew, for the reach found so far."""
LEAST_ERROR = 0.05
"""No model of a store's sales is better than this, in logs."""


@dataclass(frozen=True)
class Decay:
    reach_km: float
    tail: float

    @property
    def furthest_km(self) -> float:
        """Where the pull has become too faint to count."""
        return min(self.reach_km / self.tail * (FAINTEST_PULL**-self.tail - 1), FURTHEST_KM)

    def pull(self, km: np.ndarray) -> np.ndarray:
        return np.exp(np.log(1 + km * (self.tail / self.reach_km)) * (-1 / self.tail))

    def pulls(self, km: csr_array) -> csr_array:
        return earth.with_values(km, self.pull(km.data))


class Parameters(NamedTuple):
    """On the scales on which they are fitted."""

    log_reach: float
    logit_tail: float
    log_outside_pull: float
    log_competitor_weight: float
    income_elasticity: float
    log_spending: float

    @property
    def decay(self) -> Decay:
        return Decay(float(np.exp(self.log_reach)), float(LONGEST_TAIL * expit(self.logit_tail)))


PRIOR = Parameters(np.log(3.0), 0.0, np.log(0.3), 0.0, 0.5, 0.0)
"""People go a few kilometres, a lone store next door gets three quarters of their spending, and a rival is a peer."""
PRIOR_ERRORS = Parameters(1.5, 1.0, 1.5, 0.5, 0.35, 100.0)
ASSUMED_OUTSIDE_ERROR = 0.8
"""The doubt about all pull that is not ours, in logs, where it could not be learned."""


@dataclass(frozen=True)
class HuffModel:
    decay: Decay
    homes: pd.DataFrame
    """lat, lon, residents, income, weekly_spending and competitor_pull."""
    outside_pull: float
    outside_error: float
    competitor_weight: float
    income_elasticity: float
    spending_per_resident: float


@dataclass(frozen=True)
class Observations:
    """What a market is learned from."""

    homes: pd.DataFrame
    """lat, lon, residents and income."""
    competitors: pd.DataFrame
    """lat, lon and count."""
    stores: np.ndarray
    """Stores by x, y and z."""
    log_sales: np.ndarray
    """Of a week. NaN for a store that draws customers but teaches nothing, such as one off the grid."""
    weights: np.ndarray
    """1 for a store that traded for long."""
    presence: np.ndarray
    """Stores by stretches of the window: the share of each for which the store was there."""


class Layout:
    """The distances between stores and merged homes, as far as one decay reaches."""

    def __init__(self, observed: Observations, decay: Decay) -> None:
        within_km = decay.furthest_km
        side_km = within_km / HOMES_ACROSS
        while True:
            self.homes = earth.merged(observed.homes, "residents", side_km)
            competitors = earth.merged(observed.competitors, "count", side_km / 4)
            tree = KDTree(earth.positions(self.homes))
            outlets = np.vstack([observed.stores, earth.positions(competitors)])
            if tree.count_neighbors(KDTree(outlets), within_km) <= MOST_PAIRS:
                break
            side_km *= 1.4

        self.km = earth.distances(observed.stores, tree, within_km)  # Stores by homes.
        competitor_km = earth.distances(earth.positions(competitors), tree, within_km)
        counts = competitors["count"].to_numpy()

        log_income = np.log(self.homes.income.where(self.homes.income > 0))
        self.affluence = (log_income - log_income.median()).fillna(0).clip(-2, 2).to_numpy()

        # A store competes with those that were there in its own time. Stretches with the same stores count once.
        presence = observed.presence
        there = (presence >= 0.5) | (presence == presence.max(axis=1, keepdims=True))
        networks, repeats = np.unique(there, axis=1, return_counts=True)  # Stores by networks.
        self.time_shares = networks * repeats / (networks @ repeats)[:, None]

        @lru_cache(3)
        def pulls_by(decay: Decay) -> tuple[csr_array, np.ndarray, np.ndarray]:
            """Each store's pull on each home, ours in each network, and the competitors'."""
            pulls = decay.pulls(self.km)
            return pulls, pulls.T @ networks.astype(float), counts @ decay.pulls(competitor_km)

        self.pulls_by = pulls_by

    def spending(self, parameters: Parameters) -> np.ndarray:
        per_resident = np.exp(parameters.log_spending + parameters.income_elasticity * self.affluence)
        return self.homes.residents.to_numpy() * per_resident

    def competitor_pull(self, parameters: Parameters) -> np.ndarray:
        return np.exp(parameters.log_competitor_weight) * self.pulls_by(parameters.decay)[2]

    def elsewhere(self, parameters: Parameters) -> np.ndarray:
        return np.exp(parameters.log_outside_pull) + self.competitor_pull(parameters)

    def log_drawn(self, parameters: Parameters) -> np.ndarray:
        """By store. Each is given a little, in case that nobody lives within its reach."""
        pulls, ours, _ = self.pulls_by(parameters.decay)
        per_pull = self.spending(parameters)[:, None] / (ours + self.elsewhere(parameters)[:, None])
        drawn = np.sum((pulls @ per_pull) * self.time_shares, axis=1)
        return np.log(drawn + np.exp(parameters.log_spending))

    def log_drawn_alone(self, parameters: Parameters) -> np.ndarray:
        """The same if no other store, ours or not, took anything."""
        pulls = self.pulls_by(parameters.decay)[0]
        shares = earth.with_values(pulls, pulls.data / (pulls.data + np.exp(parameters.log_outside_pull)))
        return np.log(shares @ self.spending(parameters) + np.exp(parameters.log_spending))


@dataclass(frozen=True)
class HuffFit:
    layout: Layout
    parameters: Parameters
    outside_error: float
    log_drawn: np.ndarray
    """By store, as if its own sales had not been seen."""

    @classmethod
    def of(cls, observed: Observations) -> Self:
        taught = np.isfinite(observed.log_sales)
        y = observed.log_sales[taught]
        layout = Layout(observed, PRIOR.decay)
        parameters = _levelled(PRIOR, layout, observed)
        prior = np.array(parameters)

        def errors(values: np.ndarray) -> np.ndarray:
            return layout.log_drawn(Parameters(*values))[taught] - y

        def misfits(values: np.ndarray, precision: np.ndarray) -> np.ndarray:
            return np.concatenate([errors(values) * precision, (values - prior) / PRIOR_ERRORS])

        for number in range(1, ROUNDS + 1):
            start = np.array(parameters)
            precision = np.sqrt(observed.weights[taught]) / max(errors(start).std(), LEAST_ERROR)
            # The soft loss keeps a flagship from steering the fit.
            found = least_squares(misfits, start, args=(precision,), loss="soft_l1", f_scale=2, ftol=3e-3, max_nfev=12)
            before = parameters.decay
            parameters = Parameters(*found.x)
            if number < ROUNDS and abs(np.log(parameters.decay.furthest_km / before.furthest_km)) > 0.1:
                layout = Layout(observed, parameters.decay)

        # Laplace's approximation gives the parameters' covariance, and each store's hold on its own prediction.
        covariance = np.linalg.pinv(found.jac.T @ found.jac)
        slopes = found.jac[: len(y)]
        leverage = np.minimum(np.sum(slopes @ covariance * slopes, axis=1), 0.8)
        log_drawn = layout.log_drawn(parameters)
        log_drawn[taught] += errors(found.x) * leverage / (1 - leverage)

        rivals = np.average(
            layout.competitor_pull(parameters) / layout.elsewhere(parameters), 0, layout.homes.residents
        )
        of_elsewhere = np.array(list(Parameters(0, 0, 1 - float(rivals), float(rivals), 0, 0)))
        return cls(layout, parameters, float(np.sqrt(of_elsewhere @ covariance @ of_elsewhere)), log_drawn)

    def assumed(self, observed: Observations) -> "HuffFit":
        """For sales that do not follow the model: the prior, with a reach halfway to the one that they suggest."""
        guess = PRIOR._replace(log_reach=(self.parameters.log_reach + PRIOR.log_reach) / 2)
        layout = Layout(observed, guess.decay)
        parameters = _levelled(guess, layout, observed)
        return HuffFit(layout, parameters, ASSUMED_OUTSIDE_ERROR, np.full(len(self.log_drawn), np.nan))

    def market(self) -> HuffModel:
        parameters = self.parameters
        spending = self.layout.spending(parameters)
        homes = self.layout.homes.assign(
            weekly_spending=spending, competitor_pull=self.layout.competitor_pull(parameters)
        )
        return HuffModel(
            decay=parameters.decay,
            homes=homes,
            outside_pull=float(np.exp(parameters.log_outside_pull)),
            outside_error=self.outside_error,
            competitor_weight=float(np.exp(parameters.log_competitor_weight)),
            income_elasticity=float(parameters.income_elasticity),
            spending_per_resident=float(spending.sum() / homes.residents.sum()),
        )


def _levelled(parameters: Parameters, layout: Layout, observed: Observations) -> Parameters:
    """With the spending at which the stores together draw what they sell."""
    taught = np.isfinite(observed.log_sales)
    sales = np.exp(observed.log_sales[taught])
    drawn = np.exp(layout.log_drawn(parameters)[taught])
    shortfall = np.log(observed.weights[taught] @ sales / (observed.weights[taught] @ drawn))
    return parameters._replace(log_spending=parameters.log_spending + shortfall)
