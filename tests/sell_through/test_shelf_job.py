"""The job for shelves, on the engine and Delta."""

import numpy as np
import pandas as pd
import pytest

from endcap.demo import seasons
from endcap.demo.case import LAST_DAY
from endcap.errors import EndcapError
from endcap.sell_through import JOB
from endcap.sell_through.prepare import shelves
from tests import warehouses
from tests.sell_through import case as singles
from tests.sell_through.shelf_case import SHELF, Answers


def on(days):
    return pd.Timestamp(LAST_DAY) + pd.to_timedelta(days, "D")


def run(spark, path, tables, **settings):
    result = warehouses.run(spark, "sell_through", warehouses.fill(path, tables), **settings)
    return result, lambda table: warehouses.read(path, table, result)


def by_shelf(rows):
    return rows.astype(dict.fromkeys(SHELF, object)).set_index(SHELF).sort_index()


@pytest.fixture(scope="module")
def case():
    return seasons.simulate(styles=24, stores=5, categories=2)


@pytest.fixture(scope="module")
def whole(spark, case, tmp_path_factory):
    return run(spark, tmp_path_factory.mktemp("shelves"), case.inputs)


def test_weekly_files_give_the_models_own_answer(whole, case):
    result, read = whole
    assert result.as_of == LAST_DAY
    ours, models = by_shelf(read("stock_outlook")), by_shelf(Answers(case.inputs)()["stock_outlook"])
    for column in ("on_hand", "expected_units", "new_discount", "gain"):
        np.testing.assert_allclose(ours[column], models[column], rtol=1e-6)
    assert result.metrics["plan", "gain"] == pytest.approx(ours.gain.sum())
    assert (
        result.metrics["shelf backtest", "units_error"]
        < result.metrics["shelf backtest", "units_error_last_four_weeks"]
    )


@pytest.mark.parametrize(
    "table", [table for table in JOB.outputs if table.name != "sell_through_parts"], ids=lambda table: table.name
)
def test_tables_keep_their_contracts(whole, table):
    rows = whole[1](table.name)
    assert len(rows)
    assert not rows.duplicated(table.key).any()
    assert rows[[column.name for column in table.columns if not column.optional]].notna().all(axis=None)


def test_the_stores_drivers_follow_their_true_rates(whole, case):
    ours = whole[1]("sell_through_drivers").query("driver == 'store'").set_index("contrast").hazard_ratio.sort_index()
    log_rates = np.log(case.truth["shelves"].groupby("store_id").rate.median())
    np.testing.assert_allclose(np.log(ours), log_rates - log_rates.mean(), atol=0.2)


def test_the_units_chances_add_up_to_their_shelfs_outlook(whole):
    units, outlook = whole[1]("sell_through").groupby(SHELF), by_shelf(whole[1]("stock_outlook"))
    np.testing.assert_allclose(units.size(), outlook.on_hand)
    np.testing.assert_allclose(units.p_sold.sum(), outlook.expected_units)
    np.testing.assert_allclose(units.new_discount.max(), outlook.new_discount)


@pytest.mark.parametrize("missing", ["inventory", "orders"])
def test_either_stock_file_is_enough_also_in_samples_and_shards(spark, whole, case, missing, tmp_path, monkeypatch):
    for name, cap in {"CHAIN_SHELVES": 150, "CATEGORY_SHELVES": 100, "SHARD_CELLS": 1500}.items():
        monkeypatch.setattr(shelves, name, cap)
    _, read = run(spark, tmp_path, {name: rows for name, rows in case.inputs.items() if name != missing})
    ours, with_both = by_shelf(read("stock_outlook")), by_shelf(whole[1]("stock_outlook"))
    # Only a count shows that last season's leftovers have gone.
    leftovers = ours.drop(with_both.index)
    assert set(leftovers.action) == ({"clear"} if missing == "inventory" else set())
    assert not leftovers.expected_units.any()

    ours = ours.loc[with_both.index]
    assert (ours.on_hand == with_both.on_hand).all()
    assert (ours.expected_units - with_both.expected_units).abs().sum() < 0.06 * with_both.expected_units.sum()
    assert ours.gain.sum() == pytest.approx(with_both.gain.sum(), rel=0.3)


def test_units_that_come_in_batches_share_a_demand_and_single_ones_do_not(spark, tmp_path):
    like = seasons.seasonal_units(0, ["s0", "s1", "s2"], singles.AS_OF, styles=15)
    tables = {name: pd.concat([rows, singles.tiny_case()[name]]) for name, rows in like.inputs.items()}
    _, read = run(spark, tmp_path, tables)

    outlook, units = by_shelf(read("stock_outlook")), read("sell_through")
    truth = by_shelf(like.truth["shelves"])
    assert outlook.index[outlook.like_units].equals(truth.index)
    assert set(read("markdown_plan").product_id) == set(truth.index.get_level_values(1))
    assert units.unit_id.is_unique
    np.testing.assert_allclose(units.groupby(SHELF).p_sold.sum(), outlook.expected_units)

    sold = seasons.follow(truth, np.zeros((len(truth), 4)))[1].sum(axis=1) * 30 / 28
    assert (outlook.expected_units[truth.index] - sold).abs().sum() < 0.2 * sold.sum()
    assert outlook.gain.sum() > 0


