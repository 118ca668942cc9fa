import shutil
from datetime import timedelta
from pathlib import Path

import pandas as pd
import plotly.graph_objects as go
import pytest
from deltalake import DeltaTable, write_deltalake

import endcap
from endcap import cli, jobs
from endcap.errors import EndcapError
from endcap.lake.folder import Folder
from endcap.lake.location import Location
from endcap.report import verb
from endcap.report.formats import MONEY
from endcap.running.record import RUNS, partitions, stamped
from tests.report.pages import HOSTILE, figures, markup, sheets, words
from tests.warehouses import publish, read


def test_the_week_comes_first_with_each_jobs_money(report, retailer):
    def total(table, column, rows="index == index"):
        return MONEY(read(retailer, table).query(rows)[column].sum())

    week = words(report, "week")
    assert words(report).index("What to do this week") < words(report).index(jobs.job("shelf_state").question)
    assert f"{total('shelf_actions', 'value_at_stake')} in sales at stake" in week
    assert f"{total('shopping_lists', 'expected_value')} is what they are expected" in week
    assert f"{total('geo_store_gaps', 'weekly_gap', 'below_interval')} in sales a week" in week
    assert f"{total('media_budget', 'gain')} is the change" in week
    assert total("sell_through", "value_at_risk", "action != 'hold'") + " of their value" in week


@pytest.mark.parametrize("job", jobs.NAMES)
def test_a_section_has_its_finding_accuracy_and_problems(report, retailer, job):
    section = words(report, job)
    assert read(retailer, "runs").set_index("job").message[job].splitlines()[0] in section
    assert "is better. Endcap" in section
    assert "nothing to show" not in section
    assert all(cause[:100] in section for cause in read(retailer, "problems").query("job == @job").cause[:1])


def test_every_kind_of_figure_is_one_that_plotly_knows(report):
    kinds = {
        str(figure["layout"].get("xaxis", {}).get("title")) + str(len(figure["data"])): figure
        for figure in figures(report)
    }
    assert len(kinds) >= 11
    assert all(go.Figure(figure).data for figure in kinds.values())


def test_no_shopper_is_named(copy):
    for table in ("shopping_lists", "shopper_profiles"):
        DeltaTable(copy / table).update({"shopper_id": "concat(shopper_id, '@mail.example')"})
    for name in ("report.html", "lists.xlsx"):
        endcap.report(warehouse=copy, out=copy / name)
    assert "Shopper A" in words(copy / "report.html")
    assert "@mail.example" not in markup(copy / "report.html") + str(sheets(copy / "lists.xlsx"))


def test_users_text_stays_text(hostile, tmp_path):
    file = endcap.report(warehouse=hostile, out=tmp_path / "report.html")
    assert all(HOSTILE in words(file, job) for job in jobs.NAMES)
    assert "<a href=x" not in markup(file)
    assert "<a href=x" not in str(figures(file)), "Plotly would make a link of it"
    assert "&lt;a href=x" in str(figures(file))


def test_only_the_latest_published_run_is_shown(copy, report, small_retailer):
    folder, actions = Folder(Location.parse(copy)), read(copy, "shelf_actions").assign(action="Never published")
    table = next(table for table in jobs.job("shelf_state").outputs if table.name == "shelf_actions")
    stamps = {"as_of": pd.Timestamp(small_retailer.as_of), "run_id": "99990101T000000000000-000000"}
    folder.append_arrow(stamped(table), stamped(table).to_arrow(actions.assign(**stamps)), partitions=partitions(table))
    publish(copy, "shelf_state", small_retailer.as_of - timedelta(1), {table.name: actions.drop(columns=list(stamps))})
    failed = dict.fromkeys(RUNS.names) | stamps | {"job": "shelf_state", "status": "failed", "message": "Disk full."}
    folder.append_arrow(RUNS, RUNS.to_arrow(pd.DataFrame([failed])))

    file = endcap.report(warehouse=copy)
    assert words(file, "week") == words(report, "week")
    assert "Never published" not in markup(file)
    assert "A later run failed, so this is the last good answer. Disk full." in words(file, "shelf_state")


def test_the_demo_says_what_is_simulated(copy, report):
    (copy / "DEMO").write_text("Only the <baskets> are real.\n")
    file = endcap.report(warehouse=copy)
    assert "Only the <baskets> are real." in words(file, "week")
    assert [job for job in jobs.NAMES if "Simulated" not in words(file, job)] == ["shopping_list"]
    assert "Simulated" not in words(report)


