import re
import shlex

import pytest

from endcap.cli import parser
from endcap.settings import Settings, parse_override
from tests.processes import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_commands_are_understood(page):
    text = page.read_text(encoding="utf-8")
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", text)
    assert [target for target in targets if not (page.parent / target).exists()] == []
    for command in re.findall(r"(?m)^endcap (.*)", text.replace("\\\n", " ")):
        options = parser().parse_args(shlex.split(command, comments=True))
        Settings.load(overrides=dict(map(parse_override, options.set)))
