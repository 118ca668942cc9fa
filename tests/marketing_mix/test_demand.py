"""Spend that follows demand, and lift tests."""

import numpy as np
import pandas as pd
import pytest

from endcap.marketing_mix.model.screening import screen
from tests.marketing_mix.case import analyse, brings, build, causes, channels, flights, plan, quick, simulate, weekly

WEEKS = np.arange(156)


def searched(seed=0, paused=slice(0)):
    """Inputs in which search costs 2% of a demand that no input shows and returns 1.5; and that demand."""
    rng = np.random.default_rng(seed)
    demand = 1e5 * np.exp(0.2 * np.sin(WEEKS / 8.3) + rng.normal(0, 0.04, 156))
    search = 0.02 * demand * rng.lognormal(0, 0.02, 156)
    search[paused] = 0
    tv = flights(rng, 8000)
    sales = demand + brings(search, 1.5, decay=0.1) + brings(tv, 3) + rng.normal(0, 500, 156)
    return weekly(sales, {"search": search, "tv": tv}), demand


def lift_test(inputs, channel, weeks, **figures):
    dates = inputs["sales"].date[weeks]
    days = {"starts_on": dates.iloc[0], "ends_on": dates.iloc[-1] + pd.Timedelta(days=6)}
    return inputs | {"tests": pd.DataFrame([{"channel": channel, **days, **figures}])}


@pytest.mark.parametrize("seed", range(3))
def test_search_that_follows_demand_is_marked_held_and_given_an_experiment(seed):
    result = analyse(searched(seed)[0])
    rows = channels(result)
    assert rows.follows_demand.to_dict() == {"search": True, "tv": False}
    assert rows.roi_low.search < 1.5 < rows.roi_high.search and rows.roi.tv == pytest.approx(3, abs=0.6)
    assert plan(result).planned_spend.search == plan(result).current_spend.search

    pause = result["media_experiments"].iloc[0]
    assert pause.channel == "search" and -pause.extra_spend == pytest.approx(2000 * pause.weeks, rel=0.1)
    assert f"pause it for {pause.weeks} weeks" in causes(result)


def test_a_larger_budget_gives_it_nothing_either():
    inputs, _ = searched()
    rows = plan(analyse(inputs, budget=inputs["spend"].groupby("channel").tail(52).spend.sum() * 1.2))
    assert rows.planned_spend.search == pytest.approx(rows.current_spend.search)
    assert rows.note.search == "held: follows demand" and rows.planned_spend.tv > rows.current_spend.tv


def test_a_factor_for_the_demand_releases_it():
    inputs, demand = searched()
    factors = inputs["sales"][["date"]].assign(factor="searches", value=demand)
    result = analyse(inputs | {"factors": factors})
    assert not channels(result).follows_demand.any() and result["media_experiments"].empty


@pytest.mark.parametrize(("standard_error", "released"), [(2_000, True), (500_000, False)])
def test_only_an_exact_lift_test_releases_it(standard_error, released):
    paused = slice(100, 108)
    inputs, demand = searched(paused=paused)
    saved = 0.02 * demand[paused].sum()
    figures = {"extra_spend": -saved, "extra_sales": -1.5 * saved, "standard_error": standard_error}
    search = channels(analyse(lift_test(inputs, "search", paused, **figures))).loc["search"]
    assert search.follows_demand != released
    assert search.roi == pytest.approx(1.5, abs=0.4) or not released


def test_a_made_up_channel_in_proportion_to_sales_is_marked_and_leaves_the_others_their_returns():
    inputs = simulate()
    copy = inputs["sales"].assign(channel="copy", spend=inputs["sales"].sales / 300).drop(columns="sales")
    result = analyse(inputs | {"spend": pd.concat([inputs["spend"], copy])})
    rows = channels(result)
    assert list(rows.index[rows.follows_demand]) == ["copy"]
    assert plan(result).planned_spend["copy"] == plan(result).current_spend["copy"]
    np.testing.assert_allclose(rows.roi[["radio", "search", "tv"]], [0.8, 3, 2], atol=0.3)


def test_a_setting_overrules_the_test_either_way():
    rows = channels(analyse(searched()[0], follows_demand={"search": False, "tv": True}))
    assert rows.follows_demand.to_dict() == {"search": False, "tv": True}


@pytest.mark.parametrize("seed", range(6))
def test_channels_that_are_bought_blind_are_not_marked_even_if_planned_for_the_season(seed):
    rng = np.random.default_rng(seed)
    season = np.exp(0.3 * np.sin(WEEKS / 8.3))
    spend = {"steady": 4000 * season * rng.lognormal(0, 0.25, 156), "tv": flights(rng, 8000), "tiny": flights(rng, 300)}
    media = brings(spend["steady"], 4) + brings(spend["tv"], 2) + brings(spend["tiny"], 30)
    inputs = weekly((1e5 * season + media) * rng.lognormal(0, 0.04, 156), spend)
    assert not channels(analyse(inputs, most_draws=20)).follows_demand.any()


@pytest.fixture(scope="module")
def gone_dark():
    rng = np.random.default_rng(0)
    spend = {"social": 5000 * rng.lognormal(0, 0.4, 156), "tv": flights(rng, 8000)}
    spend["social"][100:108] = 0
    return weekly(1e5 + brings(spend["social"], 2) + brings(spend["tv"], 2) + rng.normal(0, 1500, 156), spend)


def dark_test(inputs, extra_sales):
    figures = {"extra_spend": -43_000, "extra_sales": extra_sales, "standard_error": 3000}
    return analyse(lift_test(inputs, "social", slice(100, 108), **figures))


def test_a_lift_test_that_agrees_with_the_sales_draws_no_remark(gone_dark):
    assert "contradicts" not in causes(dark_test(gone_dark, -88_000))


def test_lost_sales_typed_as_a_gain_are_reported_with_both_figures_and_not_used(gone_dark):
    result = dark_test(gone_dark, +86_000)
    assert "contradicts the data: it has extra sales of +86,000 (a return of -2.00)" in causes(result)
    assert "the sales alone show -" in causes(result)
    assert channels(result).roi.social == pytest.approx(2, abs=0.3)


def test_a_test_that_contradicts_the_sales_holds_the_channel(gone_dark):
    result = dark_test(gone_dark, -10_000)
    assert "(a return of 0.23)" in causes(result)
    assert plan(result).planned_spend.social == plan(result).current_spend.social


def test_a_test_with_the_wrong_sign_takes_no_other_of_the_same_day_with_it(gone_dark):
    """A market's own test and a national one may start together."""
    figures = {"extra_spend": -43_000, "extra_sales": -88_000, "standard_error": 3000}
    inputs = lift_test(gone_dark, "social", slice(100, 108), **figures)
    sound = inputs["tests"]
    inputs["tests"] = pd.concat([sound, sound.assign(extra_sales=86_000)])
    screening = screen(build(inputs), quick(), np.random.default_rng(0))
    assert [test.extra_sales < 0 for test in screening.model.tests] == [True]
