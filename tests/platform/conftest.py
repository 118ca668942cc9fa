import shutil
import sys

import pytest

from tests.processes import ROOT, finish, start


@pytest.fixture(scope="session")
def dist(tmp_path_factory):
    """The source archive, and the wheel that is built from it."""
    folder = tmp_path_factory.mktemp("dist")
    finish(start(sys.executable, "-m", "build", "--installer=uv", "--outdir", folder))
    return folder


@pytest.fixture(scope="session")
def install(tmp_path_factory):
    """Installs a requirement in an empty environment outside the checkout, and returns the environment's `bin`."""
    made = []

    def installed(*requirements, python=None):
        made.append(tmp_path_factory.mktemp("environment"))
        finish(start("uv", "venv", "--python", python or sys.executable, made[-1]))
        pins = [] if python else ["-c", ROOT / "constraints.txt"]  # Another Python is for another platform's versions.
        finish(start("uv", "pip", "install", "--python", made[-1] / "bin" / "python", *pins, *requirements))
        return made[-1] / "bin"

    yield installed
    for folder in made:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def wheel_bin(dist, install):
    return install(f"{next(dist.glob('*.whl'))}[local]")


@pytest.fixture(scope="session")
def python_3_12(tmp_path_factory):
    """Databricks' Python: the machine's, or else conda-forge's."""
    if sys.version_info[:2] == (3, 12):
        return sys.executable
    conda = shutil.which("micromamba") or shutil.which("conda") or pytest.skip("needs Python 3.12, or conda to get it")
    prefix = tmp_path_factory.mktemp("python") / "3.12"
    finish(
        start(conda, "create", "--yes", "--prefix", prefix, "--override-channels", "-c", "conda-forge", "python=3.12")
    )
    return prefix / "bin" / "python"
