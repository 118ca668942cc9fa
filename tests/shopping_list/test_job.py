import pandas as pd
import pytest

import endcap
from endcap.errors import EndcapError
from endcap.shopping_list import JOB
from endcap.shopping_list.prepare import stores, tills
from tests.shopping_list import case
from tests.shopping_list.case import AS_OF
from tests.warehouses import fill, publish, read, run

NOON = pd.Timestamp(AS_OF) + pd.Timedelta(hours=12)


def line(shopper_id, product_id, quantity=1.0, store_id="S0", sold_at=NOON, basket_id="extra"):
    return locals() | {"sales_value": 2.5}


def answers(path, result):
    tables = {table.name: read(path, table.name, result).sort_values(table.key) for table in JOB.outputs[:-2]}
    return {name: rows.drop(columns="run_id").reset_index(drop=True) for name, rows in tables.items()}


@pytest.fixture(scope="module")
def inputs():
    tables = case.tiny_case()
    lone = pd.DataFrame([line("new", "tea-A1", store_id="just opened"), line(None, "tea-B1", store_id="kiosk")])
    left = case.transactions(tables["products"].product_id, shoppers=1, days=60, seed=1)
    lone = pd.concat([lone, left.assign(shopper_id="left", sold_at=left.sold_at - pd.Timedelta(days=58))])
    return tables | {"transactions": pd.concat([tables["transactions"], lone], ignore_index=True)}


@pytest.fixture(scope="module")
def first(spark, inputs, tmp_path_factory):
    path = fill(tmp_path_factory.mktemp("lists"), inputs)
    result = run(spark, "shopping_list", path, AS_OF, pivot_products=["milk-A1"])
    return path, result, answers(path, result)


def test_every_shopper_gets_a_full_list_even_after_one_basket(first, inputs):
    lists = first[2]["shopping_lists"]
    assert set(lists.shopper_id) == set(inputs["transactions"].shopper_id.dropna())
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


def test_a_shopper_who_is_gone_has_next_to_nothing_at_stake(first):
    _, result, tables = first
    profiles = tables["shopper_profiles"].set_index("shopper_id")
    lists = tables["shopping_lists"]
    assert profiles.status["left"] == "Gone"
    assert profiles.p_visit["left"] < 0.1 < 0.7 < profiles.p_visit.median()
    at_stake = lists.expected_value * lists.shopper_id.map(profiles.p_visit)
    assert lists.value_at_stake.to_numpy() == pytest.approx(at_stake.to_numpy(), abs=1e-4)
    assert result.metrics["lists", "value_at_stake"] == pytest.approx(lists.value_at_stake.sum())


def test_every_store_has_a_list_of_its_best_sellers(first, inputs):
    lists = first[2]["store_lists"]
    assert lists.groupby("store_id").size().to_dict() == dict.fromkeys(["S0", "S1", "just opened", "kiosk"], 20)
    lines = inputs["transactions"].query("store_id == 'S1'")
    share = lines.product_id.value_counts() / len(lines.drop_duplicates(["shopper_id", "sold_at"]))
    listed = lists.query("store_id == 'S1'").set_index("product_id").probability
    assert (listed - share).abs().max() < 0.07
    assert listed.index[0] in share.index[:2]


def test_workers_give_the_drivers_answer_on_noisy_rows_and_leave_one_copy(spark, first, inputs, monkeypatch):
    path, before, expected = first
    noise = [
        inputs["transactions"][:200].assign(basket_id="void", quantity=0.0),
        pd.DataFrame([line("001", "tea-C1", sold_at=pd.Timestamp(day)) for day in ("1900-01-01", "2099-01-01")]),
        pd.DataFrame([line(None, "tea-C1", sold_at=NOON + pd.Timedelta(days=1))]),
    ]
    fill(path, {"transactions": pd.concat(noise).sample(frac=1, random_state=0)})
    monkeypatch.setattr(stores, "DRIVER_ROWS", 0)
    monkeypatch.setattr(stores, "PART_LINES", 1000)
    result = run(spark, "shopping_list", path, AS_OF, pivot_products=["milk-A1"])
    for name, rows in answers(path, result).items():
        pd.testing.assert_frame_equal(rows, expected[name], check_exact=True)
    assert result.metrics == before.metrics
    assert read(path, "shopping_list_models").decision.tolist() == ["reused"]
    assert len(read(path, "shopping_lists")) == len(expected["shopping_lists"])


