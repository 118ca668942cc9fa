"""What a command costs, with every process that it starts."""

import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from tempfile import TemporaryFile

import psutil

SAMPLE_SECONDS = 0.1


@dataclass
class Cost:
    """Seconds, and peak resident megabytes. Pages that forked workers share count once for each."""

    started: float = field(default_factory=time.time)
    cpu: float = 0.0
    wall: float = 0.0
    memory: float = 0.0
    driver_memory: float = 0.0
    """Of the Python process that is no worker. It holds the embedded engine."""
    jvm_memory: float = 0.0
    """A local Spark's JVM is its driver and its executor in one."""


def measure(words: Sequence[object], environment: Mapping[str, str] | None = None) -> Cost:
    """The tree is sampled, since nobody waits for a JVM and the system's own accounts would leave it out."""
    cost = Cost()
    seconds: dict[psutil.Process, float] = {}
    with TemporaryFile("w+", errors="replace") as log:
        root = psutil.Popen(list(map(str, words)), env=environment, stdout=log, stderr=subprocess.STDOUT)
        while root.poll() is None:
            with suppress(psutil.NoSuchProcess):
                _sample([root, *root.children(recursive=True)], cost, seconds)
            time.sleep(SAMPLE_SECONDS)
        cost.wall = time.time() - cost.started
        cost.cpu = sum(seconds.values())
        # A JVM outlives its Python by a moment, and must not share the cores with the next command.
        psutil.wait_procs([process for process in seconds if process is not root], timeout=5)
        if root.returncode:
            log.seek(0)
            sys.exit(f"{' '.join(map(str, words))} failed:\n{log.read()[-3000:]}")
    return cost


def _sample(tree: list[psutil.Process], cost: Cost, seconds: dict[psutil.Process, float]) -> None:
    """Raise the cost's peaks of memory to this moment's, and note each process's CPU `seconds` so far."""
    jvm = [0.0]
    drivers = [0.0]
    workers = 0.0
    for process in tree:
        with suppress(psutil.NoSuchProcess), process.oneshot():
            times = process.cpu_times()
            seconds[process] = times.user + times.system
            megabytes = process.memory_info().rss / 2**20
            words = process.cmdline()
            if words and words[0].endswith("java"):
                jvm.append(megabytes)
            elif "-m" in words[:2] and process is not tree[0]:  # Each engine starts its workers as modules.
                workers += megabytes
            else:
                drivers.append(megabytes)
    # The largest, not the sum: between fork and exec, a child shows all of its parent's memory.
    cost.memory = max(cost.memory, max(jvm) + max(drivers) + workers)
    cost.driver_memory = max(cost.driver_memory, *drivers)
    cost.jvm_memory = max(cost.jvm_memory, *jvm)
