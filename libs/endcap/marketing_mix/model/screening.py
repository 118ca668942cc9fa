"""What is settled about a market before it is sampled: its form, and which channels follow demand."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from endcap.marketing_mix.model.demand import follower_evidence
from endcap.marketing_mix.model.lift_tests import Contradiction, believed, contradictions
from endcap.marketing_mix.model.market import Market
from endcap.marketing_mix.model.pauses import on_pauses_alone
from endcap.marketing_mix.model.pilot import Pilot, choose_form, run_pilot
from endcap.marketing_mix.model.regression import MixModel
from endcap.marketing_mix.settings import MarketingMixSettings

SUSPECT_STRENGTH = 0.6
"""The share of the usual evidence that marks a channel which follows demand in many other markets."""
MOST_LEANING = 12.0
"""A market whose own scores are clearer than this keeps its form, whatever the others have."""
SUSPECT_SHARE = 1 / 3
"""A channel that follows demand in this share of the markets is suspected of it in all."""
WITHOUT_TESTS_WINDOWS = (20, 20, 200)
"""Sweeps of the fit that lift tests are checked against. It must show the tails, so it is longer than a pilot."""


@dataclass(frozen=True)
class Screening:
    """What was settled about one market."""

    pilot: Pilot
    """Of the model without lift tests."""
    model: MixModel
    """With its form, its followers on their pauses alone, and the lift tests that can be believed."""
    followers: list[int]
    """The channels whose spend follows demand."""
    contradictions: list[Contradiction]
    """The lift tests that disagree with the sales."""
    advantage: float
    """Of the multiplicative form: see `choose_form`."""


def screen(
    market: Market,
    settings: MarketingMixSettings,
    rng: np.random.Generator,
    suspects: Collection[str] = (),
    leaning: float = 0.0,
) -> Screening:
    """Choose the form, mark the followers, and check the lift tests.

    suspects: the channels that follow demand in many other markets. Less evidence marks them here.
    leaning: the other markets' head start for the multiplicative form.
    """
    model = market.model
    followers = []
    untested = []
    for channel, name in enumerate(market.channels):
        stated = settings.follows_demand.get(name)
        if stated is None:
            untested.append(channel)
        elif stated:
            followers.append(channel)
            model = on_pauses_alone(model, channel)

    def strength(pilot: Pilot, channel: int) -> float:
        """The evidence that the channel follows demand. 1 is enough."""
        in_money = bool(market.paid[channel]) and settings.outcome == "money"
        is_suspect = market.channels[channel] in suspects
        needed = SUSPECT_STRENGTH if is_suspect else 1.0
        return follower_evidence(pilot, channel, in_money) / needed

    # Channels are marked one at a time, since the credit that one loses may pass to the next.
    while True:
        without_tests = replace(model, tests=())
        pilot, advantage = choose_form(without_tests, settings.form, rng, leaning)
        strengths = {channel: strength(pilot, channel) for channel in untested}
        if max(strengths.values(), default=0) < 1:
            break
        strongest = max(strengths, key=strengths.__getitem__)
        untested.remove(strongest)
        followers.append(strongest)
        model = on_pauses_alone(model, strongest)

    # Lift tests are checked against a fit that has not seen them.
    found = []
    if model.tests:
        pilot = run_pilot(pilot.model, rng, WITHOUT_TESTS_WINDOWS)
        with_tests = replace(pilot.model, tests=model.tests)
        found = contradictions(with_tests, pilot.draws)
    return Screening(
        pilot=pilot,
        model=replace(pilot.model, tests=believed(model.tests, found)),
        followers=followers,
        contradictions=found,
        advantage=advantage,
    )


def screen_together(
    markets: list[Market], settings: MarketingMixSettings, rng: np.random.Generator
) -> tuple[list[Screening], frozenset[str], float]:
    """Each market's screening in the light of the others, and the suspects and the leaning that they give."""
    screenings = [screen(market, settings, rng) for market in markets]
    marked = []  # By market, the names of its followers.
    for market, screening in zip(markets, screenings, strict=True):
        marked.append({market.channels[c] for c in screening.followers})

    suspects = _suspects(markets, marked)
    joint_advantage = sum(screening.advantage for screening in screenings)
    leaning = float(np.clip(joint_advantage / 2, -MOST_LEANING, MOST_LEANING))

    # Only a market whose answer may change is screened again.
    for place, market in enumerate(markets):
        advantage = screenings[place].advantage
        form_changes = advantage * (advantage + leaning) < 0
        unmarked_suspects = suspects.intersection(market.channels) - marked[place]
        if form_changes or unmarked_suspects:
            screenings[place] = screen(market, settings, rng, suspects, leaning)
    return screenings, suspects, leaning


def _suspects(markets: list[Market], marked: list[set[str]]) -> frozenset[str]:
    """The channels that are marked in enough of the markets that have them."""
    times_present: Counter[str] = Counter()
    times_marked: Counter[str] = Counter()
    for market, followers in zip(markets, marked, strict=True):
        times_present.update(market.channels)
        times_marked.update(followers)

    suspects = set()
    for name, times in times_marked.items():
        if times >= SUSPECT_SHARE * times_present[name]:
            suspects.add(name)
    return frozenset(suspects)
