"""One module per job, all alike.

SIZES      the options of each size of case
make       options in, a Case out
TABLES     the output tables that are scored
figures    the accuracy of an answer: those tables by name, from Endcap or from a peer
PEERS      by name, functions that answer a stored case
"""

from importlib import import_module
from types import ModuleType

import pandas as pd

Answer = dict[str, pd.DataFrame]


def yardstick(job: str) -> ModuleType:
    return import_module(f"benchmarks.yardsticks.{job}")
