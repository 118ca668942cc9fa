"""Each question's notebook runs as plain Python, and draws. The SQL notebook runs in test_sql_page.py."""

import runpy
from pathlib import Path

import matplotlib.pyplot as plt
import pytest

from endcap import jobs

NOTEBOOKS = Path(__file__).parent.parent / "notebooks"


def run_notebook(name, warehouse):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ENDCAP_WAREHOUSE", str(warehouse))
        return runpy.run_path(str(NOTEBOOKS / f"{name}.py"))


def test_there_is_one_per_question_in_databricks_source_format():
    notebooks = {file.stem: file.read_text(encoding="utf-8") for file in NOTEBOOKS.glob("*.py")}
    assert set(notebooks) == {*jobs.NAMES, "sql_for_analysts"}
    for text in notebooks.values():
        assert text.startswith("# Databricks notebook source\n# MAGIC %md\n")
        for cell in text.partition("\n")[2].split("\n# COMMAND ----------\n"):
            assert len({line.startswith("# MAGIC") for line in cell.strip().splitlines()}) == 1, "code in a text cell"


@pytest.mark.parametrize("job", jobs.NAMES)
def test_a_notebook_draws_its_pictures(retailer, job, monkeypatch):
    drawn = []

    def show():
        plt.gcf().canvas.draw()
        drawn.append(all(axes.has_data() for axes in plt.gcf().axes))
        plt.close()

    plt.switch_backend("agg")
    monkeypatch.setattr(plt, "show", show)
    run_notebook(job, retailer)
    assert len(drawn) >= 2
    assert all(drawn)