def test_a_deeper_shelf_of_like_units_has_lower_chances(spark, tmp_path):
    depths = {"shallow": 60, "middling": 150, "deep": 400}
    number = np.concatenate([np.arange(depth) for depth in depths.values()])
    units = pd.DataFrame({"product_id": np.repeat(list(depths), list(depths.values())), "listed_on": on(-19)})
    units = units.assign(unit_id=units.index.astype(str), sold_on=pd.Series(on(number // 2 - 19)).where(number < 40))
    rows = run(spark, tmp_path, {"stock_units": units})[1]("sell_through")
    assert rows.store_id.isna().all()
    chances = rows.groupby("product_id").p_sold.mean()[list(depths)]
    np.testing.assert_allclose(chances, [1, 60 / 110, 60 / 360], rtol=0.15)


def test_shelf_state_excuses_a_bare_shelf_but_not_goods_that_sell_nowhere(spark, tmp_path):
    keys = pd.MultiIndex.from_product([["a", "b", "c"], ["sunhat", "sock", "scarf"], range(-69, 1)])
    sales = keys.to_frame(False, [*SHELF, "day"]).assign(units=np.random.default_rng(0).poisson(2, len(keys)))
    bare = pd.DataFrame({"store_id": [*"abca"], "product_id": ["sunhat"] * 3 + ["sock"], "first": [-44] * 3 + [-20]})
    sales = sales[~(sales.day >= sales.merge(bare, "left")["first"])].query("units > 0")
    counts = sales[SHELF].drop_duplicates().assign(date=on(0), on_hand=200.0)

    bare = bare.assign(state="backroom", first_day=on(bare["first"]), last_day=on(0))
    days = pd.concat(bare.assign(date=on(day)) for day in (-1, 0))
    warehouses.publish(tmp_path, "shelf_state", LAST_DAY, {"shelf_history": bare, "shelf_states": days})
    _, read = run(spark, tmp_path, {"daily_sales": sales.assign(date=on(sales.day)), "inventory": counts})

    outlook = by_shelf(read("stock_outlook"))
    sunhats, excused = outlook.xs("sunhat", level=1), outlook.loc["a", "sock"]
    assert sunhats.p_sold.max() < 0.02
    assert set(sunhats.action) == {"clear"}
    assert excused.action == "send to shelf"
    assert excused.expected_units == pytest.approx(60, rel=0.25)
    units = read("sell_through").query("action == 'send to shelf'")
    assert (len(units), set(units.days_not_counted)) == (200, {21})


@pytest.mark.parametrize("with_units", [False, True], ids=["alone", "beside stock_units"])
def test_stock_that_never_sold_is_answered_and_what_the_books_miss_is_named(spark, tmp_path, with_units):
    products = pd.DataFrame(
        {
            "product_id": ["coat", "sock", "dud", "bread"],
            "category": ["clothes", "clothes", "clothes", "never counted"],
            "season_ends_on": [on(60), pd.NaT, pd.NaT, pd.NaT],
        }
    )
    keys = pd.MultiIndex.from_product([["a"], ["coat", "sock", "bread"], on(range(-27, 1))])
    shelf = {"store_id": "a", "product_id": ["coat", "sock", "dud"]}
    tables = {
        "products": products,
        "daily_sales": keys.to_frame(False, [*SHELF, "date"]).assign(units=2.0),
        "inventory": pd.DataFrame(shelf | {"date": on(0), "on_hand": 50.0}),
        "orders": pd.DataFrame(shelf | {"ordered_on": on(-3), "ordered_units": 100.0}),
    }
    if with_units:
        tables["stock_units"] = pd.DataFrame({"unit_id": ["u1", "u2"], "product_id": "sofa", "listed_on": on([-9, 0])})
        tables["products"] = pd.concat([products, pd.DataFrame({"product_id": ["sofa"], "category": "furniture"})])
    _, read = run(spark, tmp_path, tables, as_of=LAST_DAY)

    outlook = read("stock_outlook").query("like_units").set_index("product_id")
    assert outlook.on_hand.to_dict() == {"coat": 50, "sock": 50, "dud": 50}
    problems = read("problems").set_index("subject").cause
    assert problems["daily_sales"].startswith("1 shelf, such as 'bread' in store 'a', had sales")
    assert problems["orders.ordered_on"].startswith("3 shelves, such as 'coat' in store 'a', had an open order")


def test_monthly_sales_are_refused(spark, tmp_path):
    sales = pd.DataFrame({"store_id": "s", "product_id": "p", "date": pd.date_range("2025-01", periods=6, freq="MS")})
    tables = {"daily_sales": sales.assign(units=5.0), "inventory": sales.assign(on_hand=9.0)}
    with pytest.raises(EndcapError, match="by the day or the week"):
        run(spark, tmp_path, tables)
