"""One market's input rows, checked and turned into a `MixModel`.

The model has no units: sales and spend are divided by the median period's sales, so that the same priors suit a market
of any size. `Market` keeps what it takes to turn the results back into money, dates and names.
"""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from endcap.errors import CannotFit
from endcap.marketing_mix.model import feed, priors
from endcap.marketing_mix.model.factors import factor_families
from endcap.marketing_mix.model.features import Family, calendar_families, trend_families
from endcap.marketing_mix.model.form import Form
from endcap.marketing_mix.model.lift_tests import usable_tests
from endcap.marketing_mix.model.periods import DAY, Periods, factors_by_first_days, first_days, from_week_ends
from endcap.marketing_mix.model.planned_seasons import planned_seasons
from endcap.marketing_mix.model.regression import MixModel
from endcap.marketing_mix.model.response import Response
from endcap.marketing_mix.settings import MarketingMixSettings

MOST_CHANNELS = 50
MOST_FACTORS = 100
MOST_TESTS = 100
"""That one market may have. Each makes every sweep slower."""
LEAST_PERIODS = {"daily": 56, "weekly": 26, "monthly": 18}
"""With sales, that a market needs."""
LEAD_IN = 92 * DAY
"""Spend this long before the first sales still carries over into them."""
SHARED = "shared"
"""The kind and the name of the feature for the shock that all markets share. A market that has it has it last."""
EXTREME_QUANTILES = (0.005, 0.995)
"""Sales beyond these count as lying on them, where a scale is set."""


class MarketRows(NamedTuple):
    """One market's rows of the four input tables. A column `national` may mark those that named no market."""

    sales: pd.DataFrame
    """date, sales"""
    spend: pd.DataFrame
    """date, channel, spend, and perhaps impressions. Rows after the last sales are the plan."""
    factors: pd.DataFrame
    """date, factor, value"""
    tests: pd.DataFrame
    """channel, starts_on, ends_on, extra_spend, extra_sales, standard_error"""


@dataclass(frozen=True)
class Market:
    """A model and what it takes to speak of it. Arrays have a row per period, those of the plan included."""

    name: str
    model: MixModel
    periods: Periods
    """From the spend that carries over into the first sales, to the end of the plan."""
    unit: float
    """The sales that the model calls 1: the median of the periods that sold anything."""
    actual: np.ndarray
    """Sales as they were; NaN where unobserved."""
    spend: pd.DataFrame
    """Money, with a column for every channel of the feed."""
    channels: list[str]
    """Those in the model: they were on air in the fitted period."""
    paid: np.ndarray
    """(channel): whether it has spend."""
    intensity: np.ndarray
    """(channel): its spend, or else its impressions, per unit of sales."""
    national: frozenset[str]
    """The channels whose spend is this market's share of what was bought for all markets together."""
    families: list[Family]
    """The model's features, in their order."""
    assumed_factors: pd.Series
    """By period: the factors that have no value there, and what stands in."""
    problems: list[str]
    """Sentences on the input rows that could not be used."""

    @property
    def first(self) -> int:
        """The first fitted period."""
        return int(self.model.fitted.argmax())

    @property
    def end(self) -> int:
        """The period after the last fitted one."""
        return self.model.end

    @property
    def has_shared_shock(self) -> bool:
        """Whether the last feature is the shock that all markets share."""
        return self.families[-1].kind == SHARED

    def with_family(self, family: Family) -> "Market":
        """The market with further features, which come last."""
        families = [*self.families, family]
        model = replace(self.model, **_features(families))
        return replace(self, families=families, model=model)


def build_market(name: str, rows: MarketRows, settings: MarketingMixSettings) -> Market:
    """The market with an additive model and its own priors. Raises `CannotFit` if the rows allow no model."""
    rows = _tidied(rows, settings)
    periods, actual, calendar_problems = _calendar(rows.sales, rows.spend)

    # The fitted period runs from the first sales to the last. Those that are missing in it count as usual ones.
    observed = ~np.isnan(actual)
    observed_periods = np.flatnonzero(observed)
    first = observed_periods[0]
    end = observed_periods[-1] + 1
    unit = float(np.median(actual[actual > 0]))
    total_sales = _typical_mean(actual[observed]) * (end - first)
    media = feed.read_media(rows.spend, periods, slice(first, end), settings.driver)

    # A feature that is constant wherever there are sales could not be learned.
    seasonal = _seasonal_families(name, media.exposure[:end], periods, settings)
    of_factors, assumed_factors = factor_families(rows.factors, periods, observed)
    families = trend_families(periods, end)
    for family in seasonal + of_factors:
        ranges = np.ptp(family.columns[observed], axis=0)
        if ranges.any():
            families.append(family)

    # A free channel counts as costing what the average paid one does, so that the same priors suit its return.
    average_cost = media.volume[media.paid].mean()
    costs = np.where(media.paid, media.volume, average_cost)
    ordinary_return = priors.MEDIA_SHARE * total_sales / costs.sum()

    tests, test_problems = usable_tests(rows.tests, media, periods, end, unit)
    response = Response(
        period_days=periods.length,
        delayed=settings.adstock == "delayed",
        logistic=settings.saturation == "logistic",
        saturate_first=settings.saturate_first,
    )
    model = MixModel(
        sales=actual[:end] / unit,
        fitted=1.0 * (np.arange(end) >= first),
        exposure=media.exposure,
        spend=costs / unit,
        total_sales=total_sales / unit,
        prior=_return_priors(media, ordinary_return, settings),
        form=Form.additive(len(actual)),
        response=response,
        tests=tests,
        **_features(families),
    )
    return Market(
        name=name,
        model=model,
        periods=periods,
        unit=unit,
        actual=actual,
        spend=media.spend,
        channels=media.channels,
        paid=media.paid,
        intensity=media.volume / total_sales,
        national=_national_channels(rows.spend),
        families=families,
        assumed_factors=assumed_factors,
        problems=calendar_problems + media.problems + test_problems,
    )


