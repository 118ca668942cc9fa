"""Opening a warehouse, and the verbs that fill it: ingest and run. Python and the command share them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime
from functools import partial
from os import PathLike
from typing import TYPE_CHECKING, Any, TypeVar

from endcap import jobs, terminal
from endcap.errors import EndcapError, MissingInput, NoEngine
from endcap.lake.contract import EARLIEST_DAY, LATEST_DAY
from endcap.lake.faults import explain, is_join_too_large
from endcap.lake.folder import Folder
from endcap.lake.location import Location
from endcap.lake.session import open_warehouse
from endcap.lake.warehouse import Warehouse
from endcap.running import tracking
from endcap.settings import Conf, Settings

if TYPE_CHECKING:
    import pandas as pd
    from pyspark.sql import DataFrame, SparkSession

    from endcap.ingest.outcome import Loaded
    from endcap.running.runner import Result

DEFAULT_WAREHOUSE = "./warehouse"
DEMO_MARK = "DEMO"
"""The file that marks a folder as the demo's warehouse."""
Place = str | PathLike[str]
Done = TypeVar("Done")


@contextmanager
def opened(
    place: Place,
    settings: Settings,
    spark: SparkSession | None,
    *,
    engine: bool = True,
    incoming: Iterable[str] = (),
    spill_joins: bool = False,
) -> Iterator[Warehouse]:
    """The warehouse with a session. With `engine=False`, a local folder comes without one.

    `incoming` are the addresses of the files that will be read beside it.
    """
    location = Location.parse(place)
    if location.folder and not engine:
        yield Folder(location)
        return
    tables = [*incoming, *(source.table for source in settings.platform.inputs.values() if source.table)]
    with open_warehouse(location, settings.platform.spark, spark, tables=tables, spill_joins=spill_joins) as warehouse:
        yield warehouse


def within_memory(work: Callable[[bool], Done]) -> Done:
    """Do the work with the embedded engine's fast joins and, if one of them does not fit, with those that spill."""
    try:
        return work(False)
    except Exception as error:
        if not is_join_too_large(error):
            raise
    terminal.note("A join does not fit into spark.memory. Starting again with slower joins, which spill to disk.")
    return work(True)


def ingest(
    *arguments: Place | pd.DataFrame | DataFrame,
    warehouse: Place = DEFAULT_WAREHOUSE,
    conf: Conf = None,
    settings: Mapping[str, Any] | None = None,
    spark: SparkSession | None = None,
    **options: Any,
) -> dict[str, Loaded]:
    """Fill input tables from `TABLE, FILE...` or from a `FOLDER`, and return what became of each, by name.

    A pandas or Spark frame may stand for a file. The options are the fields of `endcap.ingest.options.Options`.
    """
    from endcap.ingest.files import File
    from endcap.ingest.loading import load, wanted
    from endcap.ingest.options import Options, as_command

    chosen = Settings.load(conf, settings)
    folder = Location.parse(warehouse).folder
    command = as_command(arguments, None if warehouse == DEFAULT_WAREHOUSE else warehouse)
    given = Options(**options, inputs=chosen.platform.inputs, command=command)
    if folder and (folder / DEMO_MARK).exists() and not given.check:
        raise EndcapError(f"{folder} is the demo's warehouse. Name another --warehouse for your own data.")
    sources = wanted(arguments, given)
    everything = [one for some in sources.values() for one in some]
    addresses = [one.address for one in everything if isinstance(one, File)]
    spark_frames: list[Any] = [one for one in everything if hasattr(type(one), "sparkSession")]
    if spark_frames and not spark:  # Only its own session can read a frame.
        spark = spark_frames[0].sparkSession

    def work(spill_joins: bool) -> dict[str, Loaded]:
        with opened(warehouse, chosen, spark, incoming=addresses, spill_joins=spill_joins) as place:
            return load(place, sources, given)

    results = within_memory(work)
    for result in results.values():
        result.tell()
    return results


def run(
    *names: str,
    warehouse: Place = DEFAULT_WAREHOUSE,
    as_of: date | str | None = None,
    conf: Conf = None,
    settings: Mapping[str, Any] | None = None,
    spark: SparkSession | None = None,
) -> dict[str, Result]:
    """Run the named jobs, or with "all" every job whose inputs exist, and return their results by name.

    One job's failure does not stop the others; it is raised once they are done.
    """
    if not names:
        raise EndcapError(f"Name a job to run: all, {', '.join(jobs.NAMES)}.")
    wanted = jobs.in_order(names)
    chosen = Settings.load(conf, settings)
    day = _day(as_of)
    folder = Location.parse(warehouse).folder
    if folder and not folder.is_dir() and not chosen.platform.inputs:
        raise EndcapError(f"There is no warehouse at {folder}. Fill one with `endcap ingest`, or try `endcap demo`.")
    tracking.warm_up(Location.parse(warehouse), chosen.platform.tracking)

    def work(name: str, spill_joins: bool) -> Result:
        with opened(warehouse, chosen, spark, spill_joins=spill_joins) as place:
            from endcap.running.runner import run_job  # Only now is it known that pyspark is there, and new enough.

            return run_job(jobs.job(name), place, chosen.of(name), chosen.platform, day)

    results: dict[str, Result] = {}
    failures: dict[str, Exception] = {}
    for name in wanted:
        try:
            results[name] = within_memory(partial(work, name))
        except NoEngine:
            raise
        except Exception as error:
            if isinstance(error, MissingInput) and "all" in names:
                terminal.note(f"Skipped: {error}")
            else:
                failures[name] = error
        else:
            for finding in results[name].findings:
                terminal.say(finding)
    if failures:
        message = "\n".join(f"{name} failed: {explain(error)}" for name, error in failures.items())
        raise EndcapError(message) from next(iter(failures.values()))
    if not results:
        raise EndcapError("No job has its inputs. `endcap tables` shows what each needs.")
    return results


def _day(as_of: date | str | None) -> date | None:
    """The day that the user has stated, if any. A workflow's parameter that is left open comes as empty text."""
    if not as_of:
        return None
    if isinstance(as_of, datetime):
        return as_of.date()
    try:
        day = date.fromisoformat(as_of.strip()) if isinstance(as_of, str) else as_of
    except ValueError:
        raise EndcapError(f"--as-of {as_of} is not a day. Write it as 2025-10-15.") from None
    if not EARLIEST_DAY <= day <= LATEST_DAY:
        raise EndcapError(f"--as-of {day} is not between the years {EARLIEST_DAY.year} and {LATEST_DAY.year}.")
    return day
