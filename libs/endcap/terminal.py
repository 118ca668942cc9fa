"""What a person at the terminal sees: steps with their times on stderr, results on stdout."""

import re
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from rich import box
from rich.console import Console
from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
from rich.table import Table

# Product names and ids are printed as they are: never as markup, never as escape codes.
_results = Console(markup=False, highlight=False, emoji=False)
_notes = Console(markup=False, highlight=False, emoji=False, stderr=True)
_DEGREES = ("lat", "lon")
"""The columns that hold positions."""
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
"""Every control character but the tab and the line feed."""
_UNLIMITED_WIDTH = 10_000
"""Characters: so many that a table's cells are neither cut nor folded."""

_SECRET_NAME = r"[\w.-]*(?:password|passwd|pwd|secret|token|credential|signature|sig|[._-]key|apikey|accesskey)"
_SECRETS = (
    # scheme://user:password@host
    (re.compile(r"(://)[^\s/:@]*:[^\s\"]*@"), r"\1***@"),
    # https://token@host. In other schemes, such as abfss, that part names a container.
    (re.compile(r"(https?://)[^\s/@]+@"), r"\1***@"),
    # password=value, and the like
    (re.compile(rf"(?i)\b({_SECRET_NAME}=)[^\s&;\"']+"), r"\1***"),
)
"""Each pattern of a secret, with what takes its place."""


def redacted(text: str) -> str:
    """The text without the passwords and tokens that URIs and `key=value` pairs carry."""
    for pattern, replacement in _SECRETS:
        text = pattern.sub(replacement, text)
    return text


def say(text: str = "") -> None:
    """Print a result."""
    _results.print(_printable(text), soft_wrap=True)


def note(text: str) -> None:
    """Print something about the work, beside the results."""
    _notes.print(_printable(redacted(text)), soft_wrap=True)


@contextmanager
def step(title: str) -> Iterator[None]:
    """Show a running clock while the step lasts, and its time when it is done. A log file gets only the time."""
    started = time.perf_counter()
    clock = Progress(
        SpinnerColumn(),
        TextColumn("{task.description}", markup=False),
        TimeElapsedColumn(),
        console=_notes,
        transient=True,
        disable=not _notes.is_terminal,
    )
    with clock:
        clock.add_task(title)
        yield
    seconds = time.perf_counter() - started
    note(f"  {title:<56} {seconds:6.1f} s")


def grid(header: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print rows under a header. A wide table runs past the edge, since a cut id would be a wrong one."""
    table = Table(*header, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
    for row in rows:
        table.add_row(*map(_cell, header, row))
    wide_console = Console(markup=False, highlight=False, emoji=False, width=_UNLIMITED_WIDTH)
    wide_console.print(table)


def _cell(column: str, value: Any) -> str:
    """A value as text. Positions keep about a metre, small numbers four digits, and large ones their cents."""
    if value is None:
        return ""
    if isinstance(value, bytes):  # A stored model would fill many screens.
        return f"{len(value):,} bytes"
    if not isinstance(value, float):
        return _printable(str(value))
    if column in _DEGREES:
        return f"{value:.5f}"
    return f"{value:.4g}" if abs(value) < 100 else f"{value:.2f}"


def _printable(text: str) -> str:
    """The text with a question mark for each control character, which a terminal would obey."""
    return _CONTROL.sub("?", text)
