"""What the page says and holds. test_browser.py looks at what it draws."""

from datetime import timedelta

import pandas as pd
import pytest
from deltalake import DeltaTable, write_deltalake

from endcap import cli, jobs
from endcap.lake.folder import Folder
from endcap.lake.location import Location
from endcap.report.formats import MONEY, with_plain_days
from endcap.running.record import RUNS
from tests.report import chain as made
from tests.report.chain import AS_OF, HOSTILE, PRODUCTS, STORES
from tests.report.pages import blocks, tables, words
from tests.warehouses import fill, publish, read


def test_each_sum_of_money_stands_beside_how_sure_it_is(report):
    week = words(report, "week")
    assert "Put 360 shelves right in 30 stores 64,980 in sales at stake" in week
    assert "5,580 of it is on shelves whose trouble is at least 90% sure" in week
    assert "70 in sales a week is the chain's gain by the best site" in week
    assert "80% interval: 20 to 95" in week
    assert "125 is the change in a year's sales" in week
    assert "90% interval: 100 to 200" in week
    assert "Follow the plan for 1 shelf, and move 3 slow units 400 is what" in week
    assert "80% intervals add up to 150 to 700" in week


def test_advice_that_is_held_back_says_why(report):
    week = words(report, "week")
    assert "No trouble is claimed in 1 store" in week
    assert "cannot tell whether stores share customers" in week
    assert "No more money for search where that spend follows demand" in week
    assert "No markdown for 1 shelf that will have stock left: “Its category has tried no markdowns”" in week
    held = tables(report)["Channels that get no more money"]
    assert held[["market", "channel", "test"]].values.tolist() == [
        ["North", "search", "Pause it for 4 weeks, which saves 40"]
    ]


def test_shoppers_who_are_gone_do_not_count_and_none_is_named(report):
    assert "Send 6 shoppers their list 48 is what they are expected to spend" in words(report, "week")
    everything = report.read_text(encoding="utf-8") + str(blocks(report))
    assert "Shopper A" in everything
    assert "@mail.example" not in everything


def test_every_store_product_and_market_is_in_the_index_with_all_its_rows(report):
    held = tables(report)
    found = held["index"].groupby("kind").id.agg(set)
    assert found.to_dict() == {
        "store": set(STORES),
        "product": set(PRODUCTS),
        "category": {"Drinks", "Dairy"},
        "market": {"North", "South"},
    }
    assert list(held["The work list"].value_at_stake) == list(range(360, 0, -1))
    assert "no room" not in words(report)


def test_days_have_one_form_and_causes_plain_words(report):
    held = tables(report)
    work = held["The work list"].set_index(["store_id", "product_id"]).loc["s0"]
    assert work.evidence["p0"] == "No sale for 3 days. On 13 Oct 2025, driver reported “in backroom”."
    assert (work.cause["p0"], work.cause["p3"]) == ("Bare, with stock in the backroom", "Cause unknown")
    assert held["Sold out during the day"].hour.tolist() == ["14:00 to 15:00"]
    basket = held["A shopper's next basket"].iloc[0]
    assert basket.reason == "Bought 5 times, last on 15 Oct 2025"
    assert basket.habit.startswith("9 visits, the last on 15 Oct 2025")
    assert held["Markdown plans"].advice.tolist() == ["20% off from 23 Oct 2025, then 40% off from 6 Nov 2025"]


@pytest.mark.parametrize("text", ["--as-of 2025-10-15", "last=2025-10-15", "id '2025-10-15'", "lot 2025-13-45"])
def test_a_day_that_is_to_be_typed_or_is_none_stays(text):
    assert with_plain_days(text) == text


def test_only_a_discount_beyond_those_tried_is_called_so(report):
    units = tables(report)["Single units by product"]
    assert dict(zip(units.action, units.doubt, strict=True)) == {
        "Clear": "Deeper than any discount tried",
        "Mark down": None,
        "Send to shelf": None,
    }


def test_the_national_budget_adds_up_the_markets(report):
    national = tables(report)["The national budget"].set_index("channel")
    assert national.planned_spend.to_dict() == {"tv": 1000, "search": 700, HOSTILE: 350}
    assert "planned" not in str(blocks(report)["plan"]["panels"]).replace("planned_", "")


def test_users_text_stays_text(report):
    assert all(HOSTILE in words(report, job) for job in jobs.NAMES)
    assert "<a href=x" not in report.read_text(encoding="utf-8")


