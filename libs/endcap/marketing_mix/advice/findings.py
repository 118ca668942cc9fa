"""The run's answer in a few sentences."""

from collections.abc import Iterator, Mapping
from typing import Any

from endcap.wording import counted

OUTCOME_NAMES = {"money": "sales", "conversions": "conversions"}
"""What a sentence calls each value of the setting `outcome`."""


def findings(totals: Mapping[str, Any], outcome: str) -> Iterator[str]:
    """The sentences that the run ends with. `totals` sums up the markets' summaries."""
    markets = totals["markets"]
    if totals["measured_spend"]:
        yield _overall_return(totals, outcome)
    if totals["followers"]:
        yield _followers(totals)
    if totals["contradicted_tests"]:
        tests = counted(totals["contradicted_tests"], "lift test")
        yield f"The sales contradict {tests}: see the table problems."
    yield _plan(totals, outcome)
    if totals["national"]:
        yield "National channels are held in each market's plan. `endcap budget --across-markets` moves them too."
    unsure = markets - totals["converged_markets"]
    if unsure:
        yield f"The chains have not converged in {unsure:,.0f} of {markets:,} markets: see the table problems."


def _overall_return(totals: Mapping[str, Any], outcome: str) -> str:
    """Channels that follow demand are left out, since their returns are not measured."""
    per_unit = totals["measured_contribution"] / totals["measured_spend"]
    subject = "Advertising that does not follow demand" if totals["followers"] else "Advertising"
    markets = totals["markets"]
    where = f" across {markets:,} markets" if markets > 1 else ""
    if outcome == "conversions":
        return f"{subject} cost {1 / per_unit:,.2f} per extra conversion{where}."
    return f"{subject} returned {per_unit:.2f} in sales per unit of spend{where}."


def _followers(totals: Mapping[str, Any]) -> str:
    """One channel that follows demand is named, and the others are counted."""
    more = totals["followers"] - 1
    others = f", and in {counted(more, 'more case')} of a channel and market" if more else ""
    return (
        f"Spend follows demand for {totals['follower']}{others}. Sales cannot show what such spend brings, so it "
        "is held. media_experiments names the test that would."
    )


def _plan(totals: Mapping[str, Any], outcome: str) -> str:
    """What the markets' plans would gain together, or why they change nothing."""
    gain = totals["budget_gain"]
    if gain is None:
        return "No budget could be split within its bounds: see the table problems."
    replanned = totals["replanned_markets"]
    if not replanned:
        return "Change nothing: no move of money between channels is likely enough to gain."

    markets = totals["markets"]
    where = f" in {replanned:,.0f} of {markets:,} markets" if markets > 1 else ""
    profit_gain = totals["profit_gain"]
    profit = "" if profit_gain is None else f", and its profit by {profit_gain:+,.0f}"
    return (
        f"The plan in media_budget moves money{where}. It would change a year's {OUTCOME_NAMES[outcome]} by "
        f"{gain:+,.0f}{profit}."
    )
