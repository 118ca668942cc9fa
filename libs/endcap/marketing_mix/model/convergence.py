"""R-hat and effective sample size of draws (chain, draw).

Rank-normalised and on split chains: Vehtari, Gelman, Simpson, Carpenter and Bürkner (2021), "Rank-normalization,
folding, and localization".
"""

import numpy as np
from scipy.special import ndtri


def r_hat(draws: np.ndarray) -> float:
    """The worse of the figures for location and for spread."""
    folded = np.abs(draws - np.median(draws))
    variances = _variances(_scores(draws)), _variances(_scores(folded))
    return max(float(np.sqrt(pooled / within)) for within, pooled in variances)


def effective_size(draws: np.ndarray) -> float:
    """The bulk effective sample size, with Geyer's initial monotone sequence."""
    scores = _scores(draws)
    length = scores.shape[1]
    within, pooled = _variances(scores)
    spectrum = np.abs(np.fft.rfft(scores - scores.mean(axis=1, keepdims=True), 2 * length)) ** 2
    covariance = np.fft.irfft(spectrum.mean(axis=0))[: length // 2 * 2] / length
    pairs = (1 - (within - covariance) / pooled).reshape(-1, 2).sum(axis=1)
    correlation_time = 2 * np.minimum.accumulate(pairs).clip(0).sum() - 1
    return float(scores.size / max(correlation_time, 1 / np.log10(scores.size)))


def _scores(draws: np.ndarray) -> np.ndarray:
    """Each chain cut in two, and each draw replaced by the normal score of its rank (Blom's offsets)."""
    halves = draws[:, : draws.shape[1] // 2 * 2].reshape(2 * len(draws), -1)
    ordered = np.sort(halves, axis=None)
    ranks = (np.searchsorted(ordered, halves, "left") + np.searchsorted(ordered, halves, "right") + 1) / 2
    return ndtri((ranks - 3 / 8) / (halves.size + 1 / 4))


def _variances(chains: np.ndarray) -> tuple[float, float]:
    """Within a chain, and with the chains' disagreement added."""
    within = max(chains.var(axis=1, ddof=1).mean(), 1e-12)
    return within, within * (1 - 1 / chains.shape[1]) + chains.mean(axis=1).var(ddof=1)
