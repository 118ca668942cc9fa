"""Several chains, warmed up together and run on until they agree."""

from dataclasses import dataclass

import numpy as np

from endcap.marketing_mix.chain import Chain, Draws
from endcap.marketing_mix.convergence import effective_size, r_hat
from endcap.marketing_mix.model import Model
from endcap.marketing_mix.proposal import Proposal

WARM_UP = ((40, 0.4), (30, 0.6), (50, 0.8))
"""Each window's sweeps, and the share of leaps in the proposal that is fitted after it."""
FIRST_DRAWS = 400
KEPT_DRAWS = 400
"""Draws that predictions are made from. Returns and diagnostics use all."""


@dataclass(frozen=True)
class Effort:
    chains: int = 4
    least_ess: float = 400
    most_r_hat: float = 1.01
    most_draws: int = 4000


@dataclass(frozen=True)
class Posterior:
    returns: np.ndarray
    """(draw, channel), from all chains."""
    draws: Draws
    """An evenly thinned sample of all parameters."""
    ess: np.ndarray
    r_hat: np.ndarray
    converged: bool
    proposal: Proposal


def sample(model: Model, effort: Effort, rng: np.random.Generator) -> Posterior:
    chains = [Chain(model, own) for own in rng.spawn(effort.chains)]
    proposal = Proposal.from_prior(len(model.spend), model.response.size)
    for sweeps, leap_share in WARM_UP:
        shapes = [chain.run(sweeps, proposal).shapes[sweeps // 3 :] for chain in chains]
        proposal = Proposal.from_draws(np.concatenate(shapes), leap_share)

    runs = [chain.run(min(FIRST_DRAWS, effort.most_draws), proposal) for chain in chains]
    made = len(runs[0].returns)
    while not (posterior := _summarise(runs, proposal, effort)).converged and made < effort.most_draws:
        # The oldest draws become warm-up, in case a chain was late to arrive.
        more = min(made // 2, effort.most_draws - made)
        proposal = Proposal.from_draws(np.concatenate([run.shapes[more // 4 :] for run in runs]), proposal.leap_share)
        runs = [
            _join([pick(run, np.s_[more // 4 :]), chain.run(more, proposal)])
            for run, chain in zip(runs, chains, strict=True)
        ]
        made += more
    return posterior


def interval(values: np.ndarray, axis: int) -> np.ndarray:
    """The ends of the central 90%."""
    return np.quantile(values, [0.05, 0.95], axis=axis)


def pick(draws: Draws, rows: int | slice | np.ndarray) -> Draws:
    return Draws(*(values[rows] for values in draws))


def contributions(model: Model, draws: Draws, pressure: np.ndarray, channel: int) -> np.ndarray:
    """The sales (period, draw) that one channel brings at a pressure (period)."""
    effects = model.response.effect(pressure[:, None].repeat(len(draws.shapes), axis=1), draws.shapes[:, channel])
    return effects * draws.ceilings[:, channel]


def _join(runs: list[Draws]) -> Draws:
    return Draws(*map(np.concatenate, zip(*runs, strict=True)))


def _summarise(runs: list[Draws], proposal: Proposal, effort: Effort) -> Posterior:
    by_channel = np.array([run.returns for run in runs]).transpose(2, 0, 1)
    ess, agreement = np.array([effective_size(one) for one in by_channel]), np.array([r_hat(one) for one in by_channel])
    converged = bool(ess.min() >= effort.least_ess and agreement.max() <= effort.most_r_hat)
    rows = np.linspace(0, by_channel.shape[2] - 1, KEPT_DRAWS // len(runs)).astype(int)
    thinned = _join([pick(run, rows) for run in runs])
    return Posterior(np.concatenate([run.returns for run in runs]), thinned, ess, agreement, converged, proposal)
