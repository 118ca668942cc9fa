"""The commands of docs/walkthrough.md, on a small shop's till export, print what the page shows."""

import re
import shlex

import numpy as np
import pandas as pd
import pytest

from endcap import cli
from tests.processes import ROOT
from tests.warehouses import read

PAGE = (ROOT / "docs" / "walkthrough.md").read_text(encoding="utf-8").replace("\\\n", "")
HEADER, *SHOWN = "".join(re.findall(r"```text\n(.*?)```", PAGE, re.DOTALL)).splitlines()
COMMANDS = [shlex.split(line) for line in re.findall(r"(?m)^endcap (.*)", PAGE)]

DAYS = pd.date_range("2025-03-01", "2025-06-28")
NAMES = [
    f"{colour} {thing}"
    for thing in ("MUG", "CANDLE", "LANTERN", "TEAPOT", "NOTEBOOK", "APRON")
    for colour in ("RED", "BLUE", "GREEN", "WHITE", "PINK")
]
SHOPPERS = 40
RECEIPTS_A_DAY = 12


def till_export():
    """The best seller, the red mug, is not sold in the last week."""
    random = np.random.default_rng(1)
    tastes = random.beta(0.4, 2.5, (SHOPPERS, len(NAMES)))  # [shopper, product]
    tastes[:, 0] = 0.7
    lines = []
    for receipt in range(len(DAYS) * RECEIPTS_A_DAY):
        day = DAYS[receipt // RECEIPTS_A_DAY]
        time = day + pd.Timedelta(hours=9, minutes=45 * (receipt % RECEIPTS_A_DAY))
        shopper = random.integers(SHOPPERS)
        is_bought = random.random(len(NAMES)) < tastes[shopper]
        is_bought[0] &= day < DAYS[-7]
        basket = [(f"{21000 + at}", NAMES[at], random.integers(1, 7), 2.5 + at % 5) for at in np.flatnonzero(is_bought)]
        if shopper < SHOPPERS // 4:
            basket.append(("POST", "POSTAGE", 1, 4.0))

        # As pandas saves ids in a column with gaps.
        customer = "" if receipt % 10 == 0 else f"{12000 + shopper}.0"
        for code, name, quantity, price in basket:
            lines.append((f"{500000 + receipt}", code, name, quantity, time, price, customer, "United Kingdom"))
        if basket and receipt % 50 == 1:
            code, name, quantity, price = basket[-1]
            lines.append((f"C{500000 + receipt}", code, name, -quantity, time, price, customer, "United Kingdom"))
    return pd.DataFrame(lines, columns=HEADER.split(","))


@pytest.mark.embedded
def test_the_walk_leads_from_the_export_to_the_report(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    export = till_export()
    export.to_csv("till.csv", index=False)
    first_try, offered, *others = COMMANDS

    with pytest.raises(SystemExit) as refusal:
        cli.main(first_try)
    assert shlex.split(re.search(r"(?m)^  endcap (.*)", str(refusal.value))[1]) == offered

    for command in (offered, *others):
        cli.main([*command, "--set", "tracking.enabled=false"])
    printed = " ".join("".join(capsys.readouterr()).split())
    assert [line for line in SHOWN if " ".join(line.split()) not in printed] == [], printed
    assert printed.count("can run") == 2
    assert printed.count("Skipped:") == 3

    warehouse = tmp_path / "warehouse"
    takings = (export.Quantity * export.UnitPrice).sum()
    assert read(warehouse, "transactions").sales_value.sum() == pytest.approx(takings)
    assert "POST" not in set(read(warehouse, "shopping_lists").product_id)
    assert list(read(warehouse, "shelf_actions").product_id) == ["21000"]
    report = (warehouse / "report.html").read_text(encoding="utf-8")
    for text in (*re.findall(r"(?m)^\d\. \*\*(.*?)\*\*", PAGE), "RED MUG", "POST (POSTAGE)"):
        assert text in report
