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
from endcap.geo_potential.advice import item_rows
from endcap.geo_potential.model import calibration, explain, hexagons, selection
from endcap.geo_potential.model.calibration import interval
from endcap.geo_potential.model.design import ColumnScale, TrainingCells
from endcap.geo_potential.model.ensemble import METHODS, Ensemble
from endcap.geo_potential.model.features import CATCHMENT, POPULATION, Feature, income_of
from endcap.geo_potential.model.item_demand import ItemDemand
from endcap.geo_potential.model.kriging import LocalKriging, RegionalKriging
from endcap.geo_potential.model.potential import Potential
from endcap.geo_potential.model.store_cells import StoreCells
from endcap.geo_potential.model.trends import Ridge

FEATURES = [POPULATION, Feature("mean", "age"), Feature("mean", "rain"), *CATCHMENT]


def training_of(x, y, lon_lat=None):
    lon_lat = np.random.default_rng(1).uniform([10, 48], [12, 50], (len(y), 2)) if lon_lat is None else lon_lat
    roles = np.array(["size"] + ["area"] * (x.shape[1] - 1))
    return TrainingCells(
        x=x,
        roles=roles,
        lon_lat=lon_lat,
        y=y,
        store_counts=np.ones(len(y)),
        district=np.arange(len(y)),
    )


def land(seed=0):
    """A store in each of 1,261 cells. Sales rise with population and fall with age; rain does nothing."""
    rng = np.random.default_rng(seed)
    cells = pd.DataFrame({"cell": sorted(h3.k_ring(h3.geo_to_h3(48, 10, 6), 20))})
    cells[["lon", "lat"]] = hexagons.centres(cells.cell)
    own = rng.lognormal(7, 1, (len(cells), len(FEATURES)))
    own[:, 1:3] = rng.normal(size=(len(cells), 2))
    own[:, 3] = own[:, 0]
    strength = 0.6 * np.log(own[:, 0]) - 0.4 * own[:, 1] + rng.normal(0, 0.4, len(cells))
    cells = cells.assign(own=list(own), lag=list(rng.permutation(own)), strength=strength, store_id=cells.cell)
    return cells.assign(weekly_sales=np.exp(strength), weekly_lost_sales=0.0, is_open=True, weeks=1.0, drawn=np.nan)


def fitted(stores):
    sales = stores[["weekly_sales", "weekly_lost_sales"]].assign(store=np.arange(len(stores)))
    return Potential(ItemDemand(sales, StoreCells("pooled", FEATURES, stores)), seed=0)


@pytest.fixture(scope="module")
def learned():
    cells = land().sample(frac=1, random_state=0)
    return fitted(cells[:300]), cells[300:]


def mapped(potential, cells):
    return cells.assign(**potential.predict(potential.store_cells.inputs_of(cells, cells.drawn.to_numpy())))


def test_local_kriging_agrees_with_pykrige():
    rng = np.random.default_rng(0)
    lon_lat, wanted = rng.uniform(0, 2, (80, 2)), rng.uniform(0, 2, (30, 2))
    residuals = lon_lat[:, 0] + rng.normal(0, 0.5, 80)
    ours = LocalKriging(training_of(lon_lat, residuals, lon_lat), residuals)
    fitted = OrdinaryKriging(*lon_lat.T, residuals).variogram_model_parameters
    assert [ours.slope, ours.nugget] == pytest.approx(fitted, rel=0.02)
    theirs = OrdinaryKriging(*lon_lat.T, residuals, variogram_parameters=[ours.slope, ours.nugget])
    wanted[0] = lon_lat[0]
    expected = theirs.execute("points", *wanted.T, n_closest_points=10, backend="loop")[0]
    assert ours(wanted) == pytest.approx(np.asarray(expected), abs=1e-8)


def test_regional_kriging_finds_a_regional_taste_and_forgets_it_far_away():
    rng = np.random.default_rng(0)
    lon_lat = rng.uniform([10, 48], [14, 52], (300, 2))
    taste = np.sin(2 * lon_lat[:, 0])
    residuals = taste + rng.normal(0, 0.7, 300)
    kriging = RegionalKriging(training_of(lon_lat, residuals, lon_lat), residuals)
    assert np.mean((kriging(lon_lat) - taste) ** 2) < 0.25 * taste.var()
    assert kriging(np.array([[-100.0, 40.0]])) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("kriging", [LocalKriging, RegionalKriging])