def test_the_list_maker_gives_the_runs_lists_and_follows_a_new_visit(first, inputs):
    path, _, tables = first
    make = endcap.list_maker(warehouse=path)
    lines = inputs["transactions"].query("shopper_id in ['003', '010', 'new']")
    expected = (
        tables["shopping_lists"]
        .query("shopper_id in ['003', '010', 'new']")
        .drop(columns="as_of")
        .reset_index(drop=True)
    )
    pd.testing.assert_frame_equal(make(lines).drop(columns="p_visit"), expected, check_dtype=False)
    assert (
        make.for_store("S1").product_id.tolist() == tables["store_lists"].query("store_id == 'S1'").product_id.tolist()
    )

    visit = [line("new", product, sold_at=NOON + pd.Timedelta(days=2)) for product in ("cigars-B2", "never seen")]
    later = make(pd.concat([lines, pd.DataFrame(visit)])).set_index(["shopper_id", "product_id"]).reason
    assert later["new", "cigars-B2"].startswith("Bought once, today")
    assert later["new", "tea-A1"].startswith("Bought once, 2 days ago")
    stranger = make(pd.DataFrame([line(7, "never seen")]))
    assert stranger.product_id.tolist() == make.for_store("S0").product_id.tolist()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"store_id": "S9"}, "knows no store 'S9'"),
        ({"sold_at": "2031-01-01"}, "serves its own day and the 28 after it"),
        ({"sold_at": "03/04/2025"}, "sold_at of the lines cannot be read"),
        ({"sold_at": NOON.tz_localize("UTC")}, "time zone"),
        ({"quantity": "two"}, "quantity of the lines cannot be read"),
        ({"shopper_id": None}, "shopper_id is empty in row 0"),
        ({"shopper_id": ""}, "shopper_id is empty in row 0"),
        ({"shopper_id": 7.5}, "7.5 is no whole number"),
    ],
)
def test_the_list_maker_names_what_is_wrong_with_its_lines(first, change, message):
    with pytest.raises(EndcapError, match=message):
        endcap.list_maker(warehouse=first[0])(pd.DataFrame([line("1", "tea-A1") | change]))


def test_the_list_maker_asks_for_a_run(tmp_path):
    with pytest.raises(EndcapError, match="no published run of shopping_list"):
        endcap.list_maker(warehouse=tmp_path)
    publish(tmp_path, "shopping_list", AS_OF, {})
    with pytest.raises(EndcapError, match="Run it again: `endcap run shopping_list`"):
        endcap.list_maker(warehouse=tmp_path)


def test_lists_name_no_fee_nothing_sold_out_and_no_cancelled_order(spark, inputs, tmp_path):
    lines = inputs["transactions"]
    receipts = lines.drop_duplicates(["shopper_id", "sold_at"])
    order = line("001", "vase", 80_995.0, sold_at=NOON - pd.Timedelta(days=2)) | {"sales_value": 168_000.0}
    cancelled = order | {"basket_id": "C1", "sold_at": NOON, "quantity": -80_995.0, "sales_value": -168_000.0}
    extra = [receipts.assign(product_id="POST"), receipts.assign(product_id="BAG"), pd.DataFrame([order, cancelled])]
    products = pd.DataFrame({"product_id": ["POST", "BAG", "vase"], "name": ["Postage", "Carrier bag", "Vase"]})
    stock = pd.DataFrame(
        [("milk-A1", 1, 5), ("milk-A1", 0, 0), ("tea-A1", 0, -2), ("bread-A1", 1, 0), ("bread-A1", 0, 9)],
        columns=["product_id", "ago", "on_hand"],
    )
    tables = {
        "transactions": pd.concat([lines, *extra]),
        "products": pd.concat([inputs["products"], products]),
        "inventory": stock.assign(store_id="S0", date=pd.Timestamp(AS_OF) - pd.to_timedelta(stock.ago, "D")),
        "promotions": pd.DataFrame(
            [{"product_id": "launch", "starts_on": NOON, "ends_on": NOON + pd.Timedelta(weeks=1)}]
        ),
    }
    run(spark, "shopping_list", fill(tmp_path, tables), AS_OF, keep_products=["BAG"], length=40, use_shelf_state=False)
    for name in ("shopping_lists", "store_lists"):
        lists = read(tmp_path, name)
        offered = lists.groupby("store_id").product_id.agg(set)
        watched = {"milk-A1", "tea-A1", "bread-A1", "POST", "BAG"}
        assert offered["S0"] & watched == {"bread-A1", "BAG"}
        assert offered["S1"] & watched == watched - {"POST"}
        assert lists.expected_value.max() <= 2.5
    assert "POST (Postage)" in read(tmp_path, "problems").set_index("subject").cause["products.no_goods"]


