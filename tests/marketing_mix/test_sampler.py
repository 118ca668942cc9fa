"""The sampler against answers that are known without it."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.signal import lfilter

from endcap.marketing_mix.model import priors
from endcap.marketing_mix.model.chain import MarkovChain
from endcap.marketing_mix.model.collapse import Collapsed
from endcap.marketing_mix.model.convergence import effective_size, r_hat
from endcap.marketing_mix.model.cut_normal import cut_normal
from endcap.marketing_mix.model.form import Form
from endcap.marketing_mix.model.level import FIRST_VARIANCE, draw_level, filter_level
from endcap.marketing_mix.model.posterior import Effort, sample
from endcap.marketing_mix.model.proposal import Proposal
from endcap.marketing_mix.model.regression import LiftTest, MixModel
from endcap.marketing_mix.model.response import Response

N = 30


def small_model(rng, twins=False, multiplies=False):
    exposure = rng.lognormal(0, 0.5, (N, 2)) * (rng.random((N, 2)) < 0.6)
    if twins:
        exposure[:, 1] = exposure[:, 0] * rng.lognormal(0, 0.05, N)
    form = Form.additive(N)
    if multiplies:
        slope, season, size, noise_scale = rng.lognormal(0, 0.3, (4, N))
        form = Form(True, slope * (1 - np.log(slope)), slope, season, size, noise_scale)
    return MixModel(
        sales=np.where(np.arange(N) == 11, np.nan, 1 + rng.normal(0, 0.1, N)),
        fitted=np.ones(N),
        exposure=exposure,
        spend=np.array([2.0, 3.0]),
        total_sales=10.0,
        prior=priors.stacked([priors.default_prior(1.0), priors.stated_prior(1.5, 1.0)]),
        features=rng.normal(size=(N, 3)),
        family=np.array([0, 0, 1]),
        family_scale=np.array([0.05, 0.1]),
        form=form,
        shape_prior=priors.ShapePrior(np.full((2, 5), [[0.5], [-0.5]]), np.full((2, 5), 0.6)) if multiplies else None,
    )


def level_covariance(drift):
    return FIRST_VARIANCE + drift**2 * np.minimum.outer(np.arange(N), np.arange(N))


def draw_from_prior(model, rng):
    """Parameters, and a model whose sales are simulated from them."""
    returns = np.array([-1.0, -1.0])
    while returns.min() < 0 or returns @ model.spend > model.total_sales:
        returns = np.array([abs(rng.normal(0, rng.choice([1, 1, 3, 1 / 50]))), rng.normal(1.5, 1.0)])
    shapes = rng.standard_normal((2, model.shape_size))
    if model.shape_prior:
        alike = rng.random((2, 1)) > priors.UNLIKE
        shapes = np.where(alike, model.shape_prior.mean + model.shape_prior.sd * shapes, shapes)
    variances = priors.FEATURE_FREEDOM * model.family_scale**2 / rng.chisquare(priors.FEATURE_FREEDOM, 2)
    coefficients = rng.normal(0, np.sqrt(variances[model.family]))
    noise = np.sqrt(priors.NOISE_RATE / rng.gamma(priors.NOISE_SHAPE))
    drift = model.usual_drift * rng.lognormal(0, priors.DRIFT_SPREAD)
    level = np.r_[rng.normal(0, np.sqrt(FIRST_VARIANCE)), rng.normal(0, drift, N - 1)].cumsum()
    effects, scaling = model.lifts(shapes[:, None])
    sales = model.form.offset + model.form.slope * (level + model.features @ coefficients)
    sales += effects @ (scaling * returns) + noise * model.form.noise_scale * rng.standard_t(priors.NOISE_FREEDOM, N)
    truth = np.r_[returns, shapes[1, [0, 1, -1]], coefficients[0], level[-1], noise, drift]
    return truth, replace(model, sales=np.where(model.observed, sales, np.nan))


def test_simulation_based_calibration(monkeypatch):
    """The truth's rank among posterior draws is uniform (Talts et al. 2018).

    A third of the cases have twins, and half multiply and have a borrowed prior on their shapes.
    """
    monkeypatch.setattr(priors, "NOISE_SHAPE", 4.0)
    monkeypatch.setattr(priors, "NOISE_RATE", 4 * 0.04**2)
    rng = np.random.default_rng(0)
    ranks = []
    for case in range(200):
        truth, model = draw_from_prior(small_model(rng, twins=case % 3 == 0, multiplies=case % 2 == 0), rng)
        size = model.shape_size
        off_the_prior = Proposal(np.full((2, size), 0.3), np.tile(0.8 * np.eye(size), (2, 1, 1)), 0.6)
        d = MarkovChain(model, rng).run(130, off_the_prior)
        values = [d.returns, d.shapes[:, 1, [0, 1, -1]], d.coefficients[:, 0], d.level[:, -1], d.noise, d.drift]
        ranks.append((np.column_stack(values)[33::12] < truth).sum(axis=0))
    for parameter in np.transpose(ranks):
        assert stats.chisquare(np.bincount(parameter, minlength=10)).pvalue > 0.001


@pytest.mark.parametrize("multiplies", [False, True])
def test_integrating_out_the_baseline_equals_generalised_least_squares(multiplies):
    rng = np.random.default_rng(1)
    model = small_model(rng, multiplies=multiplies)
    seen = model.observed
    precision = seen * rng.uniform(50, 200, N)
    variances = np.array([0.1, 0.02])
    lifts = Collapsed(model, precision, 0.01, variances).of_shapes(rng.standard_normal((2, 4, model.shape_size)))

    index = level_covariance(0.01) + model.features * variances[model.family] @ model.features.T
    slope = model.form.slope[seen]
    inverse = np.linalg.inv((index[np.ix_(seen, seen)] + np.diag(1 / precision[seen])) * np.outer(slope, slope))
    columns = (lifts.effects * lifts.scaling)[seen]
    sales = (model.sales - model.form.offset)[seen]
    np.testing.assert_allclose(lifts.likelihood.gram, columns.T @ inverse @ columns, rtol=1e-6, atol=1e-8)
    np.testing.assert_allclose(lifts.likelihood.shift, columns.T @ inverse @ sales, rtol=1e-6, atol=1e-8)


def test_the_level_has_the_gaussian_posterior_and_likelihood():
    rng = np.random.default_rng(2)
    series, precision = rng.normal(1, 0.2, N), rng.uniform(10, 50, N)
    means, variances, log_likelihood = filter_level(series, precision, 0.05)
    covariance = np.linalg.inv(np.linalg.inv(level_covariance(0.05)) + np.diag(precision))
    centre = draw_level(means, variances, 0.05, np.zeros(N))
    root = np.array([draw_level(means, variances, 0.05, unit) - centre for unit in np.eye(N)])
    np.testing.assert_allclose(centre, covariance @ (precision * series))
    np.testing.assert_allclose(root.T @ root, covariance, atol=1e-10)

    one, other = (
        stats.multivariate_normal.logpdf(series, cov=level_covariance(d) + np.diag(1 / precision)) for d in (0.05, 0.2)
    )
    assert log_likelihood - filter_level(series, precision, 0.2)[2] == pytest.approx(one - other)


def test_a_lift_test_alone_gives_the_conjugate_posterior():
    """One day of sales says nothing, and a test of all the spend measures the return whatever the shape."""
    rng = np.random.default_rng(3)
    model = small_model(rng)
    test = LiftTest(
        1, model.exposure[:, 1], np.zeros(N), extra_spend=3.0, extra_sales=3.0 * 0.4, standard_error=3.0 * 0.5
    )
    model = replace(model, sales=np.r_[0.0, np.full(N - 1, np.nan)], total_sales=1e9, tests=(test,))
    returns = sample(model, Effort(), rng).returns[:, 1]
    sd = (1 / 1.0**2 + 1 / 0.5**2) ** -0.5
    mean = (1.5 / 1.0**2 + 0.4 / 0.5**2) * sd**2
    assert stats.kstest(returns, stats.truncnorm(-mean / sd, np.inf, mean, sd).cdf).pvalue > 0.01


@pytest.mark.parametrize(("mean", "sd", "most"), [(1, 0.5, 9), (-3, 1, 9), (-50, 1, 9), (40, 1, 2), (0, 5, 0.1)])
def test_cut_normal_is_right_far_into_both_tails(mean, sd, most):
    for uniform in (0.01, 0.5, 0.99):
        expected = stats.truncnorm.ppf(uniform, -mean / sd, (most - mean) / sd, mean, sd)
        assert cut_normal(float(mean), float(sd), float(most), uniform) == pytest.approx(expected, rel=1e-3)


def test_effective_size_is_that_of_an_autoregression_and_r_hat_sees_a_stray_chain():
    draws = lfilter([1], [1, -0.6], np.random.default_rng(4).standard_normal((4, 5000)))
    assert effective_size(draws) == pytest.approx(draws.size * 0.4 / 1.6, rel=0.1)
    assert r_hat(draws) < 1.005
    assert r_hat(draws + np.c_[[0, 0, 0, 1]]) > 1.05
    assert r_hat(draws * np.c_[[1, 1, 1, 3]]) > 1.05


def test_sampling_goes_on_until_it_is_good_but_not_past_the_limit():
    model = small_model(np.random.default_rng(5))
    longer = sample(model, Effort(chains=2, least_ess=1200), np.random.default_rng(0))
    stopped = sample(model, Effort(chains=2, least_ess=10**6, most_draws=450), np.random.default_rng(0))
    assert longer.converged and longer.ess.min() >= 1200
    assert not stopped.converged and len(stopped.returns) <= 900


@pytest.mark.parametrize("delayed", [False, True])
@pytest.mark.parametrize("logistic", [False, True])
@pytest.mark.parametrize("saturate_first", [False, True])
def test_effects_are_nil_before_the_first_spend_and_grow_with_it(delayed, logistic, saturate_first):
    rng, response = np.random.default_rng(6), Response(1.0, delayed, logistic, saturate_first)
    shapes, exposure = rng.standard_normal((50, response.size)), rng.lognormal(0, 1, (N, 50))
    exposure[:10] = 0
    effect, more = response.effect(exposure, shapes), response.effect(1.2 * exposure, shapes)
    assert (
        not effect[:10].any()
        and (effect[10:] >= 0).all()
        and effect[10:].any(axis=0).all()
        and (more >= effect - 1e-6).all()
    )


def test_the_default_response_is_a_hill_curve_of_geometric_adstock():
    response, shape, exposure = Response(), np.array([[0.3, -0.5, 1.0]]), np.random.default_rng(7).random((N, 1))
    (decay,), half, power = response.decay(shape), response.half_saturation(shape), response.steepness(shape)
    stock = lfilter([1 - decay], [1, -decay], exposure, axis=0)
    np.testing.assert_allclose(response.effect(exposure, shape), stock**power / (stock**power + half**power), rtol=1e-5)
    assert decay ** response.half_life_days(shape) == pytest.approx(0.5)