def test_runs_of_the_first_release_show_what_they_have_and_ask_for_a_new_run(write, tmp_path):
    path = made.published(
        tmp_path, {"shopping_list": made.lists(), "sell_through": {"sell_through": made.stock()["sell_through"]}}
    )
    for table, later in {"shopping_lists": "value_at_stake", "sell_through": "deepest_tried", "runs": "engine"}.items():
        rows = Folder(Location.parse(path)).fetch(table).drop_columns(later)
        write_deltalake(path / table, rows, mode="overwrite", schema_mode="overwrite")
    DeltaTable(path / "runs").update({"endcap_version": "'0.1.0'"})

    file = write(path)
    assert "120 is what they are expected to spend on the listed products at their next visit" in words(file, "week")
    assert "so it lacks plans for whole shelves" in words(file, "sell_through")
    assert "Run it again: endcap run sell_through" in words(file, "sell_through")
    assert tables(file)["Single units by product"].dropna(subset="doubt").action.tolist() == ["Clear"]


def record(path, job, **row):
    stamps = {"run_id": f"99990101T000000000000-{job}", "job": job, "as_of": AS_OF}
    Folder(Location.parse(path)).append_arrow(
        RUNS, RUNS.to_arrow(pd.DataFrame([dict.fromkeys(RUNS.names) | stamps | row]))
    )


def test_a_job_that_failed_has_not_run_or_is_stale_shows_as_that(write, tmp_path):
    actions = made.shelves()["shelf_actions"]
    publish(tmp_path, "shelf_state", AS_OF, {"shelf_actions": actions})
    publish(tmp_path, "shelf_state", AS_OF - timedelta(1), {"shelf_actions": actions.assign(action="Yesterday's")})
    record(tmp_path, "shelf_state", status="failed", message="Disk full.")
    record(tmp_path, "geo_potential", status="failed", message="No regions.")
    record(tmp_path, "marketing_mix", status="succeeded", finished_at=pd.Timestamp("2025-10-16", tz="UTC"))
    sales = {"store_id": "s0", "product_id": "p0", "date": [AS_OF + timedelta(9)], "units": 1.0}
    fill(tmp_path, {"daily_sales": pd.DataFrame(sales)})

    file = write(tmp_path)
    week, shelves = words(file, "week"), words(file, "shelf_state")
    assert "Shelves Failed Stale Put 360 shelves right" in week
    assert "Geo potential Failed It failed, and has no earlier answer. No regions." in week
    assert "Markdowns Not run" in week
    assert "A later run failed, so this is the last good answer. Disk full." in shelves
    assert "is as of 15 Oct 2025, but the facts now reach to 24 Oct 2025" in shelves
    assert "This answer was worked out on 16 Oct 2025" in words(file, "marketing_mix")
    assert set(tables(file)["The work list"].action) == {"Pack out from the backroom"}


def test_the_demo_says_what_is_simulated(write, copy, report):
    (copy / "DEMO").write_text("Only the <baskets> are real.\n")
    file = write(copy)
    assert "Only the <baskets> are real." in words(file, "week")
    assert [job for job in jobs.NAMES if "Simulated" not in words(file, job)] == ["shopping_list"]
    assert "Simulated" not in words(report)


def test_without_prices_ids_and_units_stand_in_and_names_may_come_from_a_users_own_table(tmp_path, capsys):
    actions = made.shelves()["shelf_actions"].assign(value_at_stake=None, product_id="7")[:1]
    publish(tmp_path / "warehouse", "shelf_state", AS_OF, {"shelf_actions": actions})
    write_deltalake(tmp_path / "articles", pd.DataFrame({"SKU no": [7, 8], "title": ["Green tea", "Rice"]}))
    source = f"inputs.products={{table: {tmp_path / 'articles'}, columns: {{product_id: sku_no, name: title}}}}"
    cli.main(["report", "--warehouse", str(tmp_path / "warehouse"), "--set", source, "--store", "s0"])
    file = tmp_path / "warehouse" / "report.html"
    assert str(file) in capsys.readouterr().out
    assert "the money at stake is unknown. Pack out from the backroom Green tea (7) · Store s0" in words(file, "week")
    assert not {"nan", "None", "NaT"} & set(words(file).replace(".", " ").split())


def test_the_jobs_own_answers_fill_every_section(write, retailer):
    file = write(retailer)
    actions = read(retailer, "shelf_actions")
    assert f"{MONEY(actions.value_at_stake.sum())} in sales at stake" in words(file, "week")
    assert len(tables(file)["The work list"]) == len(actions)
    for job, findings in read(retailer, "runs").set_index("job").message.items():
        section = words(file, job)
        assert with_plain_days(findings.splitlines()[0]).split("`")[0].strip() in section
        assert "is better. Endcap" in section, "the report must know the names of the job's metrics"
    assert not {"nan", "None", "NaT"} & set(words(file).replace(".", " ").split())