def _national_channels(spend: pd.DataFrame) -> frozenset[str]:
    """Rows from a notebook may lack the column that marks them."""
    if "national" not in spend:
        return frozenset()
    return frozenset(spend.channel[spend.national])


def _tidied(rows: MarketRows, settings: MarketingMixSettings) -> MarketRows:
    """The rows with one source for each factor, a column of impressions, and weeks dated by their first days."""
    sales, spend, factors, tests = rows
    if "national" in factors:  # A market's own values of a factor take the place of those for all markets.
        own_factors = factors.factor[~factors.national]
        overruled = factors.national & factors.factor.isin(own_factors)
        factors = factors[~overruled]
    _check_sizes(spend, factors, tests)

    impressions = spend.get("impressions", np.nan)
    spend = spend.assign(impressions=impressions).astype({"impressions": float})
    weeks_by_last_day = settings.weeks_dated_by == "last_day"
    if weeks_by_last_day:
        sales = from_week_ends(sales)
        spend = from_week_ends(spend)
    factors = factors_by_first_days(factors, weeks_by_last_day)
    return MarketRows(sales, spend, factors, tests)


def _seasonal_families(
    name: str, past_exposure: np.ndarray, periods: Periods, settings: MarketingMixSettings
) -> list[Family]:
    """The calendar's features, and the yearly patterns of the channels that are bought for the season."""
    country = settings.market_countries.get(name, settings.country)
    events = {}
    for event, spans in settings.events.items():
        events[event] = [(span.first, span.last) for span in spans]
    planned = planned_seasons(past_exposure, periods)
    calendar = calendar_families(periods, country, events, sharp_season=bool(planned))
    return calendar + planned


def _features(families: list[Family]) -> dict:
    """The fields of `MixModel` that hold the families."""
    columns = [family.columns for family in families]
    widths = [block.shape[1] for block in columns]
    family_numbers = np.arange(len(families))
    return {
        "features": np.ascontiguousarray(np.hstack(columns)),
        "family": np.repeat(family_numbers, widths),
        "family_scale": np.array([family.scale for family in families]),
    }


def _return_priors(media: feed.Media, ordinary: float, settings: MarketingMixSettings) -> np.ndarray:
    """(channel, part, 3): the prior that the settings state, or else the default one around an `ordinary` return."""
    by_channel = []
    for channel, paid in zip(media.channels, media.paid, strict=True):
        stated = settings.priors.get(channel)
        if paid and stated:
            prior = priors.stated_prior(stated.mean, stated.sd)
        else:
            in_money = paid and settings.outcome == "money"
            prior = priors.default_prior(ordinary, in_money)
        by_channel.append(prior)
    return priors.stacked(by_channel)


def _check_sizes(spend: pd.DataFrame, factors: pd.DataFrame, tests: pd.DataFrame) -> None:
    """Refuse a market without spend, or with more of anything than a fit can take."""
    if spend.empty:
        raise CannotFit("media_spend has no rows for this market near the days of its sales. Load them.")
    limits = (
        ("channels in media_spend", spend.channel.nunique(), MOST_CHANNELS),
        ("factors in market_factors", factors.factor.nunique(), MOST_FACTORS),
        ("rows in lift_tests", len(tests), MOST_TESTS),
    )
    for what, count, most in limits:
        if count > most:
            raise CannotFit(f"There are {count:,} {what}, and a market may have {most}. Merge or drop the small ones.")


def _calendar(sales: pd.DataFrame, spend: pd.DataFrame) -> tuple[Periods, np.ndarray, list[str]]:
    """The periods that the feed covers, each one's sales, and a sentence if some sales lie outside them."""
    first, end = feed.span(spend)
    first_that_matters = max(first, sales.date.min() - LEAD_IN)
    periods = Periods.within(first_that_matters, end, sales.date)
    feed.check_grain(spend, periods.grain)

    period_starts = first_days(sales.date, periods.grain)
    by_period = sales.sales.groupby(period_starts).sum(min_count=1).dropna()
    actual = by_period.reindex(periods.starts).to_numpy(float)

    known = actual[~np.isnan(actual)]
    least = LEAST_PERIODS[periods.grain]
    feed_span = f"media_spend runs from {first:%Y-%m-%d} to {end - DAY:%Y-%m-%d}"
    if len(known) < least:
        raise CannotFit(
            f"{feed_span}, and market_sales has {len(known)} {periods.grain} rows in that span. "
            f"A fit needs {least}: load more history."
        )
    if _typical_mean(known) <= 0:
        raise CannotFit("market_sales.sales is 0 or less in nearly every period, so there is nothing to explain.")

    outside = len(by_period) - len(known)
    if not outside:
        return periods, actual, []
    problem = f"{feed_span}, so the fit leaves out {outside:,} of {len(by_period):,} rows of market_sales."
    return periods, actual, [problem]


def _typical_mean(values: np.ndarray) -> float:
    """The mean, with the most extreme values pulled in so that one odd day sets no scale."""
    low_quantile, high_quantile = EXTREME_QUANTILES
    low = np.quantile(values, low_quantile, method="higher")
    high = np.quantile(values, high_quantile, method="lower")
    return float(values.clip(low, high).mean())
