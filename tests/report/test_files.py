"""Where the report goes, and that a file is replaced whole or not at all."""

from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import endcap
from endcap import jobs
from endcap.errors import EndcapError
from endcap.lake.contract import Column, Table
from endcap.report import store_pages, verb
from tests.report.chain import HOSTILE, STORES
from tests.report.pages import sheets, tables, words
from tests.warehouses import publish


def test_every_store_gets_a_page_with_its_whole_lists(write, chain, monkeypatch):
    monkeypatch.setattr(store_pages, "STORES_AT_ONCE", 16)
    index = write(chain, "stores", per_store=True)
    pages = {file.name: file for file in index.parent.iterdir() if file != index}
    assert set(pages) == {f"store-{store}.html" for store in STORES} | {store_pages.file_name("Quiet/1")}
    assert all(f'href="{name}"' in index.read_text(encoding="utf-8") for name in pages)
    assert [words(pages[f"store-{store}.html"]).count("Pack out") for store in STORES] == [12] * 30

    first = words(pages["store-s0.html"])
    assert all(text in first for text in ("Zürich Süd", "14:00 to 15:00", "20% off from 23 Oct 2025", "Unit to clear"))
    assert "not judged" in words(pages["store-s29.html"])
    assert "No advice for this store" in words(pages[store_pages.file_name("Quiet/1")])
    assert HOSTILE in words(pages["store-s1.html"])
    assert not any("<script" in file.read_text(encoding="utf-8") for file in pages.values())
    assert max(file.stat().st_size for file in pages.values()) < 30_000


def test_stores_never_share_a_file_or_leave_the_folder():
    names = [store_pages.file_name(one) for one in ("a", "A", "a b", "a-b", "../a", "é", "ü", "x" * 300)]
    assert len({name.lower() for name in names}) == len(names)
    assert all(Path(name).name == name and len(name) < 80 for name in names)


def test_the_stores_index_replaces_nobody_elses(tmp_path):
    (tmp_path / "index.html").write_text("Our intranet")
    with pytest.raises(EndcapError, match="was not made by Endcap"):
        endcap.report(warehouse=tmp_path, out=tmp_path, per_store=True)


def test_runs_without_rows_give_a_page_and_a_workbook(write, tmp_path):
    for job in jobs.NAMES:
        publish(tmp_path, job, "2025-10-15", {})
    page = words(write(tmp_path))
    assert "No shelf needs attention" in page
    assert page.count("This run could not measure its accuracy.") == len(jobs.NAMES)
    assert [name for name, rows in sheets(write(tmp_path, "lists.xlsx")).items() if len(rows)] == ["This week"]
    assert "No table names a store" in words(write(tmp_path, "stores", per_store=True))


@pytest.mark.parametrize("out", ["report.pdf", "report", "s3://bucket/report.html"])
def test_another_kind_of_file_is_refused(tmp_path, out):
    with pytest.raises(EndcapError, match=r"must be a local file that ends in \.html or \.xlsx"):
        endcap.report(warehouse=tmp_path, out=out)


def test_a_warehouse_without_a_run_is_refused_and_not_created(spark, tmp_path):
    with pytest.raises(EndcapError, match="has no published run"):
        endcap.report(warehouse=tmp_path / "misspelt", spark=spark)
    assert not list(tmp_path.iterdir())


@pytest.fixture
def quick(spark, tmp_path, monkeypatch):
    """Writes report.html over an old one, with next to nothing in it."""
    publish(tmp_path, "sell_through", "2025-10-15", {})
    (tmp_path / "report.html").write_text("old")
    monkeypatch.setitem(verb.WRITERS, ".html", lambda report: b"new")
    return lambda: endcap.report(warehouse=tmp_path, spark=spark)


def test_a_full_disk_leaves_the_old_report(quick, tmp_path, monkeypatch):
    def half(path, content):
        path.write_text("<html")
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_bytes", half)
    with pytest.raises(EndcapError, match="cannot be written: No space left"):
        quick()
    assert (tmp_path / "report.html").read_text() == "old"
    assert not list(tmp_path.glob(".endcap-*"))


def test_a_rerun_in_between_gives_no_report_of_deleted_rows(quick, tmp_path, monkeypatch):
    def rerun(report):
        publish(tmp_path, "sell_through", "2025-10-15", {})
        return b"half empty"

    monkeypatch.setitem(verb.WRITERS, ".html", rerun)
    with pytest.raises(EndcapError, match="was run again while"):
        quick()
    assert (tmp_path / "report.html").read_text() == "old"


def test_a_new_report_keeps_the_old_one_private(quick, tmp_path):
    (tmp_path / "report.html").chmod(0o600)
    file = quick()
    assert (file.read_text(), file.stat().st_mode & 0o777) == ("new", 0o600)


def test_a_job_without_a_section_gets_a_plain_one_that_names_no_shopper(write, tmp_path, monkeypatch):
    store = Column("store_id", "string", "The store", key=True)
    totals = Table("totals", "Per store", store, Column("order", "double", "Units"), Column("open", "boolean", "Open"))
    cards = Table("cards", "Per shopper", Column("shopper_id", "string", "The shopper", key=True), store)
    sixth = replace(jobs.job("shelf_state"), name="store_totals", question="How much?", outputs=(totals, cards))
    known = {name: jobs.job(name) for name in jobs.NAMES} | {sixth.name: sixth}
    monkeypatch.setattr(jobs, "NAMES", tuple(known))
    monkeypatch.setattr(jobs, "job", known.get)
    rows = pd.DataFrame({"store_id": ["7"], "order": 12.5, "open": True, "shopper_id": "a@mail.example"})
    publish(tmp_path, sixth.name, "2025-10-15", {"totals": rows, "cards": rows})

    page = write(tmp_path)
    assert "How much?" in words(page, "store_totals")
    assert {name: len(held) for name, held in tables(page).items()} == {"index": 1, "Totals": 1}
    assert sheets(write(tmp_path, "lists.xlsx"))["totals"].values.tolist() == [["7", "Store 7", 12.5, "true"]]
    assert "12.50" in words(write(tmp_path, "stores", per_store=True).with_name("store-7.html"))
