"""The files that a folder or a zip holds: all for one table, or each named after its own."""

import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path, PurePath, PurePosixPath
from zipfile import ZipFile

from endcap import terminal
from endcap.errors import EndcapError
from endcap.ingest.files import File, reading
from endcap.ingest.ordering import oldest_first
from endcap.lake.inputs import INPUTS
from endcap.lake.raw import bare
from endcap.wording import listed

_HIDDEN = (".", "~$", "_")
"""How the names of a system's files begin, and those of Excel's locks and of Spark's markers."""


def of_one_table(given: File) -> list[File]:
    """The files inside a folder or a zip, oldest first. A Delta table, or a folder of Parquet parts, is one file."""
    if not (given.is_folder or given.is_zip):
        return [given]
    if given.is_folder and given.format == "delta":
        return [given]

    at_any_depth = _inside(given, "**/*").values()
    files = [file for file in at_any_depth if not file.is_folder]
    if given.is_folder and _are_parquet_parts(files):
        return [given]

    readable = []
    skipped = []
    for file in files:
        if file.has_known_ending:
            readable.append(file)
        else:
            skipped.append(file.name)
    if not readable:
        raise EndcapError(f"{given.label} holds no file with an ending that Endcap reads, such as .csv.")
    if skipped:
        terminal.note(f"Skipped in {given.label}, since Endcap does not read their endings: {listed(skipped)}")
    return oldest_first(readable, lambda file: file.label)


def in_folder(folder: File) -> dict[str, list[File]]:
    """The files named after a table, such as `Daily Sales.csv` or `daily_sales_2025-03.parquet`, oldest first."""
    if not (folder.local and (folder.is_folder or folder.is_zip)):
        raise EndcapError(
            f"{folder.label} is no folder on this machine. For a file, name its table: endcap ingest TABLE FILE."
        )
    named = _named_after_tables(folder)
    by_table = {}
    for table in sorted(named):
        files = []
        for entry in oldest_first(named[table], lambda file: file.name):
            files += of_one_table(entry)  # It may be a folder or a zip itself.
        by_table[table] = files
    return by_table


def _named_after_tables(folder: File) -> dict[str, list[File]]:
    """Two names that differ only in spelling or format, as stores.csv and Stores.xlsx do, are refused as rivals."""
    tables = {bare(name): name for name in INPUTS}
    by_table: dict[str, list[File]] = defaultdict(list)
    by_version: dict[tuple[object, ...], File] = {}
    skipped = []
    for path, file in _inside(folder, "*").items():
        stem = bare(file.name.partition(".")[0])
        without_date_or_counter = stem.rstrip("0123456789")
        table = tables.get(without_date_or_counter)
        if not table:
            skipped.append(file.name)
            continue
        counters = re.findall(r"\.\d+", file.name)  # sales.1.csv and sales.2.csv are no rivals.
        version = (path.parent, stem, *counters)
        rival = by_version.get(version)
        if rival:
            raise EndcapError(f"{rival.label} and {file.label} are both named after {table}. Remove one.")
        by_version[version] = file
        by_table[table].append(file)

    if not by_table:
        raise EndcapError(
            f"No file in {folder.label} is named after a table. If all are for one, name it: "
            f"endcap ingest TABLE {folder.label}. The tables are: {', '.join(INPUTS)}."
        )
    if skipped:
        terminal.note(f"Skipped, since no table has their names: {listed(skipped)}")
    return by_table


def _are_parquet_parts(files: list[File]) -> bool:
    """Parts need no ending, lie in folders such as store_id=007, and have names that tell no order."""
    endings = {file.ending for file in files}
    if endings <= {""}:
        return True
    if not endings <= {"parquet", "pq", ""}:
        return False
    return any(re.search("=|part[-._]", file.label) for file in files)


def _inside(outer: File, pattern: str) -> dict[PurePath, File]:
    """What a folder holds at this pattern, or a zip at any depth, by its path from there. Hidden files are left out."""
    entries = _in_zip(outer) if outer.is_zip else _at_pattern(outer, pattern)
    visible = {}
    for path in sorted(entries, key=lambda path: path.parts):
        if any(part.startswith(_HIDDEN) for part in path.parts):
            continue
        label = str(PurePath(outer.label) / path)
        visible[path] = replace(entries[path], label=label, found=True)
    return visible


def _in_zip(archive: File) -> dict[PurePath, File]:
    with reading(archive, "a zip"), archive.open() as stream:
        members = ZipFile(stream).infolist()
    entries: dict[PurePath, File] = {}
    for member in members:
        if not member.is_dir():
            path = PurePosixPath(member.filename)
            entries[path] = replace(archive, member=member.filename)
    return entries


def _at_pattern(folder: File, pattern: str) -> dict[PurePath, File]:
    root = Path(folder.address)
    entries: dict[PurePath, File] = {}
    for path in root.glob(pattern):
        entries[path.relative_to(root)] = File(str(path), label="")
    return entries
