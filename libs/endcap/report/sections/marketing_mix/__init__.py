"""Advertising: the budget of all markets, the channels that are held, and each market's returns, curves and fit.

The budget that the job works out is "advised". Only the spend ahead that the user has loaded is a "media plan".

    this_week     the task on the first screen
    budget        the advised budget's tables
    channels      what each channel returned, and which are held
    one_market    the chosen market's panel, with all the pictures
    shared        the markets' order, and words that all parts use
"""

from endcap.report.formats import FINE_SHARE
from endcap.report.parts import Accuracy, Choice, Grid, PagePanel
from endcap.report.published import Published
from endcap.report.sections.marketing_mix.budget import channel_budgets, market_budgets, national_budget
from endcap.report.sections.marketing_mix.channels import HELD_CHANNELS, channel_returns
from endcap.report.sections.marketing_mix.one_market import market_parts
from endcap.report.sections.marketing_mix.shared import SPENDERS, outcome_name
from endcap.report.sections.marketing_mix.this_week import task

__all__ = ["accuracy", "panels", "sheets", "task"]

TITLE = "Advertising"
SIMULATED_IN_DEMO = True
FRESH_DAYS = 14
LATER_ADDITIONS = "the test of whether spend follows demand, without which its advice may be far too bold"


def accuracy(run: Published) -> list[Accuracy]:
    ours = run.metric("model", "holdout_error")
    baseline = run.metric("without_media", "holdout_error")
    measure = f"Error in forecasting {outcome_name(run)} that the model did not see (RMSE over the mean)"
    return [
        Accuracy(
            measure=measure,
            ours=ours,
            baseline=baseline,
            baseline_name="Without advertising",
            style=FINE_SHARE,
        )
    ]


def panels(run: Published) -> list[PagePanel]:
    held = "Their spend rises when demand does, so the data cannot tell what it adds. A pause would measure it."
    held_channels = PagePanel("Channels that get no more money", held, [HELD_CHANNELS])
    market_count = run.row(f"SELECT count(*) AS markets FROM {SPENDERS} m").markets
    if market_count < 2:
        return [held_channels, PagePanel("The channels", "", market_parts(run))]
    summed = (
        "The markets' advised budgets, added up. To move money between markets, ask endcap budget --across-markets."
    )
    return [
        PagePanel("The national budget", summed, [national_budget(run)]),
        PagePanel("The budget by market", "The greatest gain first.", [market_budgets(run)]),
        held_channels,
        PagePanel(
            title="One market",
            note="All that follows is about this market.",
            parts=market_parts(run),
            choice=Choice("Market", "market"),
        ),
    ]


def sheets(run: Published) -> dict[str, Grid]:
    return {
        "Advertising budget": channel_budgets(run),
        "National budget": national_budget(run),
        "Budget by market": market_budgets(run),
        "Channel returns": channel_returns(run),
        "Held channels": HELD_CHANNELS,
    }
