"""One MLflow run per job run. Tracking that fails is reported, and never costs a result."""

from __future__ import annotations

import logging
import os
import re
import secrets
import shutil
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any

from endcap.lake.warehouse import Warehouse
from endcap.running.settings import TrackingSettings
from endcap.terminal import redacted

if TYPE_CHECKING:
    from mlflow import MlflowClient

_ENVIRONMENT = {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    # By default MLflow knocks for minutes at a server that is down.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "2",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
}
_MOST_METRICS = 500
_DATABASE = "mlflow.db"


class Tracker:
    """Connects in the background, since importing MLflow and making its database take seconds."""

    def __init__(self, warehouse: Warehouse, settings: TrackingSettings, job: str, run_id: str):
        self.warehouse, self.settings = warehouse, settings
        self.uri = _tracking_uri(warehouse, settings)
        self.failure: str | None = None
        folder = warehouse.location.folder
        self._own_database = folder / _DATABASE if folder and self.uri == _sqlite(folder / _DATABASE) else None
        self._mlflow_run_id: str | None = None
        pool = ThreadPoolExecutor(1)
        self._connecting = pool.submit(self._connect, job, run_id)
        pool.shutdown(wait=False)

    @property
    def client(self) -> MlflowClient | None:
        """None where tracking is off or has failed. Use it inside `guarded`."""
        client = self._connecting.result()
        return None if self.failure else client

    @property
    def mlflow_run_id(self) -> str | None:
        self._connecting.result()
        return self._mlflow_run_id

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Turn any fault of MLflow's into `failure`, and go on."""
        try:
            yield
        except Exception as error:
            reason = str(error).strip().partition("\n")[0][:200]
            self.failure = redacted(f"MLflow at {self.uri} failed, so this run is not tracked there: {reason}")

    def log_model(self, model: Mapping[str, Any]) -> None:
        with self.guarded():
            if client := self.client:
                client.log_dict(str(self.mlflow_run_id), dict(model), "model.json")

    def log(self, settings: Mapping[str, Any], metrics: Mapping[tuple[str, str], float]) -> None:
        with self.guarded():
            if client := self.client:
                from mlflow.entities import Metric, Param

                now = int(time.time() * 1000)
                figures = {f"{_key(scope)}/{_key(name)}": value for (scope, name), value in metrics.items()}
                client.log_batch(
                    str(self.mlflow_run_id),
                    metrics=[Metric(key, value, now, 0) for key, value in list(figures.items())[:_MOST_METRICS]],
                    params=[Param(key, redacted(str(value))[:6000]) for key, value in settings.items()],
                )

    def finish(self, *, succeeded: bool) -> None:
        with self.guarded():
            if client := self.client:
                client.set_terminated(str(self.mlflow_run_id), "FINISHED" if succeeded else "FAILED")

    def _connect(self, job: str, run_id: str) -> MlflowClient | None:
        if not self.uri:
            return None
        with self.guarded(), self.warehouse.lock("mlflow"):
            if self._own_database and not self._own_database.exists():
                _create_database(self._own_database)
            on_databricks = self.uri.startswith("databricks")
            client = import_mlflow()(self.uri, self.uri.replace("databricks", "databricks-uc", on_databricks))
            tags = {"endcap.job": job, "endcap.run_id": run_id, "endcap.warehouse": str(self.warehouse.location)}
            run = client.create_run(self._experiment(client, on_databricks), run_name=job, tags=tags)
            self._mlflow_run_id = run.info.run_id
            return client
        return None

    def _experiment(self, client: MlflowClient, on_databricks: bool) -> str:
        from mlflow.exceptions import MlflowException

        location = self.warehouse.location
        # A workspace wants an absolute path whose parent exists.
        name = self.settings.experiment or (f"/Shared/endcap-{_key(str(location))}" if on_databricks else "endcap")
        # Beside a database, artifacts would otherwise land in the working folder.
        beside = location.folder / "mlruns" if location.folder and str(self.uri).startswith("sqlite") else None
        if found := client.get_experiment_by_name(name):
            if not (self._own_database and beside) or found.artifact_location == beside.as_uri():
                return str(found.experiment_id)
            # The warehouse was copied or moved. MLflow cannot point an experiment at another folder.
            client.rename_experiment(found.experiment_id, f"{name} ({found.experiment_id}, before a copy or move)")
        try:
            return client.create_experiment(name, beside.as_uri() if beside else None)
        except MlflowException:  # Another job may have made it just now.
            if found := client.get_experiment_by_name(name):
                return str(found.experiment_id)
            raise


def import_mlflow() -> type[MlflowClient]:
    """MLflow's client, quiet and without telemetry. It reads some of these settings as it is imported."""
    for name, value in _ENVIRONMENT.items():
        os.environ.setdefault(name, value)
    logging.getLogger("alembic").setLevel(logging.ERROR)
    from mlflow import MlflowClient

    return MlflowClient


def _tracking_uri(warehouse: Warehouse, settings: TrackingSettings) -> str | None:
    if not settings.enabled:
        return None
    if uri := settings.uri or os.environ.get("MLFLOW_TRACKING_URI"):
        return uri
    if "DATABRICKS_RUNTIME_VERSION" in os.environ:
        return "databricks"
    return _sqlite(warehouse.location.folder / _DATABASE) if warehouse.location.folder else None


def _sqlite(file: Path) -> str:
    return f"sqlite:///{file.as_posix()}"


def _create_database(file: Path) -> None:
    """MLflow makes its tables in many steps, and cannot use a database in which they were cut short."""
    draft = file.with_name(f".{secrets.token_hex(4)}-{file.name}")
    import_mlflow()(_sqlite(draft), _sqlite(draft)).search_registered_models()
    copy = draft.with_name(f"{draft.name}-whole")
    shutil.copyfile(draft, copy)  # MLflow keeps the draft open, and Windows renames no open file.
    copy.replace(file)
    for leftover in file.parent.glob(f".*-{file.name}*"):
        with suppress(OSError):
            leftover.unlink()


def _key(text: str) -> str:
    """MLflow refuses most punctuation in a key, and reads dots and slashes as a path."""
    return re.sub(r"[^\w -]", "_", text)[:100] or "_"
