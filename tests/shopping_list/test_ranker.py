import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

from endcap.errors import EndcapError
from endcap.shopping_list.accuracy import Trial, measure
from endcap.shopping_list.explain import drivers
from endcap.shopping_list.ranker import Ranker
from tests.shopping_list import arrays
from tests.shopping_list.arrays import TODAY


@pytest.fixture(scope="module")
def trial(panel):
    return Trial.of(panel, TODAY - 14, TODAY)


def test_the_model_beats_own_frequency_and_is_calibrated(trial, ranker):
    model, baseline = measure(trial.lists(ranker), trial.truth), measure(trial.own_frequency(), trial.truth)
    assert model["hits_20"] > baseline["hits_20"]
    assert model["expected_hits_20"] == pytest.approx(model["hits_20"], rel=0.1)


def test_a_saved_model_predicts_the_same(trial, ranker):
    again = Ranker.from_json(ranker.to_json())
    pd.testing.assert_frame_equal(again.predict(trial.features), ranker.predict(trial.features), check_exact=True)


def test_shap_values_add_up_to_the_log_odds(trial, ranker):
    some = trial.features[:200]
    rest = logit(ranker.predict(some).probability) - ranker.shap(some).sum(axis=1)
    assert np.ptp(rest) < 1e-3


def test_drivers_find_that_staples_come_back(trial, ranker):
    found = drivers(ranker, trial, trial.lists(ranker))
    assert set(found.scope) == {"all", "category", "shopper_status"}
    leader = found.query("scope == 'all' and rank == 1").iloc[0]
    assert leader.feature.startswith(("product_share", "product_again", "product_purchases"))
    assert leader.direction > 0.5


def test_figures_of_a_worked_example():
    lists = pd.DataFrame({"shopper": 0, "product": [1, 2, 3], "rank": [1, 2, 3], "probability": 0.5})
    truth = pd.DataFrame({"shopper": [0, 0, 0, 0, 1], "product": [1, 3, 8, 9, 1]})
    figures = measure(lists, truth)
    assert figures["r_precision_5"] == (2 / 4 + 0) / 2
    assert figures["map_20"] == pytest.approx((1 + 2 / 3) / 4 / 2)
    assert (figures["half_basket_20"], figures["hits_20"], figures["expected_hits_20"]) == (0.5, 1, 0.75)


def test_shoppers_who_always_buy_the_one_product_can_be_learned():
    shop = arrays.panel(arrays.bought(*((n, "tea", range(0, 70, 3)) for n in range(12))))
    lists = Trial.of(shop, 55, 69).lists(Ranker.fit(shop.examples(55, 20)))
    assert len(lists) == 12
    assert lists.probability.min() > 0.95


@pytest.mark.parametrize("days", [[0, 57, 58, 59], [56, 57, 58, 59], [0, 1, 2, 3, 69]])
def test_too_few_repeat_purchases_say_what_is_needed(days):
    shop = arrays.panel(arrays.bought(*((n, "tea", days) for n in range(12))))
    with pytest.raises(EndcapError, match="needs 10 shoppers"):
        Trial.of(shop, 55, 69)
        shop.examples(55, 20)
