"""Compiling a model's inner loops, with no C compiler on the worker."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def kernel(function: Function) -> Function:
    """Compile on first use, and keep the machine code beside the package or in the user's cache folder."""
    try:
        return cast(Function, numba.njit(function, cache=True, error_model="numpy", nogil=True))
    except RuntimeError:  # Neither is writable, as on a locked-down executor: compile once per process.
        return cast(Function, numba.njit(function, error_model="numpy", nogil=True))


@kernel
def load_runtime() -> None:
    """A process's first kernel takes half a second to load. Call this one while there is something to wait for."""
