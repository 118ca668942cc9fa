"""Finding each of a table's columns among the user's, or else one message with all that it takes to name them.

The message offers columns whose names and values both fit. An offer is only ever printed.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches
from itertools import chain

from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake import contract, spelling
from endcap.lake.contract import Table
from endcap.lake.location import quoted
from endcap.lake.raw import DATE_ORDERS, DECIMALS, Hints, Raw, bare, cell, positions, unused, words
from endcap.wording import listed

_SAMPLE_ROWS = 500
_MOST_SHOWN = 40
_LEAST_FITTING = 0.9
"""The share of a column's values that must fit. A few bad rows do not rule it out."""
_UNKNOWN = "THEIR_COLUMN"
_TYPO_LIKENESS = 0.85
"""By difflib's ratio. One letter wrong in seven passes, and one in six does not."""

_UNITS = "units unit qty quantity sold pieces"
_SIGNS = {
    "store_id": "store shop branch outlet site location",
    "product_id": "product item sku article upc ean gtin plu barcode stockcode",
    "basket_id": "basket receipt invoice transaction ticket bill order",
    "shopper_id": "shopper customer household member client user",
    "market": "market geo region dma",
    "date": "date day week month period time",
    "sold_at": "date time timestamp datetime",
    "units": _UNITS,
    "quantity": _UNITS,
    "sales_value": "sales value revenue amount turnover",
    "sales": "sales revenue turnover",
    "on_hand": "onhand hand stock inventory soh",
    "spend": "spend cost",
    "name": "name description title",
    "starts_on": "start starts from begin",
    "ends_on": "end ends to until",
}
"""Words that point to a column. Any other column has the words of its own name."""
_FILLERS = {
    "string": "id no nr num number code key product item store",
    "double": "total net sales units qty quantity on",
    "date": "date day on start sale sales invoice order transaction",
}
"""Words that may stand beside those. A name with any further word, such as units_in_dc, means something else."""


def matched(raw: Raw, table: Table, hints: Hints, besides: Collection[str] = ()) -> dict[str, int]:
    """Each column's one position. Columns that are missing or stand twice are refused, all at once.

    The columns `besides` are not looked for, since a wide file has them in its header.
    """
    found = positions(raw.header, table, hints)
    spare = unused(raw.header, chain.from_iterable(found.values()))
    given = {*found, *hints.derive, *besides}
    absent = [column for column in table.columns if column.name not in given]
    # An optional column is given up by an empty --map, and demanded by any other.
    wanted = [column for column in absent if not (column.optional and hints.columns.get(column.name) == "")]
    missing = [column for column in wanted if not column.optional or column.name in hints.columns]

    faults = []
    if missing:
        names = [_as_named(column.name, hints) for column in missing]
        faults.append(f"{', '.join(names)} {'is' if len(names) == 1 else 'are'} missing.")
    for ours, places in found.items():
        if len(places) > 1:
            theirs = listed(raw.header[position] for position in places)
            faults.append(f"{ours} stands twice, as {theirs}. Rename or remove one.")

    # An optional part of the key is not left empty beside a look-alike: a promotion's store would mean all stores.
    optional_keys = [column.name for column in wanted if column.key and column not in missing]
    twins = {}
    for name in optional_keys:
        if twin := _twin(name, list(spare.values())):
            twins[name] = twin
            faults.append(
                f"{name} is missing, and {twin!r} looks like it. "
                f"Say that it is with {hints.mapping(name, twin)}, "
                f"or that it is not with {hints.mapping(name, '')}"
            )
    if not faults:
        return {ours: places[0] for ours, places in found.items()}

    lines = ["\n  ".join([f"{raw.origin} lacks the columns of {table.name}:", *faults])]
    if missing:
        sample = _sample(raw)
        with_twins = replace(hints, columns={**hints.columns, **twins})
        offered = _offered(table, wanted, spare, sample, raw.header, with_twins)
        lines += [_shown(raw.header, sample), _command(offered)]
    raise EndcapError("\n".join(lines))


def _as_named(ours: str, hints: Hints) -> str:
    return f"{hints.columns[ours]!r} (for {ours})" if hints.columns.get(ours) else ours


def _twin(name: str, names: Sequence[str]) -> str | None:
    """The first of the names that is another spelling of this one, as `Store no` is of store_id."""
    other_spellings = bare(name).removesuffix("id") + "(s|id|no|nr|num|number|code|key|name)?"
    spelt = (other for other in names if re.fullmatch(other_spellings, bare(other)) or _is_typo(name, other))
    return next(spelt, None)


def _is_typo(name: str, other: str) -> bool:
    return bool(get_close_matches(bare(name), [bare(other)], cutoff=_TYPO_LIKENESS))


def _sample(raw: Raw) -> list[list[str]]:
    """Of each column, the texts of its first rows."""
    texts = [F.col(cell(position)).cast("string") for position in range(len(raw.header))]
    rows = raw.frame.limit(_SAMPLE_ROWS).select(F.array(*texts)).collect()
    return [[row[0][position] or "" for row in rows] for position in range(len(raw.header))]


def _shown(header: Sequence[str], sample: list[list[str]]) -> str:
    """The user's columns, each with its first value."""
    pairs = [(name[:60], next(filter(None, values), "")[:40]) for name, values in zip(header, sample, strict=True)]
    width = max(len(name) for name, _ in pairs[:_MOST_SHOWN])
    lines = [f"{name:{width}}  {value!r}" for name, value in pairs[:_MOST_SHOWN]]
    if len(pairs) > _MOST_SHOWN:
        lines.append(f"and {len(pairs) - _MOST_SHOWN} more")
    return "\n  ".join(["Its columns, with a value of each:", *lines])


