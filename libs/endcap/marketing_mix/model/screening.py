"""What is settled about a market before it is sampled: its form, and which channels follow demand."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace

import numpy as np

from endcap.marketing_mix.model.demand import on_pauses_alone, weigh_channel
from endcap.marketing_mix.model.lift_tests import Contradiction, contradictions
from endcap.marketing_mix.model.market import Market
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
    pilot: Pilot
    """Of the model without lift tests."""
    model: MixModel
    """With its form, its followers on their pauses alone, and the lift tests that can be believed."""
    followers: list[int]
    """The channels whose spend follows demand."""
    contradictions: list[Contradiction]
    advantage: float
    """Of the multiplicative form: see `choose_form`."""


def screen(
    market: Market,
    settings: MarketingMixSettings,
    rng: np.random.Generator,
    suspects: Collection[str] = (),
    leaning: float = 0.0,
) -> Screening:
    """`suspects` and `leaning` come from the other markets.

    Channels are marked one at a time, since the credit that one loses may pass to the next.
    """
    model = market.model
    stated = {c: settings.follows_demand.get(name) for c, name in enumerate(market.channels)}
    followers = [c for c, follows in stated.items() if follows]
    untested = [c for c, follows in stated.items() if follows is None]
    for channel in followers:
        model = on_pauses_alone(model, channel)

    def strength(pilot: Pilot, channel: int) -> float:
        """The evidence that the channel follows demand. 1 is enough."""
        in_money = bool(market.paid[channel]) and settings.outcome == "money"
        needed = SUSPECT_STRENGTH if market.channels[channel] in suspects else 1.0
        return weigh_channel(pilot, channel, in_money).strength / needed

    while True:
        pilot, advantage = choose_form(replace(model, tests=()), settings.form, rng, leaning)
        strengths = {channel: strength(pilot, channel) for channel in untested}
        if max(strengths.values(), default=0) < 1:
            break
        strongest = max(strengths, key=strengths.__getitem__)
        untested.remove(strongest)
        followers.append(strongest)
        model = on_pauses_alone(model, strongest)

    # Lift tests are checked against a fit that has not seen them.
    if not model.tests:
        return Screening(pilot, pilot.model, followers, [], advantage)
    pilot = run_pilot(pilot.model, rng, WITHOUT_TESTS_WINDOWS)
    found = contradictions(replace(pilot.model, tests=model.tests), pilot.draws)
    # By identity, since a market's own test and a national one may bear the same name.
    disbelieved = {id(one.test) for one in found if one.wrong_sign}
    believed = tuple(test for test in model.tests if id(test) not in disbelieved)
    return Screening(pilot, replace(pilot.model, tests=believed), followers, found, advantage)


def screen_together(
    markets: list[Market], settings: MarketingMixSettings, rng: np.random.Generator
) -> tuple[list[Screening], frozenset[str], float]:
    """Each market's screening in the light of the others, and the suspects and the leaning that they give."""
    alone = [screen(market, settings, rng) for market in markets]
    marked = []  # By market, the names of its followers.
    for market, screening in zip(markets, alone, strict=True):
        marked.append({market.channels[c] for c in screening.followers})

    times_marked = Counter(name for names in marked for name in names)
    times_present = Counter(name for market in markets for name in market.channels)
    suspects = frozenset(name for name in times_marked if times_marked[name] >= SUSPECT_SHARE * times_present[name])
    joint_advantage = sum(one.advantage for one in alone)
    leaning = float(np.clip(joint_advantage / 2, -MOST_LEANING, MOST_LEANING))

    # Only a market whose answer may change is screened again.
    together = []
    for market, one, names in zip(markets, alone, marked, strict=True):
        form_changes = one.advantage * (one.advantage + leaning) < 0
        unmarked_suspects = suspects.intersection(market.channels) - names
        if form_changes or unmarked_suspects:
            together.append(screen(market, settings, rng, suspects, leaning))
        else:
            together.append(one)
    return together, suspects, leaning
