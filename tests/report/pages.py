"""Reading a page or a workbook back, without a browser."""

import base64
import gzip
import html
import json
import re

import openpyxl
import pandas as pd


def words(file, section=None):
    """What a reader without scripts sees."""
    text = file.read_text(encoding="utf-8")
    if section:
        text = re.search(rf'<section id="{section}".*?</section>', text, re.S)[0]
    return " ".join(html.unescape(re.sub(r"<(script|style).*?</\1>|<.*?>", " ", text, flags=re.S)).split())


def unpacked(text):
    return json.loads(gzip.decompress(base64.b64decode(text)))


def blocks(file):
    """The page's packed data, by name."""
    found = re.findall(r'id="data-(\w+)">(.*?)</script>', file.read_text(encoding="utf-8"))
    return {name: unpacked(text) for name, text in found}


def frame(block):
    def values(column):
        codes = block["columns"][column["follows"]]["codes"] if "follows" in column else column.get("codes")
        return column["values"] if codes is None else [[*column["values"], None][code] for code in codes]

    return pd.DataFrame({name: values(column) for name, column in block["columns"].items()})


def tables(file):
    """The page's rows by their title, and its search `index`."""
    packed = blocks(file)
    titles = {str(number): rows["title"] for number, rows in enumerate(packed.pop("plan")["rows"])}
    return {titles.get(name, name): frame(block) for name, block in packed.items()}


def sheets(file):
    """Each sheet's table, which starts under its title and note."""
    found = {sheet.title: list(sheet.values)[3:] for sheet in openpyxl.load_workbook(file)}
    return {name: pd.DataFrame(rows[1:], columns=rows[0]) for name, rows in found.items()}
