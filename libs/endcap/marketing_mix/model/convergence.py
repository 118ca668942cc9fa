"""R-hat and effective sample size of draws (chain, draw).

Rank-normalised and on split chains: Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), "Rank-normalization,
folding, and localization".
"""

import numpy as np
from scipy.special import ndtri


def r_hat(draws: np.ndarray) -> float:
    """The worse of the figures for location and for spread."""
    folded = np.abs(draws - np.median(draws))
    return max(_plain_r_hat(_scores(draws)), _plain_r_hat(_scores(folded)))


def effective_size(draws: np.ndarray) -> float:
    """The bulk effective sample size, with Geyer's initial monotone sequence."""
    scores = _scores(draws)
    length = scores.shape[1]
    within, pooled = _variances(scores)

    # The chains' mean autocovariance by lag. Padding to twice the length keeps the transform from wrapping round.
    centred = scores - scores.mean(axis=1, keepdims=True)
    spectrum = np.abs(np.fft.rfft(centred, 2 * length)) ** 2
    even_length = length // 2 * 2
    covariance = np.fft.irfft(spectrum.mean(axis=0))[:even_length] / length
    correlation = 1 - (within - covariance) / pooled

    # Sums of neighbouring lags are positive and fall. What departs from that is noise, and is cut off.
    pairs = correlation.reshape(-1, 2).sum(axis=1)
    falling = np.minimum.accumulate(pairs).clip(0)
    correlation_time = 2 * falling.sum() - 1
    least_time = 1 / np.log10(scores.size)  # Caps the size where draws alternate.
    return float(scores.size / max(correlation_time, least_time))


def _plain_r_hat(chains: np.ndarray) -> float:
    within, pooled = _variances(chains)
    return float(np.sqrt(pooled / within))


def _scores(draws: np.ndarray) -> np.ndarray:
    """Each chain cut in two, and each draw replaced by the normal score of its rank (Blom's offsets)."""
    even_length = draws.shape[1] // 2 * 2
    halves = draws[:, :even_length].reshape(2 * len(draws), -1)
    ordered = np.sort(halves, axis=None)
    smaller = np.searchsorted(ordered, halves, "left")
    not_larger = np.searchsorted(ordered, halves, "right")
    ranks = (smaller + not_larger + 1) / 2  # Ties share their mean rank.
    return ndtri((ranks - 3 / 8) / (halves.size + 1 / 4))


def _variances(chains: np.ndarray) -> tuple[float, float]:
    """Within a chain, and with the chains' disagreement added."""
    within = max(chains.var(axis=1, ddof=1).mean(), 1e-12)
    between = chains.mean(axis=1).var(ddof=1)
    length = chains.shape[1]
    return within, within * (1 - 1 / length) + between