@pytest.mark.parametrize("residuals", [np.zeros(12), np.full(12, 0.5), np.linspace(-1, 1, 12)])
def test_two_stores_at_one_point_and_equal_residuals_still_fit(kriging, residuals):
    lon_lat = np.repeat(np.random.default_rng(0).uniform(10, 11, (6, 2)), 2, axis=0)
    kriged = kriging(training_of(lon_lat, residuals, lon_lat), residuals)(np.vstack([lon_lat, lon_lat + 0.01]))
    assert np.all(np.abs(kriged) <= np.abs(residuals).max() * 1.2 + 1e-9)


@pytest.mark.parametrize("seed", range(3))
def test_selection_agrees_with_statsmodels(seed):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(120, 8))
    x[:, 7] = x[:, 0] + 2 * x[:, 1] + rng.normal(0, 0.1, 120)
    y = x[:, 0] + 0.5 * x[:, 2] + rng.normal(size=120)
    kept, z = list(range(8)), ColumnScale(x)(x)
    while max(factors := [variance_inflation_factor(z[:, kept], i) for i in range(len(kept))]) > 20:
        del kept[np.argmax(factors)]
    assert selection.inflation_factors(z[:, kept]) == pytest.approx(factors)
    while (p := sm.OLS(y, sm.add_constant(z[:, kept])).fit().pvalues[1:]).max() > 0.1:
        del kept[p.argmax()]
    assert selection.p_values(z[:, kept], y) == pytest.approx(p)
    assert list(selection.eliminate(training_of(x, y))) == kept


def test_the_ridge_lets_a_strong_feature_through_despite_an_odd_store():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(300, 10))
    y = 0.8 * x[:, 3] + rng.normal(0, 0.5, 300)
    y[x[:, 5].argmax()] += 15
    ridge = Ridge(training_of(x, y))
    slopes = ridge(np.eye(10)) - ridge(np.zeros((1, 10)))
    assert slopes[3] == pytest.approx(0.8, abs=0.1)
    assert np.abs(slopes[4:]).max() < 0.05


def test_sixty_cells_are_enough_for_a_strong_feature():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(60, 14))
    ridge = Ridge(training_of(x, 0.6 * x[:, 0] + 0.4 * x[:, 5] + rng.normal(0, 0.3, 60)))
    assert ridge(np.eye(14))[5] - ridge(np.zeros((1, 14)))[0] == pytest.approx(0.4, abs=0.1)


def test_shap_values_agree_with_the_library():
    import shap

    rng = np.random.default_rng(0)
    x = rng.normal(size=(200, 5))
    ridge = Ridge(training_of(x, np.tanh(2 * x[:, 0]) + 0.5 * x[:, 2] + rng.normal(0, 0.2, 200)))
    exact = shap.ExactExplainer(ridge, x[:12])(x[12:20], silent=True).values
    assert explain.shap_values(ridge, x[12:20], x[:12], rng) == pytest.approx(exact, abs=1e-6)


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
    rows, scores = mapped(potential, unseen), item_rows.accuracy(potential).set_index("model").r2_log
    r2 = 1 - np.mean(np.log(rows.weekly_sales / rows.weekly_sales_per_store) ** 2) / rows.strength.var()
    assert scores.all_features == pytest.approx(r2, abs=0.07)
    assert scores.all_features > max(scores.population_line, scores.places_and_population) + 0.1
    assert 0.75 < rows.weekly_sales.between(rows.low, rows.high).mean() < 0.87
    assert rows.applicable.mean() > 0.9


def test_means_add_up_to_what_new_stores_sell_and_typical_figures_do_not(learned):
    rows = mapped(*learned)
    assert rows.mean_weekly_sales.sum() == pytest.approx(rows.weekly_sales.sum(), rel=0.05)
    assert rows.weekly_sales_per_store.sum() < 0.95 * rows.weekly_sales.sum()


def test_the_mean_is_a_lognormals_and_follows_a_spread_that_changes():
    rng = np.random.default_rng(0)
    predicted = rng.uniform(0, 2, 20_000)
    spread = np.sqrt(0.8 - 0.35 * predicted)
    mean = calibration.SmearedMean(predicted, np.exp(rng.normal(predicted, spread)), np.ones(20_000))
    assert mean(predicted) == pytest.approx(np.exp(predicted + spread**2 / 2), rel=0.07)


