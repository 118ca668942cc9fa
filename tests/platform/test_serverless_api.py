import ast
import re
from pathlib import Path

import endcap

LACKING = {
    "sparkContext", "_sc", "_jvm", "_jdf", "_jsparkSession", "rdd", "cache", "persist", "unpersist", "checkpoint",
    "localCheckpoint", "cacheTable", "createGlobalTempView", "createOrReplaceGlobalTempView",
}  # fmt: skip
# `Warehouse.cache` has a way round, which test_engines.py tries.
GUARDED = {("warehouse.py", "persist"), ("warehouse.py", "unpersist"), ("on_spark.py", "cache")}


def test_the_source_uses_nothing_that_serverless_lacks():
    used = {
        (file.name, node.attr)
        for file in Path(endcap.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Attribute) and node.attr in LACKING and ast.unparse(node.value) != "functools"
    }
    assert used == GUARDED


def test_the_source_uses_nothing_that_only_posix_has():
    posix = r"\b(import (fcntl|pwd|grp|resource|termios)|os\.(fork|killpg|gete?uid|setsid|sched_\w+)|SIG(HUP|USR|ALRM))"
    sources = Path(endcap.__file__).parent.rglob("*.py")
    assert [file.name for file in sources if re.search(posix, file.read_text(encoding="utf-8"))] == []
