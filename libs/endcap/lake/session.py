"""Opening a warehouse on the engine that suits it."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from typing import TYPE_CHECKING

from endcap.errors import NoEngine
from endcap.lake.embedded import embedded_session, is_embedded
from endcap.lake.engine import SparkSettings, chosen_engine
from endcap.lake.folder import Folder
from endcap.lake.inputs import INPUTS
from endcap.lake.jvm import find_or_start
from endcap.lake.location import Location
from endcap.lake.warehouse import Warehouse

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

# Results must not depend on how the caller's session is set. Serverless allows both of these.
_WHILE_WORKING = {"spark.sql.session.timeZone": "UTC", "spark.sql.ansi.enabled": "true"}
_ERROR_LOGGERS = ("SQLQueryContextLogger", "DataFrameQueryContextLogger")
_OLDEST_SPARK = 4
_SMALL_BYTES = 20 * 2**20
"""Of Parquet. Below it, a local Spark is started for a quick beginning and not for a high speed later."""


@contextmanager
def open_warehouse(
    location: Location,
    settings: SparkSettings,
    given: SparkSession | None = None,
    *,
    tables: Collection[str] = (),
    spill_joins: bool = False,
) -> Iterator[Warehouse]:
    """The warehouse with a session. A session of Apache Spark is left running, with its properties as they were.

    `tables` are the tables and files that will be read beside the warehouse, which have a say in the engine.
    """
    borrowed = given is not None and not is_embedded(given)
    engine = chosen_engine(location, settings, session_given=borrowed, tables=tables)
    with ExitStack() as stack:
        warehouse: Warehouse
        if engine == "embedded":
            spark = given or stack.enter_context(embedded_session(settings, spill_joins=spill_joins))
            warehouse = Folder(location, spark, settings)
        else:
            spark = given or find_or_start(settings, catalog=bool(location.schema), small=_is_small(location, tables))
            if is_embedded(spark):
                raise NoEngine("This call needs Apache Spark, which cannot start inside a call on the embedded engine.")
            _refuse_old(spark.version)
            warehouse = Warehouse(location, spark, settings)
        _set_up(spark, stack, quiet=not settings.verbose)
        stack.callback(warehouse.release)
        yield warehouse


def _is_small(location: Location, other_tables: Collection[str]) -> bool:
    """Whether it is a local folder with few rows of input, and nothing is read beside it."""
    if other_tables or not location.folder:
        return False
    size = 0
    for name in INPUTS:
        files = (location.folder / name).glob("*.parquet")
        size += sum(file.stat().st_size for file in files)
    return size < _SMALL_BYTES


def _refuse_old(version: str) -> None:
    if int(version.split(".")[0]) < _OLDEST_SPARK:
        raise NoEngine(
            f"Endcap needs Spark {_OLDEST_SPARK}.0 or later, and this is Spark {version}. "
            "Choose a newer runtime: on Databricks, 17.3 LTS or later."
        )


def _set_up(spark: SparkSession, undo: ExitStack, *, quiet: bool) -> None:
    """Set the session as the jobs need it. Closing `undo` puts everything back."""
    from pyspark.logger import PySparkLogger

    for key, value in _WHILE_WORKING.items():
        before = spark.conf.get(key)
        if before != value:
            undo.callback(spark.conf.set, key, str(before))
            spark.conf.set(key, value)
    if quiet:  # pyspark logs each error that it raises, even "no such table" when Endcap only asks.
        for logger in map(PySparkLogger.getLogger, _ERROR_LOGGERS):
            undo.callback(setattr, logger, "disabled", logger.disabled)
            logger.disabled = True
