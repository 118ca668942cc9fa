"""One market's input rows, checked and turned into a `MixModel`."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from endcap.errors import CannotFit
from endcap.marketing_mix.model import feed, priors
from endcap.marketing_mix.model.features import Family, calendar_families, factor_families, trend_families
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
LEAST_PERIODS = {"daily": 56, "weekly": 26, "monthly": 18}
"""With sales, that a market needs."""
LEAD_IN = 92 * DAY
"""Spend this long before the first sales still carries over into them."""


class MarketRows(NamedTuple):
    """One market's rows of the four input tables. A column `national` may mark those that named no market."""

    sales: pd.DataFrame
    spend: pd.DataFrame
    factors: pd.DataFrame
    tests: pd.DataFrame


@dataclass(frozen=True)
class Market:
    """A model and what it takes to speak of it. Arrays have a row per period, those of the plan included."""

    name: str
    model: MixModel
    periods: Periods
    unit: float
    """The sales that the model calls 1."""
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

    def with_family(self, family: Family) -> "Market":
        """The market with further features, which come last."""
        families = [*self.families, family]
        model = replace(self.model, **_features(families))
        return replace(self, families=families, model=model)


def build_market(name: str, rows: MarketRows, settings: MarketingMixSettings) -> Market:
    """The market with an additive model and its own priors. Raises `CannotFit` if the rows allow no model."""
    sales, spend, factors, tests = _tidied(rows, settings)
    periods, actual, problems = _calendar(sales, spend)
    observed = ~np.isnan(actual)
    observed_periods = np.flatnonzero(observed)
    fitted = slice(observed_periods[0], observed_periods[-1] + 1)
    unit = float(np.median(actual[actual > 0]))
    total_sales = _typical_mean(actual[observed]) * (fitted.stop - fitted.start)

    media = feed.read_media(spend, periods, fitted, settings.driver)
    factor_columns, assumed_factors = factor_families(factors, periods, observed)
    offered = _seasonal_families(name, media.exposure[: fitted.stop], periods, settings) + factor_columns
    varying = [family for family in offered if np.ptp(family.columns[observed], axis=0).any()]
    families = trend_families(periods, fitted.stop) + varying

    # A free channel counts as costing what the average paid one does, so that the same priors suit its return.
    costs = np.where(media.paid, media.volume, media.volume[media.paid].mean())
    ordinary_return = priors.MEDIA_SHARE * total_sales / costs.sum()
    model = MixModel(
        sales=actual[: fitted.stop] / unit,
        fitted=1.0 * (np.arange(fitted.stop) >= fitted.start),
        exposure=media.exposure,
        spend=costs / unit,
        total_sales=total_sales / unit,
        prior=_return_priors(media, ordinary_return, settings),
        form=Form.additive(len(actual)),
        response=Response(
            period_days=periods.length,
            delayed=settings.adstock == "delayed",
            logistic=settings.saturation == "logistic",
            saturate_first=settings.saturate_first,
        ),
        **_features(families),
    )
    lift_tests, unused_tests = usable_tests(tests, media, periods, model.end, unit)
    national = spend.channel[spend.national] if "national" in spend else []
    return Market(
        name=name,
        model=replace(model, tests=lift_tests),
        periods=periods,
        unit=unit,
        actual=actual,
        spend=media.spend,
        channels=media.channels,
        paid=media.paid,
        intensity=media.volume / total_sales,
        national=frozenset(national),
        families=families,
        assumed_factors=assumed_factors,
        problems=problems + media.problems + unused_tests,
    )


def _tidied(rows: MarketRows, settings: MarketingMixSettings) -> MarketRows:
    """The rows with one source for each factor, a column of impressions, and weeks dated by their first days."""
    sales, spend, factors, tests = rows
    if "national" in factors:  # A market's own values of a factor take the place of those for all markets.
        own_factors = factors.factor[~factors.national]
        overruled = factors.national & factors.factor.isin(own_factors)
        factors = factors[~overruled]
    _check_sizes(spend, factors, tests)

    spend = spend.assign(impressions=spend.get("impressions", np.nan)).astype({"impressions": float})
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
    events = {event: [(span.first, span.last) for span in spans] for event, spans in settings.events.items()}
    planned = planned_seasons(past_exposure, periods)
    calendar = calendar_families(periods, country, events, sharp_season=bool(planned))
    return calendar + planned


def _features(families: list[Family]) -> dict:
    """The fields of `MixModel` that hold the families."""
    widths = [family.columns.shape[1] for family in families]
    return {
        "features": np.ascontiguousarray(np.hstack([family.columns for family in families])),
        "family": np.repeat(np.arange(len(families)), widths),
        "family_scale": np.array([family.scale for family in families]),
    }


def _return_priors(media: feed.Media, ordinary: float, settings: MarketingMixSettings) -> np.ndarray:
    """(channel, part, 3): the prior that the settings state, or else the default one around an `ordinary` return."""
    each = []
    for channel, paid in zip(media.channels, media.paid, strict=True):
        if paid and channel in settings.priors:
            stated = settings.priors[channel]
            each.append(priors.stated_prior(stated.mean, stated.sd))
        else:
            each.append(priors.default_prior(ordinary, in_money=paid and settings.outcome == "money"))
    return priors.stacked(each)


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
    """The periods that the feed covers, each one's sales, and a sentence if some sales lie outside them."""
    first, end = feed.span(spend)
    periods = Periods.within(max(first, sales.date.min() - LEAD_IN), end, sales.date)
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
    note = f"{feed_span}, so the fit leaves out {outside:,} of {len(by_period):,} rows of market_sales."
    return periods, actual, [note] if outside else []


def _typical_mean(values: np.ndarray) -> float:
    """The mean, with the most extreme values pulled in so that one odd day sets no scale."""
    low = np.quantile(values, 0.005, method="higher")
    high = np.quantile(values, 0.995, method="lower")
    return float(values.clip(low, high).mean())
