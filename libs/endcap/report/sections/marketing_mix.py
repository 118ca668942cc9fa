"""Advertising: the budget of all markets, the channels that are held, and each market's returns, curves and fit.

The budget that the job works out is "advised". Only the spend ahead that the user has loaded is a "media plan".
"""

from itertools import cycle
from typing import Any

import pandas as pd

from endcap.marketing_mix.tables import ONLY_MARKET
from endcap.report.formats import COUNT, DAY, FINE_SHARE, MONEY, RATIO, Style, between, reworded, sentence_case
from endcap.report.parts import (
    GREY,
    INK,
    SERIES,
    STEPS,
    Accuracy,
    Bars,
    Choice,
    Field,
    Grid,
    Interval,
    Mark,
    PagePanel,
    Part,
    Plot,
    Sentences,
    Step,
    WeeklyTask,
    address,
)
from endcap.report.published import Published
from endcap.report.rows import MARKETS, MOST_BACKGROUND, Rows, Worded, first, unchanged
from endcap.wording import counted

TITLE = "Advertising"
SIMULATED_IN_DEMO = True
FRESH_DAYS = 14
LATER_ADDITIONS = "the test of whether spend follows demand, without which its advice may be far too bold"

PAST = 180
AHEAD = 90
"""The periods that the plots show: a market's own days, weeks or months."""
_MOST_COLOURED = 10_000
"""Bounds the query for the channels' colours."""
_MOST_NAMED = 5
"""So many held channels are named on the first screen."""
_LEAST_MOVE = 1
"""In money. A smaller change in spend counts as none."""

_SPENDERS = "(SELECT market, sum(spend) AS market_spend FROM {media_channels} c GROUP BY market)"
_BY_MARKET = "round(market_spend) DESC, market"
"""Each market's whole spend, and the order that puts the largest first."""
_MOVES = "(SELECT *, planned_spend - current_spend AS change FROM {media_budget} b)"
"""A row for each market and channel, with the advised `change` in its spend."""
_MARKETS = f"""(
    SELECT market, sum(current_spend) AS current_spend, sum(planned_spend) AS planned_spend,
        sum(greatest(change, 0)) AS raised, sum(greatest(-change, 0)) AS cut, sum(profit_gain) AS profit_gain,
        max(market_gain) AS gain, max(market_gain_low) AS gain_low, max(market_gain_high) AS gain_high,
        max_by(channel, change) AS most_raised, min_by(channel, change) AS most_cut,
        max(change) AS largest_rise, -min(change) AS largest_cut, bool_and(converged) AS converged
    FROM {_MOVES} b GROUP BY market)"""
"""A row for each market: its budget's sums, and the channels that gain and lose most."""
_ROUGH = "The model has not converged here, so these figures are rough."
_MARKET = Field("market", "Market", link="market")
_SPEND = (Field("current_spend", "Spent in the last 365 days", MONEY), Field("planned_spend", "Advised", MONEY))


def task(run: Published) -> WeeklyTask:
    """Shift the budget, in the markets where the job advises any move."""
    total = run.row(f"""
        SELECT count(*) AS markets, count_if(raised + cut >= {_LEAST_MOVE}) AS moved, count_if(NOT converged) AS rough,
            sum(gain) AS money, sum(gain_low) AS low, sum(gain_high) AS high
        FROM {_MARKETS} m""")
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
        for row in first(run, _markets(run).rows, STEPS)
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
        meaning=f"is the change in a year's {_outcome(run)} that the advised budget is expected to bring",
        sureness=sureness,
        steps=steps,
        held_back=held_back,
    )


def accuracy(run: Published) -> list[Accuracy]:
    ours = run.metric("model", "holdout_error")
    baseline = run.metric("without_media", "holdout_error")
    measure = f"Error in forecasting {_outcome(run)} that the model did not see (RMSE over the mean)"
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
    held_channels = PagePanel("Channels that get no more money", held, [_HELD])
    market_count = run.row(f"SELECT count(*) AS markets FROM {_SPENDERS} m").markets
    if market_count < 2:
        return [held_channels, PagePanel("The channels", "", _of_market(run))]
    summed = (
        "The markets' advised budgets, added up. To move money between markets, ask endcap budget --across-markets."
    )
    return [
        PagePanel("The national budget", summed, [_national(run)]),
        PagePanel("The budget by market", "The greatest gain first.", [_markets(run)]),
        held_channels,
        PagePanel("One market", "All that follows is about this market.", _of_market(run), Choice("Market", "market")),
    ]


def sheets(run: Published) -> dict[str, Grid]:
    return {
        "Advertising budget": _budget(run),
        "National budget": _national(run),
        "Budget by market": _markets(run),
        "Channel returns": _returns(run),
        "Held channels": _HELD,
    }


