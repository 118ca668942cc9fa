"""Several chains, warmed up together and run on until they agree."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from endcap.marketing_mix.model.chain import Draws, MarkovChain, joined
from endcap.marketing_mix.model.convergence import effective_size, r_hat
from endcap.marketing_mix.model.pilot import with_form_of
from endcap.marketing_mix.model.proposal import Proposal
from endcap.marketing_mix.model.regression import MixModel

WARM_UP = ((27, 0.4), (24, 0.6), (36, 0.8))
"""Each window's sweeps, and the share of leaps in the proposal that is fitted after it."""
ROUND = 50
"""Sweeps between two checks of convergence."""
LEAST_ROUNDS = 4
"""Before the first check."""
ROUNDS_PER_DROP = 8
"""After so many rounds the oldest becomes warm-up, in case a chain was late to arrive."""
INTERVAL = (0.05, 0.95)
KEPT_DRAWS = 400
"""Draws that predictions are made from. Each holds a whole level, so no more are kept. Diagnostics use all returns."""


@dataclass(frozen=True)
class Effort:
    """When sampling may stop: see the settings of the same names."""

    chains: int = 4
    least_ess: float = 400
    most_r_hat: float = 1.01
    most_draws: int = 4000


@dataclass(frozen=True)
class Posterior:
    model: MixModel
    """With the form that warm-up ended on."""
    returns: np.ndarray
    """(draw, channel), from all chains."""
    draws: Draws
    """An evenly thinned sample of all parameters."""
    ess: np.ndarray
    r_hat: np.ndarray
    """(channel), both: of the returns."""
    converged: bool
    proposal: Proposal
    """The last one, which refits go on with."""


class Round(NamedTuple):
    """What is kept of some sweeps of every chain."""

    returns: np.ndarray
    """(chain, draw, channel)"""
    shapes: np.ndarray
    """(draw, channel, size)"""
    draws: Draws


def sample(model: MixModel, effort: Effort, rng: np.random.Generator) -> Posterior:
    """Sample in rounds, until the returns have converged or each chain has made `effort.most_draws`."""
    chains = [MarkovChain(model, own_rng) for own_rng in rng.spawn(effort.chains)]
    proposal = _warm_up(chains)
    model = chains[0].model

    rounds: list[Round] = []
    made = 0
    number = 0
    while True:
        number += 1
        # Longer rounds keep the checks cheap where a market is slow to converge.
        sweeps = min(max(ROUND, made // 5), effort.most_draws - made)
        rounds.append(_round(chains, sweeps, proposal))
        made += sweeps
        if number % ROUNDS_PER_DROP == 0:
            del rounds[0]
        kept_per_round = KEPT_DRAWS // len(rounds)
        rounds = [one._replace(draws=one.draws.thinned(kept_per_round)) for one in rounds]

        exhausted = made >= effort.most_draws
        if len(rounds) >= LEAST_ROUNDS or exhausted:
            posterior = _summarise(model, rounds, proposal, effort)
            if posterior.converged or exhausted:
                return posterior
        shapes = np.concatenate([one.shapes for one in rounds])
        proposal = Proposal.from_draws(shapes, proposal.leap_share)


def interval(values: np.ndarray, axis: int) -> np.ndarray:
    """The ends of the central 90%."""
    return np.quantile(values, INTERVAL, axis=axis)


def contributions(model: MixModel, draws: Draws, channel: int, exposure: np.ndarray | None = None) -> np.ndarray:
    """The sales (period, draw) that one channel brings at an exposure (period), by default its own."""
    exposure = model.exposure[:, channel] if exposure is None else exposure
    effects = model.effect(exposure[:, None], draws.shapes[:, channel])
    return effects * draws.ceilings[:, channel]


def past_contribution(model: MixModel, draws: Draws, channel: int) -> np.ndarray:
    """The mean of a channel's `contributions`, by past period."""
    return contributions(model, draws, channel)[: model.end].mean(axis=1)


def _warm_up(chains: list[MarkovChain]) -> Proposal:
    """Fit the proposal to the chains' draws, and move the form to them in all windows but the last."""
    model = chains[0].model
    proposal = Proposal.from_prior(model.channel_count, model.shape_size)
    for window, (sweeps, leap_share) in enumerate(WARM_UP, 1):
        settled = slice(sweeps // 3, None)  # The first third still shows where the window began.
        draws = joined([chain.run(sweeps, proposal).pick(settled) for chain in chains])
        proposal = Proposal.from_draws(draws.shapes, leap_share)
        if window < len(WARM_UP):
            model = with_form_of(model, draws)
            for chain in chains:
                chain.model = model
    return proposal


def _round(chains: list[MarkovChain], sweeps: int, proposal: Proposal) -> Round:
    runs = [chain.run(sweeps, proposal) for chain in chains]
    draws = joined(runs)
    return Round(np.array([run.returns for run in runs]), draws.shapes, draws)


def _summarise(model: MixModel, rounds: list[Round], proposal: Proposal, effort: Effort) -> Posterior:
    """The rounds as one posterior, with its diagnostics."""
    returns = np.concatenate([one.returns for one in rounds], axis=1)
    by_channel = returns.transpose(2, 0, 1)
    ess = np.array([effective_size(draws) for draws in by_channel])
    r_hats = np.array([r_hat(draws) for draws in by_channel])
    converged = bool(ess.min() >= effort.least_ess and r_hats.max() <= effort.most_r_hat)
    draws = joined([one.draws for one in rounds])
    return Posterior(model, np.concatenate(returns), draws, ess, r_hats, converged, proposal)
