import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, logit
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier

from endcap.running.packing import pack, unpack
from endcap.shopping_list.advice.drivers import drivers
from endcap.shopping_list.model import descent, network, visits
from endcap.shopping_list.model.accuracy import measure
from endcap.shopping_list.model.calibration import corrected, odds_factor
from endcap.shopping_list.model.ranker import Ranker, UntrainedRule
from endcap.shopping_list.model.shapley import shapley_values
from endcap.shopping_list.model.training import train
from endcap.shopping_list.model.trial import Trial
from tests.shopping_list import arrays
from tests.shopping_list.arrays import TODAY


def test_the_model_beats_own_frequency_and_the_rule_and_is_calibrated(trial, ranker):
    model = trial.measure(trial.lists(ranker))
    assert model["hits_20"] > trial.measure(trial.own_frequency())["hits_20"]
    assert model["calibration_error"] < trial.measure(trial.lists(UntrainedRule()))["calibration_error"]
    assert model["expected_hits_20"] == pytest.approx(model["hits_20"], rel=0.07)


def test_a_stored_model_predicts_the_same(trial, ranker):
    again = unpack(Ranker, pack(ranker))
    pd.testing.assert_frame_equal(again.predict(trial.features), ranker.predict(trial.features), check_exact=True)


def test_the_gradients_are_those_of_the_weighted_log_loss():
    random = np.random.default_rng(0)
    shapes = {name: values.shape for name, values in descent.first_weights(3, 4, 2, random).items()}
    weights = {name: random.normal(size=shape) for name, shape in shapes.items()}
    inputs = random.normal(size=(9, 3))
    labels, counts, offset = random.random((3, 9, 2))

    def loss(w):
        hidden = np.maximum(np.maximum(inputs @ w["first"] + w["first_bias"], 0) @ w["second"] + w["second_bias"], 0)
        log_odds = offset + inputs @ w["direct"] + hidden @ w["last"] + w["last_bias"]
        return (counts * (np.logaddexp(0, log_odds) - labels * log_odds)).sum()

    for name, gradient in descent.gradients(weights, inputs, labels, counts, offset).items():
        step = 1e-6 * random.normal(size=shapes[name])
        change = loss(weights | {name: weights[name] + step}) - loss(weights)
        assert change == pytest.approx((gradient * step).sum(), rel=1e-3)


@pytest.mark.filterwarnings("ignore:Stochastic Optimizer")
def test_the_network_learns_as_well_as_scikit_learns():
    random = np.random.default_rng(0)
    rows = pd.DataFrame(random.normal(size=(24_000, 3)), columns=list("abc"))
    labels = random.random(len(rows)) < expit(rows.a * rows.b + rows.c - 1)
    learned, unseen = slice(20_000), slice(20_000, None)
    ones = np.ones((20_000, 1))
    ours = network.Network.fit(rows[learned], labels.to_numpy()[learned, None], ones, 0 * ones, width=32, passes=8)
    theirs = MLPClassifier((32, 16), max_iter=8, random_state=0).fit(rows[learned], labels[learned])
    our_loss = log_loss(labels[unseen], expit(ours.log_odds(rows[unseen])))
    assert our_loss < 1.02 * log_loss(labels[unseen], theirs.predict_proba(rows[unseen]))


def test_shapley_values_are_those_of_the_shap_library():
    import shap

    rows = pd.DataFrame(np.random.default_rng(0).normal(size=(5, 4)), columns=list("abcd"))
    baseline = rows.median()

    def model(some):
        return (some.a * some.b + np.exp(some.c) * some.a + some.d**2).to_numpy()

    theirs = shap.KernelExplainer(model, baseline.to_frame().T, keep_index=True).shap_values(rows, silent=True)
    np.testing.assert_allclose(shapley_values(model, rows, baseline), theirs, atol=1e-4)


def test_shapley_values_add_up_to_the_log_odds(trial, ranker):
    rows = trial.features[ranker.names][:50]

    def log_odds(some):
        return logit(ranker.predict(some).probability.to_numpy())

    rest = log_odds(rows) - shapley_values(log_odds, rows, rows.median()).sum(axis=1)
    assert np.ptp(rest) < 1e-3


def test_drivers_find_that_staples_come_back(panel, ranker):
    found = drivers(ranker, panel.on(TODAY))
    assert set(found.scope) == {"all", "category", "shopper_status"}
    leader = found.query("scope == 'all' and rank == 1").iloc[0]
    assert leader.feature.startswith(("rule", "product_share", "product_again", "product_purchases"))
    assert leader.direction > 0.5


def test_figures_of_a_worked_example():
    lists = pd.DataFrame({"shopper": 0, "hit": [True, False, True], "probability": 0.5})
    figures = measure(lists, size=pd.Series([4, 1]))
    assert figures["r_precision_5"] == (2 / 4 + 0) / 2
    assert figures["map_20"] == pytest.approx((1 + 2 / 3) / 4 / 2)
    assert (figures["half_basket_20"], figures["hits_20"], figures["expected_hits_20"]) == (0.5, 1, 0.75)


@pytest.mark.parametrize("true_factor", [1 / 3, 1, 1.5])
def test_chances_that_are_off_are_corrected(true_factor):
    random = np.random.default_rng(0)
    chance = random.beta(1, 8, 40_000)
    happened = random.random(len(chance)) < corrected(chance, true_factor)
    assert odds_factor(chance, happened, np.arange(len(chance)) // 20) == pytest.approx(true_factor, rel=0.04)


def test_a_few_outcomes_correct_nothing():
    assert odds_factor(np.full(5, 0.3), np.arange(5) < 2, np.arange(5)) == 1
    assert odds_factor(np.empty(0), np.empty(0, bool), np.empty(0, int)) == 1


def test_the_visit_formula_is_the_mean_over_the_rates_that_a_shopper_may_have():
    repeats, span, away = 5, 40, 9
    rate = stats.gamma(visits.PRIOR_VISITS + repeats, scale=1 / (visits.PRIOR_DAYS + span))
    staying = visits.LOYALTY + repeats
    silent = staying * rate.expect(lambda r: np.exp(-r * away))
    then_comes = staying * rate.expect(lambda r: np.exp(-r * away) * (1 - np.exp(-7 * r)))
    assert visits.formula_chance(repeats, span, away) == pytest.approx(then_comes / (silent + 1))


def test_the_chance_of_a_visit_is_near_the_simulated_one(trial, ranker):
    chance = trial.visits(ranker).chance
    assert np.abs(chance - (1 - 0.8**7)).mean() < 0.06


def test_shoppers_who_always_buy_the_one_product_can_be_learned():
    shop = arrays.panel(arrays.bought(*((n, "tea", range(0, 70, 3)) for n in range(60))))
    lists = Trial.of(shop, 14).lists(train(shop, 55, 20))
    assert len(lists) == 60
    assert lists.probability.min() > 0.9


@pytest.mark.parametrize("days", [[0, 57, 58, 59], [56, 57, 58, 59], [0, 1, 2, 3, 69], [5]])
def test_too_little_history_trains_nothing_and_the_rule_can_still_be_tried(days):
    shop = arrays.panel(arrays.bought(*((n, "tea", days) for n in range(12))))
    trial = Trial.of(shop, 14)
    assert train(shop, trial.shoppers.demand.day, 20) is None
    assert trial.calibration(trial.lists(UntrainedRule()), trial.visits(UntrainedRule())).measurable == 1
