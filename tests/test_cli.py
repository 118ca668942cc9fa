import os
import subprocess
import sys

import pandas as pd
import pytest

import endcap
from endcap.cli import main
from endcap.lake.inputs import INPUTS
from endcap.terminal import grid, redacted
from tests.running.toy import sales
from tests.warehouses import fill, publish


@pytest.fixture
def warehouse(tmp_path):
    fill(
        tmp_path, {"daily_sales": sales(), "products": pd.DataFrame({"product_id": ["007"], "name": ["[red]\x1b[2J"]})}
    )
    for day, store in (("2025-01-20", "superseded"), ("2025-01-20", "standing"), ("2025-01-19", "backfilled")):
        publish(tmp_path, "shelf_state", day, {"shelf_states": pd.DataFrame({"store_id": [store]})})
    return tmp_path


def test_tables_and_show_need_no_engine(warehouse):
    script = "import sys, endcap.cli; endcap.cli.main(sys.argv[1:]); assert 'pyspark' not in sys.modules"
    printed = [
        subprocess.check_output([sys.executable, "-c", script, *words, "--warehouse", warehouse], text=True)
        for words in (["tables"], ["show", "products"])
    ]
    lines = {line.split()[0]: " ".join(line.split()) for line in printed[0].splitlines()}
    assert lines["daily_sales"].startswith("daily_sales input 120 ")
    assert lines["shelf_state"] == "shelf_state job can run"
    assert lines["marketing_mix"].startswith("marketing_mix job lacks")
    assert "007" in printed[1] and "[red]?[2J" in printed[1]


def test_tables_leads_with_the_jobs_and_ends_with_the_missing_inputs(warehouse):
    listing = endcap.tables(warehouse=warehouse)
    assert list(dict.fromkeys(listing.kind)) == ["job", "input", "output"]
    missing = set(INPUTS) - {"products", "daily_sales"}
    assert set(listing.name[listing.note.str.startswith("missing")]) == set(listing.name[-len(missing) :]) == missing


def test_help_loads_no_heavy_library():
    script = "import sys, endcap.cli; endcap.cli.parser(); print({'pandas', 'pyspark', 'pydantic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"


def test_show_and_sql_give_the_latest_published_run(spark, warehouse):
    assert endcap.show("shelf_states", warehouse=warehouse).store_id.tolist() == ["standing"]
    query = "SELECT store_id, (SELECT count(*) FROM shelf_states) AS stored FROM shelf_states_latest"
    assert endcap.sql(query, warehouse=warehouse, spark=spark).values.tolist() == [["standing", 3]]
    assert not spark.catalog.tableExists("shelf_states")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run", "shelf"], "There is no job 'shelf'"),
        (["run", "all", "shelf"], "There is no job 'shelf'"),
        (["run", "all", "--as-of", "15/10/2025"], "is not a day"),
        (["run", "all", "--conf", "nowhere.yml"], "no settings file"),
        (["show", "../products"], "Did you mean products"),
        (["show", "media_fit"], "has no table media_fit yet"),
        (["sql", "SELECT colour FROM products"], "`colour` cannot be resolved"),
    ],
)
def test_a_mistake_gets_one_line_and_a_failing_status(spark, warehouse, words, message):
    with pytest.raises(SystemExit, match=message) as stop:
        main([*words, "--warehouse", os.fspath(warehouse)])
    assert "\n" not in stop.value.code


@pytest.mark.parametrize(
    "text",
    [
        "postgresql://me:hunter2@db/mlflow",
        "postgresql://me:p@hunter2@db/mlflow",
        "https://hunter2@tracking.example",
        "wasbs://box.example/a?sv=1&sig=hunter2&se=2",
        "spark.hadoop.fs.s3a.secret.key=hunter2",
    ],
)
def test_credentials_are_never_printed(text):
    assert "hunter2" not in redacted(text)


@pytest.mark.parametrize(
    "statement",
    [
        "DELETE FROM daily_sales",
        "/* tidy */ update daily_sales SET units = 0;",
        "WITH old AS (SELECT * FROM daily_sales) INSERT INTO daily_sales SELECT * FROM old",
        "DELETE FROM delta.`{path}`",
        "EXPLAIN ANALYZE DELETE FROM delta.`{path}`",
        "VACUUM delta.`{path}`",
    ],
)
def test_sql_refuses_to_change_a_table(spark, warehouse, statement):
    with pytest.raises(endcap.EndcapError, match="only reads"):
        endcap.sql(statement.format(path=warehouse / "daily_sales"), warehouse=warehouse, spark=spark)
    assert len(endcap.show("daily_sales", limit=None, warehouse=warehouse)) == 120


def test_sql_answers_whatever_only_looks(spark, warehouse):
    def answer(query):
        return endcap.sql(query, warehouse=warehouse, spark=spark)

    assert answer("-- all\nSELECT replace('delete', 'del', '') AS word FROM products; ").word.tolist() == ["ete"]
    assert answer("WITH a AS (SELECT DISTINCT store_id FROM daily_sales) SELECT * FROM a ORDER BY 1").iat[0, 0] == "007"
    assert "units" in answer("DESCRIBE TABLE daily_sales").iloc[:, 0].tolist()


@pytest.mark.embedded
def test_a_query_that_only_spark_can_plan_gets_the_cure(spark, warehouse):
    query = "SELECT store_id FROM daily_sales GROUP BY store_id ORDER BY sum(units)"
    with pytest.raises(SystemExit, match=r"set spark\.engine to jvm"):
        main(["sql", query, "--warehouse", os.fspath(warehouse)])


def test_a_stored_model_is_printed_as_its_size(capsys):
    grid(["content"], [[bytes(2000)]])
    assert capsys.readouterr().out.split()[-2:] == ["2,000", "bytes"]
