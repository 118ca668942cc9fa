"""`endcap report`: the latest published answers, as one page or one workbook."""

from __future__ import annotations

import secrets
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from endcap import terminal
from endcap.errors import EndcapError
from endcap.lake.location import Location
from endcap.report.catalogue import Catalogue
from endcap.report.page import page
from endcap.report.published import published_runs, still_stand
from endcap.report.workbook import workbook
from endcap.settings import Conf, Settings
from endcap.verbs import DEFAULT_WAREHOUSE, DEMO_MARK, Place, opened

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

WRITERS = {".html": page, ".htm": page, ".xlsx": workbook}


def report(
    *,
    out: Place | None = None,
    warehouse: Place = DEFAULT_WAREHOUSE,
    conf: Conf = None,
    settings: Mapping[str, Any] | None = None,
    spark: SparkSession | None = None,
) -> Path:
    """Write the page, or to a `.xlsx` file the workbook, and return its path.

    By default that is `report.html`: in a local warehouse, or else in the working folder.
    """
    chosen, folder = Settings.load(conf, settings), Location.parse(warehouse).folder
    file = _target(out or (folder or Path()) / "report.html")
    inputs = chosen.platform.inputs
    with opened(warehouse, chosen, spark) as place, terminal.step("Write the report"):
        runs = published_runs(place, Catalogue(place, inputs))
        if not runs:
            raise EndcapError(f"{place.location} has no published run. Try `endcap run all`, or `endcap demo`.")
        content = WRITERS[file.suffix.lower()](runs, _demo_note(folder))
        if not still_stand(place, runs):
            raise EndcapError("A job was run again while the report was being made. Ask for the report again.")
        _write_whole(file, content)
    terminal.say(f"The report is in {file}")
    return file


def _target(out: Place) -> Path:
    file = Path(out).expanduser().resolve()
    if "://" in str(out) or file.is_dir() or file.suffix.lower() not in WRITERS:
        raise EndcapError(f"--out {terminal.redacted(str(out))} must be a local file that ends in .html or .xlsx.")
    return file


def _demo_note(folder: Path | None) -> str | None:
    if not (folder and (folder / DEMO_MARK).is_file()):
        return None
    return (folder / DEMO_MARK).read_text(encoding="utf-8").strip() or "This is the demo's retailer."


def _write_whole(file: Path, content: bytes) -> None:
    """A reader finds the old report or the new one, never a part of it."""
    draft = file.with_name(f".endcap-{secrets.token_hex(4)}")
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.touch(file.stat().st_mode if file.exists() else 0o666)  # A private report stays private.
            draft.write_bytes(content)
            draft.replace(file)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise EndcapError(f"{file} cannot be written: {error.strerror}. Name another file with --out.") from error
