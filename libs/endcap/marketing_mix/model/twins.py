"""Two Metropolis moves for *twins*: channels that are bought so much alike that each could pass for the other.

Their posterior has a mode for each way of sharing the credit, and steps for one channel at a time seldom change modes.
One move swaps the two outright. The other draws one of them anew, and lets its twin make up the difference:

    twin's new return = twin's return + rate[present shape] * return - rate[new shape] * new return

A shape's `rate` is the coefficient of its lift, regressed on the twin's.
"""

import numpy as np

from endcap.marketing_mix.model.collapse import Collapsed, Likelihood
from endcap.marketing_mix.model.priors import shape_log_prior
from endcap.marketing_mix.model.regression import MixModel
from endcap.marketing_mix.model.returns import accepts, choose_shapes, log_prior

# In a swap, each channel has two candidate shapes.
_PRESENT = 0
_SWAPPED = 1


def random_twins(model: MixModel, rng: np.random.Generator) -> np.ndarray:
    """The two channels of one of the model's pairs."""
    pair_number = rng.integers(len(model.twins))
    return model.twins[pair_number]


def swap_twins(
    collapsed: Collapsed, shapes: np.ndarray, returns: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """The shapes and returns after a pair of twins has perhaps exchanged shapes and contributions."""
    model = collapsed.model
    pair = random_twins(model, rng)
    order = np.arange(model.channel_count)
    order[pair] = pair[::-1]
    swapped_shapes = shapes[order]
    contributions = returns * model.spend
    swapped_returns = contributions[order] / model.spend

    candidates = np.stack([shapes, swapped_shapes], axis=1)
    likelihood = collapsed.of_shapes(candidates).likelihood
    shape_priors = shape_log_prior(candidates, model.shape_prior).sum(axis=0)

    def log_density(values: np.ndarray, candidate: int) -> float:
        """The log posterior, where every channel has this candidate and its return of `values`."""
        columns = slice(candidate, None, 2)
        shift = likelihood.shift[columns]
        gram = likelihood.gram[columns, columns]
        log_likelihood = values @ (shift - gram @ values / 2)
        # The other channels' returns do not change, so their priors cancel.
        return_priors = sum(log_prior(model.prior[c], values[c]) for c in pair)
        return log_likelihood + shape_priors[candidate] + return_priors

    log_ratio = log_density(swapped_returns, _SWAPPED) - log_density(returns, _PRESENT)
    if accepts(log_ratio, rng):
        return swapped_shapes, swapped_returns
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

    The arrays are those of `choose_shapes`. The draw is exact but for the twin's prior, which a Metropolis step then
    accounts for.
    """
    gram = likelihood.gram
    candidate_count = log_weights.shape[1]
    own_columns = channel * candidate_count + np.arange(candidate_count)
    twin_column = chosen[twin]

    # What the other channels leave for the two.
    proposed = returns.copy()
    proposed[[channel, twin]] = 0
    unexplained = likelihood.shift - gram[:, chosen] @ proposed

    # How much of each candidate the twin can stand in for, and the likelihood of the part that it cannot.
    overlap = gram[own_columns, twin_column]
    twin_precision = max(gram[twin_column, twin_column], 1e-12)
    rates = overlap / twin_precision
    own_precision = gram[own_columns, own_columns] - rates * overlap
    own_shift = unexplained[own_columns] - rates * unexplained[twin_column]

    # The usual Gibbs step, as if this channel were the only one. It writes into `proposed` and `picked`.
    alone = slice(channel, channel + 1)
    picked = np.zeros(1, int)
    part_count = model.prior.shape[1]
    uniforms = rng.random(1)
    gumbels = rng.gumbel(size=(1, candidate_count, part_count))
    choose_shapes(
        gram=np.diag(own_precision.clip(0)),
        shift=own_shift,
        log_weights=log_weights[alone],
        prior=model.prior[alone],
        spend_share=model.spend_share[alone],
        returns=proposed[alone],
        chosen=picked,
        uniforms=uniforms,
        gumbels=gumbels,
    )

    # The twin makes up the difference, unless that breaks the limits on returns.
    present_candidate = chosen[channel] % candidate_count
    new_candidate = picked[0]
    given_up = rates[present_candidate] * returns[channel]
    taken = rates[new_candidate] * proposed[channel]
    proposed[twin] = returns[twin] + given_up - taken
    if proposed[twin] <= 0 or model.spend_share @ proposed >= 1:
        return

    prior_after = log_prior(model.prior[twin], proposed[twin])
    prior_before = log_prior(model.prior[twin], returns[twin])
    if accepts(prior_after - prior_before, rng):
        returns[:] = proposed
        chosen[channel] = own_columns[new_candidate]
