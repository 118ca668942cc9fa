"""The *feed*: a market's rows of `media_spend`, laid on the calendar of its sales."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from endcap.errors import CannotFit
from endcap.marketing_mix.model.periods import (
    PERIOD_DAYS,
    WEEK_START_TO_END,
    Grain,
    Periods,
    day_after,
    first_days,
    grain_of,
)


@dataclass(frozen=True)
class Media:
    """A market's advertising. Arrays have a column or an entry for each of `channels`."""

    spend: pd.DataFrame
    """Money by period, with a column for every channel of the feed."""
    channels: list[str]
    """Those that were on air in the fitted period."""
    paid: np.ndarray
    """(channel): whether it had spend then. One that had none goes by its impressions."""
    volume: np.ndarray
    """(channel): its spend in the fitted period, or else its impressions."""
    exposure: np.ndarray
    """(period, channel): what moves sales, over its mean in the past periods on air."""
    problems: list[str]
    """Sentences on what the feed lacks."""


def read_media(rows: pd.DataFrame, periods: Periods, fitted: slice, driver: str) -> Media:
    """The feed by period and channel.

    fitted: the periods from the first sales to the last.
    driver: the column that moves a paid channel's sales, spend or impressions.
    """
    spend = _by_period(rows, "spend", periods)
    is_paid = spend.iloc[fitted].sum() > 0
    if not is_paid.any():
        raise CannotFit("media_spend.spend is 0 in every period with sales, so there is no return to measure.")

    # A channel that costs nothing, such as email, is measured in impressions.
    volumes = spend.copy()
    is_free = ~is_paid
    if is_free.any():
        with_zeros = rows.fillna({"impressions": 0.0})
        impressions = _by_period(with_zeros, "impressions", periods)
        volumes.loc[:, is_free] = impressions.loc[:, is_free]
    totals = volumes.iloc[fitted].sum()
    channels = list(totals.index[totals > 0])

    problems = []
    plan = (spend + volumes).iloc[fitted.stop :]
    planned = plan.columns[plan.any()]
    only_planned = [name for name in planned if name not in channels]
    if only_planned:
        names = ", ".join(only_planned)
        problems.append(f"The forecast leaves out {names}: there is a plan, but no past spend to learn from.")

    drivers = volumes.copy()
    if driver == "impressions":
        filled, lacking = _with_impressions(rows)
        impressions = _by_period(filled, "impressions", periods)
        drivers.loc[:, is_paid] = impressions.loc[:, is_paid]
        if lacking:
            names = ", ".join(lacking)
            problems.append(f"media_spend.impressions is empty for {names}, so spend stands in.")
    return Media(
        spend=spend,
        channels=channels,
        paid=is_paid[channels].to_numpy(),
        volume=totals[channels].to_numpy(),
        exposure=_exposure(drivers[channels], fitted.stop),
        problems=problems,
    )


def span(spend: pd.DataFrame) -> tuple[pd.Timestamp, pd.Timestamp]:
    """The feed's first day, and the day after its last. Only inside them does a missing row mean no spend."""
    grain = grain_of(spend.date)
    starts = first_days(spend.date, grain)
    end = day_after(starts.max(), grain)
    return starts.min(), end


def check_grain(spend: pd.DataFrame, sales_grain: Grain) -> None:
    """Refuse spend that is kept more coarsely than sales: it would pass for bursts on the invoices' days."""
    feed_grain = grain_of(spend.date)
    for channel, dates in spend.groupby("channel").date:
        # One weekly channel among daily ones is taken as it stands, since a Sunday paper looks just so.
        is_monthly = grain_of(dates) == "monthly"
        grain = "monthly" if is_monthly else feed_grain
        if PERIOD_DAYS[grain] > PERIOD_DAYS[sales_grain]:
            raise CannotFit(
                f"media_spend.date is {grain} for {channel} (such as {dates.max():%Y-%m-%d}), but market_sales is "
                f"{sales_grain}. Give spend by the days on which the advertising ran, or make sales {grain} too. "
                "If it really ran on those days alone, add rows with spend 0 for the others."
            )


def _by_period(rows: pd.DataFrame, column: str, periods: Periods) -> pd.DataFrame:
    """One column's sums (period, channel)."""
    by_date = rows.pivot_table(
        values=column,
        index="date",
        columns="channel",
        aggfunc="sum",
        fill_value=0.0,
    )
    if grain_of(rows.date) == "weekly":  # Its weeks need not be those of the sales, so they are spread over their days.
        last_day = by_date.index[-1] + WEEK_START_TO_END
        days = pd.date_range(by_date.index[0], last_day)
        by_date = by_date.reindex(days, method="ffill", limit=6) / 7
    daily = by_date.reindex(periods.days).fillna(0.0)
    return pd.DataFrame(
        periods.total(daily.to_numpy()),
        index=periods.starts,
        columns=by_date.columns,
    )


def _exposure(drivers: pd.DataFrame, end: int) -> np.ndarray:
    """Drivers (period, channel), each over its mean in the periods on air before `end`."""
    past = drivers.iloc[:end]
    periods_on_air = (past > 0).sum()
    if not periods_on_air.all():
        raise CannotFit(
            f"media_spend.impressions is 0 for {periods_on_air.idxmin()} wherever there are sales, though it has "
            "spend. Fill the column, or leave it empty."
        )
    exposure = drivers * periods_on_air / past.sum()
    return np.ascontiguousarray(exposure)


def _with_impressions(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Fill missing impressions at the channel's average price. Also the channels that have none, and go by spend."""
    known = rows.dropna(subset="impressions")
    totals = known.groupby("channel")[["impressions", "spend"]].sum()
    by_channel = totals.impressions / totals.spend
    by_channel = by_channel.replace([0, np.inf], np.nan)  # Without impressions or without spend, there is no price.

    per_unit_spent = rows.channel.map(by_channel)
    has_price = per_unit_spent.notna()
    estimated = rows.spend * per_unit_spent
    filled = rows.impressions.fillna(estimated).where(has_price, rows.spend)

    goes_by_spend = ~has_price & (rows.spend > 0)
    lacking = rows.channel[goes_by_spend].unique()
    return rows.assign(impressions=filled), sorted(lacking)
