import h3
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from pykrige.ok import OrdinaryKriging
from statsmodels.stats.outliers_influence import variance_inflation_factor

from endcap.errors import CannotFit
from endcap.geo_potential import explain, hexagons, selection
from endcap.geo_potential.design import CATCHMENT, POPULATION, Feature, Sample, Scale
from endcap.geo_potential.ensemble import METHODS, Ensemble
from endcap.geo_potential.kriging import LocalKriging, RegionalKriging
from endcap.geo_potential.pool import ALL_FEATURES, Pool
from endcap.geo_potential.potential import Potential, interval
from endcap.geo_potential.trends import PeerMean, Peers, Ridge

FEATURES = [POPULATION, Feature("mean", "income"), Feature("mean", "rain"), *CATCHMENT]


def sample_of(x, y, where=None):
    where = np.random.default_rng(1).uniform([10, 48], [12, 50], (len(y), 2)) if where is None else where
    roles = np.array(["size"] + ["area"] * (x.shape[1] - 1))
    return Sample(x, roles, where, y, np.ones(len(y)), np.arange(len(y)))


def land(seed=0):
    """A store in each of 1,261 cells. Sales rise with population and fall with income; rain does nothing."""
    rng = np.random.default_rng(seed)
    cells = pd.DataFrame({"cell": sorted(h3.k_ring(h3.geo_to_h3(48, 10, 6), 20))})
    cells[["lon", "lat"]] = hexagons.centres(cells.cell)
    own = rng.lognormal(7, 1, (len(cells), len(FEATURES)))
    own[:, 1:3] = rng.normal(size=(len(cells), 2))
    strength = 0.6 * np.log(own[:, 0]) - 0.4 * own[:, 1] + rng.normal(0, 0.4, len(cells))
    cells = cells.assign(own=list(own), lag=list(rng.permutation(own)), strength=strength, items=1)
    return cells.assign(store_id=cells.cell, weekly_sales=np.exp(strength), weekly_lost_sales=0.0)


@pytest.fixture(scope="module")
def learned():
    cells = land().sample(frac=1, random_state=0)
    pool = Pool("pooled", FEATURES, cells[:300])
    return Potential(cells[:300], pool, 0), cells[300:]


def mapped(potential, cells):
    return potential.predict(potential.pool.designs(cells)[ALL_FEATURES].x, cells)


def test_local_kriging_agrees_with_pykrige():
    rng = np.random.default_rng(0)
    where, wanted = rng.uniform(0, 2, (80, 2)), rng.uniform(0, 2, (30, 2))
    residuals = where[:, 0] + rng.normal(0, 0.5, 80)
    ours = LocalKriging(sample_of(where, residuals, where), residuals)
    fitted = OrdinaryKriging(*where.T, residuals).variogram_model_parameters
    assert [ours.slope, ours.nugget] == pytest.approx(fitted, rel=0.02)
    theirs = OrdinaryKriging(*where.T, residuals, variogram_parameters=[ours.slope, ours.nugget])
    wanted[0] = where[0]
    expected = theirs.execute("points", *wanted.T, n_closest_points=10, backend="loop")[0]
    assert ours(wanted) == pytest.approx(np.asarray(expected), abs=1e-8)


def test_regional_kriging_finds_a_regional_taste_and_forgets_it_far_away():
    rng = np.random.default_rng(0)
    where = rng.uniform([10, 48], [14, 52], (300, 2))
    taste = np.sin(2 * where[:, 0])
    residuals = taste + rng.normal(0, 0.7, 300)
    kriging = RegionalKriging(sample_of(where, residuals, where), residuals)
    assert np.mean((kriging(where) - taste) ** 2) < 0.25 * taste.var()
    assert kriging(np.array([[-100.0, 40.0]])) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("kriging", [LocalKriging, RegionalKriging])
@pytest.mark.parametrize("residuals", [np.zeros(12), np.full(12, 0.5), np.linspace(-1, 1, 12)])
def test_two_stores_at_one_point_and_equal_residuals_still_fit(kriging, residuals):
    where = np.repeat(np.random.default_rng(0).uniform(10, 11, (6, 2)), 2, axis=0)
    kriged = kriging(sample_of(where, residuals, where), residuals)(np.vstack([where, where + 0.01]))
    assert np.all(np.abs(kriged) <= np.abs(residuals).max() * 1.2 + 1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_selection_agrees_with_statsmodels(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(120, 8))
    x[:, 7] = x[:, 0] + 2 * x[:, 1] + rng.normal(0, 0.1, 120)
    y = x[:, 0] + 0.5 * x[:, 2] + rng.normal(size=120)
    kept, z = list(range(8)), Scale(x)(x)
    while max(factors := [variance_inflation_factor(z[:, kept], i) for i in range(len(kept))]) > 20:
        del kept[np.argmax(factors)]
    assert selection.inflation_factors(z[:, kept]) == pytest.approx(factors)
    while (p := sm.OLS(y, sm.add_constant(z[:, kept])).fit().pvalues[1:]).max() > 0.1:
        del kept[p.argmax()]
    assert selection.p_values(z[:, kept], y) == pytest.approx(p)
    assert list(selection.eliminate(sample_of(x, y))) == kept


def test_the_ridge_lets_a_strong_feature_through_despite_an_odd_store():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 10))
    y = 0.8 * x[:, 3] + rng.normal(0, 0.5, 300)
    y[x[:, 5].argmax()] += 15
    ridge = Ridge(sample_of(x, y))
    slopes = ridge(np.eye(10)) - ridge(np.zeros((1, 10)))
    assert slopes[3] == pytest.approx(0.8, abs=0.1)
    assert np.abs(slopes[4:]).max() < 0.05


