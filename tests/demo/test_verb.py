"""The demo from end to end, and what it refuses."""

import shutil

import pytest

import endcap
from endcap import EndcapError, cli
from endcap.demo.findings import FINDINGS
from endcap.lake.inputs import INPUTS
from tests.warehouses import read


def test_one_job_makes_only_its_inputs_and_runs_twice(spark, small_retailer, tmp_path, capsys):
    options = {"warehouse": tmp_path, "settings": {"tracking.enabled": False}, "spark": spark}
    for _ in range(2):
        report = endcap.demo("sell_through", retailer=small_retailer, **options)
    assert {path.name for path in tmp_path.iterdir()} & set(INPUTS) == {"stock_units", "markdowns", "products"}
    assert len(read(tmp_path, "stock_units")) == len(small_retailer.table("stock_units"))
    assert read(tmp_path, "sell_through").unit_id.is_unique
    printed = capsys.readouterr().out
    assert "[simulated stock]" in printed and "84.51°" in printed and str(report) in printed
    assert "All else is simulated" in report.read_text(encoding="utf-8")
    with pytest.raises(EndcapError, match="demo's warehouse"):
        endcap.ingest("products", small_retailer.table("products"), **options)


def test_findings_name_products_accuracy_and_links(retailer, small_retailer, capsys):
    for tell in FINDINGS.values():
        tell(retailer, small_retailer)
    printed = capsys.readouterr().out
    for words in (
        "MILK",
        "r-precision@10 is",
        "(simulated bare shelf)",
        "Lost sales count",
        "in the backroom",
        "and gain",
    ):
        assert words in printed


def test_a_users_warehouse_is_left_alone(retailer_inputs, tmp_path):
    theirs = shutil.copytree(retailer_inputs, tmp_path / "theirs")
    before = sorted(theirs.rglob("*"))
    with pytest.raises(SystemExit, match="not the demo's"):
        cli.main(["demo", "--warehouse", str(theirs)])
    assert sorted(theirs.rglob("*")) == before


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--warehouse", "retail.sales"], "only to a local folder"),
        (["shelf"], "no job 'shelf'"),
        (["--set", "inputs.transactions.table=retail.pos.lines"], "must not mix in yours"),
    ],
)
def test_refusals_come_before_anything_is_written(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(SystemExit, match=message):
        cli.main(["demo", *arguments])
    assert not any(tmp_path.iterdir())
