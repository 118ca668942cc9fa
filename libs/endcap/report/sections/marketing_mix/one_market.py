"""The panel of one market: its budget and returns, with the pictures that explain them."""

from itertools import cycle

from endcap.report.formats import COUNT, DAY, MONEY, RATIO, sentence_case
from endcap.report.parts import GREY, INK, SERIES, Bars, Field, Interval, Mark, Part, Plot, Sentences
from endcap.report.published import Published
from endcap.report.rows import Rows
from endcap.report.sections.marketing_mix.budget import channel_budgets
from endcap.report.sections.marketing_mix.channels import channel_returns
from endcap.report.sections.marketing_mix.shared import outcome_name, rows_by_market

PAST = 180
AHEAD = 90
"""The periods that the plots show: a market's own days, weeks or months."""
_MOST_COLOURED = 10_000
"""Bounds the query for the channels' colours."""


def market_parts(run: Published) -> list[Part]:
    """All that the page shows of one market, in its order."""
    colours = _channel_colours(run)
    returns = channel_returns(run)
    budget = channel_budgets(run)
    return [
        Sentences(returns.rows, "doubt", warning=True),
        Sentences(budget.rows, "total"),
        budget,
        _return_bars(run, returns.rows, colours),
        _responses(run, colours),
        returns,
        _fit(run),
        _contributions(run, colours),
    ]


def _channel_colours(run: Published) -> dict[str, str]:
    """Given out over all markets, even in a narrowed report, so that a channel has one colour wherever it is shown."""
    channels = run.query(f"""
        SELECT channel, round(sum(spend)) AS spent FROM {{all_media_channels}} c
        GROUP BY channel ORDER BY spent DESC, channel LIMIT {_MOST_COLOURED}""").channel
    return dict(zip(channels, cycle(SERIES)))


def _return_bars(run: Published, returns: Rows, colours: dict[str, str]) -> Bars:
    """Each channel's return with its interval. Only a return in money has a point at which it breaks even."""
    is_money = outcome_name(run) == "sales"
    note = "With 90% intervals."
    if is_money:
        note += " Left of the dotted line, a channel brings in less than it costs."
    interval = Interval("roi_low", "roi_high", "90%")
    return Bars(
        rows=returns,
        title=f"Extra {outcome_name(run)} per 1 spent",
        label="channel",
        value=Field("roi", "Per 1 spent", RATIO, below="remarks", interval=interval),
        colour_by="channel",
        colours=colours,
        note=note,
        rule=1 if is_money else None,
    )


def _responses(run: Published, colours: dict[str, str]) -> Plot:
    """Each channel's curve, with today's and the advised spend on it. A row is a point of one of the three."""
    nothing = "CAST(NULL AS double)"
    points = f"""(
        SELECT market, channel, spend, extra_sales, {nothing} AS today, {nothing} AS advised FROM {{media_curves}} c
        UNION ALL SELECT market, channel, current_spend, {nothing}, current_sales, {nothing} FROM {{media_budget}} b
        UNION ALL SELECT market, channel, planned_spend, {nothing}, {nothing}, planned_sales FROM {{media_budget}} b)"""
    marks = [
        Mark("line", "extra_sales", "Response"),
        Mark("rings", "today", "Today", INK),
        Mark("diamonds", "advised", "Advised", INK),
    ]
    return Plot(
        rows=rows_by_market("Response curves", points, "channel, spend, extra_sales, today"),
        title=f"Extra {outcome_name(run)} in a year",
        x=Field("spend", "Spend in a year", COUNT),
        y=MONEY,
        marks=marks,
        note="Where a curve flattens, more money buys little.",
        split_by="channel",
        colours=colours,
    )


def _fit(run: Published) -> Plot:
    """The last periods as they were and as the model has them, and the first of the forecast."""
    periods = f"""(
        SELECT market, date, actual, baseline, low, high,
            CASE WHEN NOT forecast THEN predicted END AS fitted, CASE WHEN forecast THEN predicted END AS ahead
        FROM (
            SELECT *, row_number() OVER (PARTITION BY market, forecast ORDER BY date DESC) AS from_end,
                row_number() OVER (PARTITION BY market, forecast ORDER BY date) AS from_start
            FROM {{media_fit}} f
        ) f WHERE CASE WHEN forecast THEN from_start <= {AHEAD} ELSE from_end <= {PAST} END)"""
    interval = Interval("low", "high", "90%")
    marks = [
        Mark("line", "baseline", "Without advertising", GREY),
        Mark("line", "fitted", "The model", interval=interval),
        Mark("line", "ahead", "Forecast for your media plan", "#3b6fb6", interval),
        Mark("dots", "actual", "Actual", INK),
    ]
    rows = rows_by_market("Fit and forecast", periods, "date")
    note = "The forecast reaches as far as media_spend holds a media plan. It does not follow the advised budget."
    title = f"{sentence_case(outcome_name(run))} in each period"
    return Plot(
        rows=rows,
        title=title,
        x=Field("date", "Period", DAY),
        y=MONEY,
        marks=marks,
        note=note,
        wide=True,
    )


def _contributions(run: Published, colours: dict[str, str]) -> Plot:
    """What each channel added, in layers, by week. Single days would be too ragged to read."""
    weeks = f"""(
        SELECT * FROM (
            SELECT *, row_number() OVER (PARTITION BY market, channel ORDER BY week DESC) AS from_end FROM (
                SELECT market, channel, trunc(date, 'week') AS week, avg(contribution) AS contribution
                FROM {{media_contributions}} c WHERE date <= as_of GROUP BY market, channel, trunc(date, 'week')
            ) c
        ) c WHERE from_end <= {PAST})"""
    return Plot(
        rows=rows_by_market("What the channels added", weeks, "channel, week"),
        title=f"Extra {outcome_name(run)} that the channels added",
        x=Field("week", "Week", DAY),
        y=MONEY,
        marks=[Mark("layer", "contribution", "Added")],
        note="In each period. Days are averaged over their week.",
        split_by="channel",
        colours=colours,
        wide=True,
    )
