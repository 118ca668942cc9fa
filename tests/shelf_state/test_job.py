import numpy as np
import pandas as pd
import pytest

from endcap.errors import EndcapError
from endcap.shelf_state.tables import OUTPUTS, STATES
from tests import warehouses
from tests.shelf_state.case import AS_OF, CLOSED, DAYS, PRODUCTS, STORES, tiny_case

SERIES = ["store_id", "product_id"]


def answer(spark, path, tables, as_of=AS_OF, **settings):
    result = warehouses.run(spark, "shelf_state", warehouses.fill(path, tables), as_of, **settings)
    names = [*(table.name for table in OUTPUTS), "problems"]
    return {name: warehouses.read(path, name, result) for name in names} | {"result": result}


@pytest.fixture(scope="module")
def full(spark, tmp_path_factory):
    case = tiny_case()
    stray = pd.DataFrame({"store_id": ["S9", "S0"], "product_id": "steady", "on_hand": 1.0})
    stray["date"] = [DAYS[-1], pd.Timestamp("2099-01-01")]
    case["inventory"] = pd.concat([case["inventory"], stray])
    case["shelf_reports"].loc[3] = None, "west", "steady", DAYS[-1], "warehouse", "cannot_ship"
    return answer(spark, tmp_path_factory.mktemp("full"), case, state_days=60, timelines=3)


@pytest.fixture(scope="module")
def today(full):
    return full["shelf_states"].query("date == @DAYS[-1]").set_index(SERIES)


def test_each_fault_gets_its_cause_and_nothing_else_gets_one(today):
    assert len(today) == len(STORES) * len(PRODUCTS)
    troubles = today.state[today.state != "healthy"].to_dict()
    assert troubles.pop(("S0", "phantom")) in {"shelf_oos", "backroom"}  # Only a look tells these two apart.
    assert troubles == {
        ("S0", "backroom"): "backroom",
        ("S0", "blocked"): "not_orderable",
        ("S0", "ended"): "ended",
        ("S0", "display"): "display_not_built",
        **{(store, "upstream"): "dc_oos" for store in ("S0", "S1", "S2")},
    }
    np.testing.assert_allclose(today[[f"p_{state}" for state in STATES]].sum(axis=1), 1)


def test_keys_are_unique(full):
    for table in OUTPUTS:
        assert len(full[table.name]) and not full[table.name].duplicated(table.key).any()


def test_days_before_the_first_sign_and_closed_days_lose_nothing(full):
    states = full["shelf_states"]
    assert states[states.product_id == "late"].date.min() == DAYS[-10]
    closed = states[states.date == CLOSED]
    assert set(closed.state) == {"healthy"} and closed.lost_units.sum() == 0


def test_history_holds_past_spells_and_agrees_with_the_days(full):
    history = full["shelf_history"]
    states = full["shelf_states"]
    past = history[history.product_id == "recovered"]
    assert (past.first_day.min(), past.last_day.max(), past.days.sum()) == (DAYS[-28], DAYS[-21], 8)
    assert past.lost_units.sum() == pytest.approx(8 * 7, rel=0.2)
    assert history.lost_units.sum() == pytest.approx(states.lost_units.sum(), rel=0.05)
    np.testing.assert_allclose(history.lost_value, 2 * history.lost_units, rtol=1e-5)


def test_the_work_list_is_ranked_says_why_and_leaves_out_ended_products(full):
    tasks = full["shelf_actions"].query("store_id == 'S0'").sort_values("rank").set_index("product_id")
    assert set(tasks.index) == {"phantom", "backroom", "blocked", "upstream", "display"}
    assert tasks["rank"].tolist() == [1, 2, 3, 4, 5] and tasks.value_at_stake.is_monotonic_decreasing
    assert tasks.since["phantom"] == DAYS[-9] and tasks.action["phantom"] == "Count the stock and correct the book"
    assert (
        tasks.evidence["phantom"].startswith("No sale for 9 days") and "Book stock is 40" in tasks.evidence["phantom"]
    )
    assert tasks.visit_rank["phantom"] < tasks.visit_rank["upstream"]


def test_a_distribution_centres_report_reaches_all_its_stores(full):
    tasks = full["shelf_actions"].query("product_id == 'upstream'")
    assert len(tasks) == 3 and tasks.evidence.str.contains("warehouse reported cannot_ship").all()


def test_timelines_are_those_of_the_top_actions(full):
    top = full["shelf_actions"].nlargest(3, "value_at_stake").set_index(SERIES).index
    assert full["shelf_timelines"].groupby(SERIES).size().to_dict() == dict.fromkeys(top, len(DAYS))


def test_metrics_sources_and_unmatched_ids_are_recorded(full):
    metrics = full["result"].metrics
    assert metrics["all", "no_sale_brier"] < metrics["all", "no_sale_brier_baseline"]
    assert metrics["all", "value_at_stake"] == pytest.approx(full["shelf_actions"].value_at_stake.sum())
    assert set(full["shelf_sources"].query("kind == 'source'").name) == {"merchandiser", "store", "warehouse"}
    assert set(full["problems"].subject) == {"inventory.store_id", "shelf_reports.dc_id"}
    assert metrics["all", "series"] == len(STORES) * len(PRODUCTS) - 1


