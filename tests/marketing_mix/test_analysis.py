"""Whole markets, from input rows to output rows."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from tests.marketing_mix.case import AS_OF, RETURNS, analyse, brings, causes, channels, hill, simulate, weekly
from tests.marketing_mix.test_market import summed

LAST = pd.Timestamp(AS_OF)


@pytest.fixture(scope="module")
def plain():
    return analyse(simulate(), holdout_days=28, subsets={"offline": ["radio", "tv"]})


def assert_true_returns(result, within=0.3):
    np.testing.assert_allclose(channels(result).roi[list(RETURNS)], list(RETURNS.values()), atol=within)


def assert_same_returns(one, other):
    """Within Monte Carlo error: a tenth of the 90% interval is a third of a posterior deviation."""
    other = other.loc[one.index]
    assert ((one.roi - other.roi).abs() < (one.roi_high - one.roi_low) / 10).all()
    np.testing.assert_allclose(other.sales_drop, one.sales_drop, rtol=0.05)


def test_true_returns_and_half_lives_are_found(plain):
    rows = channels(plain)
    assert_true_returns(plain)
    assert rows.half_life_days.tv == pytest.approx(np.log(0.5) / np.log(0.7), rel=0.25)
    assert rows.converged.all() and not rows.mostly_prior.any() and plain["problems"].empty


def test_the_marginal_return_is_the_slope_of_the_curve(plain):
    curve = plain["media_curves"].query("channel == 'search'").iloc[[9, 11]]
    slope = np.diff(curve.extra_sales)[0] / np.diff(curve.spend)[0]
    assert channels(plain).marginal_roi.search == pytest.approx(slope, rel=0.02)


def test_the_parts_add_up_to_the_prediction(plain):
    fit = plain["media_fit"].set_index("date")
    np.testing.assert_allclose(plain["media_baseline"].groupby("date").sales.sum(), fit.baseline)
    np.testing.assert_allclose(
        fit.baseline + plain["media_contributions"].groupby("date").contribution.sum(), fit.predicted
    )
    assert fit.forecast.sum() == 14 and 0.85 < fit.actual.between(fit.low, fit.high)[~fit.forecast].mean() < 0.97


def test_leaving_out_a_channel_that_works_raises_both_errors(plain):
    rows = plain["media_subsets"].set_index("subset")
    errors = rows[["train_rmse", "holdout_rmse"]]
    assert len(rows) == 6 and rows.channels.offline == ["radio", "tv"]
    assert (errors.loc["all channels"] < 30).all()
    assert (errors.loc[["without search", "offline", "no channels"]] > 1.5 * errors.loc["all channels"]).all(axis=None)


def test_the_refits_do_not_see_the_holdout():
    inputs = simulate()
    inputs["sales"].loc[182:, "sales"] += 500
    rows = analyse(inputs, holdout_days=28)["media_subsets"].set_index("subset")
    assert rows.holdout_rmse["all channels"] == pytest.approx(500, rel=0.1)


def test_shuffled_rows_and_renamed_channels_give_the_same_returns(plain):
    inputs = {name: frame.sample(frac=1, random_state=0) for name, frame in simulate().items()}
    names = {"radio": "z'; --", "search": "m", "tv": "a"}
    inputs["spend"]["channel"] = inputs["spend"].channel.map(names)
    assert_same_returns(channels(plain).rename(names), channels(analyse(inputs)))


@pytest.mark.parametrize("times", [1e3, 1e9])
def test_the_unit_of_money_does_not_matter(plain, times):
    inputs = simulate()
    inputs["sales"] = inputs["sales"].assign(sales=inputs["sales"].sales * times)
    inputs["spend"]["spend"] *= times
    result = analyse(inputs)
    assert_same_returns(channels(plain), channels(result))
    np.testing.assert_allclose(
        result["media_budget"].planned_spend / times, plain["media_budget"].planned_spend, rtol=0.15
    )


@pytest.mark.parametrize("odd", [0, 1e7])
def test_one_odd_day_moves_no_return_and_leaves_all_finite(plain, odd):
    inputs = simulate()
    inputs["sales"].loc[100, "sales"] = odd
    result = analyse(inputs, holdout_days=28)
    assert ((channels(result).roi - channels(plain).roi).abs() < 0.03).all()
    assert (
        np.isfinite(result["summary"].drop(columns=["follower", "profit_gain"])).all(axis=None)
        and result["problems"].empty
    )


def test_a_channel_without_spend_has_no_return_and_gets_no_money():
    inputs = simulate()
    tv = inputs["spend"].query("channel == 'tv'")
    inputs["spend"] = pd.concat(
        [inputs["spend"], tv.assign(channel="cinema", impressions=np.nan, spend=50.0 * (tv.date > LAST))]
    )
    result = analyse(inputs)
    assert_true_returns(result)
    assert np.isnan(channels(result).roi.cinema) and "leaves out cinema" in causes(result)
    assert result["media_budget"].set_index("channel").planned_spend.cinema == 0


def test_a_channel_with_impressions_alone_has_a_contribution_and_takes_no_credit_from_the_one_beside_it():
    inputs = simulate()
    spend = inputs["spend"]
    tv = spend[spend.channel == "tv"]
    sent = 100 * tv.spend.to_numpy() * (np.random.default_rng(1).random(32) < 0.6).repeat(7)
    from_email = 200 * hill(sent, 0.3)[:210]
    inputs["sales"] = inputs["sales"].assign(sales=inputs["sales"].sales + from_email)
    result = analyse(inputs | {"spend": pd.concat([spend, tv.assign(channel="email", spend=0.0, impressions=sent)])})
    email = channels(result).loc["email"]
    assert_true_returns(result)
    assert email.contribution == pytest.approx(from_email.sum(), rel=0.2) and np.isnan(email.roi)
    assert email.half_life_days == pytest.approx(np.log(0.5) / np.log(0.3), rel=0.4)
    assert result["media_budget"].set_index("channel").planned_spend.email == 0


def test_conversions_have_a_cost_each_and_a_margin_gives_profit():
    inputs = simulate()
    inputs["sales"] = inputs["sales"].assign(sales=inputs["sales"].sales / 50)
    result = analyse(inputs, outcome="conversions", margin=20)
    rows = channels(result)
    assert rows.cost_per_conversion.search == pytest.approx(50 / 3, rel=0.1)
    assert rows.cost_per_conversion.between(rows.cost_per_conversion_low, rows.cost_per_conversion_high).all()
    assert result["media_budget"].profit_gain.sum() == pytest.approx(20 * result["media_budget"].gain.sum())


def test_a_single_channel_is_enough():
    inputs = simulate()
    result = analyse(inputs | {"spend": inputs["spend"].query("channel == 'search'")}, holdout_days=28)
    assert channels(result).roi.search == pytest.approx(3, abs=0.6) and result["media_budget"].gain.abs().max() < 1e-6


def test_carry_over_crosses_into_the_plan():
    inputs = simulate()
    spend = inputs["spend"]
    spend.loc[spend.date > LAST, "spend"], spend.loc[spend.date == LAST, "spend"] = 0, 100
    ahead = analyse(inputs)["media_contributions"].query("channel == 'tv' and date > @LAST").contribution
    assert ahead.iloc[0] > 10 and ahead.is_monotonic_decreasing and ahead.iloc[-1] < 1


def test_advertising_before_the_feed_does_not_shorten_the_carry_over():
    rng = np.random.default_rng(0)
    money = 10_000 * rng.lognormal(0, 0.6, 60).repeat(2)
    sales = 1e5 + brings(money, 4, decay=0.75) + rng.normal(0, 700, 120)
    tv = channels(analyse(weekly(sales[20:], {"tv": money[20:]}))).loc["tv"]
    assert tv.half_life_days == pytest.approx(7 * np.log(0.5) / np.log(0.75), rel=0.15) and tv.roi_low < 4 < tv.roi_high


def test_weekly_sales_give_the_returns():
    inputs = simulate(days=728, flight=21)
    assert_true_returns(analyse(inputs | {"sales": summed(inputs["sales"], "W")}), within=0.4)


def test_36_month_starts_are_accepted():
    inputs = simulate(days=1095, plan=1, flight=45)
    result = analyse(
        inputs | {"sales": summed(inputs["sales"], "M"), "spend": summed(inputs["spend"], "M")}, holdout_days=91
    )
    assert len(result["media_fit"]) == 36
    assert_true_returns(result, within=0.8)


def test_a_delayed_peak_is_found():
    inputs = simulate(days=420, effect=lambda money, decay: hill(lfilter([0.09], [1, -1.4, 0.49], money), decay))
    result = analyse(inputs, adstock="delayed")
    assert_true_returns(result, within=0.45)
    assert 3 <= channels(result).peak_days.tv <= 7


@pytest.mark.parametrize("settings", [{"saturation": "logistic"}, {"saturate_first": True}, {"driver": "impressions"}])
def test_the_other_forms_find_the_returns(settings):
    assert_true_returns(analyse(simulate(), **settings), within=0.45)


@pytest.fixture
def twins():
    inputs = simulate()
    tv = inputs["spend"].query("channel == 'tv'")
    return inputs | {"spend": pd.concat([inputs["spend"], tv.assign(channel="video")])}


def test_channels_bought_alike_are_named_and_share_the_credit(twins):
    result = analyse(twins, chains=4, least_ess=300, most_r_hat=1.02)
    rows = channels(result)
    assert rows.confused_with.dropna().to_dict() == {"tv": "video", "video": "tv"} and rows.converged.all()
    assert rows.roi.tv == pytest.approx(rows.roi.video, abs=0.4) and "hardly tell tv from video" in causes(result)


def test_a_stated_prior_tells_them_apart(twins):
    rows = channels(analyse(twins, priors={"video": {"mean": 0.5, "sd": 0.02}}))
    assert rows.roi.video == pytest.approx(0.5, abs=0.03) and rows.roi.tv == pytest.approx(1.5, abs=0.2)
    assert rows.mostly_prior.video and not rows.mostly_prior.tv


def test_a_lift_test_tells_them_apart(twins):
    first, spent = twins["sales"].date[0], twins["spend"].query("channel == 'video' and date <= @LAST").spend.sum()
    test = {"starts_on": first, "ends_on": LAST, "extra_spend": spent, "extra_sales": 1.5 * spent}
    tests = pd.DataFrame([test | {"channel": name, "standard_error": spent / 50} for name in ("video", "print")])
    result = analyse(twins | {"tests": tests})
    np.testing.assert_allclose(channels(result).roi[["video", "tv"]], [1.5, 0.5], atol=0.2)
    assert "lift test of print" in causes(result)


def test_media_never_bring_more_than_all_sales():
    inputs = simulate()
    inputs["sales"] = inputs["sales"].assign(sales=inputs["sales"].sales - 1050)
    result = analyse(inputs)
    assert channels(result).contribution.sum() < 1.02 * inputs["sales"].sales.sum()


def test_a_recurring_date_is_reported_until_it_is_named_as_an_event():
    inputs = simulate(days=400)
    paydays = inputs["sales"].date.dt.day == 15
    inputs["sales"].loc[paydays, "sales"] += 150
    assert "on day 15 of the month" in causes(analyse(inputs))
    result = analyse(inputs, events={"payday": [{"first": day, "last": day} for day in inputs["sales"].date[paydays]]})
    assert result["problems"].empty
    assert result["media_baseline"].query("component == 'payday'").sales.mean() == pytest.approx(150, abs=20)


def test_a_market_that_has_not_converged_is_marked():
    result = analyse(simulate(), most_draws=20, least_ess=400, budget=1)
    assert not result["media_fit"].converged.any() and not result["media_channels"].converged.any()
    assert "not converged" in causes(result) and "cannot be split" in causes(result)
