"""Drawing the channels' returns, given inner products from which the baseline has been integrated out.

The log likelihood of returns r is `r @ shift - r @ gram @ r / 2`. A return's prior is a mixture of normals, cut at 0
and held as rows of (log weight, mean, standard deviation). So a return can be integrated out in closed form too, and
a channel's shape is chosen with neither the baseline nor its own return holding it in place.
"""

import math

import numpy as np

from endcap.running.compiled import kernel


@kernel
def log_tail(x: float) -> float:
    """log P(Z > x) of a standard normal, also where that underflows."""
    if x < 30:  # Beyond, the asymptotic series of Mills's ratio takes over.
        return math.log(math.erfc(x / math.sqrt(2)) / 2)
    return -x * x / 2 - math.log(x * math.sqrt(2 * math.pi)) - 1 / (x * x)


@kernel
def log_mass(low: float, high: float) -> float:
    """log P(low < Z < high), computed in whichever tail keeps its digits."""
    if low + high < 0:
        low, high = -high, -low
    beyond = log_tail(low)
    return beyond + np.log(-math.expm1(log_tail(high) - beyond))


@kernel
def cut_normal(mean: float, sd: float, most: float, uniform: float) -> float:
    """The `uniform` quantile of a normal that is cut to (0, most), by bisection."""
    start = -mean / sd
    wanted = np.log(uniform) + log_mass(start, (most - mean) / sd)
    low = 0.0
    high = min(most, max(mean, 0.0) + 9 * sd)  # No double is near enough to 1 to lie further out.
    for _ in range(32):  # Each halves the interval, which leaves about ten digits.
        middle = (low + high) / 2
        if log_mass(start, (middle - mean) / sd) < wanted:
            low = middle
        else:
            high = middle
    return (low + high) / 2


@kernel
def choose_shapes(
    gram: np.ndarray,
    shift: np.ndarray,
    log_weights: np.ndarray,
    prior: np.ndarray,
    share: np.ndarray,
    returns: np.ndarray,
    chosen: np.ndarray,
    uniforms: np.ndarray,
    gumbels: np.ndarray,
) -> None:
    """Gibbs step: for each channel in turn, draw one of its candidate shapes and a return to go with it.

    gram, shift: the likelihood, with a column for each channel and candidate.
    log_weights: (channel, candidate), each shape's log prior less its log density under the proposal.
    prior: (channel, part, 3).
    uniforms, gumbels: random numbers, (channel) and (channel, candidate, part).

    `chosen` holds each channel's column of `gram`; it and `returns` are updated in place. `share @ returns`, the
    share of sales that media explain, stays below 1. The best log chance plus a Gumbel number is a draw by chance.
    """
    channels, candidates = log_weights.shape
    for c in range(channels):
        returns[c] = 0.0
        # The return at which this channel and the others would explain all sales.
        most = (1 - (share * returns).sum()) / share[c]
        best_score = -np.inf
        best_mean = 0.0
        best_sd = 1.0
        for k in range(candidates):
            column = c * candidates + k
            unexplained = shift[column]
            for other in range(channels):
                unexplained -= gram[column, chosen[other]] * returns[other]
            for part in range(prior.shape[1]):
                log_weight, prior_mean, prior_sd = prior[c, part]
                # The return's posterior under this part of the prior, and the evidence for the part.
                sd = 1 / np.sqrt(gram[column, column] + 1 / prior_sd**2)
                mean = (unexplained + prior_mean / prior_sd**2) * sd**2
                better_fit = (mean / sd) ** 2 - (prior_mean / prior_sd) ** 2
                evidence = np.log(sd / prior_sd) + better_fit / 2
                score = log_weights[c, k] + log_weight + evidence + gumbels[c, k, part]
                if score <= best_score:  # The cut can only lower it.
                    continue
                score += log_mass(-mean / sd, (most - mean) / sd)
                if score > best_score:
                    best_score = score
                    best_mean = mean
                    best_sd = sd
                    chosen[c] = column
        returns[c] = cut_normal(best_mean, best_sd, most, uniforms[c])


@kernel
def log_prior(prior: np.ndarray, value: float) -> float:
    """The log density of one channel's return, up to a constant."""
    total = -np.inf
    for part in range(len(prior)):
        log_weight, mean, sd = prior[part]
        distance = (value - mean) / sd
        log_density = log_weight - np.log(sd) - distance**2 / 2
        total = np.logaddexp(total, log_density)
    return total


@kernel
def trade_returns(
    gram: np.ndarray,
    shift: np.ndarray,
    prior: np.ndarray,
    share: np.ndarray,
    returns: np.ndarray,
    normals: np.ndarray,
    exponentials: np.ndarray,
) -> None:
    """Metropolis steps that move credit between each two channels, along the ridge where the data cannot tell.

    Here `gram` and `shift` have one column per channel. `returns` is updated in place. The random numbers `normals`
    and `exponentials` are (channel, channel).
    """
    prior_precision = 1 / prior[:, 0, 2] ** 2
    for i in range(len(returns)):
        for j in range(len(returns)):
            if i == j:
                continue
            # Along the ridge, return j falls by `rate` for each unit that return i rises.
            rate = gram[i, j] / (gram[j, j] + prior_precision[j])
            curvature = gram[i, i] - 2 * rate * gram[i, j] + rate**2 * gram[j, j]
            # A step is twice the posterior's standard deviation along the ridge.
            ridge_precision = curvature + prior_precision[i] + rate**2 * prior_precision[j]
            step = 2 * normals[i, j] / np.sqrt(ridge_precision)
            new_i = returns[i] + step
            new_j = returns[j] - rate * step

            # The log likelihood's slope along the ridge, and media's share of sales after the step.
            slope = shift[i] - rate * shift[j]
            media_share = step * (share[i] - rate * share[j])
            for c in range(len(returns)):
                slope -= (gram[i, c] - rate * gram[j, c]) * returns[c]
                media_share += share[c] * returns[c]
            if new_i <= 0 or new_j <= 0 or media_share >= 1:
                continue

            log_ratio = step * slope - step**2 * curvature / 2
            log_ratio += log_prior(prior[i], new_i) - log_prior(prior[i], returns[i])
            log_ratio += log_prior(prior[j], new_j) - log_prior(prior[j], returns[j])
            if log_ratio > -exponentials[i, j]:
                returns[i] = new_i
                returns[j] = new_j


def accepts(log_ratio: float, rng: np.random.Generator) -> bool:
    """Metropolis's rule: the logarithm of a uniform number is minus an exponential one."""
    return log_ratio > -rng.exponential()
