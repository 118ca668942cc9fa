"""The architecture page's recipe for a sixth job, followed in a copy of the package."""

import re
import shutil
import sys

from tests.processes import ROOT, finish, start
from tests.warehouses import read

SCRIPT = """
import endcap
from endcap.demo.retailer import Retailer

small = Retailer(shoppers=20, products=30, stores=6, staples=2, slow_sellers=4, shelf_days=60, land_degrees=1.0)
untracked = {"tracking.enabled": False}
print(endcap.demo("store_totals", warehouse="demo", settings=untracked, retailer=small).read_text(encoding="utf-8"))
print("ran:", *endcap.run("all", warehouse="demo", settings=untracked))
endcap.report(warehouse="demo", out="lists.xlsx")
"""


def test_a_job_that_follows_the_recipe_is_in_run_all_the_demo_and_the_report(tmp_path):
    package = shutil.copytree(ROOT / "libs/endcap", tmp_path / "libs/endcap")
    (package / "store_totals").mkdir()
    recipe = (ROOT / "docs/architecture.md").read_text(encoding="utf-8")
    for name, code in re.findall(r"(?s)```python\n# (\S+)\n(.*?)```", recipe):
        (package / "store_totals" / name).write_text(code)
    listing = package / "jobs.py"
    listing.write_text(re.sub(r"(?m)^NAMES = .*", 'NAMES = ("marketing_mix", "store_totals")', listing.read_text()))

    printed = finish(start(sys.executable, "-c", SCRIPT, cwd=tmp_path, PYTHONPATH=tmp_path / "libs"))
    assert "ran: store_totals" in printed
    assert printed.count("How much did each store sell?") >= 2  # In the terminal, and in the page.
    totals, sales = read(tmp_path / "demo", "store_totals"), read(tmp_path / "demo", "daily_sales")
    assert totals.set_index("store_id").units.to_dict() == sales.groupby("store_id").units.sum().to_dict()
