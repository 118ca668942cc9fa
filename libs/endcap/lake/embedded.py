"""The embedded engine: Sail, which answers Spark Connect's calls in this process, with no Java."""

from __future__ import annotations

import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib import util
from typing import TYPE_CHECKING, cast

from endcap.errors import NoEngine
from endcap.lake.engine import SparkSettings

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

_COUNTED_SHARE = 0.6
"""Of the engine's memory, what its sorts, joins and sums may hold. It does not count the batches on their way."""
_A_WEEK = 7 * 24 * 3600

# The engine is in this process: no proxy leads to it, and compressing its answers would only cost time.
_CHANNEL = {"grpc.enable_http_proxy": 0, "grpc.compression_enabled_algorithms_bitset": 1}

_running: list[object] = []
"""The sessions that are open now, in any thread."""
_connect_mode = ExitStack()
"""Holds pyspark in Connect's mode for as long as one of them is."""
_lock = threading.Lock()
"""Guards those two, and the environment while Sail reads it."""


def is_embedded(spark: object) -> bool:
    return any(spark is session for session in _running)


@contextmanager
def embedded_session(settings: SparkSettings, *, spill_joins: bool = False) -> Iterator[SparkSession]:
    """A session that lasts for the block. A session of the user's own stays the active one.

    Sail's usual joins hold one side in memory. With `spill_joins` they sort both sides, which is slower but can spill.
    """
    if not (util.find_spec("pysail") and util.find_spec("pyspark")):
        raise NoEngine(
            "The embedded engine is not installed. Install Endcap with its extra `local`, or set spark.engine to jvm."
        )
    from pysail.spark import SparkConnectServer
    from pyspark.sql.connect.client import DefaultChannelBuilder
    from pyspark.sql.connect.session import SparkSession as ConnectSession

    with ExitStack() as stack:
        with _lock, _environment(_variables(settings, spill_joins)):
            server = SparkConnectServer("127.0.0.1", 0)
            server.start()
            stack.callback(server.stop)
        host, port = cast(tuple[str, int], server.listening_address)
        channel = DefaultChannelBuilder(f"sc://{host}:{port}", list(_CHANNEL.items()))
        spark = ConnectSession.builder.channelBuilder(channel).create()
        stack.callback(spark.stop)
        stack.enter_context(_in_use(spark))
        yield cast("SparkSession", spark)


@contextmanager
def _in_use(spark: object) -> Iterator[None]:
    """While any thread has a session, pyspark.sql.functions must build Connect's expressions and not the JVM's."""
    with _lock:
        if not _running:
            _connect_mode.enter_context(_environment({"SPARK_CONNECT_MODE_ENABLED": 1}))
        _running.append(spark)
    try:
        yield
    finally:
        with _lock:
            _running.remove(spark)
            if not _running:
                _connect_mode.close()


def _variables(settings: SparkSettings, spill_joins: bool) -> dict[str, object]:
    """Sail takes its settings from the environment."""
    return {
        "RUST_LOG": "info" if settings.verbose else "off",
        "TOKIO_WORKER_THREADS": settings.core_count,
        "SAIL_EXECUTION__DEFAULT_PARALLELISM": max(settings.core_count, 2),  # With one, no join can spill.
        "SAIL_RUNTIME__MEMORY_POOL__TYPE": "fair",
        "SAIL_RUNTIME__MEMORY_POOL__FAIR__MAX_SIZE": int(_COUNTED_SHARE * settings.memory_bytes),
        "SAIL_OPTIMIZER__PREFER_HASH_JOIN": str(not spill_joins).lower(),
        "SAIL_SPARK__SESSION_TIMEOUT_SECS": _A_WEEK,  # The session is idle while the models are fitted.
    }


@contextmanager
def _environment(variables: Mapping[str, object]) -> Iterator[None]:
    """Set environment variables for the length of the block."""
    before = {name: os.environ.get(name) for name in variables}
    os.environ.update({name: str(value) for name, value in variables.items()})
    try:
        yield
    finally:
        for name, value in before.items():
            if value is None:
                os.environ.pop(name, None)
            else:
                os.environ[name] = value
