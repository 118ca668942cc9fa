"""What markets borrow from each other."""

from itertools import product

import numpy as np
import pytest
from scipy import linalg, stats

from endcap.marketing_mix.analysis import pool_markets
from endcap.marketing_mix.model import hierarchy, priors
from endcap.marketing_mix.model.hierarchy import Hierarchy
from endcap.marketing_mix.tables import ANSWERS, MEDIA_EXPERIMENTS
from tests.marketing_mix.case import analyse, brings, channels, flights, quick, simulate, weekly


def market(rng, size, roi, noise, shock=0.0):
    tv = flights(rng, 0.05 * size, weeks=80)
    return weekly(size * (1 + shock + rng.normal(0, noise, 80)) + brings(tv, roi), {"tv": tv})


def width(rows):
    return rows.roi_high.tv - rows.roi_low.tv


@pytest.fixture(scope="module")
def pool():
    """Eight markets whose sizes span a factor of a thousand, and whose tv returns 3."""
    rng = np.random.default_rng(0)
    return pool_markets(
        {f"m{n}": market(rng, size, 3, 0.03) for n, size in enumerate(np.geomspace(1e3, 1e6, 8))}, quick()
    )


def test_a_noisy_market_of_any_size_borrows_the_others_return(pool):
    noisy = market(np.random.default_rng(1), 50, 3, noise=0.3)
    alone = channels(analyse(noisy))
    pooled = channels(analyse(noisy, pool=pool))
    assert pooled.roi.tv == pytest.approx(3, abs=0.5) and width(pooled) < 0.7 * width(alone)


@pytest.mark.parametrize("roi", [0.0, 9.0])
def test_a_market_that_is_unlike_the_rest_keeps_its_own_answer(pool, roi):
    unlike = market(np.random.default_rng(2), 1e4, roi, noise=0.03)
    assert channels(analyse(unlike, pool=pool)).roi.tv == pytest.approx(roi, rel=0.1, abs=0.2)


def test_a_stated_prior_stands(pool):
    noisy = market(np.random.default_rng(1), 50, 3, noise=0.3)
    rows = channels(analyse(noisy, pool=pool, priors={"tv": {"mean": 1, "sd": 0.05}}))
    assert rows.roi.tv == pytest.approx(1, abs=0.05)


def test_daily_sales_borrow_nothing_from_weekly_ones(pool):
    inputs = simulate()
    assert channels(analyse(inputs, pool=pool, most_draws=20)).equals(channels(analyse(inputs, most_draws=20)))


def test_a_shock_that_all_markets_feel_is_taken_out_of_each(pool):
    rng = np.random.default_rng(3)
    shock = rng.normal(0, 0.1, 80)
    markets = {f"m{n}": market(rng, 1e4, 1.0 + n, 0.01, shock) for n in range(5)}
    result = analyse(markets["m1"], "m1", pool_markets(markets, quick()))
    assert channels(result).roi.tv == pytest.approx(2, abs=0.3)
    assert width(channels(result)) < width(channels(analyse(markets["m1"]))) / 3
    assert np.corrcoef(result["media_baseline"].query("kind == 'shared'").sales, shock)[0, 1] > 0.9
    assert pool.residuals is None


def test_the_hierarchy_equals_one_large_normal_model():
    """For each point of the grid, the markets' estimates and a new market's parameters are jointly normal."""
    rng = np.random.default_rng(4)
    markets, size = 4, 3
    estimates = rng.normal(0, 0.7, (markets, size))
    roots = rng.normal(0, 0.3, (markets, size, size))
    errors = roots @ roots.transpose(0, 2, 1) + 0.05 * np.eye(size)
    precisions = np.linalg.inv(errors)
    intensities = rng.normal(0, 0.5, markets)
    shifts = np.einsum("mij,mj->mi", precisions, estimates)
    found = Hierarchy(list("abcd"), precisions, shifts, intensities, usual_log_return=0.4).predict("new", 0.3)

    design = np.zeros((markets + 1, size, size + 2))
    design[:, :, :size] = np.eye(size)
    design[:, 0, size] = design[:, 2, size + 1] = np.append(intensities, 0.3) - intensities.mean()
    design = design.reshape(-1, size + 2)
    mean = design @ np.r_[0.4, 0, 0, hierarchy.SLOPE_MEANS]
    weights, means = [], []
    for of_return in hierarchy.RETURN_SPREADS:
        for of_shape, of_common in product(hierarchy.SHAPE_SPREADS, hierarchy.COMMON_RETURN_SDS):
            common = np.r_[of_common**2, [1 - of_shape**2] * 2, hierarchy.SLOPE_SDS**2]
            joint = design * common @ design.T + np.diag(np.tile([of_return, of_shape, of_shape], markets + 1) ** 2)
            seen = joint[:-size, :-size] + linalg.block_diag(*errors)
            prior = stats.norm.pdf(np.log(of_return), np.log(hierarchy.USUAL_RETURN_SPREAD), 0.6)
            weights.append(prior * stats.multivariate_normal.pdf(estimates.ravel(), mean[:-size], seen))
            means.append(mean[-size:] + joint[-size:, :-size] @ np.linalg.solve(seen, estimates.ravel() - mean[:-size]))
    np.testing.assert_allclose(found.mean, np.average(means, axis=0, weights=weights))


@pytest.mark.parametrize("log_sd", [0.15, 0.5, 0.9])
def test_a_borrowed_prior_is_close_to_its_log_normal(log_sd):
    alike = priors.borrowed_prior(priors.default_prior(1.0), np.log(2), log_sd)[:3]
    levels = (0.25, 0.5, 0.75, 0.9)
    np.testing.assert_allclose(
        priors.prior_quantiles(alike, levels), stats.lognorm.ppf(levels, log_sd, scale=2), rtol=0.2
    )


def test_odd_markets_neither_stop_the_others_nor_get_figures_that_are_not_numbers():
    rng = np.random.default_rng(5)
    tv = flights(rng, 500, weeks=80)
    usual = 1e4 + brings(tv, 2) + rng.normal(0, 100, 80)
    week = np.arange(80)
    markets = {
        "usual": weekly(usual, {"tv": tv}),
        "constant sales": weekly(np.full(80, 1e4), {"tv": tv[::-1]}),
        "constant spend": weekly(usual, {"tv": np.full(80, 500.0)}),
        "one burst": weekly(usual, {"tv": 500.0 * (week == 3), "radio": 500.0 * (week == 79)}),
        "mostly shut": weekly(usual * (week % 3 == 0), {"tv": tv}),
        "refunds": weekly(usual - 9800, {"tv": tv}),
        "one odd week": weekly(np.where(week == 40, 1e12, usual), {"tv": tv}),
        "too short": weekly(usual[:5], {"tv": tv[:5] + 1}),
    }
    for form in ("auto", "multiplicative"):
        pool = pool_markets(markets, quick(form=form))
        for name in list(markets)[:-1]:
            result = analyse(markets[name], name, pool, form=form, most_draws=40, holdout_days=28)
            for table in set(ANSWERS) - {MEDIA_EXPERIMENTS}:
                required = [one.name for one in table.columns if one.type == "double" and not one.optional]
                assert np.isfinite(result[table.name][required]).all(axis=None), (form, name, table)
            assert name != "usual" or channels(result).roi.tv == pytest.approx(2, abs=0.3)
