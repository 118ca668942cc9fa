"""Which channels a plan must leave alone, and the experiment that would settle each."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from endcap.marketing_mix.model.fit import MarketFit
from endcap.marketing_mix.model.priors import NOISE_FREEDOM, prior_quantiles

FOLLOWS_DEMAND = "follows demand"
CONTRADICTED = "a lift test contradicts the sales"
PAUSE_WEEKS = (2, 4, 6, 8, 13, 26)


def unbacked_followers(fit: MarketFit) -> list[int]:
    """The channels that follow demand, less those whose lift tests are exact enough to stand on."""
    returns = np.median(fit.posterior.returns, axis=0)
    unbacked = []
    for channel in fit.followers:
        tests = [test for test in fit.market.model.tests if test.channel == channel]
        precision = sum((test.extra_spend / test.standard_error) ** 2 for test in tests)
        if precision * max(_wanted_error(fit, channel), returns[channel] / 2) ** 2 < 1:
            unbacked.append(channel)
    return unbacked


def reasons_to_hold(fit: MarketFit, unbacked: list[int]) -> dict[int, str]:
    contradicted = {one.test.channel: CONTRADICTED for one in fit.contradictions if not one.wrong_sign}
    return contradicted | dict.fromkeys(unbacked, FOLLOWS_DEMAND)


def experiment_rows(fit: MarketFit, unbacked: list[int]) -> pd.DataFrame:
    """For each paid one, the shortest pause that measures it well enough, or else the one that does best."""
    rows = []
    for channel in unbacked:
        if pauses := _pauses(fit, channel):
            good = [pause for pause in pauses if pause["settles"]]
            rows.append(good[0] if good else min(pauses, key=lambda pause: pause["roi_error"]))
    return pd.DataFrame(rows, columns=["channel", "weeks", "extra_spend", "roi_error", "settles"])


def follower_sentences(fit: MarketFit, unbacked: list[int], experiments: pd.DataFrame) -> Iterator[str]:
    by_channel = experiments.set_index("channel")
    for name in (fit.market.channels[channel] for channel in unbacked):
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
        yield (
            f"{sentence}."
            if pause.settles
            else f"{sentence}, too wide to settle it: split regions or shoppers instead."
        )


def contradiction_sentences(fit: MarketFit) -> Iterator[str]:
    unit = fit.market.unit
    for test, modelled, wrong_sign in fit.contradictions:
        figures = (
            f"{test.name} contradicts the data: it has extra sales of {test.extra_sales * unit:+,.0f} (a return of "
            f"{test.extra_sales / test.extra_spend:.2f}), and the sales alone show {modelled * unit:+,.0f} "
            f"({modelled / test.extra_spend:.2f})."
        )
        if wrong_sign:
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
    usual = prior_quantiles(fit.own_prior[channel], (0.5,))[0]
    if others:
        returns = np.median(fit.posterior.returns[:, others], axis=0)
        usual = max(usual, np.average(returns, weights=market.model.spend[others]))
    return float(usual / 2)


def _pauses(fit: MarketFit, channel: int) -> list[dict]:
    """A pause of each length, at the last year's rate of spend. There is none for a channel that now costs nothing."""
    market = fit.market
    model = market.model
    name = market.channels[channel]
    last_year = slice(max(model.end - round(365 / market.periods.length), 0), model.end)
    spend_per_period = market.spend[name].iloc[last_year].mean()
    if spend_per_period == 0:
        return []
    draws = fit.posterior.draws
    t_variance = NOISE_FREEDOM / (NOISE_FREEDOM - 2)
    noise_variance = t_variance * (draws.noise.mean() * model.form.noise_scale[last_year].mean()) ** 2
    drift_variance = (draws.drift.mean() * model.slope[last_year].mean()) ** 2
    wanted_error = _wanted_error(fit, channel)

    pauses = []
    for weeks in PAUSE_WEEKS:
        periods = 7 * weeks / market.periods.length
        if periods < 2:
            continue
        # The noise counts twice: in the pause, and in as many periods around it. The level is a Brownian bridge.
        sales_error = market.unit * np.sqrt(2 * noise_variance * periods + drift_variance * periods**3 / 12)
        saved = spend_per_period * periods
        error = sales_error / saved
        pauses.append(
            {
                "channel": name,
                "weeks": weeks,
                "extra_spend": -saved,
                "roi_error": error,
                "settles": error <= wanted_error,
            }
        )
    return pauses
