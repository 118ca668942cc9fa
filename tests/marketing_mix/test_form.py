"""Growth and seasons that multiply."""

import numpy as np
import pytest

from tests.marketing_mix.case import analyse, brings, channels, flights, weekly

WEEKS = np.arange(156)
SEASON = np.exp(0.5 * np.cos(WEEKS * 2 * np.pi * 7 / 365.25))
SIZE = np.exp(WEEKS / 156)


def growing(multiplies):
    """Inputs, and the sales that tv truly brings."""
    rng = np.random.default_rng(0)
    tv = flights(rng, 10_000)
    if not multiplies:
        return weekly(1e5 * (SEASON + SIZE) + brings(tv, 2) + rng.normal(0, 2000, 156), {"tv": tv}), brings(tv, 2)
    from_tv = brings(tv, 2) * SEASON * SIZE
    return weekly((1e5 * SEASON * SIZE + from_tv) * rng.lognormal(0, 0.01, 156), {"tv": tv}), from_tv


@pytest.fixture(scope="module")
def multiplied():
    inputs, from_tv = growing(multiplies=True)
    return analyse(inputs, holdout_days=91), from_tv


def test_the_data_choose_the_form(multiplied):
    assert channels(multiplied[0]).form.tv == "multiplicative"
    assert channels(analyse(growing(multiplies=False)[0])).form.tv == "additive"


def test_a_setting_chooses_it_too():
    assert channels(analyse(growing(multiplies=True)[0], form="additive", most_draws=20)).form.tv == "additive"


def test_the_effect_follows_the_season_and_the_size(multiplied):
    result, from_tv = multiplied
    found = result["media_contributions"].contribution.to_numpy()
    assert np.abs(found - from_tv).sum() < 0.1 * from_tv.sum()
    assert result["media_budget"].current_sales.sum() == pytest.approx(from_tv[-52:].sum(), rel=0.1)


def test_parts_that_multiply_still_add_up(multiplied):
    result, _ = multiplied
    fit = result["media_fit"].set_index("date")
    parts = result["media_baseline"].pivot_table("sales", "date", "kind", aggfunc="sum")
    np.testing.assert_allclose(parts.sum(axis=1), fit.baseline)
    assert np.corrcoef(parts.season, (SEASON - 1) * SIZE)[0, 1] > 0.95


def test_the_holdout_is_forecast_through_the_growth(multiplied):
    result, _ = multiplied
    error = result["media_subsets"].set_index("subset").holdout_rmse["all channels"]
    assert error < 0.03 * result["media_fit"].actual.tail(13).mean()
