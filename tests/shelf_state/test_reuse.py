"""A daily run takes over a recent run's model."""

from datetime import timedelta

import pandas as pd
import pytest

from endcap.shelf_state.model.fit import FitTest
from tests.shelf_state.case import AS_OF, tiny_case
from tests.warehouses import fill, read, run


def age(spark, path, days_before=0, **settings):
    result = run(spark, "shelf_state", path, AS_OF - timedelta(days_before), **settings)
    return result.metrics["all", "model_age_days"]


@pytest.fixture
def path(tmp_path):
    """Without the reports, since each new source of them calls for a new model."""
    return fill(tmp_path, {name: rows for name, rows in tiny_case().items() if name != "shelf_reports"})


def test_a_model_serves_for_a_week_and_gives_the_answers_of_a_new_one(spark, path):
    assert [age(spark, path, days) for days in (8, 7, 2, 1)] == [0, 1, 6, 0]
    reusing = run(spark, "shelf_state", path, AS_OF)
    reused = read(path, "shelf_states", reusing).set_index(["store_id", "product_id"]).sort_index()
    learning = run(spark, "shelf_state", path, AS_OF, relearn_days=1)
    learned = read(path, "shelf_states", learning).set_index(["store_id", "product_id"]).sort_index()

    assert [result.metrics["all", "model_age_days"] for result in (reusing, learning)] == [1, 0]
    pd.testing.assert_series_equal(reused.p_empty, learned.p_empty, atol=0.01)


def test_no_model_comes_from_the_same_day_a_later_day_or_other_settings(spark, path):
    assert [age(spark, path), age(spark, path), age(spark, path, 1)] == [0, 0, 0]
    assert age(spark, path, learning_rounds=2) == 0


def test_much_more_history_is_learned_from_at_once(spark, path):
    age(spark, path, 1)
    sales = tiny_case()["daily_sales"]
    fill(path, {"daily_sales": sales.assign(date=sales.date - pd.Timedelta(days=60))})
    assert age(spark, path) == 0


def test_a_model_that_no_longer_fits_is_learned_anew(spark, path, monkeypatch):
    age(spark, path, 1)
    verdicts = iter(["It does not fit.", None])
    monkeypatch.setattr(FitTest, "failure", lambda _: next(verdicts))
    assert age(spark, path) == 0
