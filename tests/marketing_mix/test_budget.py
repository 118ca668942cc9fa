from itertools import product

import numpy as np
import pytest

from endcap.errors import CannotFit
from endcap.marketing_mix.allocation import best_split
from endcap.marketing_mix.budget import Year, budget_rows, curve_rows
from endcap.marketing_mix.posterior import Effort, sample
from endcap.marketing_mix.settings import MarketingMixSettings
from tests.marketing_mix.case import build, simulate


@pytest.fixture(scope="module")
def year():
    market = build(simulate())
    return Year(market, sample(market.model, Effort(chains=2, most_draws=100), np.random.default_rng(0)).draws)


def plan(year, **settings):
    return budget_rows(year, "north", MarketingMixSettings(**settings)).set_index("channel")


def s_curve(ceiling, half):
    return lambda money: ceiling * money**4 / (money**4 + half**4)


@pytest.mark.parametrize("seed", range(10))
def test_the_split_of_s_curves_is_as_good_as_brute_force(seed):
    rng = np.random.default_rng(seed)
    curves = [s_curve(*rng.uniform(0.5, 2, 2)) for _ in range(3)]
    least, most = rng.uniform(0, 0.4, 3), rng.uniform(1, 2.5, 3)
    split = best_split(curves, least, most, 2.5)
    grid = np.array([(a, b, 2.5 - a - b) for a, b in product(*np.linspace(least, most, 150).T[:2])])
    grid = grid[(grid[:, 2] >= least[2]) & (grid[:, 2] <= most[2])]
    best = sum(curve(column) for curve, column in zip(curves, grid.T, strict=True)).max()
    assert sum(curve(money) for curve, money in zip(curves, split, strict=True)) >= best * (1 - 1e-3)
    assert split.sum() == pytest.approx(2.5, rel=1e-12) and (least <= split).all() and (split <= most).all()


def test_two_like_s_curves_do_not_get_an_equal_split():
    assert sorted(best_split([s_curve(1, 1)] * 2, np.zeros(2), np.ones(2), 1.0)) == [0, 1]


def test_money_moves_from_the_worst_channel_within_half_and_twice(year):
    rows = plan(year)
    assert rows.planned_spend.sum() == pytest.approx(rows.current_spend.sum())
    assert (rows.planned_spend / rows.current_spend).between(0.5, 2).all()
    assert rows.planned_spend.radio == pytest.approx(rows.current_spend.radio / 2)
    assert 0 < rows.market_gain_low.tv < rows.gain.sum() < rows.market_gain_high.tv


def test_bounds_of_zero_give_exactly_zero_and_the_rest_sums_to_the_budget(year):
    rows = plan(year, bounds={"search": (0, 0)}, budget={"north": 30_000})
    assert rows.planned_spend.search == rows.planned_sales.search == 0
    assert rows.planned_spend.sum() == pytest.approx(30_000, rel=1e-12)


def test_a_budget_of_zero_earns_zero(year):
    assert not plan(year, budget=0)[["planned_spend", "planned_sales"]].to_numpy().any()


@pytest.mark.parametrize("settings", [{"budget": 1e9}, {"budget": 1}, {"bounds": {"tv": (1e9, 2e9)}}])
def test_bounds_that_cannot_be_met_get_a_message(year, settings):
    with pytest.raises(CannotFit, match="cannot be split within the bounds"):
        plan(year, **settings)


def test_curves_rise_from_zero_through_todays_point(year):
    tv, today = curve_rows(year).query("channel == 'tv'"), plan(year).loc["tv"]
    assert tv.extra_sales.iloc[0] == 0 and tv.extra_sales.is_monotonic_increasing
    assert np.interp(today.current_spend, tv.spend, tv.extra_sales) == pytest.approx(today.current_sales)
