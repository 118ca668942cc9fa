"""Several chains, warmed up together and run on until they agree.

Warm-up fits the proposal and the form. Sampling then goes in rounds, and after each the returns' R-hat and effective
sample size say whether it may stop.

A later run may *resume*: its chains start at this run's draws, and sample the posterior of its own rows. A few more
days hardly move a return, so this run's draws of the returns may count for up to half of its sample. They stand before
the new ones in each chain, and R-hat, which compares the halves of chains, shows if the new days did move one.
"""

from dataclasses import dataclass, fields, replace
from typing import NamedTuple

import numpy as np

from endcap.marketing_mix.model.chain import ChainStart, Draws, MarkovChain, joined
from endcap.marketing_mix.model.convergence import effective_size, r_hat
from endcap.marketing_mix.model.form_update import with_form_of
from endcap.marketing_mix.model.proposal import Proposal
from endcap.marketing_mix.model.regression import MixModel
from endcap.marketing_mix.settings import MarketingMixSettings

WARM_UP = ((27, 0.4), (24, 0.6), (36, 0.8))
"""Each window's sweeps, and the share of leaps in the proposal that is fitted after it."""
RESUMED_WARM_UP = (9, 18)
"""Each window's sweeps, where chains start in the posterior. After each, the form takes in the new periods."""
MOST_STARTING_SHARE = 0.99
"""Of sales, that media explain where a chain resumes. Old returns on new spend might pass the sampler's limit of 1."""
ROUND = 50
"""Sweeps between two checks of convergence."""
ROUND_GROWTH = 5
"""A round is at least the sweeps so far over this. That keeps the checks cheap where a market is slow to converge."""
LEAST_ROUNDS = 4
"""Before the first check."""
ROUNDS_PER_DROP = 8
"""After so many rounds the oldest becomes warm-up, in case a chain was late to arrive."""
INTERVAL = (0.05, 0.95)
"""The quantiles at the ends of every interval in the outputs."""
KEPT_DRAWS = 400
"""Draws that predictions are made from. Each holds a whole level, so no more are kept. Diagnostics use all returns."""


@dataclass(frozen=True)
class Effort:
    """When sampling may stop: see the settings of the same names."""

    chains: int = 4
    least_ess: float = 400
    most_r_hat: float = 1.01
    most_draws: int = 4000

    @classmethod
    def of(cls, settings: MarketingMixSettings) -> "Effort":
        return cls(
            chains=settings.chains,
            least_ess=settings.least_ess,
            most_r_hat=settings.most_r_hat,
            most_draws=settings.most_draws,
        )


@dataclass(frozen=True)
class Posterior:
    """One market's draws, with their diagnostics."""

    model: MixModel
    """With the form that warm-up ended on."""
    returns: np.ndarray
    """(draw, channel), from all chains."""
    draws: Draws
    """An evenly thinned sample of all parameters."""
    ess: np.ndarray
    """(channel): the effective sample size of its return."""
    r_hat: np.ndarray
    """(channel): how far the chains disagree on its return."""
    converged: bool
    """Whether both meet the `Effort` in every channel."""
    proposal: Proposal
    """The last one, which refits go on with."""
    own_returns: np.ndarray
    """(chain, draw, channel): those of `returns` that were drawn in this run."""
    resumptions: int = 0
    """How many runs in a row have resumed these chains."""


@dataclass(frozen=True)
class KeptChains:
    """What a later run needs to resume a posterior."""

    starts: dict[str, np.ndarray]
    """The fields of `ChainStart`, each with a first axis for the chain."""
    proposal: Proposal
    returns: np.ndarray
    """(chain, draw, channel): only the run's own, so that no draw counts in more than two runs."""
    resumptions: int

    @classmethod
    def of(cls, posterior: Posterior) -> "KeptChains":
        """The chains will start at draws that lie far apart, so that their agreement still means something."""
        chain_count = len(posterior.own_returns)
        draws = posterior.draws.thinned(chain_count)
        starts = {field.name: getattr(draws, field.name) for field in fields(ChainStart)}
        return cls(
            starts=starts,
            proposal=posterior.proposal,
            returns=posterior.own_returns.astype(np.float32),
            resumptions=posterior.resumptions,
        )

    def start(self, chain: int, model: MixModel) -> ChainStart:
        """Where one chain starts in today's model."""
        values = {name: by_chain[chain] for name, by_chain in self.starts.items()}
        start = ChainStart(**values)
        media_share = model.spend_share @ start.returns
        excess = max(media_share / MOST_STARTING_SHARE, 1)
        return replace(start, returns=start.returns / excess)


class _Round(NamedTuple):
    """What is kept of some sweeps of every chain."""

    returns: np.ndarray
    """(chain, draw, channel)"""
    shapes: np.ndarray
    """(draw, channel, coordinate), for the next proposal."""
    draws: Draws
    """These are thinned as further rounds come."""


def sample(model: MixModel, effort: Effort, rng: np.random.Generator) -> Posterior:
    """The posterior, from chains that start at the prior."""
    chains = [MarkovChain(model, own_rng) for own_rng in rng.spawn(effort.chains)]
    proposal = _warm_up(chains)
    return _sample_rounds(chains, proposal, effort)


