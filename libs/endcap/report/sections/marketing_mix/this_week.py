"""The week's task: shift the budget, and give the held channels no more."""

from endcap.marketing_mix.tables import ONLY_MARKET
from endcap.report.formats import between
from endcap.report.parts import STEPS, Step, WeeklyTask, address
from endcap.report.published import Published
from endcap.report.rows import first
from endcap.report.sections.marketing_mix.budget import LEAST_MOVE, MARKET_SUMS, market_budgets
from endcap.report.sections.marketing_mix.shared import outcome_name
from endcap.wording import counted

_MOST_NAMED = 5
"""So many held channels are named on the first screen."""


def task(run: Published) -> WeeklyTask:
    """Shift the budget, in the markets where the job advises any move."""
    total = run.row(f"""
        SELECT count(*) AS markets, count_if(raised + cut >= {LEAST_MOVE}) AS moved, count_if(NOT converged) AS rough,
            sum(gain) AS money, sum(gain_low) AS low, sum(gain_high) AS high
        FROM {MARKET_SUMS} m""")
    held_back = _held_back(run)
    if not total.markets:
        return WeeklyTask("No budget could be advised", held_back=held_back)
    if not total.moved:
        return WeeklyTask(
            "Leave the advertising budget as it is", held_back=f"No move is likely enough to gain. {held_back}"
        )

    steps = [
        Step(
            what=row.move,
            where=_market_name(row.market),
            money=row.gain,
            sureness=between(row.gain_low, row.gain_high),
            address=address("market", row.market),
        )
        for row in first(run, market_budgets(run).rows, STEPS)
    ]
    sureness = "90% interval:" if total.moved == 1 else "The markets' 90% intervals add up to"
    sureness += f" {between(total.low, total.high)}."
    if total.rough:
        sureness += f" The figures of {counted(total.rough, 'market')} are rough."
    headline = "Shift the advertising budget"
    if total.markets > 1:
        headline += f" in {counted(total.moved, 'market')}"
    return WeeklyTask(
        headline=headline,
        money=total.money,
        meaning=f"is the change in a year's {outcome_name(run)} that the advised budget is expected to bring",
        sureness=sureness,
        steps=steps,
        held_back=held_back,
    )


def _market_name(market: str) -> str:
    """Data without markets is stored as one, whose id means nothing to a reader."""
    return "All markets" if market == ONLY_MARKET else market


def _held_back(run: Published) -> str:
    """A sentence on the channels that get no more money, if there are any."""
    held = "SELECT DISTINCT channel FROM {media_channels} c WHERE follows_demand ORDER BY 1"
    channels = run.query(f"{held} LIMIT {_MOST_NAMED + 1}").channel
    if channels.empty:
        return ""
    names = ", ".join(channels[:_MOST_NAMED])
    if len(channels) > _MOST_NAMED:
        names += " and others"
    return f"No more money for {names} where that spend follows demand: only a test can tell what it adds."
