"""A market's rows of `media_spend`, laid on the calendar of its sales."""

import numpy as np
import pandas as pd

from endcap.errors import CannotFit
from endcap.marketing_mix.periods import DAY, PERIOD_DAYS, Grain, Periods, day_after, first_days, grain_of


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
        wide = wide.reindex(pd.date_range(wide.index[0], wide.index[-1] + 6 * DAY), method="ffill", limit=6) / 7
    daily = wide.reindex(periods.days).fillna(0.0).to_numpy()
    return pd.DataFrame(periods.total(daily), periods.starts, wide.columns)


def with_impressions(spend: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    """Fill missing impressions at the channel's average price. Also the channels that have none, and go by spend."""
    priced = spend.dropna(subset="impressions").groupby("channel")[["impressions", "spend"]].sum()
    rate = spend.channel.map((priced.impressions / priced.spend).replace([0, np.inf], np.nan))
    filled = (spend.impressions.fillna(spend.spend * rate)).where(rate.notna(), spend.spend)
    return spend.assign(impressions=filled), sorted(spend.channel[rate.isna() & (spend.spend > 0)].unique())
