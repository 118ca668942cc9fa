"""Which channels a plan must leave alone, and the experiment that would settle each.

A channel that follows demand is *unbacked* while no lift test measures it well enough. A pause of n periods would
measure its return with a standard error of

    sqrt(2 * n * noise variance + n**3 / 12 * drift variance) / money saved
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from endcap.marketing_mix.model.fit import MarketFit
from endcap.marketing_mix.model.periods import periods_in_year
from endcap.marketing_mix.model.priors import NOISE_FREEDOM, prior_median

FOLLOWS_DEMAND = "follows demand"
CONTRADICTED = "a lift test contradicts the sales"
PAUSE_WEEKS = (2, 4, 6, 8, 13, 26)
"""The lengths of pause that are considered."""
LEAST_PAUSE_PERIODS = 2
"""A shorter pause would not show in sales that are kept by the week or the month."""


class _Pause(NamedTuple):
    """A row of `media_experiments`."""

    channel: str
    weeks: int
    extra_spend: float
    roi_error: float
    settles: bool


def unbacked_followers(fit: MarketFit) -> list[int]:
    """The channels that follow demand, less those whose lift tests are exact enough to stand on."""
    returns = np.median(fit.posterior.returns, axis=0)
    unbacked = []
    for channel in fit.followers:
        tests = [test for test in fit.market.model.tests if test.channel == channel]
        # Each test measures the return with a precision of 1 over its variance, and precisions add up.
        precision = 0.0
        for test in tests:
            precision += (test.extra_spend / test.standard_error) ** 2
        allowed_error = max(_wanted_error(fit, channel), returns[channel] / 2)
        if precision * allowed_error**2 < 1:
            unbacked.append(channel)
    return unbacked


def reasons_to_hold(fit: MarketFit, unbacked: list[int]) -> dict[int, str]:
    """By channel, why a plan must leave it alone. A test with the wrong sign was not used, and holds nothing."""
    reasons = {}
    for contradiction in fit.contradictions:
        if not contradiction.wrong_sign:
            reasons[contradiction.test.channel] = CONTRADICTED
    for channel in unbacked:
        reasons[channel] = FOLLOWS_DEMAND
    return reasons


def experiment_rows(fit: MarketFit, unbacked: list[int]) -> pd.DataFrame:
    """For each paid one, the shortest pause that measures it well enough, or else the one that does best."""
    rows = []
    for channel in unbacked:
        pauses = _pauses(fit, channel)
        settling = [pause for pause in pauses if pause.settles]
        if settling:
            rows.append(settling[0])
        elif pauses:
            most_exact = min(pauses, key=lambda pause: pause.roi_error)
            rows.append(most_exact)
    return pd.DataFrame(rows, columns=list(_Pause._fields))


def follower_sentences(fit: MarketFit, unbacked: list[int], experiments: pd.DataFrame) -> Iterator[str]:
    """For `problems`: each channel that follows demand, and what would measure it."""
    by_channel = experiments.set_index("channel")
    for channel in unbacked:
        name = fit.market.channels[channel]
        sentence = (
            f"{name} follows demand: it rises when sales would rise anyway. Only its pauses count as evidence, and it "
            "gets no more money. Add that demand to market_factors, such as a count of searches"
        )
        if name not in by_channel.index:
            yield f"{sentence}."
            continue
        pause = by_channel.loc[name]
        sentence += (
            f", or pause it for {pause.weeks} weeks, which saves {-pause.extra_spend:,.0f}, and load the result into "
            f"lift_tests. That would measure its return with a standard error of about {pause.roi_error:.2g}"
        )
        if not pause.settles:
            sentence += ", too wide to settle it: split regions or shoppers instead"
        yield f"{sentence}."


def contradiction_sentences(fit: MarketFit) -> Iterator[str]:
    """For `problems`: each lift test that disagrees with the sales, with both figures."""
    unit = fit.market.unit
    for contradiction in fit.contradictions:
        test = contradiction.test
        tested_sales = test.extra_sales * unit
        tested_return = test.extra_sales / test.extra_spend
        modelled_sales = contradiction.modelled * unit
        modelled_return = contradiction.modelled / test.extra_spend
        figures = (
            f"{test.name} contradicts the data: it has extra sales of {tested_sales:+,.0f} (a return of "
            f"{tested_return:.2f}), and the sales alone show {modelled_sales:+,.0f} ({modelled_return:.2f})."
        )
        if contradiction.wrong_sign:
            yield (
                f"{figures} It is not used, since it says that advertising loses sales. Where spend was cut and sales "
                "fell, extra_spend and extra_sales are both negative."
            )
        else:
            yield (
                f"{figures} Both are used, and the plan leaves the channel alone. Check the row. If it is right, name "
                "the channel under marketing_mix.follows_demand, so that the test counts for more."
            )


def _wanted_error(fit: MarketFit, channel: int) -> float:
    """The standard error at which a return can be set beside the others: half of theirs, or of the prior's median."""
    market = fit.market
    others = [c for c in np.flatnonzero(market.paid) if c not in fit.followers]
    usual = prior_median(fit.own_prior[channel])
    if others:
        returns = np.median(fit.posterior.returns[:, others], axis=0)
        mean_return = np.average(returns, weights=market.model.spend[others])
        usual = max(usual, mean_return)
    return float(usual / 2)


def _pauses(fit: MarketFit, channel: int) -> list[_Pause]:
    """A pause of each length, at the last year's rate of spend. There is none for a channel that now costs nothing."""
    market = fit.market
    model = market.model
    name = market.channels[channel]
    year = periods_in_year(market.periods.length)
    last_year = slice(max(model.end - year, 0), model.end)
    spend_per_period = market.spend[name].iloc[last_year].mean()
    if spend_per_period == 0:
        return []

    # Both variances are per period, in the model's units of sales.
    draws = fit.posterior.draws
    t_variance = NOISE_FREEDOM / (NOISE_FREEDOM - 2)  # Of a Student-t whose scale is 1.
    noise = draws.noise.mean() * model.form.noise_scale[last_year].mean()
    noise_variance = t_variance * noise**2
    drift = draws.drift.mean() * model.slope[last_year].mean()
    drift_variance = drift**2
    wanted_error = _wanted_error(fit, channel)

    pauses = []
    for weeks in PAUSE_WEEKS:
        periods = 7 * weeks / market.periods.length
        if periods < LEAST_PAUSE_PERIODS:
            continue
        # The noise counts twice: in the pause, and in as many periods around it. The level is a Brownian bridge.
        from_noise = 2 * noise_variance * periods
        from_level = drift_variance * periods**3 / 12
        sales_error = market.unit * np.sqrt(from_noise + from_level)
        saved = spend_per_period * periods
        error = sales_error / saved
        pause = _Pause(
            channel=name,
            weeks=weeks,
            extra_spend=-saved,
            roi_error=error,
            settles=error <= wanted_error,
        )
        pauses.append(pause)
    return pauses
