"""Endcap answers five retail questions with Spark jobs over Delta tables.

Each command is a verb here too, such as `endcap.ingest`, `endcap.run` and `endcap.report`.
"""

from importlib import import_module
from typing import Any

from endcap.errors import EndcapError

__version__ = "0.1.0"

_VERBS = {
    "budget": "endcap.asking.budget",
    "demo": "endcap.demo.verb",
    "forget": "endcap.keeping.forget",
    "ingest": "endcap.verbs",
    "list_maker": "endcap.asking.lists",
    "maintain": "endcap.keeping.maintain",
    "report": "endcap.report.verb",
    "run": "endcap.verbs",
    "show": "endcap.queries",
    "sites": "endcap.asking.sites",
    "sql": "endcap.queries",
    "tables": "endcap.queries",
    "unpublish": "endcap.keeping.unpublish",
}
"""The module that defines each verb, as a function of the same name."""
__all__ = ["EndcapError", *_VERBS]

# Three verbs share a name with their package. Python binds a package here when it is first imported, so get that over.
for _package in ("demo", "ingest", "report"):
    import_module(f"endcap.{_package}")
    del globals()[_package]


def __getattr__(name: str) -> Any:
    """Load a verb on first use, so that a worker imports only its own job."""
    if name not in _VERBS:
        raise AttributeError(f"module 'endcap' has no attribute {name!r}")
    return getattr(import_module(_VERBS[name]), name)
