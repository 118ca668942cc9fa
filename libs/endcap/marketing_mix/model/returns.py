"""Drawing the channels' returns, given inner products from which the baseline has been integrated out.

The log likelihood of returns r is `r @ shift - r @ gram @ r / 2`. A return's prior is a mixture of normals, cut at 0
and held as rows of (log weight, mean, standard deviation). So a return can be integrated out in closed form too, and
a channel's shape is chosen with neither the baseline nor its own return holding it in place.
"""

import numpy as np

from endcap.marketing_mix.model.cut_normal import cut_normal, log_mass_up_to
from endcap.marketing_mix.model.priors import SD
from endcap.running.compiled import kernel


@kernel
def choose_shapes(
    gram: np.ndarray,
    shift: np.ndarray,
    log_weights: np.ndarray,
    prior: np.ndarray,
    spend_share: np.ndarray,
    returns: np.ndarray,
    chosen: np.ndarray,
    uniforms: np.ndarray,
    gumbels: np.ndarray,
) -> None:
    """Gibbs step: for each channel in turn, draw one of its candidate shapes and a return to go with it.

    gram, shift: the likelihood, with a column for each channel and candidate.
    log_weights: (channel, candidate), each shape's log prior less its log density under the proposal.
    prior: (channel, part, 3).
    spend_share: (channel). `spend_share @ returns`, the share of sales that media explain, stays below 1.
    returns: (channel), updated in place.
    chosen: (channel), its shape's column of `gram`, updated in place.
    uniforms, gumbels: random numbers, (channel) and (channel, candidate, part).

    To add a Gumbel number to each log chance and take the greatest is to draw by those chances.
    """
    channel_count, candidate_count = log_weights.shape
    part_count = prior.shape[1]
    for c in range(channel_count):
        # `most` is the return at which this channel and the others would explain all sales.
        returns[c] = 0.0
        share_of_others = (spend_share * returns).sum()
        most = (1 - share_of_others) / spend_share[c]

        best_score = -np.inf
        best_mean = 0.0
        best_sd = 1.0
        for candidate in range(candidate_count):
            column = c * candidate_count + candidate
            unexplained = shift[column]
            for other in range(channel_count):
                unexplained -= gram[column, chosen[other]] * returns[other]

            for part in range(part_count):
                # The return's posterior under this part of the prior.
                log_weight, prior_mean, prior_sd = prior[c, part]
                prior_variance = prior_sd**2
                precision = gram[column, column] + 1 / prior_variance
                sd = 1 / np.sqrt(precision)
                mean = (unexplained + prior_mean / prior_variance) * sd**2

                # The log chance of the candidate and the part, with the return integrated out.
                better_fit = (mean / sd) ** 2 - (prior_mean / prior_sd) ** 2
                evidence = np.log(sd / prior_sd) + better_fit / 2
                log_chance = log_weights[c, candidate] + log_weight + evidence
                score = log_chance + gumbels[c, candidate, part]
                if score <= best_score:  # The cut is costly, and can only lower it.
                    continue
                score += log_mass_up_to(most, mean, sd)
                if score > best_score:
                    best_score = score
                    best_mean = mean
                    best_sd = sd
                    chosen[c] = column
        returns[c] = cut_normal(best_mean, best_sd, most, uniforms[c])


@kernel
def log_prior(prior: np.ndarray, value: float) -> float:
    """The log density of one channel's return under its prior (part, 3), up to a constant."""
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
    spend_share: np.ndarray,
    returns: np.ndarray,
    normals: np.ndarray,
    exponentials: np.ndarray,
) -> None:
    """Metropolis steps that move credit between each two channels, along the ridge where the data cannot tell.

    Here `gram` and `shift` have one column per channel. `returns` is updated in place. The random numbers `normals`
    and `exponentials` are (channel, channel).
    """
    channel_count = len(returns)
    # The first part of each prior stands in for the whole. It only sets the direction and the length of a step.
    prior_precision = 1 / prior[:, 0, SD] ** 2
    for i in range(channel_count):
        for j in range(channel_count):
            if i == j:
                continue
            # Along the ridge, return j falls by `rate` for each unit that return i rises.
            overlap = gram[i, j]
            rate = overlap / (gram[j, j] + prior_precision[j])
            curvature = gram[i, i] - 2 * rate * overlap + rate**2 * gram[j, j]

            # A step is twice the posterior's standard deviation along the ridge.
            ridge_precision = curvature + prior_precision[i] + rate**2 * prior_precision[j]
            step = 2 * normals[i, j] / np.sqrt(ridge_precision)
            new_i = returns[i] + step
            new_j = returns[j] - rate * step

            # The log likelihood's slope along the ridge, and media's share of sales after the step.
            slope = shift[i] - rate * shift[j]
            media_share = step * (spend_share[i] - rate * spend_share[j])
            for c in range(channel_count):
                overlap_with_ridge = gram[i, c] - rate * gram[j, c]
                slope -= overlap_with_ridge * returns[c]
                media_share += spend_share[c] * returns[c]
            if new_i <= 0 or new_j <= 0 or media_share >= 1:
                continue

            # The change in the log likelihood and in both log priors. The last test is that of `accepts`.
            log_ratio = step * slope - step**2 * curvature / 2
            log_ratio += log_prior(prior[i], new_i) - log_prior(prior[i], returns[i])
            log_ratio += log_prior(prior[j], new_j) - log_prior(prior[j], returns[j])
            if log_ratio > -exponentials[i, j]:
                returns[i] = new_i
                returns[j] = new_j


def accepts(log_ratio: float, rng: np.random.Generator) -> bool:
    """Metropolis's rule: the logarithm of a uniform number is minus an exponential one."""
    return log_ratio > -rng.exponential()
