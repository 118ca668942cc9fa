import shutil
import sys

import pytest

from endcap.running import workers
from endcap.running.mlflow_calls import Server, begin, sqlite, with_plain_error
from tests.running.toy import run_toy, sales
from tests.warehouses import fill, read

TRACKED = {"tracking": {"enabled": True}}


def test_a_database_that_was_cut_short_is_not_used_and_a_copy_writes_only_into_itself(spark, tmp_path):
    original = fill(tmp_path / "original", {"daily_sales": sales()})

    def cut_short(server):
        (original / server.uri.rpartition("/")[2]).write_bytes(b"half a database")
        raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Server, "client", cut_short)
        begin(Server(sqlite(original / "mlflow.db"), original), "endcap", "toy", {})
    assert read(original, "runs", run_toy(spark, original, platform=TRACKED)).mlflow_run_id.notna().all()

    copy = shutil.copytree(original, tmp_path / "copy")
    before = sorted(original.rglob("*"))
    assert read(copy, "runs", run_toy(spark, copy, platform=TRACKED)).mlflow_run_id.notna().all()
    assert sorted(original.rglob("*")) == before
    assert len(list(copy.rglob("model.json"))) == 2


def test_an_install_with_only_mlflows_client_is_not_tracked_and_has_no_problem(spark, tmp_path, monkeypatch):
    warehouse = fill(tmp_path, {"daily_sales": sales()})
    monkeypatch.setitem(sys.modules, "alembic", None)
    result = run_toy(spark, warehouse, platform=TRACKED)
    assert read(warehouse, "runs", result).mlflow_run_id.isna().all()
    assert "tracking" not in set(read(warehouse, "problems", result).subject)


def test_mlflows_own_words_come_back_from_its_process():
    with pytest.raises(RuntimeError, match="unsupported URI 'nowhere://x'"):
        workers.apart(with_plain_error, begin, Server("nowhere://x", None), "endcap", "toy", {})
