"""A real S3 server and a real MLflow server, both started here."""

import shutil
import sys
import urllib.request
from pathlib import Path

import pyspark
import pytest
from deltalake import DeltaTable

import endcap
from tests.platform.answers import assert_same_answers
from tests.processes import ON_SPARK, finish, free_port, serving, start
from tests.sell_through.case import tiny_case
from tests.warehouses import fill, read, run

pytestmark = pytest.mark.slow


@pytest.fixture
def s3(tmp_path):
    """The address of a SeaweedFS server with the bucket `lake`."""
    weed = shutil.which("weed") or pytest.skip("needs SeaweedFS: micromamba install -c conda-forge seaweedfs")
    ports = {
        f"{part}.port{kind}": free_port() for part in ("master", "volume", "filer", "s3") for kind in ("", ".grpc")
    }
    options = [f"-{name}={port}" for name, port in ports.items()]
    options += ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", f"-dir={tmp_path}", "-master.volumeSizeLimitMB=64"]
    options += ["-master.telemetry=false", "-s3.port.iceberg=0"]
    keys = {"AWS_ACCESS_KEY_ID": "endcap", "AWS_SECRET_ACCESS_KEY": "hunter2"}
    with serving(ports["s3.port"], tmp_path / "weed.log", weed, "server", "-s3", *options, cwd=tmp_path, **keys):
        bucket = urllib.request.Request(f"http://127.0.0.1:{ports['filer.port']}/buckets/lake/", method="POST")
        urllib.request.urlopen(bucket).close()
        yield f"http://127.0.0.1:{ports['s3.port']}"


def test_a_job_runs_with_its_warehouse_on_s3(spark, s3, tmp_path):
    local = fill(tmp_path / "local", tiny_case())
    run(spark, "sell_through", local)
    (tmp_path / "files").mkdir()
    for name, rows in tiny_case().items():
        rows.to_csv(tmp_path / "files" / f"{name}.csv", index=False)
    hadoop = next(Path(pyspark.__file__).parent.glob("jars/hadoop-client-api-*")).stem.rpartition("-")[2]
    (tmp_path / "s3.yml").write_text(f"""
spark:
  packages: ["org.apache.hadoop:hadoop-aws:{hadoop}"]
  conf:
    spark.hadoop.fs.s3a.endpoint: {s3}
    spark.hadoop.fs.s3a.endpoint.region: us-east-1
    spark.hadoop.fs.s3a.path.style.access: true
    spark.hadoop.fs.s3a.aws.credentials.provider: org.apache.hadoop.fs.s3a.SimpleAWSCredentialsProvider
    spark.hadoop.fs.s3a.access.key: endcap
    spark.hadoop.fs.s3a.secret.key: hunter2
""")
    options = ["--warehouse=s3a://lake/endcap", "--conf", tmp_path / "s3.yml", *ON_SPARK]
    for words in (["ingest", tmp_path / "files"], ["run", "sell_through"]):
        assert "hunter2" not in finish(start(sys.executable, "-m", "endcap", *words, *options))

    access = {"endpoint": s3, "access_key_id": "endcap", "secret_access_key": "hunter2", "region": "us-east-1"}

    def stored(name):
        table = DeltaTable(f"s3://lake/endcap/{name}", storage_options=access | {"allow_http": "true"})
        return table.to_pyarrow_dataset().to_table().to_pandas(date_as_object=False)

    assert_same_answers(local, stored, ["sell_through"])
    assert "hunter2" not in stored("runs").to_json()


def test_runs_and_models_go_to_an_mlflow_server(spark, retailer_inputs, tmp_path):
    from mlflow import MlflowClient

    port, path = free_port(), shutil.copytree(retailer_inputs, tmp_path / "warehouse")
    server = ["mlflow", "server", "--host=127.0.0.1", f"--port={port}", "--workers=1"]
    quiet = {"MLFLOW_DISABLE_TELEMETRY": "true", "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with serving(port, tmp_path / "mlflow.log", *server, cwd=tmp_path, **quiet):
        uri = f"http://127.0.0.1:{port}"
        result = endcap.run("shopping_list", warehouse=path, settings={"tracking.uri": uri}, spark=spark)
        client = MlflowClient(uri, uri)
        tracked = client.get_run(read(path, "runs").mlflow_run_id[0])
        assert tracked.info.status == "FINISHED"
        assert len(tracked.data.metrics) == len(result["shopping_list"].metrics)
        assert [model.aliases.keys() for model in client.search_registered_models()] == [{"champion"}]
    assert not (path / "mlflow.db").exists()