def test_sales_alone_are_enough_and_a_silent_store_is_no_outage(spark, tmp_path):
    sold = [("A", "stops", DAYS[:20]), ("A", "goes on", DAYS), ("B", "stops", DAYS[:20]), ("B", "goes on", DAYS[:20])]
    sales = pd.concat(pd.DataFrame({"store_id": s, "product_id": p, "date": days, "units": 5.0}) for s, p, days in sold)
    out = answer(spark, tmp_path, {"daily_sales": sales}, DAYS[29].date())
    (task,) = out["shelf_actions"].itertuples()
    assert (task.store_id, task.product_id, task.since) == ("A", "stops", DAYS[20])
    assert task.evidence.startswith("No sale for 10 days") and pd.isna(task.value_at_stake)
    assert out["shelf_history"].days.sum() == 10
    assert out["problems"].subject.tolist() == ["store_id B"]


def test_a_table_whose_ids_all_match_nothing_fails_the_run(spark, tmp_path):
    case = tiny_case()
    tables = {
        "daily_sales": case["daily_sales"],
        "inventory": case["inventory"].assign(product_id=lambda t: "0" + t.product_id),
    }
    with pytest.raises(EndcapError, match="No product_id of inventory is in daily_sales"):
        answer(spark, tmp_path, tables)


def test_too_many_store_days_are_refused(spark, tmp_path):
    days = pd.date_range(end=AS_OF, periods=7000)
    sales = pd.DataFrame(
        {"store_id": (np.arange(7000) % 600).astype(str), "product_id": "tea", "date": days, "units": 1}
    )
    with pytest.raises(EndcapError, match=r"Lower shelf_state\.history_days"):
        answer(spark, tmp_path, {"daily_sales": sales}, history_days=7000)


def test_till_times_categories_last_year_and_old_reports_reach_the_model(spark, tmp_path):
    rng = np.random.default_rng(0)
    days = pd.date_range(end=AS_OF, periods=400)
    age = (days[-1] - days).days
    selling = {
        **{f"staple {n}": age >= 0 for n in range(4)},
        **{f"ice {n}": age > 9 for n in range(8)},
        "eggs": (age > 366) | ((age > 9) & (age < 60)),
        "bread": age >= 0,
        "old": age > 385,
    }
    lines = []
    for product, when in selling.items():
        hours = (days[when].to_numpy()[:, None] + np.arange(8, 20) * np.timedelta64(1, "h")).ravel()
        lines.append(pd.DataFrame({"product_id": product, "sold_at": hours[rng.random(len(hours)) < 0.7]}))
    lines = pd.concat(lines).assign(store_id="S", quantity=1.0, basket_id=lambda rows: rows.sold_at.astype(str))
    short_days = lines.sold_at.dt.normalize().isin(days[age % 10 == 0])
    lines = lines[~((lines.product_id == "bread") & short_days & (lines.sold_at.dt.hour >= 11))]
    old = {"store_id": ["S"], "product_id": "old"}
    tables = {
        "transactions": lines,
        "products": pd.DataFrame({"product_id": list(selling), "category": [name.split()[0] for name in selling]}),
        "inventory": pd.DataFrame(old | {"date": days[-1], "on_hand": 3.0}),
        "shelf_reports": pd.DataFrame(old | {"date": days[20], "source": "store", "finding": "ended"}),
    }
    tables["inventory"].loc[1] = "S", "staple 0", days[-1], 30.0
    out = answer(spark, tmp_path, tables)
    today = out["shelf_states"].set_index("product_id")
    assert set(today.index[today.state == "ended"]) == {"eggs", "old", *(f"ice {n}" for n in range(8))}
    assert (
        today.p_out_at_close["bread"] > 0.5
        and today.ran_out_hour["bread"] == lines.query("product_id == 'bread'").sold_at.max().hour
    )
    assert out["shelf_actions"].product_id.tolist() == ["bread"]


@pytest.mark.parametrize("till_stores", [0, 2])
def test_deliveries_are_not_judged(spark, tmp_path, till_stores):
    stores = {"wholesale": DAYS[::-3]} | {f"S{n}": DAYS for n in range(till_stores)}
    sales = pd.concat(
        pd.DataFrame({"store_id": store, "product_id": f"P{product}", "date": days, "units": 12.0})
        for store, days in stores.items()
        for product in range(8)
    )
    stops = sales.product_id == sales.store_id.map({"wholesale": "P2", "S0": "P0", "S1": "P1"})
    out = answer(spark, tmp_path, {"daily_sales": sales[~stops | (sales.date < DAYS[-10])]})
    states = out["shelf_states"].set_index("store_id")
    assert not states.judged["wholesale"].any() and (states.p_healthy["wholesale"] == 1).all()
    assert set(out["shelf_history"].store_id) == set(out["shelf_actions"].store_id) == set(stores) - {"wholesale"}
    assert out["result"].metrics["all", "passed_fit_test"] == bool(till_stores)
    assert "like deliveries" in out["result"].findings[0]
