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
    StoredCase(Path(folder)).write(yardstick(job).make(**options))


def peer(job: str, name: str, folder: str, out: str, limit: int | None, cores: int) -> None:
    loop = Loop(limit, cores)
    write_tables(Path(out), yardstick(job).PEERS[name](StoredCase(Path(folder)), loop))
    (Path(out) / "loop.json").write_text(json.dumps(vars(loop)))


if __name__ == "__main__":
    {"make": make, "peer": peer}[sys.argv[1]](*json.loads(sys.argv[2]))