def test_anonymous_refunds_show_a_charge_and_write_offs_show_nothing(spark, inputs, tmp_path):
    named = pd.DataFrame({"product_id": ["bank", "pram"], "name": ["Bank Charges", "Baby carriage"]})
    sold = [line(f"{n:03}", product, basket_id=product) for n in range(6) for product in named.product_id]
    reversals = [line(None, product, -1.0, basket_id=f"C{n}") for n in range(6) for product in named.product_id]
    reversals = pd.DataFrame(reversals).assign(sales_value=lambda rows: -2.5 * (rows.product_id == "bank"))
    tables = {
        "transactions": pd.concat([inputs["transactions"], pd.DataFrame(sold), reversals]),
        "products": pd.concat([inputs["products"], named]),
    }
    problems = read(tmp_path, "problems", run(spark, "shopping_list", fill(tmp_path, tables), AS_OF))
    cause = problems.set_index("subject").cause
    assert "Bank Charges" in cause["products.no_goods"] and "Baby carriage" in cause["products.suspects"]


def test_lists_avoid_empty_shelves_delisted_products_and_excluded_categories(spark, inputs, tmp_path):
    delisted = {"store_id": "S1", "product_id": "bread-B2", "starts_on": NOON - pd.Timedelta(days=400), "ends_on": NOON}
    fill(tmp_path, inputs | {"assortment": pd.DataFrame([delisted])})
    today = pd.DataFrame({"store_id": ["S0", "S1"], "p_empty": [0.3, 0.3], "p_ended": [0.4, None], "date": NOON})
    yesterday = today.assign(p_empty=[0.0, 1.0], p_ended=0.0, date=NOON - pd.Timedelta(days=1))
    states = pd.concat([today, yesterday]).assign(product_id="yogurt-C1")
    publish(tmp_path, "shelf_state", AS_OF, {"shelf_states": states})
    settings = {"exclude_categories": ["Tobacco"], "exclude_products": ["tea-B2"], "length": 8}
    result = run(spark, "shopping_list", tmp_path, AS_OF, pivot_products=["tea-B2"], **settings)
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
    monkeypatch.setattr(tills, "SHOPPER_LINES", 300)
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
    assert "shared card" in read(tmp_path, "problems").set_index("subject").cause["transactions.shopper_id"]


@pytest.mark.parametrize("days", [1, 20])
def test_a_short_history_gets_the_untrained_rule_and_is_told_so(spark, tmp_path, days):
    lines = case.transactions(case.catalogue().product_id, days=days)
    result = run(spark, "shopping_list", fill(tmp_path, {"transactions": lines}), AS_OF, length=10, one_per_group=True)
    assert "untrained rule" in result.findings[0]
    assert read(tmp_path, "shopping_list_models").decision.item() == "untrained"
    assert len(read(tmp_path, "shopping_lists")) == 10 * lines.shopper_id.nunique()
    assert len(endcap.list_maker(warehouse=tmp_path)(lines[:1])) == 10


def test_sales_without_any_shopper_are_refused(spark, tmp_path):
    fill(tmp_path, {"transactions": case.transactions(list("abcde"), days=20).assign(shopper_id=None)})
    with pytest.raises(EndcapError, match="needs purchases with a shopper_id"):
        run(spark, "shopping_list", tmp_path, AS_OF)
