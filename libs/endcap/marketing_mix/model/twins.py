"""Two Metropolis moves for *twins*: channels that are bought so much alike that each could pass for the other.

Their posterior has a mode for each way of sharing the credit, and steps for one channel at a time seldom change modes.
"""

import numpy as np

from endcap.marketing_mix.model.collapse import Collapsed, Likelihood
from endcap.marketing_mix.model.priors import shape_log_prior
from endcap.marketing_mix.model.regression import MixModel
from endcap.marketing_mix.model.returns import accepts, choose_shapes, log_prior


def swap_twins(
    collapsed: Collapsed, shapes: np.ndarray, returns: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The shapes and returns after a pair of twins has perhaps exchanged shapes and contributions."""
    model = collapsed.model
    pair = model.twins[rng.integers(len(model.twins))]
    order = np.arange(model.channel_count)
    order[pair] = pair[::-1]
    swapped_returns = (returns * model.spend)[order] / model.spend

    # Each channel has two candidates: 0 is its present shape, and 1 is that after the swap.
    both_shapes = np.stack([shapes, shapes[order]], axis=1)
    gram, shift, _ = collapsed.of_shapes(both_shapes).likelihood
    shape_priors = shape_log_prior(both_shapes, model.shape_prior).sum(axis=0)

    def log_density(values: np.ndarray, candidate: int) -> float:
        columns = slice(candidate, None, 2)
        log_likelihood = values @ (shift[columns] - gram[columns, columns] @ values / 2)
        return_priors = sum(log_prior(model.prior[c], values[c]) for c in pair)  # The others' returns do not change.
        return log_likelihood + shape_priors[candidate] + return_priors

    if accepts(log_density(swapped_returns, 1) - log_density(returns, 0), rng):
        return shapes[order], swapped_returns
    return shapes, returns


def draw_beside_twin(
    model: MixModel,
    channel: int,
    twin: int,
    likelihood: Likelihood,
    log_weights: np.ndarray,
    returns: np.ndarray,
    chosen: np.ndarray,
    rng: np.random.Generator,
) -> None:
    """Draw a channel anew while its twin's return makes up the difference. `returns` and `chosen` change in place.

    The draw is exact but for the twin's prior, which a Metropolis step then accounts for.
    """
    gram, shift, _ = likelihood
    candidates = log_weights.shape[1]
    own_columns = channel * candidates + np.arange(candidates)
    twin_column = chosen[twin]
    share = model.spend / model.total_sales

    # What the other channels leave for the two.
    proposed = returns.copy()
    proposed[[channel, twin]] = 0
    unexplained = shift - gram[:, chosen] @ proposed

    # How much of each candidate the twin can stand in for, and the likelihood of the part that it cannot.
    overlap = gram[own_columns, twin_column]
    rates = overlap / max(gram[twin_column, twin_column], 1e-12)
    own_precision = gram[own_columns, own_columns] - rates * overlap
    own_gram = np.diag(own_precision.clip(0))
    own_shift = unexplained[own_columns] - rates * unexplained[twin_column]

    # The usual Gibbs step, as if this channel were the only one. It writes the return into `proposed`.
    alone = slice(channel, channel + 1)
    picked = np.zeros(1, int)
    uniforms = rng.random(1)
    gumbels = rng.gumbel(size=(1, candidates, model.prior.shape[1]))
    prior = model.prior[alone]
    choose_shapes(
        own_gram, own_shift, log_weights[alone], prior, share[alone], proposed[alone], picked, uniforms, gumbels
    )

    present_candidate = chosen[channel] % candidates
    given_up = rates[present_candidate] * returns[channel]
    taken = rates[picked[0]] * proposed[channel]
    proposed[twin] = returns[twin] + given_up - taken
    if proposed[twin] <= 0 or share @ proposed >= 1:
        return
    twin_prior = model.prior[twin]
    log_ratio = log_prior(twin_prior, proposed[twin]) - log_prior(twin_prior, returns[twin])
    if accepts(log_ratio, rng):
        returns[:] = proposed
        chosen[channel] = own_columns[picked[0]]
