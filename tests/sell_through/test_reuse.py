"""A daily run takes over what single units share from a recent run."""

from datetime import timedelta

import pandas as pd
import pytest

from endcap.running.packing import pack, unpack
from endcap.sell_through.advice.unit_shard import UnitModel
from endcap.sell_through.model.units.stored import Census, Counts, StoredPrior
from endcap.sell_through.settings import SellThroughSettings
from tests.sell_through.case import AS_OF, simulate, tiny_case
from tests.warehouses import fill, read, run


def age(result):
    return result.metrics["all", "model_age_days"]


def census(stores=(), categories=(), sales=500, markdowns=200):
    return Census(
        by_store=Counts.of(pd.Series({"s0": 500, "s1": 490, "s2": 10} | dict(stores))),
        by_category=Counts.of(pd.Series({"coats": 600, "hats": 400} | dict(categories))),
        sales=sales,
        markdowns=markdowns,
    )


def newcomers(store, product):
    """Thirty units, listed one a day, of which none has sold."""
    ids = [f"{store} {product} {number}" for number in range(30)]
    days = pd.date_range(end=AS_OF, periods=30)
    return pd.DataFrame({"unit_id": ids, "store_id": store, "product_id": product, "listed_on": days})


@pytest.fixture
def path(tmp_path):
    return fill(tmp_path, tiny_case())


@pytest.fixture
def run_on(spark, path):
    return lambda days_before, **settings: run(spark, "sell_through", path, AS_OF - timedelta(days_before), **settings)


def test_a_chain_serves_for_a_week_and_gives_the_answers_of_a_new_one(run_on, path):
    assert [age(run_on(days)) for days in (8, 2, 1)] == [0, 6, 0]
    reusing = run_on(0, confidence=0.7)
    reused = read(path, "sell_through", reusing).set_index("unit_id").sort_index()
    learning = run_on(0, relearn_days=1)
    learned = read(path, "sell_through", learning).set_index("unit_id").sort_index()
    assert [age(reusing), age(learning)] == [1, 0]
    pd.testing.assert_series_equal(reused.p_sold, learned.p_sold, atol=0.01)

    # The backtest is that of the run's own day.
    for name in ("units", "brier_kaplan_meier"):
        assert reusing.metrics["backtest", name] == pytest.approx(learning.metrics["backtest", name])
    assert reusing.metrics["backtest", "brier"] == pytest.approx(learning.metrics["backtest", "brier"], abs=0.002)


def test_no_chain_comes_from_the_same_day_a_later_day_or_other_settings(run_on):
    assert [age(run_on(days)) for days in (0, 0, 1)] == [0, 0, 0]
    assert age(run_on(0, horizon_days=14)) == 0


def test_a_new_category_is_fitted_on_the_old_chain_and_a_new_store_is_learned_at_once(run_on, path):
    run_on(1)
    product = pd.DataFrame({"product_id": ["scarf"], "category": "scarves"})
    fill(path, {"products": product, "stock_units": newcomers("s0", "scarf")})
    result = run_on(0)
    scarves = read(path, "sell_through", result).query("category == 'scarves'")
    assert age(result) == 1
    assert set(scarves.basis) == {"product"}
    assert scarves.p_sold.max() < 0.2

    fill(path, {"stock_units": newcomers("new", "p1")})
    result = run_on(0)
    assert age(result) == 0
    assert "new" in set(read(path, "sell_through_drivers", result).contrast)


@pytest.mark.parametrize(
    ("change", "is_like"),
    [
        ({"stores": {"s0": 550, "s2": 20}, "categories": {"scarves": 60}, "sales": 550}, True),
        ({"stores": {"new": 1}}, False),
        ({"stores": {"s2": 21}}, False),
        ({"stores": {"s0": 0}}, False),
        ({"categories": {"hats": 0, "caps": 400}}, False),
        ({"sales": 700}, False),
        ({"markdowns": 0}, False),
    ],
)
def test_data_that_have_changed_much_are_told_apart(change, is_like):
    assert census(**change).is_like(census()) == is_like


@pytest.mark.parametrize("has_stores", [True, False])
def test_a_chain_comes_back_from_its_bytes_unchanged(has_stores):
    rows = simulate(units=500, products=10).rows
    chain = UnitModel.learn(rows if has_stores else rows.assign(store_id=None), AS_OF, SellThroughSettings()).chain
    loaded = unpack(StoredPrior, pack(StoredPrior.of(chain))).prior()
    assert loaded.summary() == chain.summary()
    assert loaded.stores.to_dict() == chain.stores.to_dict()
