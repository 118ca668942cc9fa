"""Settling how each column of text spells its numbers or dates. A style is proved by the values, or asked for.

The engine boils each column down to a few shapes, such as 1.111,11 for 2.754,30, and the driver reads those.
"""

import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from pyspark.sql import Column
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake import spelling
from endcap.lake.raw import DATE_ORDERS, DECIMALS, FILE, PLACE, Hints, Raw

_STYLES = {"decimal": DECIMALS, "dates": DATE_ORDERS}
_WORDS = {
    "point": "a decimal point",
    "comma": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
    "ymd": "the year first",
}
_WHOLE_NUMBER = "^-?[0-9]+$"
_CLEAR_POINT = r"^-?[0-9]+\.([0-9][0-9]?|[0-9]{4,})$"
"""Three digits after a point could be thousands, and any other count cannot."""
_ANY_POINT = r"^-?[0-9]+(\.[0-9]+)?$"
_ISO_TIME = r"^[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]+)?)?)?$"
_THREE_NUMBERS = r"^(?:[A-Za-z]+\.?,? )?([0-9][0-9]?[-/.] ?[0-9][0-9]?[-/.] ?[0-9]{2,4})"
"""A date such as 03/04/25, perhaps after its weekday."""
_TELLS_NOTHING = ""
"""The shape of a value that no engine casts, and that all styles read alike or not at all."""


@dataclass(frozen=True)
class Spelled:
    """A column of text that holds numbers or dates."""

    text: Column
    kind: str
    """The hint that would settle its style: decimal or dates."""

    def needs_no_style(self, raw: Raw, hints: Hints) -> Column:
        """Whether the value is one that `settled` would leave to the engine, if all others in its file are too."""
        if self.kind == "dates":
            plain = _ISO_TIME
        elif hints.decimal == "comma":
            plain = _WHOLE_NUMBER
        else:
            plain = _ANY_POINT if "point" in (hints.decimal, raw.decimal) else f"{_WHOLE_NUMBER}|{_CLEAR_POINT}"
        return self.text.rlike(plain) | is_nothing(self.text)

    @property
    def shape(self) -> Column:
        """What the value tells of the style. It is null for a whole number, an ISO date or an empty cell."""
        text = self.text
        if self.kind == "dates":
            shapes = F.when(text.rlike(_ISO_TIME) | text.isNull(), None).when(is_nothing(text), None)
            return shapes.otherwise(F.regexp_extract(text, _THREE_NUMBERS, 1))
        without_lone_zero = F.regexp_replace(text, "(^|[^0-9.,' ])0([.,])", "$1$2")  # 0,125 cannot be thousands.
        return (
            F.when(text.rlike(_WHOLE_NUMBER) | text.isNull(), None)
            .when(text.rlike(_CLEAR_POINT), "1.1")
            .when(is_nothing(text), None)
            .when(text.rlike("[A-Za-z]{4}|.{40}|^[^0-9]*$"), _TELLS_NOTHING)
            .otherwise(F.translate(without_lone_zero, "023456789", "111111111"))
        )


@dataclass
class Styles:
    """What `settled` has found, and the notes that tell the user."""

    files: dict[str, dict[str, list[int]]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))
    """For each column and style, the files that use it. A column that the engine can cast as it is has no entry."""
    notes: set[str] = field(default_factory=set)


@dataclass(frozen=True)
class _Evidence:
    """What one column of one file shows."""

    file: int
    name: str
    kind: str
    readings: dict[str, dict[str, object]]
    """For each shape that some style can read, what each of those styles makes of it."""

    @property
    def fitting(self) -> list[str]:
        """The styles that read every value that any style reads."""
        return [style for style in _STYLES[self.kind] if all(style in ways for ways in self.readings.values())]

    def in_doubt(self, styles: list[str]) -> str | None:
        """A shape that these styles read differently. Several may fit and yet agree on all, as on 04/04/2025."""
        for shape in sorted(self.readings):
            values = {self.readings[shape].get(style) for style in styles}
            if len(values) > 1:
                return shape
        return None