def test_the_drivers_are_the_planted_ones(learned):
    drivers = item_rows.drivers(learned[0]).set_index("feature").sort_values("importance", ascending=False)
    assert set(drivers.index[:2]) == {"population", "age"}
    assert drivers.direction["population"] > 0.9 > -0.9 > drivers.direction["age"]
    assert drivers.importance["rain"] < drivers.importance["age"] / 5


def test_a_cell_without_residents_gets_a_finite_answer_that_is_not_applicable(learned):
    potential, unseen = learned
    empty = [np.array([0, np.nan, np.nan, 0, 0, 0, 0, np.nan])]
    row = mapped(potential, unseen[:1].assign(own=empty, lag=empty)).iloc[0]
    assert 0 < row.low < row.weekly_sales_per_store < row.high < potential.demand.observed().median()
    assert not row.applicable


@pytest.mark.parametrize("seed", range(4))
def test_pure_noise_is_not_reported_as_skill_and_the_map_is_never_worse_than_the_line(seed):
    cells = land()[::8]
    noise = np.random.default_rng(seed).lognormal(size=len(cells))
    scores = item_rows.accuracy(fitted(cells.assign(weekly_sales=noise)))
    r2_log = scores.set_index("model").r2_log
    assert r2_log.population_line <= r2_log.all_features + 1e-12 < 0.05


@given(st.integers(0, 10_000))
def test_the_baselines_weight_never_leaves_a_blend_worse_than_the_baseline(seed):
    y, model, baseline = np.random.default_rng(seed).normal(size=(3, 8))
    blend = model + calibration.baseline_weight(y, model, baseline) * (baseline - model)
    assert np.sum((y - blend) ** 2) <= np.sum((y - baseline) ** 2) + 1e-9


def test_the_market_model_is_used_only_where_it_predicts():
    cells = land()[::6]
    noise = np.random.default_rng(0).lognormal(0, 0.1, len(cells))
    assert fitted(cells.assign(drawn=cells.weekly_sales * noise)).blend.market_weight > 0.9
    assert fitted(cells.assign(drawn=noise**5)).blend.market_weight == 0


def test_lost_sales_are_used_where_they_fill_gaps_and_not_where_they_add_noise():
    cells = land()[::6]
    lost = cells.weekly_sales * np.resize([0.8, 0, 0], len(cells))
    real = fitted(cells.assign(weekly_sales=cells.weekly_sales - lost, weekly_lost_sales=lost))
    invented = fitted(cells.assign(weekly_lost_sales=3 * lost))
    for potential in (real, invented):
        assert potential.demand.observed().tolist() == pytest.approx(cells.weekly_sales.tolist())


def test_equal_sales_everywhere_give_that_figure(learned):
    potential = fitted(learned[1][:40].assign(weekly_sales=50.0))
    rows = mapped(potential, learned[1][40:60])
    assert rows[["low", "weekly_sales_per_store", "mean_weekly_sales", "high"]].to_numpy() == pytest.approx(
        50, rel=1e-4
    )
    assert item_rows.accuracy(potential).r2_log.isna().all()


def test_an_item_of_one_district_cannot_be_validated(learned):
    store_cells = learned[0].store_cells
    stores = np.flatnonzero(store_cells.folds[store_cells.stores.cell_position] == 0)
    with pytest.raises(CannotFit, match="too few districts"):
        ItemDemand(pd.DataFrame({"store": stores, "weekly_sales": 1.0, "weekly_lost_sales": 0.0}), store_cells)


def test_income_is_an_amount_and_not_a_share():
    names = ["low_income", "income_pct", "Median household income", "age"]
    assert income_of([Feature("mean", name) for name in names]).name == "Median household income"
    assert income_of([Feature("mean", name) for name in names[:2]]) is None


def test_the_recipe_scales_sales_per_resident_back_and_survives_an_empty_cell():
    rng = np.random.default_rng(0)
    x = np.column_stack([rng.lognormal(7, 1, 60), rng.normal(size=60)])
    training = training_of(x, np.log(0.2 * x[:, 0]))
    model = Ensemble(METHODS["recipe"], training, 0)
    assert len(model.trends) == 5
    assert np.exp(model(np.array([[5000.0, 0], [0, 0]]), training.lon_lat[:2])) == pytest.approx([1000, 0.2])
