"""Settling how each column of text spells its numbers or dates. A style is proved by the values, or asked for.

1. The engine boils each column of each file down to a few shapes, such as 1.111,11 for 2.754,30.
2. The driver reads every shape in every style. A style fits if it reads all that any style reads.
3. If the fitting styles disagree on a shape, the file's other columns decide. If they cannot, the user is asked.
"""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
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
_NO_NUMBER = "[A-Za-z]{4}|.{40}|^[^0-9]*$"
"""A word, a long text or no digit at all. Each such value would otherwise be a shape of its own."""
_BARE_DECIMAL_SHAPE = r"-?1*\.1+"


@dataclass(frozen=True)
class Spelled:
    """A column of text that holds numbers or dates."""

    text: Column
    hint: str
    """The hint that would settle its style: decimal or dates."""

    def needs_no_style(self, raw: Raw, hints: Hints) -> Column:
        """Whether the value is one that `settled` would leave to the engine, if all others in its file are too."""
        if self.hint == "dates":
            plain = _ISO_TIME
        elif hints.decimal == "comma":
            plain = _WHOLE_NUMBER
        elif "point" in (hints.decimal, raw.decimal):
            plain = _ANY_POINT
        else:
            plain = f"{_WHOLE_NUMBER}|{_CLEAR_POINT}"
        return self.text.rlike(plain) | is_nothing(self.text)

    @property
    def shape(self) -> Column:
        """What the value tells of the style. It is null for a whole number, an ISO date or an empty cell."""
        if self.hint == "dates":
            return _date_shape(self.text)
        return _number_shape(self.text)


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
    hint: str
    """decimal or dates."""
    shapes: list[str]
    """All that its values have, readable or not."""
    readings: dict[str, dict[str, object]]
    """For each shape that some style can read, what each of those styles makes of it: [shape][style]."""

    @property
    def fitting(self) -> list[str]:
        """The styles that read every value that any style reads."""
        return [style for style in _STYLES[self.hint] if not self.unread_by(style)]

    def unread_by(self, style: str) -> list[str]:
        """The shapes that only other styles can read."""
        return [shape for shape, by_style in self.readings.items() if style not in by_style]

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
    """The columns' styles, file by file, from one pass. Raises where the values leave a style in doubt."""
    styles = Styles()
    if not columns:
        return styles
    for of_file in _evidence_by_file(raw, columns):
        for seen in of_file:
            fitting = _fitting(seen, of_file, raw, hints)
            if not fitting or seen.in_doubt(fitting):
                raise _question(raw, columns[seen.name], seen, fitting, hints)
            style = fitting[0]  # If several fit, they agree on every value.

            are_bare_decimals = all(re.fullmatch(_BARE_DECIMAL_SHAPE, shape) for shape in seen.shapes)
            engine_can_cast = style == "point" and are_bare_decimals
            if not engine_can_cast:
                styles.files[seen.name][style].append(seen.file)
            if len(fitting) == 1 and style != "point" and seen.readings:
                styles.notes.add(f"{seen.name} is read with {_WORDS[style]}")
    return styles


def _date_shape(text: Column) -> Column:
    """A date's three numbers as they are, since their sizes tell the order. Any other date tells nothing."""
    is_plain = text.rlike(_ISO_TIME) | text.isNull()
    three_numbers = F.regexp_extract(text, _THREE_NUMBERS, 1)
    return F.when(is_plain, None).when(is_nothing(text), None).otherwise(three_numbers)


def _number_shape(text: Column) -> Column:
    """A number with 1 for each digit. The commonest cases come first, so that most rows are spared the later tests."""
    without_lone_zero = F.regexp_replace(text, "(^|[^0-9.,' ])0([.,])", "$1$2")  # 0,125 cannot be thousands.
    in_ones = F.translate(without_lone_zero, "023456789", "111111111")
    return (
        F.when(text.rlike(_WHOLE_NUMBER) | text.isNull(), None)
        .when(text.rlike(_CLEAR_POINT), "1.1")
        .when(is_nothing(text), None)
        .when(text.rlike(_NO_NUMBER), _TELLS_NOTHING)
        .otherwise(in_ones)
    )


