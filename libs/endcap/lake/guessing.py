"""Guessing which of the user's columns are the ones that a table misses.

A column is offered only if its name and its values both fit. A guess is printed in `missing`'s message, never applied.
"""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

from endcap.lake import contract, spelling
from endcap.lake.contract import Table
from endcap.lake.location import quoted
from endcap.lake.raw import DATE_ORDERS, DECIMALS, Hints, bare, positions, words

Sample = list[list[str]]
"""The texts of a file's first rows: [column][row]."""
_Free = Mapping[str, list[str]]
"""The user's columns that nothing has claimed yet, by name, each with its values in the sample."""

_UNKNOWN = "THEIR_COLUMN"
"""Stands in the command where there is no guess."""
_LEAST_FITTING = 0.9
"""The share of a column's values that must fit. A few bad rows do not rule it out."""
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


def look_alike(name: str, theirs: Iterable[str]) -> str | None:
    """The first of their names that is another spelling of this one, as `Store no` is of store_id."""
    stem = bare(name).removesuffix("id")
    other_spellings = stem + "(s|id|no|nr|num|number|code|key|name)?"
    for other in theirs:
        if re.fullmatch(other_spellings, bare(other)) or _is_typo(name, other):
            return other
    return None


def with_guesses(
    table: Table,
    wanted: Sequence[contract.Column],
    spare: Mapping[int, str],
    sample: Sample,
    header: Sequence[str],
    hints: Hints,
) -> Hints:
    """The user's hints, with a guess for each `wanted` column, from the `spare` ones of the header."""
    derive = dict(hints.derive)
    columns = {ours: theirs for ours, theirs in hints.columns.items() if ours not in derive}
    free = {}
    for position, name in spare.items():
        if name not in columns.values():
            free[name] = sample[position]

    required_first = sorted(wanted, key=lambda column: column.optional)
    for column in required_first:
        mapped_to = columns.get(column.name)
        if mapped_to in header:
            continue
        # A name that the user gave and the header lacks is probably mistyped.
        columns.pop(column.name, None)
        theirs = _likeliest(column, mapped_to or column.name, free)
        if theirs:
            columns[column.name] = theirs
            del free[theirs]
            continue
        constant = None if column.optional else _constant(column.name, free)
        if constant:
            derive[column.name] = constant
        elif mapped_to or not column.optional:
            columns[column.name] = _UNKNOWN

    # Tills often keep the date and the time apart.
    clocks = [name for name, values in free.items() if _most(values, spelling.clock)]
    if clocks and "sold_at" in columns:
        day = _in_sql(columns.pop("sold_at"))
        clock = _in_sql(clocks[0])
        derive["sold_at"] = f"concat({day}, ' ', {clock})"

    # And they often give a unit's price in place of the line's value.
    found = positions(header, table, replace(hints, columns=columns))
    has_value = "sales_value" in found or "sales_value" in derive
    if "sales_value" in table.names and not has_value:
        value = _units_times_price(found, header, free)
        if value:
            derive["sales_value"] = value

    # Rows that share a key are probably till lines, which are to become daily sales or a catalogue.
    all_are_guessed = _UNKNOWN not in columns.values()
    are_till_lines = all_are_guessed and not table.repeats and _keys_repeat(table, found, sample)
    return replace(
        hints,
        columns=columns,
        derive=derive,
        add_up=hints.add_up or are_till_lines,
    )


def _keys_repeat(table: Table, found: Mapping[str, list[int]], sample: Sample) -> bool:
    """Whether two rows of the sample agree in all the key's columns that were `found`."""
    key_columns = []
    for name in table.key:
        if name in found:
            position = found[name][0]
            key_columns.append(sample[position])
    keys = list(zip(*key_columns, strict=True))
    return len(set(keys)) < len(keys)


def _units_times_price(found: Mapping[str, list[int]], header: Sequence[str], free: _Free) -> str | None:
    """SQL for a line's value, if the file has its units and a unit price."""
    places = found.get("quantity") or found.get("units")
    if not places:
        return None
    units = header[places[0]]
    for name, values in free.items():
        if bare(name) in ("price", "unitprice") and _fits("double", values):
            return f"{_in_sql(units)} * {_in_sql(name)}"
    return None


def _likeliest(column: contract.Column, called: str, free: _Free) -> str | None:
    """The first free column whose values and name both fit. `called` is the name that was looked for in vain."""
    wanted_type = "date" if column.type == "timestamp_ntz" else column.type
    fitting = [name for name, values in free.items() if _fits(wanted_type, values)]

    own_words = column.name.removesuffix("_id").removesuffix("_on").replace("_", " ")
    signs = set(_SIGNS.get(column.name, own_words).split())
    fillers = _FILLERS.get(wanted_type, "").split()
    allowed = signs.union(fillers)
    for name in fitting:
        its_words = set(words(name))
        has_only_fitting_words = its_words & signs and its_words <= allowed
        if _is_typo(called, name) or bare(name) in signs or has_only_fitting_words:
            return name

    # A file's only date needs no fitting name.
    if wanted_type == "date" and not column.optional and len(fitting) == 1:
        return fitting[0]
    return None


def _fits(wanted_type: str, values: Sequence[str]) -> bool:
    """Whether a column's values could be of this type. Any but dates could be text."""
    if wanted_type == "double":
        return _most(values, _may_be_number)
    are_dates = _most(values, may_be_date)
    if wanted_type == "date":
        return are_dates
    # An id of eight digits can look like a date.
    are_digits = all(text.isdigit() for text in values)
    return any(values) and (are_digits or not are_dates)


def _may_be_number(text: str) -> bool:
    return any(spelling.number(text, mark) for mark in DECIMALS)


def may_be_date(text: str) -> bool:
    """Whether the text is a date or a time in any style."""
    return any(spelling.moment(text, order) for order in DATE_ORDERS)


def _most(values: Sequence[str], read: Callable[[str], object]) -> bool:
    """Whether `read` makes something of nearly all values that are not empty."""
    filled = [text for text in values if text.lower() not in spelling.NOTHING]
    if not filled:
        return False
    readable = [text for text in filled if read(text)]
    return len(readable) >= _LEAST_FITTING * len(filled)


def _constant(name: str, free: _Free) -> str | None:
    """SQL for what an export leaves out because all lines have the same: its one shop, or the one unit of a scan."""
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


def _is_typo(name: str, other: str) -> bool:
    return bool(get_close_matches(bare(name), [bare(other)], cutoff=_TYPO_LIKENESS))


def _in_sql(name: str) -> str:
    """A column's name, in backticks only if it needs them."""
    return name if re.fullmatch(r"[A-Za-z_]\w*", name) else quoted(name)
