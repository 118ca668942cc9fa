"""How input rows become a model: calendars, gaps, factors and refusals."""

import numpy as np
import pandas as pd
import pytest
from pydantic import ValidationError

from endcap.errors import CannotFit
from endcap.marketing_mix.settings import MarketingMixSettings
from tests.marketing_mix.case import AS_OF, build, simulate

LAST = pd.Timestamp(AS_OF)


def summed(frame, period):
    keys = [frame.date.dt.to_period(period).dt.start_time, *(["channel"] if "channel" in frame else [])]
    return frame.groupby(keys).sum(numeric_only=True).reset_index()


def test_a_missing_day_of_spend_is_no_spend_and_the_fit_stays_inside_the_feed():
    inputs = simulate()
    spend = inputs["spend"]
    whole, first = build(inputs), inputs["sales"].date[30]
    kept = spend[(spend.date == first) | ((spend.date > first) & (spend.spend > 0))]
    market = build(inputs | {"spend": kept})
    assert market.periods.starts[0] == first
    pd.testing.assert_frame_equal(market.spend.loc[:LAST], whole.spend.loc[first:LAST])
    assert "leaves out 30 of 210 rows" in market.problems[0]


def test_a_missing_day_of_sales_is_unobserved_and_shifts_no_lag():
    inputs = simulate()
    market = build(inputs | {"sales": inputs["sales"].drop([50, 51])})
    assert list(np.flatnonzero(~market.model.observed)) == [50, 51]
    np.testing.assert_array_equal(market.model.exposure, build(inputs).model.exposure)


def test_spend_before_the_first_sales_carries_over_but_is_not_counted():
    inputs = simulate()
    market, spend = build(inputs | {"sales": inputs["sales"][20:]}), inputs["spend"]
    counted = spend[spend.date.between(inputs["sales"].date[20], LAST)].spend.sum()
    assert market.first == 20 and market.model.exposure[:20].any()
    assert market.model.spend.sum() * market.unit == pytest.approx(counted)


def test_daily_spend_beside_weekly_sales_is_summed():
    inputs = simulate()
    weekly = inputs | {"sales": summed(inputs["sales"], "W")}
    expected = summed(inputs["spend"], "W").pivot(index="date", columns="channel", values="spend")
    for spend in (inputs["spend"], summed(inputs["spend"], "W")):
        np.testing.assert_allclose(build(weekly | {"spend": spend}).spend, expected)


def test_weeks_may_be_dated_by_their_ends():
    inputs = simulate()
    weeks = summed(inputs["sales"], "W")
    ends = build(inputs | {"sales": weeks.assign(date=weeks.date + pd.Timedelta(days=6))}, weeks_dated_by="last_day")
    starts = build(inputs | {"sales": weeks})
    np.testing.assert_array_equal(ends.actual, starts.actual)
    pd.testing.assert_frame_equal(ends.spend, starts.spend)


def test_months_may_be_dated_by_their_ends():
    inputs = simulate(days=1100)
    starts = inputs | {"sales": summed(inputs["sales"], "M")[1:], "spend": summed(inputs["spend"], "M")}
    ends = starts | {
        name: starts[name].assign(date=starts[name].date + pd.offsets.MonthEnd()) for name in ("sales", "spend")
    }
    np.testing.assert_array_equal(build(starts).actual, build(ends).actual)
    np.testing.assert_array_equal(build(starts).model.exposure, build(ends).model.exposure)


def factor(name, dates):
    return pd.DataFrame({"date": dates, "factor": name, "value": np.arange(len(dates)) ** 2.0})


@pytest.mark.parametrize(("first_days", "last_days"), [("MS", "ME"), ("W-MON", "W-SUN")])
def test_a_factor_dated_by_last_days_acts_in_its_own_periods_beside_a_daily_one(first_days, last_days):
    inputs = simulate()

    def price(frequency, dated_by):
        factors = pd.concat(
            [inputs["factors"], factor("price", pd.date_range("2024-07-01", "2025-08-31", freq=frequency))]
        )
        families = build(inputs | {"factors": factors}, weeks_dated_by=dated_by).families
        return next(family.columns for family in families if family.name == "price")

    np.testing.assert_array_equal(price(last_days, "last_day"), price(first_days, "first_day"))