def _evidence_by_file(raw: Raw, columns: Mapping[str, Spelled]) -> Iterator[list[_Evidence]]:
    """For each file in turn, that of the columns in which any value has a shape."""
    distinct_shapes = [F.collect_set(column.shape) for column in columns.values()]
    rows = raw.frame.groupBy(FILE).agg(*distinct_shapes).collect()
    for file, *shapes_by_column in sorted(rows, key=lambda row: row[0]):
        evidence = []
        for name, shapes in zip(columns, shapes_by_column, strict=True):
            if shapes:
                hint = columns[name].hint
                evidence.append(_Evidence(file, name, hint, shapes, _readings(shapes, hint)))
        yield evidence


def _readings(shapes: list[str], hint: str) -> dict[str, dict[str, object]]:
    """What each style makes of each shape, where it can read it."""
    readings: dict[str, dict[str, object]] = defaultdict(dict)
    for shape in shapes:
        for style in _STYLES[hint]:
            if value := _read(shape, style):
                readings[shape][style] = value
    return dict(readings)


def _read(shape: str, style: str) -> object:
    if style in DECIMALS:
        return spelling.number(shape, style)
    # 14/03/25 is taken for a day of 2025. Only 25-03-14, which follows ISO 8601, could as well begin with its year.
    if style == "ymd" and "-" not in shape:
        return None
    return spelling.day(shape, style)


def _fitting(seen: _Evidence, of_file: list[_Evidence], raw: Raw, hints: Hints) -> list[str]:
    """The styles that are left for a column: the user's, or else those that fit its values.

    A column that fits two takes the one that the rest of its file proves, such as 1,234 beside 5.25.
    """
    given = getattr(hints, seen.hint)
    if given:
        return [given]
    doubtful = seen.in_doubt(seen.fitting)
    if not doubtful:
        return seen.fitting

    shared = seen.fitting
    for other in of_file:
        if other.hint == seen.hint:
            shared = [style for style in other.fitting if style in shared]
    # In a comma-separated file, in JSON and in a table, 1.234 has a decimal point. 1,234 stays in doubt.
    if raw.decimal == "point" and "point" in shared and "," not in doubtful:
        return ["point"]
    return shared or seen.fitting


def _question(raw: Raw, column: Spelled, seen: _Evidence, fitting: list[str], hints: Hints) -> EndcapError:
    """The error for a column that fits several styles or none, with the user's own values as examples."""
    if fitting:
        styles = fitting
        example = _example(raw, column, seen.file, seen.in_doubt(styles))
        ways = " or with ".join(_WORDS[style] for style in styles)
        cause = f"{example} can be read with {ways}, and no other value settles which"
    else:
        # For each of the two usual styles, a value that speaks against it.
        styles = list(_STYLES[seen.hint][:2])
        shapes = dict.fromkeys(min(seen.unread_by(style)) for style in styles)
        examples = [_example(raw, column, seen.file, shape) for shape in shapes]
        cause = f"{' and '.join(examples)} are written in different styles"
    options = " or ".join(hints.option(seen.hint, style) for style in styles)
    return EndcapError(f"{raw.origins[seen.file]}, column {seen.name}: {cause}. Give {options}.")


def _example(raw: Raw, column: Spelled, file: int, shape: str | None) -> str:
    """The file's first value of this shape, and where it stands."""
    has_shape = column.shape == shape
    in_file = F.col(FILE) == file
    values = raw.frame.where(has_shape & in_file).select(PLACE, column.text.alias("text"))
    place, value = values.orderBy(PLACE, "text").take(1)[0]
    if place:
        return f"{value!r} in {raw.unit} {place}"
    return repr(value)
