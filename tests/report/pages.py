"""Reading a page or a workbook back, without a browser."""

import base64
import gzip
import html
import io
import json
import re

import numpy as np
import openpyxl
import pandas as pd


def words(file, section=None):
    """What a reader without scripts sees."""
    text = file.read_text(encoding="utf-8")
    if section:
        text = re.search(rf'<section id="{section}".*?</section>', text, re.S)[0]
    return " ".join(html.unescape(re.sub(r"<(script|style).*?</\1>|<.*?>", " ", text, flags=re.S)).split())


def unpacked(text):
    """A block's JSON and, if it is a table's, its rows by column."""
    line, _, rest = gzip.decompress(base64.b64decode(text)).partition(b"\n")
    block = json.loads(line)
    if "columns" not in block:
        return block
    stream = io.BytesIO(rest)
    codes = {
        column["name"]: np.frombuffer(stream.read(column["bytes"] * block["length"]), f"<u{column['bytes']}")
        for column in block["columns"]
        if "bytes" in column
    }
    return {
        column["name"]: np.array([None, *column["values"]], object)[
            codes[column.get("follows", column["name"])]
        ].tolist()
        for column in block["columns"]
    }


def blocks(file):
    """The page's packed data, by name."""
    found = re.findall(r'id="data-(\w+)">(.*?)</script>', file.read_text(encoding="utf-8"))
    return {name: unpacked(text) for name, text in found}


def tables(file):
    """The page's rows by their title, and its search `index`."""
    packed = blocks(file)
    titles = {str(number): rows["title"] for number, rows in enumerate(packed.pop("plan")["rows"])}
    return {titles.get(name, name): pd.DataFrame(block) for name, block in packed.items()}


def sheets(file):
    """Each sheet's table, which starts under its title and note."""
    found = {sheet.title: list(sheet.values)[3:] for sheet in openpyxl.load_workbook(file)}
    return {name: pd.DataFrame(rows[1:], columns=rows[0]) for name, rows in found.items()}