def test_a_monthly_factor_is_assumed_from_the_first_day_of_the_next_month():
    market = build(simulate() | {"factors": factor("price", pd.date_range("2024-07-01", "2025-06-01", freq="MS"))})
    assert market.assumed_factors.first_valid_index() == pd.Timestamp("2025-07-01")


def test_a_market_needs_no_factors():
    inputs = simulate()
    assert build(inputs | {"factors": inputs["factors"][:0]}).assumed_factors.isna().all()


def invoiced(spend):
    return pd.concat([spend[spend.channel != "tv"], summed(spend[spend.channel == "tv"], "M")])


@pytest.mark.parametrize(
    ("part", "change", "message"),
    [
        ("spend", lambda spend: summed(spend, "M"), "monthly for radio .* market_sales is daily"),
        ("spend", invoiced, "monthly for tv"),
        ("spend", lambda spend: summed(spend, "W"), "weekly for radio"),
        ("spend", lambda spend: spend[:0], "no rows for this market"),
        ("spend", lambda spend: spend[:1], "has 1 daily rows"),
        ("spend", lambda spend: spend.assign(date=spend.date - pd.Timedelta(days=365)), "has 0 daily rows"),
        ("spend", lambda spend: spend.assign(spend=0.0), "no return to measure"),
        ("spend", lambda spend: spend.assign(channel=spend.index.astype(str)), "may have 50"),
        ("sales", lambda sales: sales[:20], "A fit needs 56"),
        ("sales", lambda sales: sales[::10], "neither daily, weekly nor monthly"),
        ("sales", lambda sales: sales.assign(sales=0.0), "nothing to explain"),
    ],
)
def test_what_cannot_be_fitted_gets_its_cause(part, change, message):
    inputs = simulate()
    with pytest.raises(CannotFit, match=message):
        build(inputs | {part: change(inputs[part])})


def test_a_factor_without_a_future_takes_its_season_or_its_last_value():
    inputs = simulate(days=900, plan=90)
    days = pd.DatetimeIndex(inputs["factors"].date)
    sun, price = np.cos(2 * np.pi * days.day_of_year / 365.25), np.arange(len(days), dtype=float)
    factors = pd.concat(
        pd.DataFrame({"date": days, "factor": n, "value": v})[:900] for n, v in [("sun", sun), ("price", price)]
    )
    market = build(inputs | {"factors": factors})
    columns = {family.name: family.columns[:, 0] for family in reversed(market.families)}
    assert np.corrcoef(columns["sun"][900:], sun[900:])[0, 1] > 0.999
    assert (columns["price"][900:] == columns["price"][899]).all()
    assert market.assumed_factors.iloc[:900].isna().all()
    assert set(market.assumed_factors.iloc[900:]) == {"price: last value; sun: seasonal value"}


def test_holidays_follow_the_markets_country():
    def names(**settings):
        return {family.name for family in build(simulate(days=400), **settings).families if family.kind == "holiday"}

    assert {"Thanksgiving Day", "Black Friday", "Christmas Day"} <= names()
    assert "German Unity Day" in names(market_countries={"north": "DE"}) - names()
    assert "Thanksgiving Day" not in names(country=None)


def test_impressions_drive_where_they_are_known():
    inputs = simulate()
    spend = inputs["spend"]
    dearer = spend.impressions.where(spend.date < "2025-03-01", spend.impressions / 2)
    spend = spend.assign(impressions=dearer.where((spend.channel != "radio") & (spend.date <= LAST)))
    market, by_spend = build(inputs | {"spend": spend}, driver="impressions"), build(inputs)
    tv = spend[spend.channel == "tv"]
    assert np.corrcoef(market.model.exposure[:210, 2], tv.impressions[:210])[0, 1] == pytest.approx(1)
    np.testing.assert_array_equal(market.model.exposure[210:] > 0, by_spend.model.exposure[210:] > 0)
    np.testing.assert_allclose(market.model.exposure[:, 0], by_spend.model.exposure[:, 0])
    assert market.problems == ["media_spend.impressions is empty for radio, so spend stands in."]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"country": "Narnia"}, "no country"),
        ({"market_countries": {"north": "XX"}}, "no country"),
        ({"bounds": {"tv": [5, 1]}}, "bounds of tv cannot be met"),
        ({"margin": 35}, "Write 35% as 0.35"),
        ({"subsets": {"without tv": []}}, "another name"),
    ],
)
def test_impossible_settings_are_refused(settings, message):
    with pytest.raises(ValidationError, match=message):
        MarketingMixSettings(**settings)
