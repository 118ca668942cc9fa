"""Numbers and times as people write them, respelled in the one way that every engine casts.

    number("(1.234,5 €)", "comma")      "-1234.5e0"
    moment("4/3/25 9:05 pm", "dmy")     "2025-03-04T21:05:00"

Each function gives None for a text that it cannot read in the style given. `styles` finds out which style a file has.
"""

import re
from datetime import MAXYEAR, MINYEAR, UTC, date, datetime, time, timedelta, timezone, tzinfo
from functools import lru_cache
from zoneinfo import ZoneInfo

NOTHING = ("", "-", "--", "\u2013", "\u2014", "na", "n/a", "nan", "nat", "null", "none", "\\n")
"""In lower case, the ways to say that there is no number, date or truth value."""

_REMEMBERED = 2**17
"""Room for every second of a day."""

_PLAIN_SIGNS = str.maketrans("\u2212\u2013\u00a0\u202f\u2009\u2019", "--   '")
"""A typesetter's minus signs, spaces and apostrophe, as a keyboard has them."""
_CURRENCY = (
    r"(?:[A-Z]{0,2}[$¢£¤¥֏؋৳฿៛﷼＄￡￥\u20a0-\u20c0]"  # noqa: RUF001
    r"|USD|EUR|GBP|CHF|CAD|AUD|NZD|JPY|CNY|INR|SEK|NOK|DKK|PLN|CZK|HUF|BRL|MXN|ZAR|kr\.?|zł|Kč)"
)
_UNIT = re.compile(rf"^([-+(]?) ?{_CURRENCY} ?| ?(?:{_CURRENCY}|%)(?=[-)]?$)")
"""A currency before the number, which may follow its sign, or a currency or percent sign after it."""
_ACCOUNTANTS_MINUS = re.compile(r"^\((.*)\)$|^(.*\d) ?-$")
"""As in (4.50) and 4.5-."""


def _number_pattern(mark: str, separator: str) -> re.Pattern[str]:
    """For one decimal mark and one thousands separator. Lakhs are India's grouping, as in 12,34,567."""
    thousands = rf"[1-9]\d{{0,2}}(?:[{separator} ']\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:[{separator}]\d\d)+[{separator}]\d{{3}}"
    whole = rf"(?P<whole>{thousands}|{lakhs}|\d*)"
    fraction = rf"(?:[{mark}](?P<part>\d*))?"
    exponent = r"(?:[eE](?P<power>[-+]?\d{1,3}))?"
    return re.compile(rf"(?P<sign>[-+]?){whole}{fraction}{exponent}", re.ASCII)


_NUMBERS = {"point": _number_pattern(".", ","), "comma": _number_pattern(",", ".")}

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_MONTH_NAME = rf"(?P<month>{'|'.join(_MONTHS)})[a-z]*"
_DAY = r"(?P<day>\d\d?)(?:st|nd|rd|th)?"
_MONTH = r"(?P<month>\d\d?)"
_YEAR = r"(?P<year>\d{4}|\d\d)"
_IN_ANY_ORDER = (
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
    rf"{_DAY}[-./ ]*{_MONTH_NAME}[-.,/ ]*{_YEAR}",
    rf"{_MONTH_NAME}[-./ ]+{_DAY}[-,/ ]+{_YEAR}",
)
"""Dates that say which part is which, whatever the file's style."""
_IN_ORDER = {
    "dmy": rf"{_DAY}[-/.] ?{_MONTH}[-/.] ?{_YEAR}",
    "mdy": rf"{_MONTH}[-/.] ?{_DAY}[-/.] ?{_YEAR}",
    "ymd": r"(?P<year>\d\d)[-/.](?P<month>\d\d)[-/.](?P<day>\d\d)",
}
"""Dates of three short numbers, which only the file's style can read."""
_CENTURY = 2000
"""That of a year with two digits."""
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_BEFORE_CLOCK = re.compile(r"(?<=\d)(?:[tT]|,?\s+)(?=\d\d?:)")
"""What parts a date from its time: ISO's T, or spaces."""
_CLOCK = re.compile(
    r"(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:\.(?P<part>\d+))?)?\s?"
    r"(?:(?P<half>[ap]m)|(?P<utc>z|utc|gmt)|(?P<sign>[-+])(?P<hours>0\d|1[0-4])(?::?(?P<minutes>[0-5]\d))?)?"
)
"""A time of day, and then am or pm, a name of UTC, or an offset from it."""
_MICROSECOND_DIGITS = 6


