"""Processes of the tests' own: commands, and servers that are stopped afterwards."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

from tests.conftest import QUICK

ROOT = Path(__file__).parent.parent
ON_SPARK = [f"--set=spark.conf.{key}={value}" for key, value in QUICK.items()]
"""Options that choose Apache Spark, set up for tiny tables."""
# Root writes to read-only folders unless it gives up the right to.
UNPRIVILEGED = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


def environment(**changes):
    """This process's environment without what would lead a child to the tests' own session. None unsets a name."""
    own = dict.fromkeys(["SPARK_REMOTE", "SPARK_CONNECT_MODE_ENABLED", "PYSPARK_PYTHON"])
    path = {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    path["UV_PYTHON_DOWNLOADS"] = "never"
    return {name: str(value) for name, value in (os.environ | own | path | changes).items() if value is not None}


def start(*words, cwd=ROOT, output=subprocess.PIPE, **variables):
    streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": subprocess.STDOUT, "text": True}
    return subprocess.Popen(map(str, words), cwd=cwd, env=environment(**variables), start_new_session=True, **streams)


def finish(process, status=0):
    """What the process printed, once it has ended with the expected status."""
    try:
        printed = process.communicate(timeout=1800)[0]
    finally:
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    assert process.returncode == status, printed[-4000:]
    return printed


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


@contextmanager
def serving(port, log, *words, **options):
    """A server that listens on the port."""
    with log.open("w") as output:
        process = start(*words, output=output, **options)
    try:
        deadline = time.monotonic() + 240
        while True:
            with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
                break
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()[-4000:]
            time.sleep(0.5)
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
