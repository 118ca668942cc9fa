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

    def installed(requirement):
        made.append(tmp_path_factory.mktemp("environment"))
        python = made[-1] / "bin" / "python"
        finish(start("uv", "venv", "--python", sys.executable, made[-1]))
        finish(start("uv", "pip", "install", "--python", python, "-c", ROOT / "constraints.txt", requirement))
        return python.parent

    yield installed
    for folder in made:
        shutil.rmtree(folder, ignore_errors=True)


@pytest.fixture(scope="session")
def wheel_bin(dist, install):
    return install(f"{next(dist.glob('*.whl'))}[local]")
