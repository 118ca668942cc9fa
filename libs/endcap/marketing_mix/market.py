"""One market's input rows, checked and turned into a `Model`."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from endcap.errors import CannotFit
from endcap.marketing_mix import feed
from endcap.marketing_mix.features import Family, calendar_families, factor_families
from endcap.marketing_mix.model import MEDIA_SHARE, LiftTest, Model, default_prior, stated_prior
from endcap.marketing_mix.periods import DAY, Periods, factors_by_first_days, first_days, from_week_ends
from endcap.marketing_mix.response import Response
from endcap.marketing_mix.settings import MarketingMixSettings

MOST_CHANNELS, MOST_FACTORS, MOST_TESTS = 50, 100, 100
LEAST_PERIODS = {"daily": 56, "weekly": 26, "monthly": 18}
LEAD_IN = 92 * DAY
"""Spend this long before the first sales still carries over into them."""


@dataclass(frozen=True)
class Market:
    """A model and what it takes to speak of it. Arrays have a row per period, those of the plan included."""

    model: Model
    periods: Periods
    unit: float
    """The money that the model calls 1."""
    actual: np.ndarray
    spend: pd.DataFrame
    """Money, with a column for every channel of the feed."""
    channels: list[str]
    """Those in the model: they have spend in the fitted period."""
    pressure: np.ndarray
    families: list[Family]
    assumed_factors: pd.Series
    problems: list[str]

    @property
    def first(self) -> int:
        """The first fitted period."""
        return int(self.model.fitted.argmax())

    @property
    def end(self) -> int:
        """The period after the last fitted one."""
        return len(self.model.sales)


def build_market(
    name: str,
    sales: pd.DataFrame,
    spend: pd.DataFrame,
    factors: pd.DataFrame,
    tests: pd.DataFrame,
    settings: MarketingMixSettings,
) -> Market:
    _check_sizes(spend, factors, tests)
    if weeks_by_last_day := settings.weeks_dated_by == "last_day":
        sales, spend = from_week_ends(sales), from_week_ends(spend)
    factors = factors_by_first_days(factors, weeks_by_last_day)
    periods, actual, problems = _calendar(sales, spend)
    observed = ~np.isnan(actual)
    first, end = observed.argmax(), np.flatnonzero(observed)[-1] + 1
    unit = float(np.median(actual[actual > 0]))

    money = feed.by_period(spend, "spend", periods)
    totals = money.iloc[first:end].sum()
    channels = list(totals.index[totals > 0])
    if not channels:
        raise CannotFit("media_spend.spend is 0 in every period with sales, so there is no return to measure.")
    if new := [channel for channel in money if channel not in channels and money[channel].iloc[end:].any()]:
        problems.append(f"The forecast leaves out {', '.join(new)}: there is a plan, but no past spend to learn from.")
    pressure = _pressure(spend, periods, channels, end, settings.driver, problems)

    events = {event: [(span.first, span.last) for span in spans] for event, spans in settings.events.items()}
    outside, assumed = factor_families(factors, periods, observed)
    families = calendar_families(periods, settings.market_countries.get(name, settings.country), events) + outside
    families = [family for family in families if np.ptp(family.columns[observed], axis=0).any()]

    total_sales = _typical_mean(actual[observed]) * (end - first)
    priors = {channel: stated_prior(prior.mean, prior.sd) for channel, prior in settings.priors.items()}
    usual = default_prior(MEDIA_SHARE * total_sales / totals.sum())
    model = Model(
        sales=actual[:end] / unit,
        fitted=1.0 * (np.arange(end) >= first),
        pressure=pressure[:end],
        spend=totals[channels].to_numpy() / unit,
        total_sales=total_sales / unit,
        prior=np.array([priors.get(channel, usual) for channel in channels]),
        features=np.ascontiguousarray(np.hstack([family.columns[:end] for family in families])),
        family=np.repeat(np.arange(len(families)), [family.columns.shape[1] for family in families]),
        family_scale=np.array([family.scale for family in families]),
        response=Response(
            periods.length, settings.adstock == "delayed", settings.saturation == "logistic", settings.saturate_first
        ),
    )
    market = Market(model, periods, unit, actual, money, channels, pressure, families, assumed, problems)
    return replace(market, model=replace(model, tests=_lift_tests(tests, market)))


def _check_sizes(spend: pd.DataFrame, factors: pd.DataFrame, tests: pd.DataFrame) -> None:
    if spend.empty:
        raise CannotFit("media_spend has no rows for this market near the days of its sales. Load them.")
    for what, count, most in (
        ("channels in media_spend", spend.channel.nunique(), MOST_CHANNELS),
        ("factors in market_factors", factors.factor.nunique(), MOST_FACTORS),
        ("rows in lift_tests", len(tests), MOST_TESTS),
    ):
        if count > most:
            raise CannotFit(f"There are {count:,} {what}, and a market may have {most}. Merge or drop the small ones.")


def _calendar(sales: pd.DataFrame, spend: pd.DataFrame) -> tuple[Periods, np.ndarray, list[str]]:
    """The periods that the feed covers, and each one's sales."""
    first, end = feed.span(spend)
    periods = Periods.within(max(first, sales.date.min() - LEAD_IN), end, sales.date)
    feed.check_grain(spend, periods.grain)
    by_period = sales.sales.groupby(first_days(sales.date, periods.grain)).sum(min_count=1).dropna()
    actual = by_period.reindex(periods.starts).to_numpy(float)
    covered, least = np.count_nonzero(~np.isnan(actual)), LEAST_PERIODS[periods.grain]
    feed_span = f"media_spend runs from {first:%Y-%m-%d} to {end - DAY:%Y-%m-%d}"
    if covered < least:
        raise CannotFit(
            f"{feed_span}, and market_sales has {covered} {periods.grain} rows in that span. "
            f"A fit needs {least}: load more history."
        )
    if not (actual > 0).any() or _typical_mean(actual[~np.isnan(actual)]) <= 0:
        raise CannotFit("market_sales.sales is 0 or less in nearly every period, so there is nothing to explain.")
    outside = len(by_period) - covered
    note = f"{feed_span}, so the fit leaves out {outside:,} of {len(by_period):,} rows of market_sales."
    return periods, actual, [note] if outside else []


