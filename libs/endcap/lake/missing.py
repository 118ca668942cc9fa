"""Finding each of a table's columns among the user's, or else one message with all that it takes to name them.

The message lists what is missing, shows the user's columns, and ends in a command with the guesses of `guessing`.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import chain

from endcap.errors import EndcapError
from endcap.lake import contract
from endcap.lake.contract import Table
from endcap.lake.guessing import Sample, look_alike, with_guesses
from endcap.lake.raw import Hints, Raw, positions, unused
from endcap.wording import listed

_SAMPLE_ROWS = 500
"""The guesses rest on so many rows."""
_MOST_SHOWN = 40
"""Of the user's columns."""
_LONGEST_NAME = 60
_LONGEST_VALUE = 40


def located(raw: Raw, table: Table, hints: Hints, besides: Collection[str] = ()) -> dict[str, int]:
    """Each column's one position in the header. Columns that are missing or stand twice are refused, all at once.

    The columns `besides` are not looked for, since a wide file has them in its header.
    """
    found = positions(raw.header, table, hints)
    spare = unused(raw.header, chain.from_iterable(found.values()))

    wanted = []  # The columns that are worth a guess.
    missing = []  # Those of them without which the rows cannot be read.
    for column in table.columns:
        if column.name in found or column.name in hints.derive or column.name in besides:
            continue
        # An optional column is given up by an empty --map, and demanded by any other.
        theirs = hints.columns.get(column.name)
        if column.optional and theirs == "":
            continue
        wanted.append(column)
        if theirs or not column.optional:
            missing.append(column)

    # An optional part of the key is not left empty beside a look-alike: a promotion's store would mean all stores.
    look_alikes = {}
    for column in wanted:
        if column.key and column not in missing:
            theirs = look_alike(column.name, spare.values())
            if theirs:
                look_alikes[column.name] = theirs

    faults = _faults(raw.header, found, missing, look_alikes, hints)
    if not faults:
        return {ours: places[0] for ours, places in found.items()}

    heading = f"{raw.origin} lacks the columns of {table.name}:"
    paragraphs = ["\n  ".join([heading, *faults])]
    if missing:
        sample = _sample(raw)
        with_look_alikes = replace(hints, columns={**hints.columns, **look_alikes})
        guessed = with_guesses(table, wanted, spare, sample, raw.header, with_look_alikes)
        paragraphs.append(_shown(raw.header, sample))
        paragraphs.append(_command(guessed))
    raise EndcapError("\n".join(paragraphs))


def _faults(
    header: Sequence[str],
    found: Mapping[str, list[int]],
    missing: Sequence[contract.Column],
    look_alikes: Mapping[str, str],
    hints: Hints,
) -> list[str]:
    """A line for the columns that are missing, one for each that stands twice, and one for each look-alike."""
    faults = []
    if missing:
        names = [_as_named(column.name, hints) for column in missing]
        verb = "is" if len(names) == 1 else "are"
        faults.append(f"{', '.join(names)} {verb} missing.")
    for ours, places in found.items():
        if len(places) > 1:
            theirs = listed(header[position] for position in places)
            faults.append(f"{ours} stands twice, as {theirs}. Rename or remove one.")
    for ours, theirs in look_alikes.items():
        faults.append(
            f"{ours} is missing, and {theirs!r} looks like it. "
            f"Say that it is with {hints.mapping(ours, theirs)}, "
            f"or that it is not with {hints.mapping(ours, '')}"
        )
    return faults


def _as_named(ours: str, hints: Hints) -> str:
    """A column under the name that was looked for."""
    theirs = hints.columns.get(ours)
    return f"{theirs!r} (for {ours})" if theirs else ours


def _sample(raw: Raw) -> Sample:
    """The first rows, with an empty text for a null."""
    first_rows = raw.frame.limit(_SAMPLE_ROWS).select(raw.cell_texts)
    sample: Sample = [[] for _ in raw.header]
    for (texts,) in first_rows.collect():
        for position, text in enumerate(texts):
            sample[position].append(text or "")
    return sample


def _shown(header: Sequence[str], sample: Sample) -> str:
    """The user's columns, each with its first value."""
    names = [name[:_LONGEST_NAME] for name in header[:_MOST_SHOWN]]
    width = max(map(len, names))
    lines = ["Its columns, with a value of each:"]
    for position, name in enumerate(names):
        filled = filter(None, sample[position])
        value = next(filled, "")[:_LONGEST_VALUE]
        lines.append(f"{name:{width}}  {value!r}")
    if len(header) > _MOST_SHOWN:
        lines.append(f"and {len(header) - _MOST_SHOWN} more")
    return "\n  ".join(lines)


def _command(hints: Hints) -> str:
    """These hints as a command to paste."""
    parts = [hints.command]
    for ours, theirs in hints.columns.items():
        parts.append(hints.mapping(ours, theirs))
    for ours, sql in hints.derive.items():
        parts.append(hints.deriving(ours, sql))
    if hints.add_up:
        parts.append(hints.adding_up)
    command = " ".join(parts).strip()
    action = "run" if hints.command else "add them to the command"
    return f"Correct these guesses, and {action}:\n  {command}"
