"""Opening a warehouse, and the verbs that fill it: ingest and run. Python and the command share them.

Every verb, here and elsewhere, takes the same four keywords:

    warehouse   a folder, a URI or catalog.schema
    conf        a settings file, or several
    settings    single settings, which win over the files
    spark       a session of the caller's own; without one, the verb finds or starts an engine
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime
from functools import partial
from itertools import chain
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
REPORT_MARK = b"Made by Endcap"
"""The words in the footer of every page that `endcap report` writes."""
Place = str | PathLike[str]
"""The address of a warehouse or a file, as the user writes it."""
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
    # Where the other tables lie bears on the choice of engine.
    platform = settings.platform
    own_tables = [source.table for source in platform.inputs.values() if source.table]
    tables = [*incoming, *own_tables]
    with open_warehouse(location, platform.spark, spark, tables=tables, spill_joins=spill_joins) as warehouse:
        yield warehouse


def within_memory(work: Callable[[bool], Done]) -> Done:
    """Do the work with the embedded engine's fast joins and, if one of them does not fit, with those that spill.

    `work` is told whether to spill, and opens the warehouse accordingly. It must be safe to do twice.
    """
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

    all_settings = Settings.load(conf, settings)
    folder = Location.parse(warehouse).folder
    named_warehouse = None if warehouse == DEFAULT_WAREHOUSE else warehouse
    all_options = Options(
        **options,
        inputs=all_settings.platform.inputs,
        command=as_command(arguments, named_warehouse),
    )
    if folder and (folder / DEMO_MARK).exists() and not all_options.check:
        raise EndcapError(f"{folder} is the demo's warehouse. Name another --warehouse for your own data.")

    sources_by_table = wanted(arguments, all_options)
    sources = list(chain.from_iterable(sources_by_table.values()))
    addresses = [source.address for source in sources if isinstance(source, File)]
    # Only its own session can read a Spark frame. One is known by its attribute, which needs no import of pyspark.
    spark_frames: list[Any] = [source for source in sources if hasattr(type(source), "sparkSession")]
    if spark_frames and not spark:
        spark = spark_frames[0].sparkSession

    def work(spill_joins: bool) -> dict[str, Loaded]:
        with opened(warehouse, all_settings, spark, incoming=addresses, spill_joins=spill_joins) as place:
            return load(place, sources_by_table, all_options)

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
    ordered_names = jobs.in_order(names)
    all_settings = Settings.load(conf, settings)
    platform = all_settings.platform
    day = _day(as_of)
    location = Location.parse(warehouse)
    folder = location.folder
    if folder and not folder.is_dir() and not platform.inputs:
        raise EndcapError(f"There is no warehouse at {folder}. Fill one with `endcap ingest`, or try `endcap demo`.")
    tracking.warm_up(location, platform.tracking)

    def work(name: str, spill_joins: bool) -> Result:
        with opened(warehouse, all_settings, spark, spill_joins=spill_joins) as place:
            from endcap.running.runner import run_job  # Only now is it known that pyspark is there, and new enough.

            return run_job(jobs.job(name), place, all_settings.of(name), platform, day)

    return _run_each(ordered_names, work, may_skip="all" in names)


def _run_each(names: Iterable[str], work: Callable[[str, bool], Result], *, may_skip: bool) -> dict[str, Result]:
    """Do `work` for each job and print its findings. With `may_skip`, a job that lacks an input is no failure."""
    results: dict[str, Result] = {}
    failures: dict[str, Exception] = {}
    for name in names:
        try:
            results[name] = within_memory(partial(work, name))
        except NoEngine:
            raise  # The other jobs would only fail in the same way.
        except Exception as error:
            if may_skip and isinstance(error, MissingInput):
                terminal.note(f"Skipped: {error}")
            else:
                failures[name] = error
        else:
            for finding in results[name].findings:
                terminal.say(finding)

    if failures:
        lines = [f"{name} failed: {explain(error)}" for name, error in failures.items()]
        first_failure = next(iter(failures.values()))
        raise EndcapError("\n".join(lines)) from first_failure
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