def test_sixty_cells_are_enough_for_a_strong_feature():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 14))
    ridge = Ridge(sample_of(x, 0.6 * x[:, 0] + 0.4 * x[:, 5] + rng.normal(0, 0.3, 60)))
    assert ridge(np.eye(14))[5] - ridge(np.zeros((1, 14)))[0] == pytest.approx(0.4, abs=0.1)


def test_the_peers_residuals_are_those_of_leaving_each_cell_out():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 3))
    sample = sample_of(x, x[:, 0] + rng.normal(size=60))
    peers = Peers(x, sample.y, np.ones(60))
    without = [PeerMean(sample.rows(np.arange(60) != i), peers)(x[[i]])[0] for i in range(60)]
    assert PeerMean(sample, peers).residuals == pytest.approx(sample.y - without, abs=0.01)


def test_shap_values_agree_with_the_closed_form():
    rng = np.random.default_rng(0)
    x, background = rng.normal(size=(5, 3)), np.zeros((2000, 3))
    values = explain.shap_values(lambda z: 2 * z[:, 0] + z[:, 1] * z[:, 2], x, background, rng)
    assert values[:, 0] == pytest.approx(2 * x[:, 0])
    assert values[:, 1] == pytest.approx(x[:, 1] * x[:, 2] / 2, rel=0.1)
    assert values.sum(axis=1) == pytest.approx(2 * x[:, 0] + x[:, 1] * x[:, 2])


@given(st.lists(st.floats(-5, 5), min_size=10, max_size=200))
def test_an_interval_holds_the_prediction_and_four_errors_in_five(errors):
    low, high = interval(np.array(errors))
    assert low <= 0 <= high
    assert np.mean([low <= error <= high for error in errors]) >= 0.8 - 1 / len(errors)


def test_the_model_beats_the_population_line_and_reports_the_accuracy_that_new_cells_show(learned):
    potential, unseen = learned
    rows, scores = mapped(potential, unseen), potential.accuracy().set_index("model").r2_log
    r2 = 1 - np.mean(np.log(rows.weekly_sales / rows.weekly_sales_per_store) ** 2) / rows.strength.var()
    assert scores.all_features == pytest.approx(r2, abs=0.07)
    assert scores.all_features > max(scores.population_line, scores.places_and_population) + 0.1
    assert 0.75 < rows.weekly_sales.between(rows.low, rows.high).mean() < 0.87
    assert rows.applicable.mean() > 0.9


def test_the_drivers_are_the_planted_ones(learned):
    drivers = learned[0].drivers().set_index("feature")
    assert set(drivers.index[:2]) == {"population", "income"}
    assert drivers.direction["population"] > 0.9 > -0.9 > drivers.direction["income"]
    assert drivers.importance["rain"] < drivers.importance["income"] / 5


def test_a_cell_without_residents_gets_a_finite_answer_that_is_not_applicable(learned):
    potential, unseen = learned
    empty = [np.array([0, np.nan, np.nan, 0, 0, 0])]
    row = mapped(potential, unseen[:1].assign(own=empty, lag=empty)).iloc[0]
    assert 0 < row.low < row.weekly_sales_per_store < row.high < potential.observed.median()
    assert not row.applicable


def test_pure_noise_is_not_reported_as_skill():
    cells = land()[::6]
    noise = np.random.default_rng(3).normal(size=len(cells))
    cells = cells.assign(strength=noise, weekly_sales=np.exp(noise))
    assert Potential(cells, Pool("pooled", FEATURES, cells), 0).accuracy().r2_log.max() < 0.03


def test_equal_sales_everywhere_give_that_figure(learned):
    potential = Potential(learned[1][:40].assign(weekly_sales=50.0), learned[0].pool, 0)
    rows = mapped(potential, learned[1][40:60])
    assert rows[["low", "weekly_sales_per_store", "high"]].to_numpy() == pytest.approx(50, rel=1e-4)
    assert potential.accuracy().r2_log.isna().all()


def test_an_item_of_one_district_cannot_be_validated(learned):
    pool, cells = learned[0].pool, learned[1]
    with pytest.raises(CannotFit, match="too few districts"):
        Potential(cells[pool.folds(cells.cell) == 0], pool, 0)


def test_the_recipe_scales_sales_per_resident_back_and_survives_an_empty_cell():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.lognormal(7, 1, 60), rng.normal(size=60)])
    sample = sample_of(x, np.log(0.2 * x[:, 0]))
    model = Ensemble(METHODS["recipe"], sample, None, 0)
    assert len(model.trends) == 5
    assert np.exp(model(np.array([[5000.0, 0], [0, 0]]), sample.where[:2])) == pytest.approx([1000, 0.2])
