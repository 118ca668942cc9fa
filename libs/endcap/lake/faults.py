"""Faults of Spark, Delta and the disk, in a sentence each."""

import re

from endcap.errors import EndcapError
from endcap.terminal import redacted

_KNOWN = {
    "No space left on device|Disk quota exceeded": "The disk is full. Free some space, and run again",
    "Permission denied|Read-only file system|AccessDenied|Mkdirs failed|Operation not permitted": (
        "Writing or reading was refused. Check the permissions, or name another --warehouse"
    ),
    "FAILED_READ_FILE.NO_HINT": "A file is damaged, or it is CSV and has a quote that does not close its cell",
    "OutOfMemoryError|Failed to allocate additional|Resources exhausted": (
        "The engine ran out of memory. Raise spark.memory, or the cluster's"
    ),
    "Cannot find catalog plugin|DeltaCatalog|DELTA_CONFIGURE_SPARK_SESSION|DATA_SOURCE_NOT_FOUND": (
        "This Spark session has no Delta. Add Delta's package and its two settings, as docs/clusters.md shows"
    ),
    "No field named .*#|does not support logical expression AggregateFunction": (
        "The embedded engine cannot plan this query. Order by a sum's name in the SELECT, or set spark.engine to jvm"
    ),
    "REQUIRES_SINGLE_PART_NAMESPACE|CATALOG_NOT_FOUND": (
        "Spark knows no such catalog. For a folder with a dot in its name, start with ./"
    ),
}
"""Patterns in an engine's own words, and what to tell the user."""


def explain(error: BaseException) -> str:
    """One message without a stack trace, and without credentials."""
    if isinstance(error, EndcapError):
        return redacted(str(error))
    text = str(error).split("JVM stacktrace:")[0].strip()
    if missing := re.search(r"attribute ObjectName\((.*)\) is missing from the schema", text):  # Sail's words.
        name = ".".join(re.findall(r'Identifier\("(.*?)"\)', missing[1]))
        return f"The column `{name}` cannot be resolved. `endcap tables TABLE` lists a table's columns."

    without_java_frames = [line for line in text.splitlines() if not re.match(r"\s+at ", line)]
    lines = [line.strip() for line in without_java_frames if line.strip()] or [""]
    for signs, message in _KNOWN.items():
        if found := [line for line in lines if re.search(signs, line)]:
            return redacted(f"{message} ({found[-1][-300:]}).")
    # A worker's traceback ends with its cause; py4j's first line says only that something failed.
    if "Traceback" in text:
        cause = lines[-1]
    elif lines[0].startswith("An error occurred") and len(lines) > 1:
        cause = lines[1]
    else:
        cause = lines[0]
    return redacted(f"{type(error).__name__}: {cause.lstrip(': ')[:600]} (--verbose shows more)")


def is_join_too_large(error: BaseException | None) -> bool:
    """Whether the embedded engine gave up on a join that holds one of its sides in memory."""
    while error:
        if re.search("Failed to allocate additional .* for HashJoin", str(error)):
            return True
        error = error.__cause__
    return False
