"""Worker processes on this machine, each with one thread: the embedded engine has one a core.

They are loky's. Unlike the standard library's, these do not run the user's script again, so it needs no main guard.
"""

from __future__ import annotations

import atexit
import gc
import re
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager, suppress
from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

from endcap.errors import EndcapError
from endcap.lake.engine import KEEP_FREED_MEMORY

if TYPE_CHECKING:
    from endcap.lake.warehouse import Warehouse

Answer = TypeVar("Answer")

_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
_ENVIRONMENT = {
    **dict.fromkeys(_THREAD_COUNTS, "1"),
    **KEEP_FREED_MEMORY,
    # loky takes a worker that has grown by 300 MB for leaking, and would start another, which loads everything again.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "1e12",
}
_IDLE_SECONDS = 120
"""A worker outlives a run, so that the next finds its libraries loaded. It ends once it has been idle for this long."""


@contextmanager
def pool(cores: int) -> Iterator[Executor]:
    """The workers. If the block fails or is interrupted, they are stopped in whatever they are doing."""
    executor = _executor(cores)
    try:
        yield executor
    except BaseException as error:
        executor.shutdown(wait=True, kill_workers=True)
        if isinstance(error, BrokenExecutor):
            raise EndcapError(_cause_of_death(error)) from error
        raise


def warm_up(warehouse: Warehouse, module: str) -> None:
    """Have the workers import a job while the engine prepares its inputs. A fault shows when they are needed."""
    if warehouse.engine != "embedded":
        return
    cores = warehouse.settings.core_count
    executor = _executor(cores)
    for _ in range(cores):
        executor.submit(_load, module)


def apart(function: Callable[..., Answer], *arguments: Any) -> Answer:
    """Call a function in one further process, which is kept for such calls."""
    try:
        return _further_process().submit(_sparing_the_collector, function, *arguments).result()
    except BrokenExecutor:
        _further_process.cache_clear()
        raise


def begin_apart(function: Callable[[], object]) -> None:
    """As `apart`, without waiting. A fault shows at the next call."""
    with suppress(BrokenExecutor):
        _further_process().submit(_sparing_the_collector, function)


def _executor(cores: int) -> Any:
    """The workers of the last call, if they are still there and as many; else new ones."""
    from loky import get_reusable_executor

    return get_reusable_executor(cores, timeout=_IDLE_SECONDS, env=_ENVIRONMENT)


@cache
def _further_process() -> Executor:
    from loky import ProcessPoolExecutor

    atexit.register(_further_process.cache_clear)  # loky cannot let go of it once Python has begun to unload modules.
    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS, env=_ENVIRONMENT)


def _load(module: str) -> None:
    """In a worker: import a job and, if that has brought in numba, have numba set itself up too."""
    _sparing_the_collector(import_module, module)
    if compiled := sys.modules.get("endcap.running.compiled"):
        _sparing_the_collector(compiled.load_runtime)


def _sparing_the_collector(function: Callable[..., Answer], *arguments: Any) -> Answer:
    """Loading libraries makes a million objects and no garbage, so the collector need never walk through them."""
    gc.disable()
    try:
        return function(*arguments)
    finally:
        gc.freeze()
        gc.enable()


def _cause_of_death(error: BrokenExecutor) -> str:
    """A message for the user, from the exit codes that loky names in its own."""
    codes = re.search(r"exit codes of the workers are \{(.+)\}", str(error))
    if codes and "SIGKILL" not in codes[1]:
        return f"A process that fits the models crashed with {codes[1]}, so nothing is published."
    return (
        f"A process that fits the models was stopped ({codes[1] if codes else type(error).__name__}), as the system "
        "does when memory runs out. Lower spark.cores or spark.memory, or use a larger machine."
    )
