"""A market's rows of `media_spend`, laid on the calendar of its sales."""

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
    """Arrays have a column or an entry for each of `channels`."""

    spend: pd.DataFrame
    """Money by period, with a column for every channel of the feed."""
    channels: list[str]
    """Those that were on air in the fitted period."""
    paid: np.ndarray
    """Whether a channel had spend then. One that had none goes by its impressions."""
    volume: np.ndarray
    """Its spend in the fitted period, or else its impressions."""
    exposure: np.ndarray
    """(period, channel): what moves sales, over its mean in the past periods on air."""
    problems: list[str]


def read_media(rows: pd.DataFrame, periods: Periods, fitted: slice, driver: str) -> Media:
    """`fitted` is the periods from the first sales to the last. `driver` is the column that moves a paid channel."""
    spend = by_period(rows, "spend", periods)
    is_paid = spend.iloc[fitted].sum() > 0
    if not is_paid.any():
        raise CannotFit("media_spend.spend is 0 in every period with sales, so there is no return to measure.")

    # A channel that costs nothing, such as email, is measured in impressions.
    volumes = spend.copy()
    if not is_paid.all():
        impressions = by_period(rows.fillna({"impressions": 0.0}), "impressions", periods)
        volumes.loc[:, ~is_paid] = impressions.loc[:, ~is_paid]
    totals = volumes.iloc[fitted].sum()
    channels = list(totals.index[totals > 0])

    problems = []
    planned = (spend + volumes).iloc[fitted.stop :].any()
    only_planned = [name for name in planned.index[planned] if name not in channels]
    if only_planned:
        names = ", ".join(only_planned)
        problems.append(f"The forecast leaves out {names}: there is a plan, but no past spend to learn from.")

    drivers = volumes.copy()
    if driver == "impressions":
        filled, lacking = _with_impressions(rows)
        drivers.loc[:, is_paid] = by_period(filled, "impressions", periods).loc[:, is_paid]
        if lacking:
            problems.append(f"media_spend.impressions is empty for {', '.join(lacking)}, so spend stands in.")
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
    return starts.min(), day_after(starts.max(), grain)


def check_grain(spend: pd.DataFrame, sales_grain: Grain) -> None:
    """Refuse spend that is kept more coarsely than sales: it would pass for bursts on the invoices' days."""
    feed_grain = grain_of(spend.date)
    for channel, dates in spend.groupby("channel").date:
        # One weekly channel among daily ones is taken as it stands, since a Sunday paper looks just so.
        grain = "monthly" if grain_of(dates) == "monthly" else feed_grain
        if PERIOD_DAYS[grain] > PERIOD_DAYS[sales_grain]:
            raise CannotFit(
                f"media_spend.date is {grain} for {channel} (such as {dates.max():%Y-%m-%d}), but market_sales is "
                f"{sales_grain}. Give spend by the days on which the advertising ran, or make sales {grain} too. "
                "If it really ran on those days alone, add rows with spend 0 for the others."
            )


def by_period(spend: pd.DataFrame, column: str, periods: Periods) -> pd.DataFrame:
    """One column's sums: a row per period, and a column per channel."""
    wide = spend.pivot_table(column, "date", "channel", aggfunc="sum", fill_value=0.0)
    if grain_of(spend.date) == "weekly":  # Its weeks need not be those of the sales.
        days = pd.date_range(wide.index[0], wide.index[-1] + WEEK_START_TO_END)
        wide = wide.reindex(days, method="ffill", limit=6) / 7
    daily = wide.reindex(periods.days).fillna(0.0).to_numpy()
    return pd.DataFrame(periods.total(daily), periods.starts, wide.columns)


def _exposure(drivers: pd.DataFrame, end: int) -> np.ndarray:
    """Drivers (period, channel), each over its mean in the periods on air before `end`."""
    past = drivers.iloc[:end]
    periods_on_air = (past > 0).sum()
    if not periods_on_air.all():
        raise CannotFit(
            f"media_spend.impressions is 0 for {periods_on_air.idxmin()} wherever there are sales, though it has "
            "spend. Fill the column, or leave it empty."
        )
    return np.ascontiguousarray(drivers * periods_on_air / past.sum())


def _with_impressions(spend: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Fill missing impressions at the channel's average price. Also the channels that have none, and go by spend."""
    totals = spend.dropna(subset="impressions").groupby("channel")[["impressions", "spend"]].sum()
    by_channel = (totals.impressions / totals.spend).replace([0, np.inf], np.nan)
    per_unit_spent = spend.channel.map(by_channel)
    priced = per_unit_spent.notna()
    filled = spend.impressions.fillna(spend.spend * per_unit_spent).where(priced, spend.spend)
    lacking = spend.channel[~priced & (spend.spend > 0)].unique()
    return spend.assign(impressions=filled), sorted(lacking)
