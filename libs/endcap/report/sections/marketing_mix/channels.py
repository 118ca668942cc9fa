"""The channels' tables: what each has returned, and which are held, with the test that would settle their return."""

from typing import Any

import pandas as pd

from endcap.report.formats import MONEY, RATIO, Style, sentence_case
from endcap.report.parts import Field, Grid, Interval
from endcap.report.published import Published
from endcap.report.sections.marketing_mix.shared import MARKET_FIELD, convergence_doubt, outcome_name, rows_by_market
from endcap.wording import counted


def channel_returns(run: Published) -> Grid:
    """A row for each market and channel: what it cost and brought over the fitted period."""

    def worded(rows: pd.DataFrame) -> pd.DataFrame:
        return rows.assign(
            remarks=[_remarks(row) for _, row in rows.astype(object).iterrows()],
            doubt=convergence_doubt(rows),
        )

    def with_interval(column: str, heading: str, style: Style = MONEY) -> Field:
        return Field(column, heading, style, interval=Interval(f"{column}_low", f"{column}_high", "90%"))

    fields = [
        Field("market", "Market", on_page=False),
        Field("channel", "Channel", below="remarks"),
        Field("spend", "Spent", MONEY),
        with_interval("contribution", f"Extra {outcome_name(run)}"),
        with_interval("roi", "Per 1 spent", RATIO),
        with_interval("cost_per_conversion", "Cost of a conversion"),
        Field("marginal_roi", "Per 1 more spent", RATIO),
        Field("remarks", "Remarks", on_page=False),
    ]
    rows = rows_by_market("What each channel returned", "{media_channels}", "roi DESC, channel", worded=worded)
    return Grid(rows, fields, "What each channel returned over the fitted period")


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


HELD_CHANNELS = Grid(
    rows_by_market(
        "Channels that get no more money",
        """(SELECT c.*, weeks, extra_spend, roi_error, settles FROM {media_channels} c
            LEFT JOIN {media_experiments} e ON e.market = c.market AND e.channel = c.channel WHERE follows_demand)""",
        "channel",
        worded=_worded_tests,
    ),
    [
        Field("channel", "Channel"),
        MARKET_FIELD,
        Field("roi", "Apparent return per 1 spent", RATIO, interval=Interval("roi_low", "roi_high", "90%")),
        Field("test", "The test that would settle it", below="doubt"),
        Field("roi_error", "Its error", RATIO, "the standard error with which the test would measure the return."),
        Field("doubt", "Doubt", on_page=False),
    ],
)
"""A row for each market and channel whose spend follows demand."""