def is_nothing(text: Column) -> Column:
    """Whether the text says that there is no number, date or truth value."""
    return text.isNull() | F.lower(text).isin(*spelling.NOTHING)


def settled(raw: Raw, columns: Mapping[str, Spelled], hints: Hints) -> Styles:
    """The columns' styles, file by file, from one pass. Without such columns it costs nothing."""
    styles = Styles()
    if not columns:
        return styles
    per_file = raw.frame.groupBy(FILE).agg(*(F.collect_set(column.shape) for column in columns.values()))
    for file, *found in sorted(per_file.collect(), key=lambda row: row[0]):
        shapes = {name: some for name, some in zip(columns, found, strict=True) if some}
        evidence = [_evidence(file, name, columns[name].kind, some) for name, some in shapes.items()]
        for seen in evidence:
            fitting = _fitting(seen, evidence, raw, hints)
            if not fitting or seen.in_doubt(fitting):
                raise _question(raw, columns[seen.name], seen, fitting, hints)
            style = fitting[0]
            are_bare_decimals = all(re.fullmatch(r"-?1*\.1+", shape) for shape in shapes[seen.name])
            engine_can_cast = style == "point" and are_bare_decimals
            if not engine_can_cast:
                styles.files[seen.name][style].append(file)
            if len(fitting) == 1 and style != "point" and seen.readings:
                styles.notes.add(f"{seen.name} is read with {_WORDS[style]}")
    return styles


def _evidence(file: int, name: str, kind: str, shapes: list[str]) -> _Evidence:
    def read(shape: str, style: str) -> object:
        if kind == "decimal":
            return spelling.number(shape, style)
        # 14/03/25 is taken for a day of 2025. Only 25-03-14, which follows ISO 8601, could as well begin with its year.
        return None if style == "ymd" and "-" not in shape else spelling.day(shape, style)

    readings: dict[str, dict[str, object]] = {}
    for shape in shapes:
        for style in _STYLES[kind]:
            if value := read(shape, style):
                readings.setdefault(shape, {})[style] = value
    return _Evidence(file, name, kind, readings)


def _fitting(seen: _Evidence, evidence: list[_Evidence], raw: Raw, hints: Hints) -> list[str]:
    """A column that fits two styles takes the one that the rest of its file proves, such as 1,234 beside 5.25."""
    if given := getattr(hints, seen.kind):
        return [given]
    doubtful = seen.in_doubt(seen.fitting)
    if not doubtful:
        return seen.fitting
    siblings = [other for other in evidence if other.kind == seen.kind]
    shared = [style for style in seen.fitting if all(style in other.fitting for other in siblings)]
    # In a comma-separated file, in JSON and in a table, 1.234 has a decimal point. 1,234 stays in doubt.
    if raw.decimal == "point" and "point" in shared and "," not in doubtful:
        return ["point"]
    return shared or seen.fitting


def _question(raw: Raw, column: Spelled, seen: _Evidence, fitting: list[str], hints: Hints) -> EndcapError:
    """The error for a column that fits several styles or none, with the user's own values as examples."""

    def example(shape: str | None) -> str:
        alike = raw.frame.where((column.shape == shape) & (F.col(FILE) == seen.file))
        place, value = alike.select(PLACE, column.text.alias("text")).orderBy(PLACE, "text").take(1)[0]
        return repr(value) + (f" in {raw.unit} {place}" if place else "")

    styles = fitting or _STYLES[seen.kind][:2]
    if fitting:
        ways = " or with ".join(_WORDS[style] for style in styles)
        cause = f"{example(seen.in_doubt(fitting))} can be read with {ways}, and no other value settles which"
    else:
        unread = (min(shape for shape, ways in seen.readings.items() if style not in ways) for style in styles)
        cause = f"{' and '.join(map(example, dict.fromkeys(unread)))} are written in different styles"
    options = " or ".join(hints.option(seen.kind, style) for style in styles)
    return EndcapError(f"{raw.origins[seen.file]}, column {seen.name}: {cause}. Give {options}.")
