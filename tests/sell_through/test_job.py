"""The job on real Spark and Delta."""

import numpy as np
import pandas as pd
import pytest
from deltalake import write_deltalake
from lifelines import KaplanMeierFitter

from endcap.errors import EndcapError
from endcap.lake.inputs import INPUTS
from endcap.sell_through import JOB, fifo, sharding
from tests import warehouses
from tests.sell_through.case import AS_OF, dates, simulate, tiny_case

RECORDS_START = -150


@pytest.fixture(scope="module")
def simulation():
    return simulate(units=5000, products=60)


@pytest.fixture(scope="module")
def inputs(simulation):
    tables = simulation.tables()
    odd = pd.DataFrame(
        {
            "unit_id": ["ancient", "future", "loner"],
            "product_id": ["p1", "p1", "it's `unlisted`"],
            "listed_on": pd.to_datetime(["1900-01-01", "2099-01-01", "2025-06-30"]),
        }
    )
    tables["stock_units"] = pd.concat([tables["stock_units"], odd])
    tables["products"] = pd.concat([tables["products"], pd.DataFrame({"product_id": ["new"], "category": "coats"})])
    return tables


@pytest.fixture(scope="module")
def stuck(simulation):
    """The shelf that holds the most units: its stock has been in the backroom for ten days."""
    return simulation.rows[simulation.rows.left.isna()].value_counts(["store_id", "product_id"]).index[0]


@pytest.fixture(scope="module")
def read(spark, inputs, stuck, tmp_path_factory):
    """One run with shelf state and late entry, under caps so low that every category is sampled and sharded."""
    path = warehouses.fill(tmp_path_factory.mktemp("sell_through"), inputs)
    shelf = pd.DataFrame([stuck], columns=["store_id", "product_id"]).assign(state="backroom")
    history = pd.concat([shelf, shelf.assign(state="demand_drop")]).assign(
        first_day=dates([-9, -40]), last_day=dates([0, -20])
    )
    linked = {"shelf_states": shelf.assign(date=dates(0)), "shelf_history": history}
    warehouses.publish(path, "shelf_state", AS_OF, linked)
    with pytest.MonkeyPatch.context() as patch:
        for name, cap in {
            "CHAIN_UNITS": 3000,
            "CATEGORY_UNITS": 2000,
            "SHARD_UNITS": 1000,
            "WHOLE_PRODUCT": 60,
        }.items():
            patch.setattr(sharding, name, cap)
        result = warehouses.run(spark, "sell_through", path, records_start=dates(RECORDS_START).date())
    assert result.as_of == AS_OF
    return lambda table: warehouses.read(path, table, result)


def test_every_unit_on_the_shelf_gets_a_chance_close_to_the_truth(read, simulation):
    units = read("sell_through").set_index("unit_id")
    assert set(units.index) == {"loner", *simulation.rows.unit_id[simulation.rows.left.isna()]}
    assert (units.p_sold - simulation.truth).abs().mean() < 0.06
    assert units.category["loner"] == "(none)"


@pytest.mark.parametrize("table", JOB.outputs, ids=lambda table: table.name)
def test_tables_keep_their_contracts(read, table):
    rows = read(table.name)
    assert len(rows)
    assert not rows.duplicated(table.key).any()
    assert rows[[column.name for column in table.columns if not column.optional]].notna().all(axis=None)


def test_a_sharded_categorys_curve_equals_lifelines_with_late_entry(read, simulation, stuck):
    rows = simulation.rows
    category = ({"coats", "hats"} - set(rows.category[rows.product_id == stuck[1]])).pop()
    units = rows[(rows.category == category) & ~(rows.left < RECORDS_START)]
    entry = (RECORDS_START - units.listed).clip(lower=0)
    theirs = KaplanMeierFitter().fit(units.left.fillna(0) - units.listed + 1, units.sold, entry=entry)
    ours = read("survival_curves").query("level == 'category' and item_id == @category")
    assert ours.sold.sum() == units.sold.sum()
    np.testing.assert_allclose(ours.survival, theirs.predict(ours.day.to_numpy()))