def _typical_mean(values: np.ndarray) -> float:
    """The mean, with the most extreme values pulled in so that one odd day sets no scale."""
    low, high = np.quantile(values, 0.005, method="higher"), np.quantile(values, 0.995, method="lower")
    return float(values.clip(low, high).mean())


def _pressure(
    spend: pd.DataFrame, periods: Periods, channels: list[str], end: int, driver: str, problems: list[str]
) -> np.ndarray:
    """Each channel's driver, over its mean in the past periods in which it was on air."""
    if driver == "impressions":
        spend, lacking = feed.with_impressions(spend)
        if lacking:
            problems.append(f"media_spend.impressions is empty for {', '.join(lacking)}, so spend stands in.")
    values = feed.by_period(spend, driver, periods)[channels].to_numpy()
    on_air = np.count_nonzero(values[:end], axis=0)
    if not on_air.all():
        raise CannotFit(
            f"media_spend.impressions is 0 for {channels[on_air.argmin()]} wherever there are sales, though it has "
            "spend. Fill the column, or leave it empty."
        )
    return np.ascontiguousarray(values * on_air / values[:end].sum(axis=0))


def _lift_tests(tests: pd.DataFrame, market: Market) -> tuple[LiftTest, ...]:
    """The feed is taken to hold what was really spent, so the control is that less the test's extra spend."""
    periods, end, usable = market.periods, market.end, []
    for test in tests.itertuples():
        subject = f"The lift test of {test.channel} from {test.starts_on:%Y-%m-%d} is not used"
        if test.channel not in market.channels:
            market.problems.append(f"{subject}: the channel has no spend in media_spend.")
        elif test.starts_on < periods.edges[0] or test.ends_on >= periods.edges[end]:
            market.problems.append(f"{subject}: it lies outside the fitted period.")
        elif test.extra_spend == 0:
            market.problems.append(f"{subject}: its extra_spend is 0.")
        else:
            channel, money = market.channels.index(test.channel), market.spend[test.channel].to_numpy()[:end]
            during = periods.mean((periods.days >= test.starts_on) & (periods.days <= test.ends_on))[:end]
            real = market.model.pressure[:, channel]
            pair = _test_pressures(real, money, during, test.extra_spend)
            usable.append(LiftTest(channel, *pair, test.extra_sales / market.unit, test.standard_error / market.unit))
    return tuple(usable)


def _test_pressures(
    real: np.ndarray, money: np.ndarray, during: np.ndarray, extra: float
) -> tuple[np.ndarray, np.ndarray]:
    """The pressure with and without the extra spend. Where the feed cannot hold it all, it comes on top."""
    spent = money @ during
    if extra > 0 and extra <= 1.01 * spent:  # The hundredth allows for rounding.
        return real, real * (1 - during * min(extra / spent, 1))
    raised = real + abs(extra) * during / during.sum() * real.sum() / money.sum()
    return (raised, real) if extra > 0 else (real, raised)