def resume(model: MixModel, effort: Effort, kept: KeptChains, seed: int) -> Posterior:
    """The posterior, from chains that start at an earlier run's draws."""
    # With the random numbers of the run before, the new draws would follow the kept ones, and count twice.
    resumptions = kept.resumptions + 1
    rng = np.random.default_rng([seed, resumptions])
    chains = [MarkovChain(model, own_rng) for own_rng in rng.spawn(effort.chains)]
    for number, chain in enumerate(chains):
        chain.move_to(kept.start(number, model))
    for sweeps in RESUMED_WARM_UP:
        draws = _window(chains, sweeps, kept.proposal)
        _move_form(chains, draws)
    posterior = _sample_rounds(chains, kept.proposal, effort, earlier_returns=kept.returns)
    return replace(posterior, resumptions=resumptions)


def _sample_rounds(
    chains: list[MarkovChain], proposal: Proposal, effort: Effort, earlier_returns: np.ndarray | None = None
) -> Posterior:
    """Run warm chains until the returns have converged or each chain has made `effort.most_draws`.

    `earlier_returns` (chain, draw, channel) are counted only if the chains' own draws are not enough without them.
    """
    model = chains[0].model
    rounds: list[_Round] = []
    sweeps_made = 0
    rounds_made = 0
    while True:
        wanted = max(ROUND, sweeps_made // ROUND_GROWTH)
        sweeps = min(wanted, effort.most_draws - sweeps_made)
        rounds.append(_round(chains, sweeps, proposal))
        sweeps_made += sweeps
        rounds_made += 1
        if rounds_made % ROUNDS_PER_DROP == 0:
            del rounds[0]
        rounds = _thinned(rounds)

        exhausted = sweeps_made >= effort.most_draws
        if len(rounds) >= LEAST_ROUNDS or exhausted:
            posterior = _summarise(model, rounds, proposal, effort)
            if not posterior.converged and earlier_returns is not None:
                posterior = _summarise(model, rounds, proposal, effort, earlier_returns)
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
    """(past period): the mean of a channel's `contributions`."""
    past = contributions(model, draws, channel)[: model.end]
    return past.mean(axis=1)


def _warm_up(chains: list[MarkovChain]) -> Proposal:
    """Fit the proposal to the chains' draws, and move the form to them in all windows but the last."""
    model = chains[0].model
    proposal = Proposal.from_prior(model.channel_count, model.shape_size)
    for window, (sweeps, leap_share) in enumerate(WARM_UP, 1):
        draws = _window(chains, sweeps, proposal)
        proposal = Proposal.from_draws(draws.shapes, leap_share)
        if window < len(WARM_UP):
            _move_form(chains, draws)
    return proposal


def _window(chains: list[MarkovChain], sweeps: int, proposal: Proposal) -> Draws:
    """Some sweeps of every chain, without their first third, which still shows where the window began."""
    settled = slice(sweeps // 3, None)
    runs = [chain.run(sweeps, proposal).pick(settled) for chain in chains]
    return joined(runs)


def _move_form(chains: list[MarkovChain], draws: Draws) -> None:
    """All chains get the same form, or they would not sample the same posterior."""
    model = with_form_of(chains[0].model, draws)
    for chain in chains:
        chain.model = model


def _round(chains: list[MarkovChain], sweeps: int, proposal: Proposal) -> _Round:
    runs = [chain.run(sweeps, proposal) for chain in chains]
    draws = joined(runs)
    return _Round(
        returns=np.array([run.returns for run in runs]),
        shapes=draws.shapes,
        draws=draws,
    )


def _thinned(rounds: list[_Round]) -> list[_Round]:
    """The rounds with an equal share each of `KEPT_DRAWS`."""
    share = KEPT_DRAWS // len(rounds)
    return [one._replace(draws=one.draws.thinned(share)) for one in rounds]


def _summarise(
    model: MixModel,
    rounds: list[_Round],
    proposal: Proposal,
    effort: Effort,
    earlier_returns: np.ndarray | None = None,
) -> Posterior:
    """The rounds as one posterior, with its diagnostics. Of `earlier_returns`, no more count than the rounds have."""
    own_returns = np.concatenate([one.returns for one in rounds], axis=1)
    returns = own_returns
    if earlier_returns is not None:
        own_count = own_returns.shape[1]
        latest = earlier_returns[:, -own_count:]
        returns = np.concatenate([latest, own_returns], axis=1)

    by_channel = returns.transpose(2, 0, 1)
    ess = np.array([effective_size(draws) for draws in by_channel])
    r_hats = np.array([r_hat(draws) for draws in by_channel])
    converged = ess.min() >= effort.least_ess and r_hats.max() <= effort.most_r_hat
    return Posterior(
        model=model,
        returns=np.concatenate(returns),
        draws=joined([one.draws for one in rounds]),
        ess=ess,
        r_hat=r_hats,
        converged=bool(converged),
        proposal=proposal,
        own_returns=own_returns,
    )
