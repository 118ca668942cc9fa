"""Several chains, warmed up together and run on until they agree."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from endcap.marketing_mix.chain import Chain, Draws
from endcap.marketing_mix.convergence import effective_size, r_hat
from endcap.marketing_mix.model import Model
from endcap.marketing_mix.proposal import Proposal

WARM_UP = ((40, 0.4), (30, 0.6), (50, 0.8))
"""Each window's sweeps, and the share of leaps in the proposal that is fitted after it."""
ROUND = 200
"""Sweeps between two checks of convergence. There are at least two rounds."""
INTERVAL = (0.05, 0.95)
KEPT_DRAWS = 400
"""Draws that predictions are made from. Each holds a whole level, so no more are kept. Diagnostics use all returns."""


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


class Round(NamedTuple):
    """What is kept of some sweeps of every chain."""

    returns: np.ndarray
    """(chain, draw, channel)"""
    shapes: np.ndarray
    """(draw, channel, size)"""
    draws: Draws


def sample(model: Model, effort: Effort, rng: np.random.Generator) -> Posterior:
    chains = [Chain(model, own) for own in rng.spawn(effort.chains)]
    proposal = Proposal.from_prior(len(model.spend), model.response.size)
    for sweeps, leap_share in WARM_UP:
        shapes = [chain.run(sweeps, proposal).shapes[sweeps // 3 :] for chain in chains]
        proposal = Proposal.from_draws(np.concatenate(shapes), leap_share)

    rounds: list[Round] = []
    for number, made in enumerate(range(0, effort.most_draws, ROUND), 1):
        rounds.append(_round(chains, min(ROUND, effort.most_draws - made), proposal))
        if number % 4 == 0:  # The oldest draws become warm-up, in case a chain was late to arrive.
            del rounds[0]
        rounds = [one._replace(draws=_thin(one.draws, KEPT_DRAWS // len(rounds))) for one in rounds]
        posterior = _summarise(rounds, proposal, effort)
        if posterior.converged and number > 1:
            break
        proposal = Proposal.from_draws(np.concatenate([one.shapes for one in rounds]), proposal.leap_share)
    return posterior


def interval(values: np.ndarray, axis: int) -> np.ndarray:
    """The ends of the central 90%."""
    return np.quantile(values, INTERVAL, axis=axis)


def pick(draws: Draws, rows: int | slice | np.ndarray) -> Draws:
    return Draws(*(values[rows] for values in draws))


def contributions(model: Model, draws: Draws, pressure: np.ndarray, channel: int) -> np.ndarray:
    """The sales (period, draw) that one channel brings at a pressure (period)."""
    effects = model.response.effect(pressure[:, None].repeat(len(draws.shapes), axis=1), draws.shapes[:, channel])
    return effects * draws.ceilings[:, channel]


def _join(runs: list[Draws]) -> Draws:
    return Draws(*map(np.concatenate, zip(*runs, strict=True)))


def _thin(draws: Draws, count: int) -> Draws:
    held = len(draws.returns)
    return pick(draws, np.linspace(0, held - 1, min(count, held)).astype(int))


def _round(chains: list[Chain], sweeps: int, proposal: Proposal) -> Round:
    runs = [chain.run(sweeps, proposal) for chain in chains]
    draws = _join(runs)
    return Round(np.array([run.returns for run in runs]), draws.shapes, draws)


def _summarise(rounds: list[Round], proposal: Proposal, effort: Effort) -> Posterior:
    returns = np.concatenate([one.returns for one in rounds], axis=1)
    ess, agreement = np.array([(effective_size(one), r_hat(one)) for one in returns.transpose(2, 0, 1)]).T
    converged = bool(ess.min() >= effort.least_ess and agreement.max() <= effort.most_r_hat)
    return Posterior(np.concatenate(returns), _join([one.draws for one in rounds]), ess, agreement, converged, proposal)
