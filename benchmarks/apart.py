"""Making a case and running a peer, each in a process of its own so that its memory counts against nothing else.

PyMC's Python runs this too: beside the peer it has only NumPy, SciPy, pandas and pyarrow.
"""

import json
import sys
from pathlib import Path
from typing import Any

from benchmarks.cases import Loop, StoredCase, write_tables
from benchmarks.yardsticks import yardstick


def make(job: str, folder: str, options: dict[str, Any]) -> None:
    case = yardstick(job).make(**options)
    StoredCase(Path(folder)).write(case)


def peer(job: str, name: str, folder: str, out: str, limit: int | None, cores: int) -> None:
    """Answer the case in `folder`. The tables go to `out`, with loop.json, which says how to scale the time."""
    loop = Loop(limit, cores)
    answer_of = yardstick(job).PEERS[name]
    write_tables(Path(out), answer_of(StoredCase(Path(folder)), loop))
    (Path(out) / "loop.json").write_text(json.dumps(vars(loop)))


if __name__ == "__main__":
    task = {"make": make, "peer": peer}[sys.argv[1]]
    arguments = json.loads(sys.argv[2])
    task(*arguments)
