import pandas as pd
import pytest

from endcap.errors import EndcapError
from endcap.shopping_list import JOB, prepare
from tests.shopping_list import case
from tests.shopping_list.case import AS_OF
from tests.warehouses import fill, publish, read, run

NOON = pd.Timestamp(AS_OF) + pd.Timedelta(hours=12)


def line(shopper_id, product_id, quantity=1.0, store_id="S0", sold_at=NOON, basket_id="extra"):
    return locals() | {"sales_value": 2.5}


def answers(path, result):
    tables = {table.name: read(path, table.name, result).sort_values(table.key) for table in JOB.outputs[:-1]}
    return {name: rows.drop(columns="run_id").reset_index(drop=True) for name, rows in tables.items()}


@pytest.fixture(scope="module")
def inputs():
    tables = case.tiny_case()
    lone = pd.DataFrame([line("new", "tea-A1", store_id="just opened")])
    return tables | {"transactions": pd.concat([tables["transactions"], lone], ignore_index=True)}


@pytest.fixture(scope="module")
def first(spark, inputs, tmp_path_factory):
    path = fill(tmp_path_factory.mktemp("lists"), inputs)
    result = run(spark, "shopping_list", path, AS_OF, pivot_products=["milk-A1"])
    return path, result, answers(path, result)


def test_every_shopper_gets_a_full_list_even_after_one_basket(first, inputs):
    lists = first[2]["shopping_lists"]
    assert set(lists.shopper_id) == set(inputs["transactions"].shopper_id)
    assert (lists.groupby("shopper_id").product_id.nunique() == 20).all()
    assert lists.groupby("shopper_id").probability.is_monotonic_decreasing.all()
    assert lists.query("shopper_id == 'new' and product_id == 'tea-A1'").reason.item().startswith("Bought once, today")
    assert not first[2]["shopper_profiles"].set_index("shopper_id").measurable["new"]


def test_the_accuracy_stands_beside_the_baseline(first):
    _, result, _ = first
    assert result.metrics["model", "r_precision_10"] > 0.7
    assert result.metrics["model", "shoppers"] == result.metrics["own_frequency", "shoppers"] > 50
    assert "most frequent products" in result.findings[0]


def test_the_pivot_holds_all_buyers(first, inputs):
    lines = inputs["transactions"].merge(inputs["products"])
    expected = lines.groupby("category").shopper_id.nunique().to_dict()
    expected["milk-A1"] = lines.query("product_id == 'milk-A1'").shopper_id.nunique()
    assert first[2]["repurchase_pivot"].groupby("subject").shoppers.sum().to_dict() == expected


def test_a_rerun_on_shuffled_and_noisy_rows_in_other_partitions_leaves_one_equal_copy(
    spark, first, inputs, monkeypatch
):
    path, _, expected = first
    lines = inputs["transactions"]
    noise = [
        lines.sample(frac=0.5, random_state=0).assign(quantity=89_638.0, sales_value=0.0),
        lines[:200].assign(basket_id="return", quantity=-1.0),
        pd.DataFrame([line("001", "tea-C1"), line("001", "tea-C1", -1.0)]),
        pd.DataFrame([line("001", "tea-C1", sold_at=pd.Timestamp(day)) for day in ("1900-01-01", "2099-01-01")]),
        pd.DataFrame([line(None, "tea-C1", sold_at=NOON + pd.Timedelta(days=1))]),
    ]
    fill(path, {"transactions": pd.concat(noise).sample(frac=1, random_state=0)})
    monkeypatch.setattr(prepare, "PART_PURCHASES", 1000)
    partitions = spark.conf.get("spark.sql.shuffle.partitions")
    spark.conf.set("spark.sql.shuffle.partitions", "3")
    try:
        result = run(spark, "shopping_list", path, AS_OF, pivot_products=["milk-A1"])
    finally:
        spark.conf.set("spark.sql.shuffle.partitions", partitions)
    for name, rows in answers(path, result).items():
        pd.testing.assert_frame_equal(rows, expected[name], check_exact=True)
    assert len(read(path, "shopping_lists")) == len(expected["shopping_lists"])


def test_lists_avoid_empty_shelves_delisted_products_and_excluded_categories(spark, inputs, tmp_path):
    ended = {"store_id": "S1", "product_id": "bread-B2", "starts_on": NOON - pd.Timedelta(days=400), "ends_on": NOON}
    fill(tmp_path, inputs | {"assortment": pd.DataFrame([ended])})
    states = pd.DataFrame({"store_id": ["S0", "S1"], "product_id": "yogurt-C1", "p_empty": [0.9, 0.3]})
    publish(tmp_path, "shelf_state", AS_OF, {"shelf_states": states})
    settings = {"exclude_categories": ["Tobacco"], "exclude_products": ["tea-B2"], "length": 8}
    result = run(spark, "shopping_list", tmp_path, AS_OF, **settings)
    lists = read(tmp_path, "shopping_lists")
    assert (lists.groupby("shopper_id").product_id.nunique() == 8).all()
    assert not lists.product_id.str.contains("cigars|tea-B2").any()
    offered = lists.groupby("store_id").product_id.agg(set)
    assert {"yogurt-C1"} == {"yogurt-C1", "bread-B2"} & offered["S1"]
    assert {"bread-B2"} == {"yogurt-C1", "bread-B2"} & offered["S0"]
    replaced = lists.dropna(subset="replaces_product_id")
    assert len(replaced) == result.metrics["lists", "replaced_rows"] > 0
    assert replaced.product_id.str.startswith("yogurt").all()
    assert set(replaced.reason) == {"Instead of C yogurt 1 l, which is probably unavailable"}


def test_five_products_without_a_catalogue_with_a_shared_card_and_anonymous_sales(spark, tmp_path, monkeypatch):
    monkeypatch.setattr(prepare, "SHOPPER_PURCHASES", 300)
    lines = case.transactions(["007", "7", "'; --", "=1", "e"], shoppers=90).assign(sales_value=None)
    lines["shopper_id"] = lines.shopper_id.mask(lines.shopper_id < "030", "card").mask(lines.shopper_id > "080")
    run(spark, "shopping_list", fill(tmp_path, {"transactions": lines}), AS_OF)
    lists = read(tmp_path, "shopping_lists")
    assert set(lists.shopper_id) == set(lines.shopper_id.dropna())
    assert set(lists.groupby("shopper_id").product_id.agg(lambda ids: tuple(sorted(ids)))) == {
        tuple(sorted(set(lines.product_id)))
    }
    card = read(tmp_path, "shopper_profiles").set_index("shopper_id").loc["card"]
    assert 200 < card.visits * card.basket_size < 400 < (lines.shopper_id == "card").sum()
    assert "shared card" in read(tmp_path, "problems").cause.item()


def test_a_short_history_is_told_how_much_is_needed(spark, tmp_path):
    fill(tmp_path, {"transactions": case.transactions(list("abcde"), days=20)})
    with pytest.raises(EndcapError, match=r"at least 42 days .* has 20"):
        run(spark, "shopping_list", tmp_path, AS_OF)
