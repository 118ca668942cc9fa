"""The embedded engine's worker processes: one a core, each with one thread.

They are loky's. Unlike the standard library's, these do not run the user's script again, so it needs no main guard.
"""

from __future__ import annotations

import gc
import re
from collections.abc import Iterator
from concurrent.futures import BrokenExecutor, Executor
from contextlib import contextmanager
from importlib import import_module
from typing import Any

from endcap.errors import EndcapError

_THREAD_COUNTS = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
    "NUMBA_NUM_THREADS",
)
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


def warm_up(cores: int, module: str) -> None:
    """Have the workers import a job while the engine prepares its inputs. A fault shows when they are needed."""
    executor = _executor(cores)
    for _ in range(cores):
        executor.submit(_load, module)


def _executor(cores: int) -> Any:
    from loky import get_reusable_executor

    return get_reusable_executor(cores, timeout=_IDLE_SECONDS, env=dict.fromkeys(_THREAD_COUNTS, "1"))


def _load(module: str) -> None:
    """Libraries make a million objects and no garbage, so the collector is spared walking through them."""
    gc.disable()
    try:
        import_module(module)
    finally:
        gc.freeze()
        gc.enable()


def _cause_of_death(error: BrokenExecutor) -> str:
    codes = re.search(r"exit codes of the workers are \{(.+)\}", str(error))
    if codes and "SIGKILL" not in codes[1]:
        return f"A process that fits the models crashed with {codes[1]}, so nothing is published."
    return (
        f"A process that fits the models was stopped ({codes[1] if codes else type(error).__name__}), as the system "
        "does when memory runs out. Lower spark.cores or spark.memory, or use a larger machine."
    )