def _outcome(run: Published) -> str:
    """The word for what the run has modelled."""
    return "conversions" if run.settings.get("outcome") == "conversions" else "sales"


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


def _doubt(rows: pd.DataFrame) -> pd.Series:
    """A warning on each row of a market whose model has not converged."""
    return rows.converged.map({False: _ROUGH}).astype(object)


# The budget


def _gain(run: Published, meaning: str = "") -> list[Field]:
    """The columns for what a budget gains. `meaning` explains the first under the table."""
    interval = Interval("gain_low", "gain_high", "90%")
    return [
        Field("gain", f"Change in a year's {_outcome(run)}", MONEY, meaning, interval=interval),
        Field("profit_gain", "Change in profit", MONEY),
    ]


def _of_markets(title: str, table: str, order: str, worded: Worded = unchanged) -> Rows:
    """A table's rows by market, and within each in the `order` given.

    The markets that spend most come first, and a cut leaves each of them whole.
    """
    sql = f"(SELECT t.*, market_spend FROM {table} t JOIN {_SPENDERS} m ON m.market = t.market)"
    return Rows(
        title=title,
        sql=sql,
        order=f"{_BY_MARKET}, {order}",
        worded=worded,
        whole=MARKETS,
        most=MOST_BACKGROUND,
    )


def _budget(run: Published) -> Grid:
    """A row for each market and channel."""

    def worded(rows: pd.DataFrame) -> pd.DataFrame:
        sums = [
            f"The advised budget is expected to change a year's {_outcome(run)} by {MONEY(row.market_gain)} "
            f"(90% interval: {between(row.market_gain_low, row.market_gain_high)})."
            for row in rows.itertuples()
        ]
        channel_moves = rows.change.abs() >= _LEAST_MOVE
        market_moves = channel_moves.groupby(rows.market).transform("any")
        total = pd.Series(sums, rows.index, object)
        total = total.where(market_moves, "Change nothing: no move is likely enough to gain.")
        return rows.assign(total=total, note=reworded(rows.note, sentence_case), doubt=_doubt(rows))

    fields = [
        Field("market", "Market", on_page=False),
        Field("channel", "Channel", below="note"),
        *_SPEND,
        Field("change", "Change in spend", MONEY),
        *_gain(run),
        Field("note", "Note", on_page=False),
        Field("doubt", "Doubt", on_page=False),
    ]
    rows = _of_markets("The budget", _MOVES, "round(change) DESC, channel", worded=worded)
    return Grid(rows, fields, "The budget for the next 365 days")


def _national(run: Published) -> Grid:
    """A row for each channel, over all markets."""
    sums = f"""(
        SELECT channel, sum(current_spend) AS current_spend, sum(planned_spend) AS planned_spend, sum(change) AS change,
            sum(gain) AS gain, sum(gain_low) AS gain_low, sum(gain_high) AS gain_high, sum(profit_gain) AS profit_gain,
            nullif(count_if(note LIKE 'held%'), 0) AS held
        FROM {_MOVES} b GROUP BY channel)"""
    fields = [
        Field("channel", "Channel"),
        *_SPEND,
        Field("change", "Change in spend", MONEY),
        *_gain(run, "its interval adds up those of the markets, as if they all erred the same way."),
        Field("held", "Markets in which it is held", COUNT),
    ]
    return Grid(
        Rows(
            title="The national budget",
            sql=sums,
            order="round(change) DESC, channel",
            most=MOST_BACKGROUND,
        ),
        fields,
    )


def _markets(run: Published) -> Grid:
    """A row for each market, with its largest moves in words."""

    def worded(rows: pd.DataFrame) -> pd.DataFrame:
        moves = [_largest_moves(row) for _, row in rows.iterrows()]
        return rows.assign(move=moves, doubt=_doubt(rows))

    rows = Rows(
        title="The budget by market",
        sql=_MARKETS,
        order="gain DESC, market",
        worded=worded,
        most=MOST_BACKGROUND,
    )
    doubt = Field("doubt", "Doubt", on_page=False)
    return Grid(rows, [_MARKET, Field("move", "What to do", below="doubt"), *_SPEND, *_gain(run), doubt])


def _largest_moves(market: pd.Series) -> str:
    """A row of `_MARKETS` as advice, such as "Spend 900 more on search, and 700 less on tv, with smaller changes"."""
    changes = []
    if market.largest_rise >= _LEAST_MOVE:
        changes.append(f"{MONEY(market.largest_rise)} more on {market.most_raised}")
    if market.largest_cut >= _LEAST_MOVE:
        changes.append(f"{MONEY(market.largest_cut)} less on {market.most_cut}")
    if not changes:
        return "Change nothing"

    advice = f"Spend {', and '.join(changes)}"
    money_named = max(market.largest_rise, 0) + max(market.largest_cut, 0)
    money_moved = market.raised + market.cut
    if money_moved > money_named + _LEAST_MOVE:
        advice += ", with smaller changes"
    return advice


