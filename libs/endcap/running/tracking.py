"""One MLflow run per job run. Tracking that fails is reported, and never costs a result."""

import os
import re
from collections.abc import Callable, Mapping
from concurrent.futures import Future, ThreadPoolExecutor
from importlib import util
from typing import Any, TypeVar

from endcap.lake.location import Location
from endcap.lake.warehouse import Warehouse
from endcap.running import mlflow_calls, workers
from endcap.running.mlflow_calls import DATABASE, Server, sqlite
from endcap.running.settings import TrackingSettings
from endcap.terminal import redacted

Answer = TypeVar("Answer")

_MOST_METRICS = 500
_LONGEST_SETTING = 6000
"""Characters. MLflow refuses a longer value."""
_LONGEST_REASON = 200


class Tracker:
    """Works in the background, one call after another, since importing MLflow and making its database take seconds."""

    def __init__(self, warehouse: Warehouse, settings: TrackingSettings, job: str, run_id: str):
        self.warehouse = warehouse
        self.server = _server(warehouse.location, settings)
        self._failure: str | None = None
        self._queue = ThreadPoolExecutor(1)

        place = str(warehouse.location)
        experiment = settings.experiment or _usual_experiment(self.server, place)
        tags = {"endcap.job": job, "endcap.run_id": run_id, "endcap.warehouse": place}
        self._beginning = self._queue.submit(self._call, mlflow_calls.begin, experiment, job, tags)

    @property
    def mlflow_run_id(self) -> str | None:
        """It waits until the run has been made in MLflow. None where tracking is off or has failed."""
        return self._beginning.result()

    @property
    def failure(self) -> str | None:
        """Why tracking has stopped, if it has, once all that was asked so far is done."""
        return self._queue.submit(lambda: self._failure).result()

    def ask(self, call: Callable[..., Answer], *arguments: Any) -> Future[Answer | None]:
        """Queue one of `mlflow_calls` for this run. It gives None where tracking is off or has failed."""
        return self._queue.submit(lambda: self._call(call, self.mlflow_run_id, *arguments))

    def log_model(self, model: Mapping[str, Any]) -> None:
        self.ask(mlflow_calls.log_model, dict(model))

    def log(self, settings: Mapping[str, Any], metrics: Mapping[tuple[str, str], float]) -> None:
        """Queue the settings and the first of the metrics. The table `metrics` has them all."""
        texts = {key: redacted(str(value))[:_LONGEST_SETTING] for key, value in settings.items()}
        figures = {f"{_key(scope)}/{_key(name)}": value for (scope, name), value in metrics.items()}
        first_figures = dict(list(figures.items())[:_MOST_METRICS])
        self.ask(mlflow_calls.log_figures, texts, first_figures)

    def finish(self, *, succeeded: bool) -> None:
        """End the run in MLflow, and wait for all that was queued."""
        self.ask(mlflow_calls.finish, succeeded).result()

    def _call(self, call: Callable[..., Answer], *arguments: Any) -> Answer | None:
        """Make one call. After the first fault, all further ones are skipped."""
        if not self.server or self._failure:
            return None
        try:
            if self.server.own_database:
                # Seconds of pure Python would hold up a small run. A server may need this process's credentials.
                return workers.apart(mlflow_calls.with_plain_error, call, self.server, *arguments)
            return call(self.server, *arguments)
        except Exception as error:
            first_line = str(error).strip().partition("\n")[0]
            reason = first_line[:_LONGEST_REASON]
            self._failure = redacted(f"MLflow at {self.server.uri} failed, so this run is not tracked there: {reason}")
            return None


def warm_up(location: Location, settings: TrackingSettings) -> None:
    """Have MLflow load in its own process while this one loads the engine, if it will work there."""
    server = _server(location, settings)
    if server and server.own_database:
        workers.begin_apart(mlflow_calls.load)


def _usual_experiment(server: Server | None, warehouse: str) -> str:
    if server and server.is_databricks:  # A workspace wants an absolute path whose parent exists.
        return f"/Shared/endcap-{_key(warehouse)}"
    return "endcap"


def _server(location: Location, settings: TrackingSettings) -> Server | None:
    uri = _tracking_uri(location, settings)
    return Server(uri, location.folder) if uri else None


def _tracking_uri(location: Location, settings: TrackingSettings) -> str | None:
    """The stated address, or else the platform's, or else a database in a local warehouse. None turns tracking off."""
    if not settings.enabled:
        return None
    uri = settings.uri or os.environ.get("MLFLOW_TRACKING_URI")
    if uri:
        return uri
    if "DATABRICKS_RUNTIME_VERSION" in os.environ:
        return "databricks"
    # A cluster's install has only MLflow's client, which lacks the libraries for a database.
    has_whole_mlflow = util.find_spec("alembic") is not None
    if location.folder and has_whole_mlflow:
        return sqlite(location.folder / DATABASE)
    return None


def _key(text: str) -> str:
    """MLflow refuses most punctuation in a key, and reads dots and slashes as a path."""
    return re.sub(r"[^\w -]", "_", text)[:100] or "_"
