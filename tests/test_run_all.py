import pytest

from endcap.cli import main
from tests.marketing_mix.case import tiny_case
from tests.running.toy import sales
from tests.warehouses import fill, read


def test_run_all_names_what_it_skips_and_goes_on_after_a_failure(spark, tmp_path, monkeypatch, capsys):
    fill(tmp_path, tiny_case() | {"daily_sales": sales()})
    monkeypatch.setattr("endcap.shelf_state.job.answer", lambda run: 1 / 0)
    monkeypatch.setattr("endcap.marketing_mix.job.answer", lambda run: run.say("Answered."))
    with pytest.raises(SystemExit, match="shelf_state failed: ZeroDivisionError"):
        main(["run", "all", f"--warehouse={tmp_path}", "--set=tracking.enabled=false"])
    runs = read(tmp_path, "runs").sort_values("run_id")
    assert runs[["job", "status"]].values.tolist() == [["shelf_state", "failed"], ["marketing_mix", "succeeded"]]
    printed = capsys.readouterr()
    assert printed.out == "Answered.\n"
    assert "Skipped: shopping_list needs transactions" in printed.err
    assert "Skipped: sell_through needs stock_units" in printed.err
