"""Reading a page or a workbook back."""

import html
import json
import re

import openpyxl
import pandas as pd

HOSTILE = "=A1<a href=x>'{x}</script><script>window.ran=1</script>"


def markup(file):
    """The page without Plotly's source and the script that draws."""
    return file.read_text(encoding="utf-8").partition('<script type="application/json" id="look">')[0]


def words(file, section=None):
    text = markup(file)
    if section:
        text = re.search(rf'<section id="{section}">.*?</section>', text, re.S)[0]
    return " ".join(html.unescape(re.sub(r"<(script|style).*?</\1>|<.*?>", " ", text, flags=re.S)).split())


def figures(file):
    return [json.loads(text) for text in re.findall(r'<script type="application/json">(.*?)</script>', markup(file))]


def sheets(file):
    """Each sheet's table, which starts under its title and note."""
    tables = {sheet.title: list(sheet.values)[3:] for sheet in openpyxl.load_workbook(file)}
    return {name: pd.DataFrame(rows[1:], columns=rows[0]) for name, rows in tables.items()}
