import shutil

import pytest

from endcap.running import tracking
from tests.running.toy import run_toy, sales
from tests.warehouses import fill, read

TRACKED = {"tracking": {"enabled": True}}


def test_a_database_that_was_cut_short_is_not_used_and_a_copy_writes_only_into_itself(spark, tmp_path):
    original = fill(tmp_path / "original", {"daily_sales": sales()})

    def cut_short(uri, _):
        (original / uri.rpartition("/")[2]).write_bytes(b"half a database")
        raise OSError("killed")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tracking, "import_mlflow", lambda: cut_short)
        assert read(original, "runs", run_toy(spark, original, platform=TRACKED)).mlflow_run_id.isna().all()
    assert read(original, "runs", run_toy(spark, original, platform=TRACKED)).mlflow_run_id.notna().all()

    copy = shutil.copytree(original, tmp_path / "copy")
    before = sorted(original.rglob("*"))
    assert read(copy, "runs", run_toy(spark, copy, platform=TRACKED)).mlflow_run_id.notna().all()
    assert sorted(original.rglob("*")) == before
    assert len(list(copy.rglob("model.json"))) == 2
