"""Spark expressions that read numbers, times and truth values as people write them. What they cannot read is null."""

from pyspark.sql import Column
from pyspark.sql import functions as F

WHOLE_NUMBER = r"^-?\d+$"
ISO_TIME = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?$"
UTC = r"^(Z|UTC|GMT|[-+][0:]+)$"
"""The ways in which a `zone` says UTC."""

_NOTHING = ("", "-", "--", "\u2013", "\u2014", "na", "n/a", "nan", "nat", "null", "none", "\\n")
_YES = ("true", "t", "yes", "y", "1", "1.0", "on", "x", "ja", "wahr", "oui", "vrai", "si", "sí", "verdadero")
_NO = ("false", "f", "no", "n", "0", "0.0", "off", "nein", "falsch", "non", "faux", "falso")
_CURRENCY = (
    r"(?:[A-Z]{0,2}\p{Sc}|USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|INR|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|kr\.?|zł|Kč)"
)
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH = rf"({'|'.join(_MONTHS)})[a-z]*"
_DAY, _YEAR = r"(\d\d?)(?:st|nd|rd|th)?", r"(\d{4}|\d\d)(?![\d:])"
_THREE_NUMBERS = rf"^(\d\d?)[-/.] ?(\d\d?)[-/.] ?{_YEAR}"
_ORDERS = {
    "dmy": (_THREE_NUMBERS, "$3~$2~$1"),
    "mdy": (_THREE_NUMBERS, "$3~$1~$2"),
    "ymd": (r"^(\d\d)[-/.](\d\d)[-/.](\d\d)(?!\d)", "$1~$2~$3"),
}
_PLAIN_TIME = r"^\d\d?[-/.]\d\d?[-/.]\d{4}( \d\d?:\d\d(:\d\d)?)?$"
_ZONE = r"z|utc|gmt|[+-](?:0\d|1[0-4])(?::?[0-5]\d)?"


def is_nothing(text: Column) -> Column:
    """Whether the text says that there is no number, date or truth value."""
    return text.isNull() | F.lower(text).isin(*_NOTHING)


def truth(text: Column) -> Column:
    return F.when(F.lower(text).isin(*_YES), True).when(F.lower(text).isin(*_NO), False)


def number(text: Column, decimal: str) -> Column:
    """Takes thousands separators, currency and percent signs, and the accountants' negatives."""
    mark, other = (r"\.", ",") if decimal == "point" else (",", r"\.")
    grouped = rf"[1-9]\d{{0,2}}(?:[{other} ']\d{{3}})+|[1-9]\d?(?:{other}\d\d)+{other}\d{{3}}"  # The second is India's.
    signed = _rewritten(
        F.translate(text, "\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '"),
        (rf"^([-+(]?) ?{_CURRENCY} ?| ?(?:{_CURRENCY}|%)(?=[-)]?$)", "$1"),
        (r"^\((.*)\)$|^(.*\d) ?-$", "-$1$2"),
    )
    digits = F.regexp_extract(signed, rf"^[-+]?(?:{grouped}|\d*)(?:{mark}\d*)?(?:[eE][-+]?\d+)?$", 0)
    # Shifting the exponent gives the double nearest to 0.07 for 7%, which dividing by 100 does not always.
    percent = F.when(text.contains("%"), "e-2").otherwise("")
    dressed = F.concat(_rewritten(digits, (f"[{other} ']", ""), (",", ".")), percent)
    plain = F.when(text.rlike(rf"^-?\d+({mark}\d+)?$"), F.replace(text, F.lit(","), F.lit(".")))
    return plain.otherwise(dressed).try_cast("double")  # Most cells are plain, and are spared the rewriting.


def iso_time(text: Column) -> Column:
    return F.when(text.rlike(ISO_TIME), text).try_cast("timestamp_ntz")


def clock_time(text: Column, order: str) -> Column:
    """The date and time as they are written, whatever zone follows.

    Every spelling is rewritten to year~month~day. No date holds a ~, so no later step mistakes one that is done.
    """
    lower = F.lower(text)
    year_first = _rewritten(
        lower,
        (r"[\h]+", " "),
        (r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", ""),
        (r"^(\d{4})[-/.](\d\d?)[-/.](\d\d?)|^(\d{4})(\d\d)(\d\d)", "$1$4~$2$5~$3$6"),
        (rf"^{_DAY}[-./ ]*{_MONTH}[-.,/ ]*{_YEAR}", "$3~$2~$1"),
        (rf"^{_MONTH}[-./ ]+{_DAY}[-,/ ]+{_YEAR}", "$3~$1~$2"),
        _ORDERS[order],
        (r"^(\d\d)~", "20$1~"),
        *((f"~{month}~", f"~{count}~") for count, month in enumerate(_MONTHS, 1)),
        (r"(?<=\d)(?:t|,? )(?=\d\d?:)", " "),
        (r" 12(:[\d:.]+ ?[ap]m)", " 0$1"),  # 12:30 am is 0:30, and pm adds 12 hours below.
    )
    whole = rf"^(\d{{4}}~\d\d?~\d\d?(?: \d\d?:\d\d(?::\d\d(?:\.\d+)?)?(?= ?(?:[ap]m|{_ZONE})?$)|$))"
    time = F.translate(F.regexp_extract(year_first, whole, 1), "~", "-").try_cast("timestamp_ntz")
    afternoon = F.when(lower.rlike(r"[^:\d](0?\d|1[0-2]):[\d:.]+\h?pm$"), 12).otherwise(0)
    pattern, reordered = _ORDERS[order]
    plain = F.when(text.rlike(_PLAIN_TIME), F.regexp_replace(text, pattern, reordered.replace("~", "-")))
    rewritten = time + F.make_dt_interval(F.lit(0), afternoon)
    # Most cells are plain, and are spared the rewriting.
    return F.coalesce(iso_time(text), plain.try_cast("timestamp_ntz"), rewritten)


def zone(text: Column) -> Column:
    """The offset or zone that follows a time, such as +02:00 or Z."""
    return F.nullif(F.upper(F.regexp_extract(text, rf"(?i):\d\d(?:\.\d+)? ?({_ZONE})$", 1)), F.lit(""))


def _rewritten(text: Column, *steps: tuple[str, str]) -> Column:
    for pattern, replacement in steps:
        text = F.regexp_replace(text, pattern, replacement)
    return text
