"""A name means one thing in the whole project."""

import ast
from collections import defaultdict

from tests.processes import ROOT

SOURCE = ROOT / "libs" / "endcap"


def test_no_two_classes_share_a_name():
    files_by_name = defaultdict(list)
    for file in sorted(SOURCE.rglob("*.py")):
        for node in ast.walk(ast.parse(file.read_text(encoding="utf-8"))):
            if isinstance(node, ast.ClassDef):
                files_by_name[node.name].append(file.relative_to(SOURCE).as_posix())
    assert {name: files for name, files in files_by_name.items() if len(files) > 1} == {}
