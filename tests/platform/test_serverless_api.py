import ast
from pathlib import Path

import endcap

LACKING = {
    "sparkContext", "_sc", "_jvm", "_jdf", "_jsparkSession", "rdd", "cache", "persist", "unpersist", "checkpoint",
    "localCheckpoint", "cacheTable", "createGlobalTempView", "createOrReplaceGlobalTempView",
}  # fmt: skip
GUARDED = {("run.py", "persist"), ("run.py", "unpersist")}  # `Run.keep` has a way round, which test_runner.py tries.


def test_the_source_uses_nothing_that_serverless_lacks():
    used = {
        (file.name, node.attr)
        for file in Path(endcap.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(file.read_text()))
        if isinstance(node, ast.Attribute) and node.attr in LACKING and ast.unparse(node.value) != "functools"
    }
    assert used == GUARDED
