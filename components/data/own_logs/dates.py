"""Parses the date, hour and zone of one time, from which the minutes and seconds have been cut."""

import re
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple
from zoneinfo import ZoneInfo

from components.data.own_logs.settings import TableFormat

DATE_ORDERS = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}
_UNAMBIGUOUS_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_PARTS = re.compile(
    r"""(?ix) (?P<date> [^:]*? )
    (?: [T\ _] (?P<hour> \d\d? ) : \s*
        (?: (?P<half> [ap] ) \.? m \b \.? )? \s*
        (?P<zone> \D.*? )??
        (?P<year> \ ? \b (?<![-+]) \d{4} )?   # Last in Mon Mar 31 14:05:00 UTC 2025
    )?"""
)
_PLACEHOLDER = re.compile(
    r"""(?ix) [-+]?inf(inity)? | never | false
    | [-0:/.,\ TZ+]*                                  # 0, or 0000-00-00
    | 1 | -\d+(\.\d*)?(e\+\d+)?                       # Seconds up to 1970
    | (36|72|108|144|180|216|252|288|324|360)00       # The start of 1970, west of Greenwich
    | \d{10,}(\.0*)?                                  # Seconds after 2099
    | [-+]?\d{5,}-\d\d-.*                             # A year of five digits or more
    | ([^:]*\D)? (000[01]|1899|1900|9999) (\D.*)?     # Such a year, even on day 0"""
)
_OFFSET = re.compile(r"(?i)(?:utc|gmt)?([-+])([01]?\d):?([0-5]\d)?(?::\d\d)?(?: ?[\[(a-z].*)?")
# RFC 822's abbreviations, and common others that have one meaning.
_ZONES_BY_OFFSET = {
    -10: "HST", -9: "AKST", -8: "PST AKDT", -7: "MST PDT", -6: "MDT", -5: "EST CDT", -4: "EDT",
    0: "Z UT UTC GMT WET", 1: "CET MEZ WEST", 2: "CEST MESZ EET SAST", 3: "EEST MSK",
    8: "HKT SGT AWST", 9: "JST KST", 10: "AEST", 11: "AEDT", 12: "NZST", 13: "NZDT",
}  # fmt: skip
# What is wrong with a text that cannot be read, by the first pattern that it matches.
_PROBLEMS = {
    r"\d[.,]\d+[eE]\+?\d+": "has lost digits, probably in a spreadsheet. Export the times in full.",
    r"\d{5}([.,]\d+)?": "looks like a spreadsheet's count of days. Format the column as dates.",
    r"\d\d?:[^/]*": "has no date. Name the column that has it with --date-column, or for articles "
    "with --published-date-column.",
    r"(?s).*": "is not a time. Write it as 2025-03-31T14:05:00+02:00, or in seconds since 1970.",
}


class DateAndHour(NamedTuple):
    # The day under each of `DATE_ORDERS` in which it exists.
    days: dict[str, datetime]
    hour: int | None
    zone: tzinfo | None


def parse_hour(text: str, form: TableFormat) -> DateAndHour | None:
    """Reads a text such as `3/31/2025 2: PM EDT`, or returns None for a placeholder.

    A ValueError says what is wrong.
    """
    if _PLACEHOLDER.fullmatch(text):
        return None
    found = _PARTS.fullmatch(text)
    date, hour, half, zone_name, year = found.groups("") if found else [""] * 5
    days = _days(f"{date} {year}", form.date_order)
    if not days or int(hour or 0) > (12 if half else 23):
        raise ValueError(next(why for shape, why in _PROBLEMS.items() if re.fullmatch(shape, text)))
    if any(map(_is_placeholder, days.values())):
        return None
    if half:
        hour = str(int(hour) % 12 + 12 * (half.lower() == "p"))
    zone = _zone(zone_name.strip(), form.timezone, is_rfc_822=bool(re.search("[A-Za-z]", date)))
    if zone_name.strip() and not zone:
        raise ValueError(
            f"has a zone with no clear offset. Name it, as in --{form.table}-timezone Asia/Kolkata."
        )
    return DateAndHour(days, int(hour) if hour else None, zone)


def _is_placeholder(day: datetime) -> bool:
    """Whether a day is the first or last that some system can store, which stands for never."""
    return not 1905 <= day.year < 2100 or abs(day - datetime(1970, 1, 1)).days <= 1


@lru_cache(maxsize=2**16)
def _days(text: str, only_order: str | None) -> dict[str, datetime]:
    """Parse a date under each order of day, month and year that fits, or `only_order`."""
    text = re.sub(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", "", text.strip())
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", text)
    fields, days = " ".join(re.findall(r"\d+|[A-Za-z]{3,}", text)), {}
    for order in [only_order] if only_order else DATE_ORDERS:
        for pattern in (*_UNAMBIGUOUS_DATES, *DATE_ORDERS[order]):
            with suppress(ValueError):
                days[order] = datetime.strptime(fields, pattern)
                break
    return days


@lru_cache(maxsize=2**10)
def _zone(name: str, flag: str | None, is_rfc_822: bool) -> tzinfo | None:
    """The time zone that `name` stands for, or None if that is unclear.

    `flag` is the zone given by `--timezone`, whose own abbreviations take precedence.
    """
    if not name:
        return None
    if found := _OFFSET.fullmatch(name):
        sign, hours, minutes = found.groups("0")
        return timezone(int(f"{sign}1") * timedelta(hours=int(hours), minutes=int(minutes)))
    offsets = {
        abbreviation: timedelta(hours=offset)
        for offset, abbreviations in _ZONES_BY_OFFSET.items()
        for abbreviation in abbreviations.split()
    }
    if is_rfc_822:  # Elsewhere, CST may be China's time.
        offsets["CST"] = timedelta(hours=-6)
    seasons = [datetime(2025, month, 1, tzinfo=ZoneInfo(flag)) for month in (1, 7)] if flag else []
    offsets |= {str(day.tzname()): day.utcoffset() or timedelta() for day in seasons}
    if name.upper() in offsets:
        return timezone(offsets[name.upper()])
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name.strip("[]"))
    # The zone database has no abbreviation to compare with for some zones, such as Brazil's.
    return seasons[0].tzinfo if seasons and not str(seasons[0].tzname()).isalpha() else None
