"""The `endcap` command. It only parses and prints: the work is in the verbs that Python has too.

A command calls the function `endcap.COMMAND`. Each option becomes the keyword of its name, and the values of one that
is named `positional` become the arguments before them. Nothing heavy is imported until the words have been parsed.
"""

import argparse
import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

import endcap
from endcap.cli._options import NewCommand

_INTERRUPTED = 130
"""The exit status that shells give to a program that Ctrl-C has ended."""
_OBJECTS_BETWEEN_COLLECTIONS = 50_000
"""Searching the libraries' million objects for garbage, as they load and again at exit, would take two seconds."""


def parser() -> argparse.ArgumentParser:
    """The parser of all commands. `endcap --help` lists them in the order in which they are added."""
    top = argparse.ArgumentParser(prog="endcap", description="Five retail questions, answered from Delta tables.")
    top.add_argument("--version", action="version", version=f"endcap {endcap.__version__}")
    commands = top.add_subparsers(dest="verb", required=True, metavar="COMMAND")

    def command(name: str, summary: str, warehouse: str = "./warehouse") -> argparse.ArgumentParser:
        new_command = commands.add_parser(name, help=summary, description=summary)
        _add_shared_options(new_command, warehouse)
        return new_command

    demo = command("demo", "load the example retailer, run the jobs and write the report", "./demo-warehouse")
    demo.add_argument("positional", nargs="*", metavar="JOB", help="only these jobs; by default all five")

    # A command with many options has a module of its own in this package.
    for module in iter_modules(__path__):
        if not module.name.startswith("_"):
            import_module(f"{__name__}.{module.name}").add_to(command)

    run = command("run", "run jobs and publish their tables")
    run.add_argument("positional", nargs="+", metavar="JOB", help="a job's name, or all")
    run.add_argument("--as-of", metavar="DAY", help="by default the last day with facts")

    _add_queries(command)
    _add_housekeeping(command)
    return top


def _add_shared_options(command: argparse.ArgumentParser, default_warehouse: str) -> None:
    add = command.add_argument_group("for every command").add_argument
    add("--warehouse", default=default_warehouse, help="a folder, URI or catalog.schema (%(default)s)")
    add("--conf", action="append", default=[], metavar="FILE", help="a settings file; repeatable")
    add("--set", action="append", default=[], metavar="JOB.KEY=VALUE", help="one setting")
    add("--verbose", action="store_true", help="show the engine's log and stack traces")


def _add_queries(command: NewCommand) -> None:
    """The commands whose verbs are in `endcap.queries`."""
    tables = command("tables", "list the tables and the jobs that can run, or show one table's contract")
    tables.add_argument("table", nargs="?", metavar="TABLE")

    show = command("show", "print rows of a table; of an output, the latest published run")
    show.add_argument("table", metavar="TABLE")
    show.add_argument("--limit", type=int, default=20, metavar="N", help="the most rows to print (%(default)s)")

    sql = command("sql", "answer a Spark SQL query over the tables and their _latest views")
    sql.add_argument("query", metavar="QUERY")
    sql.add_argument("--limit", type=int, default=1000, metavar="N", help="the most rows to print (%(default)s)")


def _add_housekeeping(command: NewCommand) -> None:
    """The commands whose verbs are in `endcap.keeping`."""
    maintain = command("maintain", "compact and vacuum Endcap's tables, and remove what no published run needs")
    maintain.add_argument("--keep-days", type=int, metavar="N", help="also remove all but each job's last N days")

    unpublish = command("unpublish", "withdraw a run, so that the one before it is the latest again")
    unpublish.add_argument("run_id", metavar="RUN_ID", help="as `endcap show runs` gives it")

    forget = command("forget", "remove shoppers from every table and old file, and keep them out of later ingests")
    forget.add_argument("positional", nargs="+", metavar="SHOPPER_ID")


def main(arguments: Sequence[str] | None = None) -> None:
    """Return on success, and exit with a message otherwise."""
    options = vars(parser().parse_args(arguments))
    verbose = options["verbose"]
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    atexit.register(gc.freeze)  # The collection at exit passes over frozen objects.
    try:
        _carry_out(options)
    except KeyboardInterrupt:
        sys.exit(_INTERRUPTED)
    except Exception as error:
        if verbose:
            raise
        from endcap.lake.faults import explain

        sys.exit(f"endcap: {explain(error)}")


def _carry_out(options: dict[str, Any]) -> None:
    """Call the verb. The options that are the command's own are taken out, and the rest are the verb's keywords."""
    from endcap.settings import parse_override

    settings = dict(map(parse_override, options.pop("set")))
    if options.pop("verbose"):
        settings["spark.verbose"] = True
    verb = getattr(endcap, options.pop("verb"))
    positional = options.pop("positional", ())
    answer = verb(*positional, settings=settings, **options)
    _print_rows(answer, options.get("limit"))


def _print_rows(answer: Any, limit: int | None) -> None:
    """Print a verb's answer if it is a frame. A verb with any other answer has said all there is to say."""
    import pandas as pd  # Only now, so that a verb can start its other processes first.

    from endcap import terminal

    if not isinstance(answer, pd.DataFrame):
        return
    # pandas has several marks for a missing value, and the terminal knows only None.
    cells = answer.astype(object).where(answer.notna(), None)
    terminal.grid(list(answer.columns), cells.itertuples(index=False))
    if len(answer) == limit:
        terminal.note(f"Stopped at {len(answer)} rows; --limit shows more.")