def _pause(row: Any) -> str | None:
    """The test that the job has designed for a held channel, if any."""
    if pd.isna(row.weeks):
        return None
    return f"Pause it for {counted(row.weeks, 'week')}, which saves {MONEY(-row.extra_spend)}"


def _worded_tests(rows: pd.DataFrame) -> pd.DataFrame:
    """Adds each held channel's `test`, and a `doubt` where that would not settle its return."""
    tests = [_pause(row) for row in rows.itertuples()]
    too_rough = "Too rough to go by: split regions or shoppers instead"
    return rows.assign(
        test=pd.Series(tests, rows.index, object),
        doubt=rows.settles.map({False: too_rough}).astype(object),
    )


_HELD = Grid(
    _of_markets(
        "Channels that get no more money",
        """(SELECT c.*, weeks, extra_spend, roi_error, settles FROM {media_channels} c
            LEFT JOIN {media_experiments} e ON e.market = c.market AND e.channel = c.channel WHERE follows_demand)""",
        "channel",
        worded=_worded_tests,
    ),
    [
        Field("channel", "Channel"),
        _MARKET,
        Field("roi", "Apparent return per 1 spent", RATIO, interval=Interval("roi_low", "roi_high", "90%")),
        Field("test", "The test that would settle it", below="doubt"),
        Field("roi_error", "Its error", RATIO, "the standard error with which the test would measure the return."),
        Field("doubt", "Doubt", on_page=False),
    ],
)
"""A row for each market and channel whose spend follows demand."""


# One market


def _remarks(channel: pd.Series) -> str:
    """What a reader should know before trusting a channel's return. A flag that the run lacks is None."""
    applies = {
        "no spend": not channel.spend,
        "follows demand": channel.follows_demand is True,
        "bought nationally": channel.national is True,
        "the data say little": channel.mostly_prior is True,
        f"hard to tell from {channel.confused_with}": pd.notna(channel.confused_with),
    }
    remarks = [remark for remark, is_true in applies.items() if is_true]
    return sentence_case("; ".join(remarks))


def _returns(run: Published) -> Grid:
    """A row for each market and channel: what it cost and brought over the fitted period."""

    def worded(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(
            remarks=[_remarks(row) for _, row in rows.astype(object).iterrows()],
            doubt=_doubt(rows),
        )

    def with_interval(column: str, heading: str, style: Style = MONEY) -> Field:
        return Field(column, heading, style, interval=Interval(f"{column}_low", f"{column}_high", "90%"))

    fields = [
        Field("market", "Market", on_page=False),
        Field("channel", "Channel", below="remarks"),
        Field("spend", "Spent", MONEY),
        with_interval("contribution", f"Extra {_outcome(run)}"),
        with_interval("roi", "Per 1 spent", RATIO),
        with_interval("cost_per_conversion", "Cost of a conversion"),
        Field("marginal_roi", "Per 1 more spent", RATIO),
        Field("remarks", "Remarks", on_page=False),
    ]
    rows = _of_markets("What each channel returned", "{media_channels}", "roi DESC, channel", worded=worded)
    return Grid(rows, fields, "What each channel returned over the fitted period")


def _of_market(run: Published) -> list[Part]:
    """All that the page shows of one market, in its order."""
    colours = _channel_colours(run)
    returns = _returns(run)
    budget = _budget(run)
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
    is_money = _outcome(run) == "sales"
    note = "With 90% intervals."
    if is_money:
        note += " Left of the dotted line, a channel brings in less than it costs."
    interval = Interval("roi_low", "roi_high", "90%")
    return Bars(
        rows=returns,
        title=f"Extra {_outcome(run)} per 1 spent",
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
        rows=_of_markets("Response curves", points, "channel, spend, extra_sales, today"),
        title=f"Extra {_outcome(run)} in a year",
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
    rows = _of_markets("Fit and forecast", periods, "date")
    note = "The forecast reaches as far as media_spend holds a media plan. It does not follow the advised budget."
    title = f"{sentence_case(_outcome(run))} in each period"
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
        rows=_of_markets("What the channels added", weeks, "channel, week"),
        title=f"Extra {_outcome(run)} that the channels added",
        x=Field("week", "Week", DAY),
        y=MONEY,
        marks=[Mark("layer", "contribution", "Added")],
        note="In each period. Days are averaged over their week.",
        split_by="channel",
        colours=colours,
        wide=True,
    )
