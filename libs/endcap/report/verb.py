"""`endcap report`: the latest published answers, as one page, a page for each store, or a workbook."""

from __future__ import annotations

import secrets
from collections.abc import Callable, Iterable, Mapping
from importlib import util
from pathlib import Path
from typing import TYPE_CHECKING, Any

from endcap import terminal
from endcap.errors import EndcapError
from endcap.lake.location import Location
from endcap.lake.warehouse import Warehouse
from endcap.report.catalogue import InputCatalogue
from endcap.report.overview import Overview
from endcap.report.page import page
from endcap.report.published import Answers
from endcap.report.selection import Names, Selection
from endcap.report.store_pages import INDEX, store_pages
from endcap.report.workbook import workbook
from endcap.settings import Conf, Settings
from endcap.verbs import DEFAULT_WAREHOUSE, DEMO_MARK, REPORT_MARK, Place, opened, within_memory

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

WRITERS = {".html": page, ".htm": page, ".xlsx": workbook}
"""By the file's suffix: what turns an `Overview` into its content."""

_USUAL_PERMISSIONS = 0o666
"""Those of a new file, before the user's umask narrows them."""


def report(
    *,
    out: Place | None = None,
    stores: Names = None,
    categories: Names = None,
    markets: Names = None,
    per_store: bool = False,
    warehouse: Place = DEFAULT_WAREHOUSE,
    conf: Conf = None,
    settings: Mapping[str, Any] | None = None,
    spark: SparkSession | None = None,
) -> Path:
    """Write the page, or to a `.xlsx` file the workbook, and return its path.

    By default that is `report.html`: in a local warehouse, or else in the working folder. `stores` (by id),
    `categories` and `markets` narrow it. With `per_store`, `out` is a folder, by default `report-stores`, that gets a
    page for each store; the path is that of their index.
    """
    if not (util.find_spec("jinja2") and util.find_spec("xlsxwriter")):
        raise EndcapError("The report needs jinja2 and xlsxwriter. Install Endcap with its extra `report`.")
    all_settings = Settings.load(conf, settings)
    selection = Selection.of(stores, categories, markets)
    if per_store and selection.markets:
        raise EndcapError("A store's page has nothing about markets. Leave out --market or --per-store.")
    folder = Location.parse(warehouse).folder
    default_name = "report-stores" if per_store else "report.html"
    out = out or (folder or Path()) / default_name
    file = _index_in(out) if per_store else _file(out)

    def write(spill_joins: bool) -> None:
        with (
            opened(warehouse, all_settings, spark, spill_joins=spill_joins) as place,
            terminal.step("Write the report"),
        ):
            answers = _answers(place, all_settings, selection)
            overview = Overview.of(answers, selection, _demo_note(folder))
            files: Iterable[tuple[str, bytes]]
            if per_store:
                files = store_pages(overview)
            else:
                writer = WRITERS[file.suffix.lower()]
                files = [(file.name, writer(overview))]
            _write_whole(file.parent, files, answers.still_stand)

    within_memory(write)
    terminal.say(f"The stores' pages are listed in {file}" if per_store else f"The report is in {file}")
    return file


def _answers(warehouse: Warehouse, settings: Settings, selection: Selection) -> Answers:
    """What the warehouse has published, or an error if that has nothing on the selection."""
    catalogue = InputCatalogue(warehouse, settings.platform.inputs)
    answers = Answers(warehouse, catalogue)
    if not answers.runs(selection):
        about = f" about {selection}" if answers.run_ids else ""
        raise EndcapError(f"{warehouse.location} has no published run{about}. Try `endcap run all`, or `endcap demo`.")
    answers.check(selection)
    return answers


def _file(out: Place) -> Path:
    """Where the page or the workbook goes."""
    file = Path(out).expanduser().resolve()
    if "://" in str(out) or file.is_dir() or file.suffix.lower() not in WRITERS:
        raise EndcapError(f"--out {terminal.redacted(str(out))} must be a local file that ends in .html or .xlsx.")
    return file


def _index_in(out: Place) -> Path:
    """Where the index of the stores' pages goes. Somebody else's index.html is not overwritten."""
    folder = Path(out).expanduser().resolve()
    if "://" in str(out) or folder.is_file() or folder.suffix.lower() in WRITERS:
        raise EndcapError(f"With --per-store, --out {terminal.redacted(str(out))} must be a local folder.")
    index = folder / INDEX
    if index.is_file() and REPORT_MARK not in index.read_bytes():
        raise EndcapError(f"{index} was not made by Endcap, and would be lost. Name another folder with --out.")
    return index


def _demo_note(folder: Path | None) -> str | None:
    """What the demo says of its data, or None in any other warehouse."""
    if not (folder and (folder / DEMO_MARK).is_file()):
        return None
    return (folder / DEMO_MARK).read_text(encoding="utf-8").strip() or "This is the demo's retailer."


def _write_whole(folder: Path, files: Iterable[tuple[str, bytes]], still_true: Callable[[], bool]) -> None:
    """Write each (name, content) as a draft, and then rename them all. A reader never finds a part of a file.

    `still_true` is asked in between. If it says no, the drafts may lack rows, and the old files stay.
    """
    drafts: dict[Path, Path] = {}
    file = folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name, content in files:
            file = folder / name
            draft = folder / f".endcap-{secrets.token_hex(8)}"
            drafts[file] = draft
            # A private report stays private.
            permissions = file.stat().st_mode if file.exists() else _USUAL_PERMISSIONS
            draft.touch(permissions)
            draft.write_bytes(content)
        if not still_true():
            raise EndcapError("A job was run again while the report was being made. Ask for the report again.")
        for file, draft in drafts.items():
            draft.replace(file)
    except OSError as error:
        raise EndcapError(f"{file} cannot be written: {error.strerror}. Name another place with --out.") from error
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)
