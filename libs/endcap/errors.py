"""The ways in which Endcap says no."""

from collections.abc import Collection
from difflib import get_close_matches
from textwrap import shorten

_LONGEST_CHOICE = 1500
"""Characters: room for every table or setting, but not for a whole catalogue."""


class EndcapError(Exception):
    """Something that the user can put right. The message names the cause and the cure."""


class CannotFit(EndcapError):
    """One group has no answer. It gets a row in `problems`, and the other groups go on."""


class MissingInput(EndcapError):
    """A job cannot run for lack of a table, or of daily sales. `run all` passes it over."""


class NoEngine(EndcapError):
    """The engine that a call needs cannot be had, so no job can run."""


def unknown(kind: str, name: str, known: Collection[str]) -> EndcapError:
    """The error for a name that does not exist, with the nearest that does. `kind` is a noun such as "table"."""
    nearest = get_close_matches(name, known, n=1)
    if nearest:
        hint = f"Did you mean {nearest[0]}?"
    else:
        choices = shorten(", ".join(known), _LONGEST_CHOICE, placeholder=" and more")
        hint = f"Choose from: {choices}."
    return EndcapError(f"There is no {kind} {name!r}. {hint}")
