"""Doing several things at once on the driver.

Threads are enough for this: queries wait for the engine, and NumPy and the kernels let go of Python's lock.
"""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Given = TypeVar("Given")
Made = TypeVar("Made")

MOST_THREADS = 4
"""Each holds its own working memory, and the driver's must stay bounded on a machine with many cores."""


def side_by_side(work: Callable[[Given], Made], items: Iterable[Given], threads: int = MOST_THREADS) -> list[Made]:
    """The work's result for each item, in the items' order. A fault stops the items that have not begun."""
    if threads == 1:
        return [work(item) for item in items]
    with ThreadPoolExecutor(min(threads, MOST_THREADS)) as pool:
        return list(pool.map(work, items))