def test_units_in_the_backroom_are_sent_to_the_shelf_and_their_days_there_do_not_count(read, stuck):
    units = read("sell_through")
    there = (units.store_id == stuck[0]) & (units.product_id == stuck[1])
    assert ((units.action == "send to shelf") == there).all()
    assert (units.new_discount == units.discount)[there].all()
    assert (units.days_not_counted == (units.days_listed + 1).clip(upper=10) * there).all()


def test_a_product_without_units_is_answered(read):
    assert set(read("sell_through_products").query("product_id == 'new'").basis) == {"category"}


def test_the_backtest_and_the_money_are_in_metrics(read):
    metrics = read("metrics").set_index(["scope", "name"]).value
    assert metrics["backtest", "brier"] < metrics["backtest", "brier_kaplan_meier"]
    marked_down = read("sell_through").query("action == 'mark down'")
    assert metrics["mark down", "value_at_risk"] == pytest.approx(marked_down.value_at_risk.sum())


def test_what_was_set_aside_is_named(read):
    problems = read("problems").set_index("subject").cause
    assert set(problems.index) == {"stock_units.listed_on", "stock_units.product_id"}
    assert "'ancient'" in problems["stock_units.listed_on"]


def shelf_frame(days, **columns):
    return pd.DataFrame({"store_id": "s/1", "product_id": "p", "date": dates(days), **columns})


def test_without_unit_ids_the_first_in_is_the_first_out(spark, tmp_path):
    orders = shelf_frame([-20, -10], ordered_units=3.0, received_units=[3.0, 2.0])
    orders = orders.assign(ordered_on=orders.date, received_on=orders.date)
    # The sale before any delivery, and the fourth of the first delivery, come from stock that the records lack.
    sales = shelf_frame([-25, -18, -15, -5, 0], units=[2.0, 1, 3, 1, -1], sales_value=[8.0, 4, 12, 3, -4])
    result = warehouses.run(
        spark, "sell_through", warehouses.fill(tmp_path, {"orders": orders, "daily_sales": sales}), AS_OF
    )

    assert "first in, first out" in result.findings[0]
    (unit,) = warehouses.read(tmp_path, "sell_through").itertuples()
    assert (unit.unit_id, unit.days_listed, unit.list_price, unit.action) == ("s%2F1/p/5", 10, 4, "hold")
    curve = warehouses.read(tmp_path, "survival_curves").query("level == 'product'").sort_values("day")
    assert curve[["day", "sold"]].values.tolist() == [[3, 1], [6, 3], [11, 0]]


def test_a_delivery_past_the_limit_is_refused_before_it_is_unpacked(spark):
    orders = spark.createDataFrame(
        [("s", "p", AS_OF, 1e12)], "store_id string, product_id string, received_on date, received_units double"
    )
    sales = spark.createDataFrame([], "store_id string, product_id string, date date, units double, sales_value double")
    with pytest.raises(EndcapError, match="1,000,000,000,000 for product 'p'"):
        fifo.stock_units(fifo.movements(orders, sales, AS_OF))


@pytest.mark.parametrize(
    ("table", "column", "value", "cure"),
    [("stock_units", "sold_on", pd.Timestamp("2020-01-01"), "listed_on"), ("markdowns", "discount", 30.0, "0.3")],
)
def test_an_impossible_row_in_a_users_own_table_is_named(spark, tmp_path, table, column, value, cure):
    tables = tiny_case()
    rows = tables.pop(table).reset_index(drop=True)
    rows.loc[17, column] = value
    write_deltalake(tmp_path / table, INPUTS[table].to_arrow(rows))
    with pytest.raises(EndcapError) as refusal:
        warehouses.run(spark, "sell_through", warehouses.fill(tmp_path, tables), AS_OF)
    for part in (table, column, rows.unit_id[17], cure):
        assert part in str(refusal.value)
