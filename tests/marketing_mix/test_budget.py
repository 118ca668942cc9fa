"""Splitting money: the optimiser, its caution, and a market's plan."""

from itertools import product

import numpy as np
import pandas as pd
import pytest

from endcap.errors import CannotFit
from endcap.marketing_mix.advice import stored_curves
from endcap.marketing_mix.advice.plan import best_plan
from endcap.marketing_mix.model.allocation import best_split
from endcap.marketing_mix.model.caution import Choices, choose
from endcap.marketing_mix.model.curves import Stretch
from tests.marketing_mix.case import DECAYS, RETURNS, analyse, brings, flights, hill, plan, quick, simulate, weekly


@pytest.fixture(scope="module")
def result():
    return analyse(simulate())


@pytest.fixture(scope="module")
def years(result):
    curves = map(stored_curves.from_row, result["media_draws"].to_dict("records"))
    return [Stretch(curve, *curve.last_year()) for curve in curves]


def planned(years, budget=None, **settings):
    return best_plan(years, quick(**settings), budget=budget).set_index("channel")


def s_curves(amounts, ceilings, halves):
    return ceilings * amounts**4 / (amounts**4 + halves**4)


@pytest.mark.parametrize("seed", range(20))
def test_the_split_of_s_curves_is_as_good_as_brute_force(seed):
    rng = np.random.default_rng(seed)
    least, most = rng.uniform(0, 0.4, 3), rng.uniform(1, 2.5, 3)
    amounts = np.linspace(least, most, 25).T
    values = s_curves(amounts, *rng.uniform(0.5, 2, (2, 3, 1)))

    def value(splits):
        return sum(map(np.interp, splits, amounts, values))

    split = best_split(amounts, values, 2.5)
    grid = np.array([(a, b, 2.5 - a - b) for a, b in product(*np.linspace(least, most, 150).T[:2])])
    grid = grid[(grid[:, 2] >= least[2]) & (grid[:, 2] <= most[2])]
    assert value(split) >= value(grid.T).max() * (1 - 1e-3)
    assert split.sum() == pytest.approx(2.5, rel=1e-12) and (least <= split).all() and (split <= most + 1e-12).all()


def test_two_like_s_curves_do_not_get_an_equal_split():
    amounts = np.tile(np.linspace(0, 1, 25), (2, 1))
    assert sorted(best_split(amounts, s_curves(amounts, 1, 1), 1.0)) == [0, 1]


def straight_lines(estimates, error, rng):
    """Lines that each have 1 and may get from half to twice that, with returns that are known to within `error`."""
    amounts = np.tile(np.linspace(0.5, 2, 7), (len(estimates), 1))
    returns = estimates[:, None] + rng.normal(0, error, (len(estimates), 200))
    return Choices(np.ones(len(estimates)), amounts, (amounts - 1)[:, :, None] * returns[:, None])


def test_money_stays_where_the_returns_do_not_clearly_differ():
    rng = np.random.default_rng(0)
    assert list(choose(straight_lines(np.array([2.0, 2.5]), 0.5, rng), 2.0).planned) == [1, 1]
    assert list(choose(straight_lines(np.array([2.0, 2.5]), 0.05, rng), 2.0).planned) == [0.5, 1.5]


def test_the_promise_is_net_of_having_picked_the_winners():
    """All twenty lines are truly alike, so whatever their estimates show is error, and no plan gains anything."""
    rng = np.random.default_rng(1)
    apparent, promised = [], []
    for _ in range(20):
        choices = straight_lines(rng.normal(2, 0.5, 20), 0.5, rng)
        chosen = choose(choices, 20.0)
        apparent.append(choices.gains_at(chosen.planned).sum(axis=0).mean())
        promised.append(apparent[-1] - chosen.optimism)
    assert np.mean(promised) < np.mean(apparent) / 2


