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
_LONGEST_QUOTE = 300
"""Characters of the engine's words that follow one of those messages."""
_LONGEST_CAUSE = 600
"""The same, where they are all that the user gets."""


def explain(error: BaseException) -> str:
    """One message without a stack trace, and without credentials."""
    if isinstance(error, EndcapError):
        return redacted(str(error))
    text = str(error).split("JVM stacktrace:")[0].strip()
    if missing := re.search(r"attribute ObjectName\((.*)\) is missing from the schema", text):  # Sail's words.
        name = ".".join(re.findall(r'Identifier\("(.*?)"\)', missing[1]))
        return f"The column `{name}` cannot be resolved. `endcap tables TABLE` lists a table's columns."

    lines = _without_java_frames(text)
    for pattern, message in _KNOWN.items():
        # Java names the deepest cause last.
        for line in reversed(lines):
            if re.search(pattern, line):
                return redacted(f"{message} ({line[-_LONGEST_QUOTE:]}).")

    if "Traceback" in text:  # A worker's traceback ends with its cause.
        cause = lines[-1]
    elif lines[0].startswith("An error occurred") and len(lines) > 1:  # py4j's first line says no more than that.
        cause = lines[1]
    else:
        cause = lines[0]
    cause = cause.lstrip(": ")[:_LONGEST_CAUSE]
    return redacted(f"{type(error).__name__}: {cause} (--verbose shows more)")


def _without_java_frames(text: str) -> list[str]:
    """The lines that say something, or else one empty line."""
    lines = []
    for line in text.splitlines():
        is_frame = re.match(r"\s+at ", line)
        if line.strip() and not is_frame:
            lines.append(line.strip())
    return lines or [""]


def is_join_too_large(error: BaseException | None) -> bool:
    """Whether the embedded engine gave up on a join that holds one of its sides in memory."""
    while error:
        if re.search("Failed to allocate additional .* for HashJoin", str(error)):
            return True
        error = error.__cause__
    return False
