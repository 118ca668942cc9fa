"""The advised budget in three tables: by market and channel, by channel, and by market."""

import pandas as pd

from endcap.report.formats import COUNT, MONEY, between, reworded, sentence_case
from endcap.report.parts import Field, Grid, Interval
from endcap.report.published import Published
from endcap.report.rows import MOST_BACKGROUND, Rows
from endcap.report.sections.marketing_mix.shared import MARKET_FIELD, convergence_doubt, outcome_name, rows_by_market

LEAST_MOVE = 1
"""In money. A smaller change in spend counts as none."""

_MOVES = "(SELECT *, planned_spend - current_spend AS change FROM {media_budget} b)"
"""A row for each market and channel, with the advised `change` in its spend."""
MARKET_SUMS = f"""(
    SELECT market, sum(current_spend) AS current_spend, sum(planned_spend) AS planned_spend,
        sum(greatest(change, 0)) AS raised, sum(greatest(-change, 0)) AS cut, sum(profit_gain) AS profit_gain,
        max(market_gain) AS gain, max(market_gain_low) AS gain_low, max(market_gain_high) AS gain_high,
        max_by(channel, change) AS most_raised, min_by(channel, change) AS most_cut,
        max(change) AS largest_rise, -min(change) AS largest_cut, bool_and(converged) AS converged
    FROM {_MOVES} b GROUP BY market)"""
"""A row for each market: its budget's sums, and the channels that gain and lose most.

Every row of a market repeats its `market_gain` and that interval, so `max` only picks the one value.
"""
_SPEND = (Field("current_spend", "Spent in the last 365 days", MONEY), Field("planned_spend", "Advised", MONEY))


def _gain(run: Published, meaning: str = "") -> list[Field]:
    """The columns for what a budget gains. `meaning` explains the first under the table."""
    interval = Interval("gain_low", "gain_high", "90%")
    return [
        Field("gain", f"Change in a year's {outcome_name(run)}", MONEY, meaning, interval=interval),
        Field("profit_gain", "Change in profit", MONEY),
    ]


def channel_budgets(run: Published) -> Grid:
    """A row for each market and channel."""

    def worded(rows: pd.DataFrame) -> pd.DataFrame:
        sums = [
            f"The advised budget is expected to change a year's {outcome_name(run)} by {MONEY(row.market_gain)} "
            f"(90% interval: {between(row.market_gain_low, row.market_gain_high)})."
            for row in rows.itertuples()
        ]
        channel_moves = rows.change.abs() >= LEAST_MOVE
        market_moves = channel_moves.groupby(rows.market).transform("any")
        total = pd.Series(sums, rows.index, object)
        total = total.where(market_moves, "Change nothing: no move is likely enough to gain.")
        return rows.assign(total=total, note=reworded(rows.note, sentence_case), doubt=convergence_doubt(rows))

    fields = [
        Field("market", "Market", on_page=False),
        Field("channel", "Channel", below="note"),
        *_SPEND,
        Field("change", "Change in spend", MONEY),
        *_gain(run),
        Field("note", "Note", on_page=False),
        Field("doubt", "Doubt", on_page=False),
    ]
    rows = rows_by_market("The budget", _MOVES, "round(change) DESC, channel", worded=worded)
    return Grid(rows, fields, "The budget for the next 365 days")


def national_budget(run: Published) -> Grid:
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


def market_budgets(run: Published) -> Grid:
    """A row for each market, with its largest moves in words."""

    def worded(rows: pd.DataFrame) -> pd.DataFrame:
        moves = [_largest_moves(row) for _, row in rows.iterrows()]
        return rows.assign(move=moves, doubt=convergence_doubt(rows))

    rows = Rows(
        title="The budget by market",
        sql=MARKET_SUMS,
        order="gain DESC, market",
        worded=worded,
        most=MOST_BACKGROUND,
    )
    doubt = Field("doubt", "Doubt", on_page=False)
    return Grid(rows, [MARKET_FIELD, Field("move", "What to do", below="doubt"), *_SPEND, *_gain(run), doubt])


def _largest_moves(market: pd.Series) -> str:
    """A row of `MARKET_SUMS` as advice: "Spend 900 more on search, and 700 less on tv, with smaller changes"."""
    changes = []
    if market.largest_rise >= LEAST_MOVE:
        changes.append(f"{MONEY(market.largest_rise)} more on {market.most_raised}")
    if market.largest_cut >= LEAST_MOVE:
        changes.append(f"{MONEY(market.largest_cut)} less on {market.most_cut}")
    if not changes:
        return "Change nothing"

    advice = f"Spend {', and '.join(changes)}"
    money_named = max(market.largest_rise, 0) + max(market.largest_cut, 0)
    money_moved = market.raised + market.cut
    if money_moved > money_named + LEAST_MOVE:
        advice += ", with smaller changes"
    return advice