def test_money_moves_from_the_worst_channel_and_the_promise_is_kept(result):
    rows = plan(result)
    assert rows.planned_spend.sum() == pytest.approx(rows.current_spend.sum())
    assert (rows.planned_spend / rows.current_spend).between(0.5, 2).all()
    assert rows.planned_spend.radio == pytest.approx(rows.current_spend.radio / 2)
    np.testing.assert_allclose(rows.planned_sales - rows.current_sales, rows.gain)

    true_gain = 0
    for channel, spend in simulate()["spend"].groupby("channel").spend:
        money = spend.to_numpy()
        before = hill(money, DECAYS[channel])[:210]
        odds = before / (1 - before) * (rows.planned_spend / rows.current_spend)[channel] ** 1.5
        true_gain += RETURNS[channel] * money[:210].sum() * ((odds / (1 + odds)).sum() / before.sum() - 1)
    assert 0 < rows.market_gain_low.tv < true_gain < rows.market_gain_high.tv


def test_like_channels_in_noisy_sales_are_left_as_they_are():
    rng = np.random.default_rng(0)
    spend = {name: flights(rng, 3000) for name in ("a", "b", "c")}
    rows = plan(
        analyse(weekly(1e5 + sum(brings(money, 2) for money in spend.values()) + rng.normal(0, 8000, 156), spend))
    )
    assert rows.planned_spend.equals(rows.current_spend) and not rows[["gain", "market_gain_high"]].any(axis=None)


def test_a_plan_stays_near_the_levels_that_were_seen_unless_it_is_told_otherwise():
    rng = np.random.default_rng(0)
    spend = {"steady": 3000 * rng.uniform(0.85, 1.15, 156), "weak": flights(rng, 20_000)}
    inputs = weekly(1e5 + 5 * spend["steady"] + brings(spend["weak"], 0.3) + rng.normal(0, 300, 156), spend)
    near = plan(analyse(inputs)).loc["steady"]
    assert 1.1 < near.planned_spend / near.current_spend < 1.15 * 1.2 + 0.02
    told = plan(analyse(inputs, spend_range=(0.5, 2))).loc["steady"]
    assert told.planned_spend > near.planned_spend and "beyond the levels" in told.note


def test_bounds_of_zero_give_exactly_zero_and_the_rest_sums_to_the_budget(years):
    rows = planned(years, 30_000, bounds={"search": (0, 0)})
    assert rows.planned_spend.search == 0
    assert rows.planned_sales.search == pytest.approx(0, abs=1e-6)
    assert rows.planned_spend.sum() == pytest.approx(30_000, rel=1e-12)


def test_a_budget_of_zero_earns_zero(years):
    np.testing.assert_allclose(planned(years, 0)[["planned_spend", "planned_sales"]], 0, atol=1e-6)


@pytest.mark.parametrize("settings", [{"budget": 1e9}, {"budget": 1}, {"bounds": {"tv": (1e9, 2e9)}}])
def test_bounds_that_cannot_be_met_get_a_message(years, settings):
    with pytest.raises(CannotFit, match="cannot be split within the bounds"):
        planned(years, **settings)


def test_curves_rise_from_zero_through_todays_point(result):
    tv = result["media_curves"].query("channel == 'tv'")
    today = plan(result).loc["tv"]
    assert tv.extra_sales.iloc[0] == 0 and tv.extra_sales.is_monotonic_increasing
    assert np.interp(today.current_spend, tv.spend, tv.extra_sales) == pytest.approx(today.current_sales)


def test_a_single_week_counts_its_carry_over_into_the_next(years):
    tv = simulate()["spend"].query("channel == 'tv'")
    money = tv.spend.to_numpy()
    start = next(day for day in range(70, 200, 7) if money[day])
    without = money.copy()
    without[start : start + 7] = 0
    half = money[money > 0].mean()

    def sales(spend):
        stock = pd.Series(np.r_[0, spend]).ewm(alpha=0.3, adjust=False).mean()[1:] ** 1.5
        return stock / (stock + half**1.5)

    lost = (sales(money) - sales(without)).sum() * 2 * money[:210].sum() / sales(money)[:210].sum()
    week = Stretch(years[2].curve, tv.date.iloc[start], tv.date.iloc[start + 6])
    assert week.current_spend == pytest.approx(money[start : start + 7].sum())
    assert week.extra_sales(np.array([week.current_spend])).mean() == pytest.approx(lost, rel=0.1)