@lru_cache(_REMEMBERED)
def number(text: str, decimal: str) -> str | None:
    """Takes thousands separators, currency and percent signs, and the accountants' negatives."""
    plain = text.translate(_PLAIN_SIGNS)
    plain = _UNIT.sub(r"\1", plain)
    plain = _ACCOUNTANTS_MINUS.sub(r"-\1\2", plain)
    parts = _NUMBERS[decimal].fullmatch(plain)
    if not parts or not (parts["whole"] or parts["part"]):
        return None

    whole = re.sub(r"\D", "", parts["whole"]) or "0"
    fraction = parts["part"] or "0"
    power = int(parts["power"] or 0)
    # Shifting the exponent gives the double nearest to 0.07 for 7%, which dividing by 100 does not always.
    if "%" in text:
        power -= 2
    return f"{parts['sign']}{whole}.{fraction}e{power}"


def moment(text: str, order: str, time_zone: str | None = None) -> str | None:
    """A date with or without a time, in ISO 8601.

    A time that states its zone is moved to `time_zone`. Without one it stays as written, and ends in Z if it is in UTC.
    """
    day_text, *clock_text = _BEFORE_CLOCK.split(text, maxsplit=1)
    its_day = day(day_text, order)
    its_clock = clock(clock_text[0]) if clock_text else time()
    if its_day is None or its_clock is None:
        return None
    written = datetime.combine(its_day, its_clock)
    can_move = MINYEAR < written.year < MAXYEAR  # In the first or last year, it could leave the calendar.
    if written.tzinfo and time_zone and can_move:
        local = written.astimezone(ZoneInfo(time_zone))
        return local.replace(tzinfo=None).isoformat()
    mark = "Z" if written.tzinfo == UTC else ""
    return written.replace(tzinfo=None).isoformat() + mark


@lru_cache(_REMEMBERED)
def day(text: str, order: str) -> date | None:
    """A date without a time. The `order` only matters for three short numbers, as in 03/04/25."""
    lower = " ".join(text.lower().split())
    for form in (*_IN_ANY_ORDER, _IN_ORDER[order]):
        if parts := re.fullmatch(_WEEKDAY + form, lower):
            return _date(parts)
    return None


def _date(parts: re.Match[str]) -> date | None:
    """None for a day that the calendar does not have, such as 30 February."""
    year = int(parts["year"])
    if len(parts["year"]) == 2:
        year += _CENTURY
    month = parts["month"]
    month_number = _MONTHS.index(month) + 1 if month in _MONTHS else int(month)
    try:
        return date(year, month_number, int(parts["day"]))
    except ValueError:
        return None


@lru_cache(_REMEMBERED)
def clock(text: str) -> time | None:
    """A time of day, with its zone if it states one."""
    parts = _CLOCK.fullmatch(text.lower())
    if not parts:
        return None
    hour = int(parts["hour"])
    if parts["half"] and hour <= 12:
        hour %= 12  # 12:30 am is half an hour after midnight.
        if parts["half"] == "pm":
            hour += 12
    fraction = parts["part"] or ""
    microseconds = fraction[:_MICROSECOND_DIGITS].ljust(_MICROSECOND_DIGITS, "0")
    try:
        return time(
            hour=hour,
            minute=int(parts["minute"]),
            second=int(parts["second"] or 0),
            microsecond=int(microseconds),
            tzinfo=_zone(parts),
        )
    except ValueError:
        return None


def _zone(parts: re.Match[str]) -> tzinfo | None:
    if not parts["sign"]:
        return UTC if parts["utc"] else None
    offset = timedelta(hours=int(parts["hours"]), minutes=int(parts["minutes"] or 0))
    return timezone(-offset if parts["sign"] == "-" else offset)
