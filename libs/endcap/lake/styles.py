"""Settling how each column of text spells its numbers or dates. A style is proved by the values, or asked for."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from pyspark.sql import Column, Row
from pyspark.sql import functions as F

from endcap.errors import EndcapError
from endcap.lake import spelling
from endcap.lake.contract import Table
from endcap.lake.raw import DATE_ORDERS, DECIMALS, FILE, PLACE, Hints, Raw

_HINT_OF = {"double": "decimal", "date": "dates", "timestamp_ntz": "dates"}
_STYLES = {"decimal": DECIMALS, "dates": DATE_ORDERS}
_TELLS_NOTHING = {"decimal": spelling.WHOLE_NUMBER, "dates": spelling.ISO_TIME, "text": "^[^\\p{M}\u00a0]*+$"}
"""The values that need no style. Text needs one only if it has a no-break space or a loose accent."""
_WORDS = {
    "point": "a decimal point",
    "comma": "a decimal comma",
    "dmy": "the day first",
    "mdy": "the month first",
    "ymd": "the year first",
}


@dataclass
class Styles:
    files: dict[str, dict[str, list[int]]] = field(default_factory=lambda: defaultdict(lambda: defaultdict(list)))
    """For each column and style, the files that use it. A column of whole numbers or ISO dates has no entry."""
    loose_text: set[str] = field(default_factory=set)
    """The columns with no-break spaces, or with accents that stand apart from their letters."""
    notes: set[str] = field(default_factory=set)


def settled(raw: Raw, table: Table, texts: Mapping[str, Column], hints: Hints) -> Styles:
    """The styles of the columns in `texts`, file by file, from one pass. Without such columns it costs nothing."""
    hint_of = _HINT_OF | ({"string": "text"} if raw.written else {})
    kinds = {name: hint_of[table[name].type] for name in texts if table[name].type in hint_of}
    styles, evidence = Styles(), _evidence(raw, texts, kinds) if kinds else []
    for seen in evidence:
        name, kind = seen["name"], seen["kind"]
        if kind == "text":
            styles.loose_text.add(name)
            continue
        fitting = [given] if (given := getattr(hints, kind)) else _fitting(seen)
        if _in_doubt(fitting, seen):
            fitting = _narrowed(fitting, seen, evidence, raw.decimal)
        if not fitting or _in_doubt(fitting, seen):
            raise _question(raw, texts[name], seen, fitting, hints)
        styles.files[name][fitting[0]].append(seen[FILE])
        if len(fitting) == 1 and fitting != ["point"]:
            styles.notes.add(f"{name} is read with {_WORDS[fitting[0]]}")
    return styles


def _evidence(raw: Raw, texts: Mapping[str, Column], kinds: Mapping[str, str]) -> list[Row]:
    """Per file and column: how many distinct values each style can read, and one that two styles read differently."""
    cells = [
        F.struct(
            F.lit(name).alias("name"),
            F.lit(kind).alias("kind"),
            F.when(~texts[name].rlike(_TELLS_NOTHING[kind]), texts[name]).alias("text"),
        )
        for name, kind in kinds.items()
    ]
    values = raw.frame.select(FILE, F.inline(F.array(*cells))).where(F.col("text").isNotNull()).distinct()
    text, kind = F.col("text"), F.col("kind")
    # 14/03/25 is taken for a day of 2025. Only 25-03-14, which follows ISO 8601, could as well begin with its year.
    dated = {
        order: (kind == "dates") & (F.lit(order != "ymd") | ~text.rlike(r"^\d\d[/.]")) for order in _STYLES["dates"]
    }
    readings = {mark: F.when(kind == "decimal", spelling.number(text, mark)) for mark in _STYLES["decimal"]}
    readings |= {order: F.when(wanted, spelling.clock_time(text, order)) for order, wanted in dated.items()}
    values = values.withColumns({style: reading.cast("string") for style, reading in readings.items()})
    two_ways = F.least(*readings) != F.greatest(*readings)
    readable = F.coalesce(*readings).isNotNull()
    per_column = values.groupBy(FILE, "name", "kind").agg(
        F.count_if(readable).alias("readable"),
        F.min(F.when(two_ways, text)).alias("two_ways"),
        *(F.count(style).alias(style) for style in readings),
        *(F.min(F.when(readable & F.col(style).isNull(), text)).alias(f"not_{style}") for style in readings),
    )
    return sorted(per_column.collect(), key=lambda seen: (seen[FILE], seen["name"]))


def _fitting(seen: Row) -> list[str]:
    """The styles that read every value that any style reads."""
    return [style for style in _STYLES[seen["kind"]] if seen[style] == seen["readable"]]


def _in_doubt(fitting: list[str], seen: Row) -> bool:
    """Several styles may fit and yet agree on every value, as on 4 March 2025."""
    return len(fitting) > 1 and seen["two_ways"] is not None


def _narrowed(fitting: list[str], seen: Row, evidence: list[Row], suggested: str | None) -> list[str]:
    """A column that fits two styles takes the one that the rest of its file proves, such as 1,234 beside 5.25."""
    siblings = [other for other in evidence if (other[FILE], other["kind"]) == (seen[FILE], seen["kind"])]
    shared = [style for style in fitting if all(style in _fitting(other) for other in siblings)]
    if suggested == "point" and "point" in shared and "," not in seen["two_ways"]:
        return ["point"]
    return shared or fitting


def _question(raw: Raw, text: Column, seen: Row, fitting: list[str], hints: Hints) -> EndcapError:
    def shown(value: str) -> str:
        place = raw.frame.where((text == value) & (F.col(FILE) == seen[FILE])).agg(F.min(PLACE)).collect()[0][0]
        return repr(value) + (f" in {raw.unit} {place}" if place else "")

    styles = fitting or _STYLES[seen["kind"]][:2]
    if fitting:
        ways = " or with ".join(_WORDS[style] for style in styles)
        cause = f"{shown(seen['two_ways'])} can be read with {ways}, and no other value settles which"
    else:
        examples = dict.fromkeys(seen[f"not_{style}"] for style in styles)
        cause = f"{' and '.join(map(shown, examples))} are written in different styles"
    options = " or ".join(hints.option(seen["kind"], style) for style in styles)
    return EndcapError(f"{raw.origins[seen[FILE]]}, column {seen['name']}: {cause}. Give {options}.")
