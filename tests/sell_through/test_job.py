"""The job for single units, on the engine and Delta."""

import numpy as np
import pandas as pd
import pytest
from deltalake import write_deltalake
from lifelines import KaplanMeierFitter

from endcap.errors import EndcapError
from endcap.lake.inputs import INPUTS
from endcap.sell_through import JOB
from endcap.sell_through.prepare import units as prepare_units
from endcap.sell_through.prepare.sharding import Caps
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
    # Another shelf was in the backroom on earlier days, and is no longer.
    earlier = pd.DataFrame({"store_id": "s0", "product_id": "p2", "state": "backroom", "date": dates([-2, -1])})
    linked = {"shelf_states": pd.concat([shelf.assign(date=dates(0)), earlier]), "shelf_history": history}
    warehouses.publish(path, "shelf_state", AS_OF, linked)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            prepare_units, "CAPS", Caps(chain=3000, category=2000, shard=1000, whole_product=60, per_product=10)
        )
        result = warehouses.run(spark, "sell_through", path, records_start=dates(RECORDS_START).date())
    assert result.as_of == AS_OF
    return lambda table: warehouses.read(path, table, result)


def test_every_unit_on_the_shelf_gets_a_chance_close_to_the_truth(read, simulation):
    units = read("sell_through").set_index("unit_id")
    assert set(units.index) == {"loner", *simulation.rows.unit_id[simulation.rows.left.isna()]}
    assert (units.p_sold - simulation.truth).abs().mean() < 0.06
    assert units.category["loner"] == "(none)"


@pytest.mark.parametrize(
    "table", [table for table in JOB.outputs if table.name != "markdown_plan"], ids=lambda table: table.name
)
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
