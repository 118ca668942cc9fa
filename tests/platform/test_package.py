"""The built package, away from the checkout."""

import tarfile

import pytest

from tests.processes import ROOT, finish, start
from tests.warehouses import read

pytestmark = pytest.mark.slow

# From the release notes of Databricks Runtime 17.3 LTS for Machine Learning.
RUNTIME_17_3 = "pandas==2.2.3\nnumpy==2.1.3\npyarrow==19.0.1\nmlflow-skinny==3.0.1\nxgboost-cpu==3.0.0\n"


def run_demo(bin_folder, folder, job):
    printed = finish(start(bin_folder / "endcap", "demo", job, cwd=folder, PYTHONPATH=None, JAVA_HOME=folder))
    assert read(folder / "demo-warehouse", "runs")[["job", "status"]].values.tolist() == [[job, "succeeded"]]
    assert "report.html" in printed


def test_the_wheel_runs_the_demo_in_an_empty_environment_without_java(wheel_bin, tmp_path):
    run_demo(wheel_bin, tmp_path, "sell_through")


def test_a_git_url_runs_the_demo_in_an_empty_environment(install, tmp_path):
    run_demo(install(f"endcap[local] @ git+{ROOT.as_uri()}"), tmp_path, "marketing_mix")


def test_the_wheel_brings_no_spark_and_fits_the_runtime(dist, tmp_path):
    (tmp_path / "wanted.txt").write_text(f"{RUNTIME_17_3}{next(dist.glob('*.whl'))}[report]")
    resolved = finish(start("uv", "pip", "compile", "--python-version=3.12", tmp_path / "wanted.txt"))
    assert "numba==" in resolved and "spark==" not in resolved
    with tarfile.open(next(dist.glob("*.tar.gz"))) as archive:
        assert {"setup.py", "pyproject.toml", "LICENSE"} <= {name.partition("/")[2] for name in archive.getnames()}


@pytest.mark.parametrize("python", ["3.11", "3.12"])
@pytest.mark.parametrize(
    "platform", ["x86_64-manylinux_2_28", "aarch64-manylinux_2_28", "aarch64-apple-darwin", "x86_64-pc-windows-msvc"]
)
def test_the_wheel_resolves_without_a_compiler(dist, tmp_path, platform, python):
    """pyspark comes only as a source archive, which is pure Python."""
    (tmp_path / "wanted.txt").write_text(f"endcap[local] @ {next(dist.glob('*.whl')).as_uri()}")
    options = [f"--python-platform={platform}", f"--python-version={python}", "-c", ROOT / "constraints.txt"]
    options += ["--only-binary=:all:", "--no-binary=pyspark"]
    resolved = finish(start("uv", "pip", "compile", *options, tmp_path / "wanted.txt", MACOSX_DEPLOYMENT_TARGET="14.0"))
    assert "pysail==" in resolved and "xlsxwriter==" in resolved
