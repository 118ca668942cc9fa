import shutil

import pytest

from endcap.running.mlflow_calls import Server, begin, sqlite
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
