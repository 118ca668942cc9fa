"""Whether stores really take customers from each other, and how much of what the market model says they take.

    sales that a store loses to a new one = shared * what the market model has it lose

Two things can show it. The stores' locations can prove sharing but never disprove it, since chains crowd their stores
where trade is good for reasons that no table shows (`location_evidence`). Openings and closings can do both, and
measure `shared` (`opening_evidence`).
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from endcap.geo_potential.model import location_evidence, opening_evidence
from endcap.geo_potential.model.market import MarketData
from endcap.geo_potential.model.market_fit import HuffFit
from endcap.geo_potential.model.trading import Trading

LEAST_LOG_RATIO = 3.0
"""The log of the likelihood ratio from which the locations show sharing: twenty to one."""
PRIOR_SHARED = 1.0
PRIOR_ERROR = 0.5
"""Until sales say otherwise, stores take from each other all that the market model says."""
NEGLIGIBLE = 0.3
"""Sharing that is surely under this counts as none."""
Z_80 = 1.2816
Z_95 = 1.96
"""The standard errors from the middle to the end of an 80% interval, and of a 95% one."""


@dataclass(frozen=True)
class Sharing:
    """The verdict, in the columns of `geo_market`."""

    sharing: Literal["shown", "none", "unknown"]
    evidence: Literal["locations", "openings"] | None
    shared: float
    """The part of the market model's overlap that stores really lose. The next two are its 80% interval."""
    shared_low: float
    shared_high: float


SHOWN_BY_LOCATIONS = Sharing(
    sharing="shown",
    evidence="locations",
    shared=1.0,
    shared_low=1.0,
    shared_high=1.0,
)


def learn(observed: MarketData, trading: Trading) -> tuple[HuffFit, Sharing]:
    """The market, and how far to believe what it says that stores take from each other."""
    fit = HuffFit.of(observed)
    log_ratio = location_evidence.log_likelihood_ratio(fit, observed)
    if log_ratio > LEAST_LOG_RATIO:
        return fit, SHOWN_BY_LOCATIONS
    if log_ratio <= 0:  # The regression does better, so the fitted parameters mean little.
        fit = fit.assumed(observed)

    measured, standard_error = opening_evidence.shared(fit, observed, trading)
    return fit, _verdict(measured, standard_error)


def _verdict(measured: float, standard_error: float) -> Sharing:
    """From what the openings measure. The verdict rests on that alone; the figures also on the prior."""
    shared, low, high = _with_prior(measured, standard_error)
    margin = Z_95 * standard_error
    if measured + margin < NEGLIGIBLE:
        return Sharing("none", "openings", shared, low, high)
    if measured - margin > 0:
        return Sharing("shown", "openings", shared, low, high)
    return Sharing(
        sharing="unknown",
        evidence=None,
        shared=shared,
        shared_low=0.0,  # Nothing rules out that the stores share nobody.
        shared_high=high,
    )


def _with_prior(measured: float, standard_error: float) -> list[float]:
    """The normal posterior of `shared`: its mean and the ends of its 80% interval, each between 0 and 1."""
    variance = standard_error**2
    prior_variance = PRIOR_ERROR**2
    precision = 1 / variance + 1 / prior_variance
    weighted_sum = measured / variance + PRIOR_SHARED / prior_variance
    mean = weighted_sum / precision
    margin = Z_80 / np.sqrt(precision)
    figures = [mean, mean - margin, mean + margin]
    return np.clip(figures, 0, 1).tolist()