def _command(hints: Hints) -> str:
    """These hints as a command to paste."""
    options = [hints.mapping(ours, theirs) for ours, theirs in hints.columns.items()]
    options += [hints.deriving(ours, sql) for ours, sql in hints.derive.items()]
    options += [hints.adding_up] if hints.add_up else []
    command = " ".join([hints.command, *options]).strip()
    return f"Correct these guesses, and {'run' if hints.command else 'add them to the command'}:\n  {command}"


def _offered(
    table: Table,
    wanted: Sequence[contract.Column],
    spare: Mapping[int, str],
    sample: list[list[str]],
    header: Sequence[str],
    hints: Hints,
) -> Hints:
    """The user's hints, with a guess for each column that is missing. The required ones choose first."""
    columns = {ours: theirs for ours, theirs in hints.columns.items() if ours not in hints.derive}
    free = {name: sample[position] for position, name in spare.items() if name not in columns.values()}
    derive = dict(hints.derive)
    for column in sorted(wanted, key=lambda column: column.optional):
        mistyped = columns.get(column.name)
        if mistyped in header:
            continue
        columns.pop(column.name, None)
        if theirs := _likeliest(column, mistyped or column.name, free):
            columns[column.name] = theirs
            del free[theirs]
        elif not column.optional and (constant := _constant(column.name, free)):
            derive[column.name] = constant
        elif mistyped or not column.optional:
            columns[column.name] = _UNKNOWN

    # Tills often keep the date and the time apart.
    clocks = [name for name, values in free.items() if _most(values, spelling.clock)]
    if clocks and "sold_at" in columns:
        day = _in_sql(columns.pop("sold_at"))
        derive["sold_at"] = f"concat({day}, ' ', {_in_sql(clocks[0])})"

    found = positions(header, table, replace(hints, columns=columns))
    lacks_value = "sales_value" in table.names and "sales_value" not in {*found, *derive}
    if lacks_value and (product := _units_times_price(found, header, free)):
        derive["sales_value"] = product

    # Rows that share a key are probably till lines, which are to become daily sales or a catalogue.
    key_samples = [sample[found[name][0]] for name in table.key if name in found]
    keys = list(zip(*key_samples, strict=True))
    all_are_guessed = _UNKNOWN not in columns.values()
    repeated = len(set(keys)) < len(keys) and not table.repeats and all_are_guessed
    return replace(hints, columns=columns, derive=derive, add_up=hints.add_up or repeated)


def _units_times_price(
    found: Mapping[str, list[int]], header: Sequence[str], free: Mapping[str, list[str]]
) -> str | None:
    """SQL for a line's value, if the file has its units and a unit price."""
    named_price = [name for name in free if bare(name) in ("price", "unitprice")]
    prices = [name for name in named_price if _fits("double", free[name])]
    amounts = [header[found[name][0]] for name in ("quantity", "units") if name in found]
    if not (prices and amounts):
        return None
    return f"{_in_sql(amounts[0])} * {_in_sql(prices[0])}"


def _likeliest(column: contract.Column, called: str, free: Mapping[str, list[str]]) -> str | None:
    """The first free column whose values and name both fit. A file's only date needs no fitting name."""
    kind = "date" if column.type == "timestamp_ntz" else column.type
    fitting = [name for name, values in free.items() if _fits(kind, values)]
    own_words = column.name.removesuffix("_id").removesuffix("_on").replace("_", " ")
    signs = set(_SIGNS.get(column.name, own_words).split())
    allowed = signs.union(_FILLERS.get(kind, "").split())

    for name in fitting:
        its_words = set(words(name))
        has_only_fitting_words = its_words & signs and its_words <= allowed
        if _is_typo(called, name) or bare(name) in signs or has_only_fitting_words:
            return name
    if kind == "date" and not column.optional and len(fitting) == 1:
        return fitting[0]
    return None


def _fits(kind: str, values: Sequence[str]) -> bool:
    """Whether a column's values could be of this type. Any but dates could be text."""
    is_date = _most(values, lambda text: any(spelling.moment(text, order) for order in DATE_ORDERS))
    if kind == "double":
        return _most(values, lambda text: any(spelling.number(text, mark) for mark in DECIMALS))
    if kind == "date":
        return is_date
    # An id of eight digits can look like a date.
    return any(values) and (not is_date or all(text.isdigit() for text in values))


def _most(values: Sequence[str], read: Callable[[str], object]) -> bool:
    """Whether `read` makes something of nearly all values that are not empty."""
    filled = [text for text in values if text.lower() not in spelling.NOTHING]
    return bool(filled) and sum(bool(read(text)) for text in filled) >= _LEAST_FITTING * len(filled)


def _constant(name: str, free: Mapping[str, list[str]]) -> str | None:
    """What an export leaves out because it is the same in every line: its one shop, or the one unit of a scan."""
    if name == "store_id":
        return "'main'"
    if name not in ("quantity", "units"):
        return None

    # Any column of numbers that is no id and no price may be the units after all.
    no_amounts = {"id", "price"}
    for ours, signs in _SIGNS.items():
        if ours.endswith("_id"):
            no_amounts.update(signs.split())
    for theirs, values in free.items():
        if _fits("double", values) and no_amounts.isdisjoint(words(theirs)):
            return None
    return "1"


def _in_sql(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_]\w*", name) else quoted(name)
