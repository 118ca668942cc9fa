"""Disks, servers and Javas that let a run down."""

import subprocess
import sys
from datetime import date

import pandas as pd
import pytest

from endcap.errors import EndcapError
from tests.processes import UNPRIVILEGED, finish, free_port, start
from tests.running.toy import run_toy, sales
from tests.sell_through.case import tiny_case
from tests.warehouses import fill, read


def refusal(*words, before=(), **variables):
    """The message of a command that fails."""
    printed = finish(start(*before, sys.executable, "-m", "endcap", *words, **variables), 1)
    assert "Traceback" not in printed and "\tat " not in printed, printed
    assert printed.splitlines()[-1].startswith("endcap: "), printed
    return printed.splitlines()[-1]


def test_an_unreachable_mlflow_costs_no_result_and_leaks_no_password(spark, tmp_path, capsys, monkeypatch):
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    fill(tmp_path, {"daily_sales": sales()})
    result = run_toy(spark, tmp_path, platform={"tracking": {"uri": f"http://me:hunter2@127.0.0.1:{free_port()}"}})
    assert len(read(tmp_path, "totals", result)) == 3
    assert read(tmp_path, "problems").subject.tolist() == ["tracking"]
    printed = capsys.readouterr().err
    assert printed.count("not tracked") == 1
    assert "hunter2" not in printed + read(tmp_path, "problems").to_json() + read(tmp_path, "runs").to_json()


def test_rows_dated_1900_and_2099_stretch_no_calendar(spark, tmp_path):
    strays = sales(["A"], days=1).assign(date=pd.to_datetime(["1900-01-01", "2099-01-01"]))
    fill(tmp_path, {"daily_sales": pd.concat([sales(), strays])})
    seen = []
    run_toy(spark, tmp_path, work=lambda run: seen.extend([run.first_day, run.as_of]))
    assert seen == [date(2025, 1, 1), date(2025, 1, 20)]


def test_an_empty_table_is_named(spark, tmp_path):
    with pytest.raises(EndcapError, match="daily_sales has no rows"):
        run_toy(spark, fill(tmp_path, {"daily_sales": sales(days=0)}))


def test_a_missing_java_is_named(tmp_path):
    assert "JAVA_HOME names a folder without Java" in refusal(
        "sql", "SELECT 1", "--set=spark.engine=jvm", JAVA_HOME=tmp_path
    )


def test_an_old_java_is_named(tmp_path):
    java = tmp_path / "bin" / "java"
    java.parent.mkdir()
    java.write_text("#!/bin/sh\necho 'java.lang.UnsupportedClassVersionError: class file version 61.0' >&2; exit 1")
    java.chmod(0o755)
    assert "too old for Spark" in refusal("sql", "SELECT 1", "--set=spark.engine=jvm", JAVA_HOME=tmp_path)


@pytest.mark.slow
def test_jars_out_of_reach_are_named(tmp_path):
    (tmp_path / "ivy.xml").write_text(
        '<ivysettings><settings defaultResolver="down"/><resolvers>'
        f'<ibiblio name="down" m2compatible="true" root="http://127.0.0.1:{free_port()}"/></resolvers></ivysettings>'
    )
    ivy = [f"--set=spark.conf.spark.jars.{pair}" for pair in (f"ivy={tmp_path}", f"ivySettings={tmp_path}/ivy.xml")]
    assert "could not fetch Delta's JARs" in refusal("sql", "SELECT 1", *ivy)


@pytest.mark.slow
def test_a_read_only_warehouse_is_named(tmp_path):
    fill(tmp_path, tiny_case())
    subprocess.run(["chmod", "-R", "a-w", tmp_path], check=True)
    assert "Check the permissions" in refusal("run", "sell_through", "--warehouse", tmp_path, before=UNPRIVILEGED)


@pytest.mark.slow
def test_a_full_disk_is_named(tmp_path):
    """The disk is a small file system that only the command sees, and that the inputs all but fill."""
    fill(tmp_path / "inputs", tiny_case())
    (tmp_path / "disk").mkdir()
    script = 'mount -t tmpfs -o size=$(($(du -sk inputs | cut -f1) + 8))k none disk && cp -r inputs/. disk && exec "$@"'
    private = ["unshare", "--map-root-user", "--mount", "sh", "-c", script, "sh"]
    assert "The disk is full" in refusal("run", "sell_through", "--warehouse", "disk", before=private, cwd=tmp_path)