def test_runs_without_rows_give_a_page_and_a_workbook(tmp_path):
    for job in jobs.NAMES:
        publish(tmp_path, job, "2025-10-15", {})
    page = words(endcap.report(warehouse=tmp_path))
    assert "No shelf needs attention" in page
    assert page.count("This run could not measure its accuracy.") == len(jobs.NAMES)
    book = sheets(endcap.report(warehouse=tmp_path, out=tmp_path / "lists.xlsx"))
    assert [name for name, rows in book.items() if len(rows)] == ["This week"]


def test_without_prices_or_a_catalogue_ids_and_units_stand_in(copy):
    for table in ("products", "stores", "regions"):
        shutil.rmtree(copy / table)
    unpriced = {
        "shelf_actions": ["value_at_stake"],
        "shopping_lists": ["expected_value"],
        "sell_through": ["list_price", "value_at_risk", "markdown_cost"],
        "sell_through_products": ["list_price"],
    }
    for table, columns in unpriced.items():
        DeltaTable(copy / table).update(dict.fromkeys(columns, "NULL"))
    DeltaTable(copy / "metrics").update({"value": "0"}, predicate="name = 'expected_value'")
    worst = read(copy, "shelf_actions").nlargest(1, "units_at_stake").iloc[0]
    week = words(file := endcap.report(warehouse=copy), "week")
    assert f"{worst.product_id} · Store {worst.store_id}" in week
    assert week.count("the money at stake is unknown") == 3
    assert not {"nan", "None", "NaT"} & set(words(file).replace(".", " ").split())


def test_one_job_alone_with_names_from_a_users_own_table(retailer, tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("endcap.verbs.session", None)  # A local folder needs no Spark.
    actions = read(retailer, "shelf_actions").drop(columns=["as_of", "run_id"]).assign(product_id="7")
    publish(tmp_path / "warehouse", "shelf_state", "2025-10-15", {"shelf_actions": actions})
    write_deltalake(tmp_path / "articles", pd.DataFrame({"SKU no": [7, 8], "title": ["Green tea", "Rice"]}))
    source = f"inputs.products={{table: {tmp_path / 'articles'}, columns: {{product_id: sku_no, name: title}}}}"
    cli.main(["report", "--warehouse", str(tmp_path / "warehouse"), "--set", source])
    file = tmp_path / "warehouse" / "report.html"
    assert str(file) in capsys.readouterr().out
    assert "Green tea (7)" in words(file, "week")
    assert "No answer yet from: shopping_list, geo_potential, marketing_mix, sell_through." in words(file, "week")
    assert f"The top 10 of {len(actions)} rows." in words(file, "shelf_state")


@pytest.mark.parametrize("out", ["report.pdf", "report", "s3://bucket/report.html"])
def test_another_kind_of_file_is_refused(tmp_path, out):
    with pytest.raises(EndcapError, match=r"must be a local file that ends in \.html or \.xlsx"):
        endcap.report(warehouse=tmp_path, out=out)


def test_a_warehouse_without_a_run_is_refused_and_not_created(tmp_path):
    with pytest.raises(EndcapError, match="has no published run"):
        endcap.report(warehouse=tmp_path / "misspelt")
    assert not list(tmp_path.iterdir())


def test_a_full_disk_leaves_the_old_report(tmp_path, monkeypatch):
    def half(path, content):
        path.write_text("<html")
        raise OSError(28, "No space left on device")

    publish(tmp_path / "warehouse", "sell_through", "2025-10-15", {})
    (file := tmp_path / "report.html").write_text("old")
    monkeypatch.setattr(Path, "write_bytes", half)
    with pytest.raises(EndcapError, match="cannot be written: No space left"):
        endcap.report(warehouse=tmp_path / "warehouse", out=file)
    assert file.read_text() == "old"
    assert {path.name for path in tmp_path.iterdir()} == {"warehouse", "report.html"}


def test_a_rerun_in_between_gives_no_report_of_deleted_rows(tmp_path, monkeypatch):
    def rerun(*_):
        publish(tmp_path, "sell_through", "2025-10-15", {})
        return b"half empty"

    rerun()
    monkeypatch.setitem(verb.WRITERS, ".html", rerun)
    with pytest.raises(EndcapError, match="was run again while"):
        endcap.report(warehouse=tmp_path)
    assert not (tmp_path / "report.html").exists()


def test_a_new_report_keeps_the_old_one_private(tmp_path):
    publish(tmp_path, "sell_through", "2025-10-15", {})
    (tmp_path / "report.html").touch(0o600)
    assert endcap.report(warehouse=tmp_path).stat().st_mode & 0o777 == 0o600
