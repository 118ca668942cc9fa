"""Finding each of a table's columns among the user's, or else one message with all that it takes to name them.

The message offers columns whose names and values both fit. An offer is only ever printed.
"""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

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
    """Each column's one position. Columns that are missing or stand twice are refused, all at once."""
    found = positions(raw.header, table, hints)
    spare = unused(raw.header, (position for places in found.values() for position in places))
    absent = [column for column in table.columns if column.name not in {*found, *hints.derive, *besides}]
    wanted = [column for column in absent if not (column.optional and hints.columns.get(column.name) == "")]
    missing = [column for column in wanted if not column.optional or column.name in hints.columns]

    faults = [
        f"{ours} stands twice, as {listed(raw.header[position] for position in places)}. Rename or remove one."
        for ours, places in found.items()
        if len(places) > 1
    ]
    twins = {}
    for column in wanted:
        # Left empty, a promotion's store would mean all stores.
        if column.key and column not in missing and (twin := _twin(column.name, list(spare.values()))):
            twins[column.name] = twin
            faults.append(
                f"{column.name} is missing, and {twin!r} looks like it. "
                f"Say that it is with {hints.mapping(column.name, twin)}, "
                f"or that it is not with {hints.mapping(column.name, '')}"
            )
    if missing:
        names = [_as_named(column.name, hints) for column in missing]
        faults.insert(0, f"{', '.join(names)} {'is' if len(names) == 1 else 'are'} missing.")
    if not faults:
        return {ours: places[0] for ours, places in found.items()}

    lines = ["\n  ".join([f"{raw.origin} lacks the columns of {table.name}:", *faults])]
    if missing:
        sample = _sample(raw)
        offered = _offered(table, wanted, spare, sample, raw.header, replace(hints, columns={**hints.columns, **twins}))
        lines += [_shown(raw.header, sample), _command(offered)]
    raise EndcapError("\n".join(lines))


def _as_named(ours: str, hints: Hints) -> str:
    return f"{hints.columns[ours]!r} (for {ours})" if hints.columns.get(ours) else ours


def _twin(name: str, names: Sequence[str]) -> str | None:
    other_spellings = bare(name).removesuffix("id") + "(s|id|no|nr|num|number|code|key|name)?"
    spelt = (other for other in names if re.fullmatch(other_spellings, bare(other)) or _is_typo(name, other))
    return next(spelt, None)


def _is_typo(name: str, other: str) -> bool:
    return bool(get_close_matches(bare(name), [bare(other)], cutoff=0.85))


def _sample(raw: Raw) -> list[list[str]]:
    """Of each column, the texts of its first rows."""
    texts = [F.col(cell(position)).cast("string") for position in range(len(raw.header))]
    rows = raw.frame.limit(_SAMPLE_ROWS).select(F.array(*texts)).collect()
    return [[row[0][position] or "" for row in rows] for position in range(len(raw.header))]


def _shown(header: Sequence[str], sample: list[list[str]]) -> str:
    pairs = [(name[:60], next(filter(None, values), "")[:40]) for name, values in zip(header, sample, strict=True)]
    width = max(len(name) for name, _ in pairs[:_MOST_SHOWN])
    lines = [f"{name:{width}}  {value!r}" for name, value in pairs[:_MOST_SHOWN]]
    if len(pairs) > _MOST_SHOWN:
        lines.append(f"and {len(pairs) - _MOST_SHOWN} more")
    return "\n  ".join(["Its columns, with a value of each:", *lines])


def _command(hints: Hints) -> str:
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
    """The user's hints, with a guess for each column that is missing."""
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

    clocks = [name for name, values in free.items() if _most(values, spelling.clock)]
    if clocks and "sold_at" in columns:
        derive["sold_at"] = f"concat({_in_sql(columns.pop('sold_at'))}, ' ', {_in_sql(clocks[0])})"
    found = positions(header, table, replace(hints, columns=columns))
    prices = [name for name, values in free.items() if bare(name) in ("price", "unitprice") and _fits("double", values)]
    amounts = [header[found[name][0]] for name in ("quantity", "units") if name in found]
    if prices and amounts and "sales_value" in table.names and "sales_value" not in {*found, *derive}:
        derive["sales_value"] = f"{_in_sql(amounts[0])} * {_in_sql(prices[0])}"

    keys = list(zip(*(sample[found[name][0]] for name in table.key if name in found), strict=True))
    repeated = len(set(keys)) < len(keys) and not table.repeats and _UNKNOWN not in columns.values()
    return replace(hints, columns=columns, derive=derive, add_up=hints.add_up or repeated)


def _likeliest(column: contract.Column, called: str, free: Mapping[str, list[str]]) -> str | None:
    kind = "date" if column.type == "timestamp_ntz" else column.type
    fitting = [name for name, values in free.items() if _fits(kind, values)]
    signs = set(_SIGNS.get(column.name, column.name.removesuffix("_id").removesuffix("_on")).replace("_", " ").split())
    allowed = signs | set(_FILLERS.get(kind, "").split())

    def is_named_alike(name: str) -> bool:
        its_words = set(words(name))
        return _is_typo(called, name) or bare(name) in signs or bool(its_words & signs and its_words <= allowed)

    only_date = fitting if kind == "date" and not column.optional and len(fitting) == 1 else []
    return next(iter([*filter(is_named_alike, fitting), *only_date]), None)


def _fits(kind: str, values: Sequence[str]) -> bool:
    is_date = _most(values, lambda text: any(spelling.moment(text, order) for order in DATE_ORDERS))
    if kind == "double":
        return _most(values, lambda text: any(spelling.number(text, mark) for mark in DECIMALS))
    if kind == "date":
        return is_date
    # An id of eight digits can look like a date.
    return any(values) and (not is_date or all(text.isdigit() for text in values))


def _most(values: Sequence[str], read: Callable[[str], object]) -> bool:
    filled = [text for text in values if text.lower() not in spelling.NOTHING]
    return bool(filled) and sum(bool(read(text)) for text in filled) >= _LEAST_FITTING * len(filled)


def _constant(name: str, free: Mapping[str, list[str]]) -> str | None:
    """What an export leaves out because it is the same in every line: its one shop, or the one unit of a scan."""
    if name == "store_id":
        return "'main'"
    no_amounts = {"id", "price", *" ".join(signs for ours, signs in _SIGNS.items() if ours.endswith("_id")).split()}
    may_count = (_fits("double", values) and not no_amounts & set(words(theirs)) for theirs, values in free.items())
    return "1" if name in ("quantity", "units") and not any(may_count) else None


def _in_sql(name: str) -> str:
    return name if re.fullmatch(r"[A-Za-z_]\w*", name) else quoted(name)
