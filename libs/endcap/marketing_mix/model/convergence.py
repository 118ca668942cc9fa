"""Whether chains have converged: R-hat and the effective sample size of one quantity's draws (chain, draw).

    r_hat = sqrt(variance of all draws / variance within a chain)
    effective_size = number of draws / (1 + 2 * sum of the autocorrelations)

Both are rank-normalised and on split chains: Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021),
"Rank-normalization, folding, and localization".
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

_BLOM_OFFSET = 3 / 8
"""Blom's offset of a rank, with which normal scores come close to the normal's expected order statistics."""
_LEAST_VARIANCE = 1e-12
"""Keeps a chain that never moved from dividing by 0."""


class _Variances(NamedTuple):
    within: float
    """The mean variance inside a chain."""
    pooled: float
    """The same with the chains' disagreement added."""


def r_hat(draws: np.ndarray) -> float:
    """The worse of the figures for location and for spread. 1 is full agreement."""
    distances = np.abs(draws - np.median(draws))
    for_location = _plain_r_hat(_normal_scores(draws))
    for_spread = _plain_r_hat(_normal_scores(distances))
    return max(for_location, for_spread)


def effective_size(draws: np.ndarray) -> float:
    """How many independent draws these are worth in the bulk, by Geyer's initial monotone sequence."""
    scores = _normal_scores(draws)
    variances = _variances(scores)
    decline = variances.within - _autocovariance(scores)
    correlation = 1 - decline / variances.pooled

    # Sums of neighbouring lags are positive and fall. What departs from that is noise, and is cut off.
    pairs = correlation.reshape(-1, 2).sum(axis=1)
    falling = np.minimum.accumulate(pairs).clip(0)
    correlation_time = 2 * falling.sum() - 1
    least_time = 1 / np.log10(scores.size)  # Caps the size where draws alternate.
    return float(scores.size / max(correlation_time, least_time))


def _autocovariance(chains: np.ndarray) -> np.ndarray:
    """(lag): the mean over the chains, for an even number of lags."""
    length = chains.shape[1]
    centred = chains - chains.mean(axis=1, keepdims=True)
    # Padding to twice the length keeps the transform from wrapping round.
    transform = np.fft.rfft(centred, 2 * length)
    spectrum = np.abs(transform) ** 2
    lagged_products = np.fft.irfft(spectrum.mean(axis=0))
    even_length = length // 2 * 2
    return lagged_products[:even_length] / length


def _plain_r_hat(chains: np.ndarray) -> float:
    """Gelman and Rubin's ratio, of the values as they are."""
    variances = _variances(chains)
    return float(np.sqrt(variances.pooled / variances.within))


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    """(half chain, draw): each draw's rank as a normal quantile. Halves disagree where a chain is still on its way."""
    chain_count, length = draws.shape
    even_length = length // 2 * 2
    halves = draws[:, :even_length].reshape(2 * chain_count, -1)

    ordered = np.sort(halves, axis=None)
    smaller = np.searchsorted(ordered, halves, "left")
    not_larger = np.searchsorted(ordered, halves, "right")
    ranks = (smaller + not_larger + 1) / 2  # Ties share their mean rank.
    places = halves.size + 1 - 2 * _BLOM_OFFSET
    return ndtri((ranks - _BLOM_OFFSET) / places)


def _variances(chains: np.ndarray) -> _Variances:
    length = chains.shape[1]
    of_each_chain = chains.var(axis=1, ddof=1)
    within = max(of_each_chain.mean(), _LEAST_VARIANCE)
    between = chains.mean(axis=1).var(ddof=1)
    pooled = within * (1 - 1 / length) + between
    return _Variances(within, pooled)
