"""What a run asks of MLflow. These may run in a process of their own, so they take and give only plain values."""

from __future__ import annotations

import logging
import os
import secrets
import shutil
import time
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, TypeVar

from endcap import __version__

if TYPE_CHECKING:
    from mlflow import MlflowClient

Answer = TypeVar("Answer")

DATABASE = "mlflow.db"

_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    # By default MLflow knocks for minutes at a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}
_MODEL_FILE = "model.arrow"


@dataclass(frozen=True)
class Server:
    """Where MLflow keeps its runs: a server, a Databricks workspace or a database."""

    uri: str
    folder: Path | None
    """The warehouse's folder, if it has one."""

    @property
    def is_databricks(self) -> bool:
        return self.uri.startswith("databricks")

    @property
    def own_database(self) -> Path | None:
        """The database, if it is the one inside the warehouse."""
        if not self.folder:
            return None
        database = self.folder / DATABASE
        return database if self.uri == sqlite(database) else None

    def client(self) -> MlflowClient:
        load()
        from mlflow import MlflowClient

        # On Databricks, models are registered in Unity Catalog.
        registry_uri = self.uri.replace("databricks", "databricks-uc", 1) if self.is_databricks else self.uri
        return MlflowClient(self.uri, registry_uri)


def load() -> None:
    """Import MLflow, quiet and without telemetry. It reads some of these settings as it is imported."""
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    logging.getLogger("alembic").setLevel(logging.ERROR)
    import_module("mlflow")


def with_plain_error(call: Callable[..., Answer], *arguments: Any) -> Answer:
    """Make a call whose error must reach another process. Some of MLflow's own cannot be rebuilt there."""
    try:
        return call(*arguments)
    except Exception as error:
        raise RuntimeError(str(error)) from error


def sqlite(file: Path) -> str:
    return f"sqlite:///{file.as_posix()}"


def begin(server: Server, experiment: str, name: str, tags: Mapping[str, str]) -> str:
    """Make a run in MLflow, and return its id."""
    from filelock import FileLock

    # Two jobs that start together must not both make the database or the experiment.
    lock = FileLock(server.folder / ".locks" / "mlflow") if server.folder else nullcontext()
    with lock:
        if server.own_database and not server.own_database.exists():
            _create_database(server.own_database)
        experiment_id = _experiment_id(server, experiment)
        run = server.client().create_run(experiment_id, run_name=name, tags=dict(tags))
        return run.info.run_id


def log_figures(server: Server, run: str, settings: Mapping[str, str], metrics: Mapping[str, float]) -> None:
    client = server.client()
    from mlflow.entities import Metric, Param

    now = int(time.time() * 1000)
    client.log_batch(
        run,
        metrics=[Metric(key, value, now, 0) for key, value in metrics.items()],
        params=[Param(key, value) for key, value in settings.items()],
    )


def log_model(server: Server, run: str, model: dict[str, Any]) -> None:
    server.client().log_dict(run, model, "model.json")


def finish(server: Server, run: str, succeeded: bool) -> None:
    server.client().set_terminated(run, "FINISHED" if succeeded else "FAILED")


def register(
    server: Server,
    run: str,
    name: str,
    model: bytes,
    tags: dict[str, str],
    loader: str,
    inputs: Sequence[str],
    outputs: Sequence[str],
) -> str:
    """Store a model as a new version under this name, and return the version's number."""
    client = server.client()
    from mlflow.exceptions import MlflowException

    with TemporaryDirectory() as folder:
        client.log_artifacts(run, _saved(model, Path(folder), loader, inputs, outputs), "model")
    try:
        client.create_registered_model(name)
    except MlflowException as error:
        if "ALREADY_EXISTS" not in error.error_code:
            raise
    source = f"{client.get_run(run).info.artifact_uri}/model"
    return str(client.create_model_version(name, source, run, tags).version)


def point(server: Server, run: str, name: str, alias: str, version: str) -> None:
    """Move an alias, such as champion, to a version of the registered model."""
    server.client().set_registered_model_alias(name, alias, version)


def _experiment_id(server: Server, name: str) -> str:
    """The id of the experiment of this name, which is made if it is missing."""
    client = server.client()
    from mlflow.exceptions import MlflowException

    # Beside a database, artifacts would otherwise land in the working folder.
    artifacts = None
    if server.folder and server.uri.startswith("sqlite"):
        artifacts = (server.folder / "mlruns").as_uri()

    if found := client.get_experiment_by_name(name):
        if not server.own_database or found.artifact_location == artifacts:
            return str(found.experiment_id)
        # The warehouse was copied or moved. MLflow cannot point an experiment at another folder.
        client.rename_experiment(found.experiment_id, f"{name} ({found.experiment_id}, before a copy or move)")
    try:
        return client.create_experiment(name, artifacts)
    except MlflowException:  # Another job may have made it just now.
        if found := client.get_experiment_by_name(name):
            return str(found.experiment_id)
        raise


def _create_database(file: Path) -> None:
    """MLflow makes its tables in many steps, and cannot use a database in which they were cut short."""
    draft = file.with_name(f".{secrets.token_hex(4)}-{file.name}")
    Server(sqlite(draft), None).client().search_registered_models()  # The first question makes the tables.
    whole = draft.with_name(f"{draft.name}-whole")
    shutil.copyfile(draft, whole)  # MLflow keeps the draft open, and Windows renames no open file.
    whole.replace(file)
    for leftover in file.parent.glob(f".*-{file.name}*"):
        with suppress(OSError):
            leftover.unlink()


def _saved(model: bytes, folder: Path, loader: str, inputs: Sequence[str], outputs: Sequence[str]) -> str:
    """Write MLflow's model folder. All columns are doubles, since a signature's integers refuse an unknown value."""
    from mlflow import pyfunc
    from mlflow.models import ModelSignature
    from mlflow.types import ColSpec, Schema

    (folder / _MODEL_FILE).write_bytes(model)
    takes = Schema([ColSpec("double", name) for name in inputs])
    gives = Schema([ColSpec("double", name) for name in outputs])
    with warnings.catch_warnings(action="ignore"):  # MLflow asks for an example, which would be a shopper's data.
        pyfunc.save_model(
            str(folder / "model"),
            loader_module=loader,
            data_path=str(folder / _MODEL_FILE),
            signature=ModelSignature(takes, gives),
            pip_requirements=[f"endcap=={__version__}"],
        )
    return str(folder / "model")
