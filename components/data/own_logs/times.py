"""Times as people export them, read without guessing.

Minutes and seconds are cut out of each time in bulk. What remains names an hour, and logs have few
enough of those to read them one by one.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import datetime, timedelta, timezone, tzinfo
from functools import lru_cache
from typing import NamedTuple, NoReturn
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from components.data.own_logs.settings import DAY_COLUMNS, TableFormat
from components.data.own_logs.tables import Table
from components.data.own_logs.text import is_null
from models.errors import InputError

SECOND = 10**6
HOUR = 3600 * SECOND
DAY = 24 * HOUR
# Stand in for an empty cell, and for a placeholder such as 1970-01-01 or 9999-12-31.
EMPTY, NEVER = -(2**63), 1 - 2**63

_EPOCH = "seconds since 1970"
_NUMBER = r"^(?:\d{9,19}(?:[.,]\d*)?|\d\.\d{7,}[eE]\+?\d\d?)$"
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)[T ]?(\d\d)(\d\d)(\d\d)?($|\D)"
_MINUTES = r"^(?P<head>[^:]*:)(?P<minute>[0-5]\d):?(?P<second>[0-6]\d(?:[.,]\d+)?)?(?P<tail>\D.*)?$"
_HOUR = re.compile(
    r"(?i)([^:]*?)(?:[T _](\d\d?):\s*(?:([ap])\.?m\b\.?)?\s*(\D.*?)??( ?\b(?<![-+])\d{4})?)?"
)
_NEVER = re.compile(
    r"(?i)[-+]?inf(inity)?|never|false|1|-\d+(\.\d*)?(e\+\d+)?|[-0:/., TZ+]*|[-+]?\d{5,}-\d\d-.*"
    r"|25340\d{7,}(\.0*)?|\d{10,}(\.0*)?|(36|72|108|144|180|216|252|288|324|360)00"
    r"|([^:]*\D)?(000[01]|1899|1900|9999)(\D.*)?"
)
_OFFSET = re.compile(r"(?i)(?:utc|gmt)?([-+])([01]?\d):?([0-5]\d)?(?::\d\d)?(?: ?[\[(a-z].*)?")
_ZONES_BY_OFFSET = {
    -10: "HST", -9: "AKST", -8: "PST AKDT", -7: "MST PDT", -6: "MDT", -5: "EST CDT", -4: "EDT",
    0: "Z UT UTC GMT WET", 1: "CET MEZ WEST", 2: "CEST MESZ EET SAST", 3: "EEST MSK",
    8: "HKT SGT AWST", 9: "JST KST", 10: "AEST", 11: "AEDT", 12: "NZST", 13: "NZDT",
}  # fmt: skip
_ZONES = {name: hours for hours, names in _ZONES_BY_OFFSET.items() for name in names.split()}
_CLEAR_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_DATES = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}
_PROBLEMS = {
    r"\d[.,]\d+[eE]\+?\d+": "has lost digits, probably in a spreadsheet. Export the times in full.",
    r"\d{5}([.,]\d+)?": "looks like a spreadsheet's count of days. Format the column as dates.",
    r"\d\d?:[^/]*": "has no date. Name the column that has it with --{date}-column.",
    r"(?s).*": "is not a time. Write it as 2025-03-31T14:05:00+02:00, or in seconds since 1970.",
}


class _Hour(NamedTuple):
    # The day under each order of day, month and year in which it exists.
    days: dict[str, datetime]
    hour: int | None
    zone: tzinfo | None


def read_times(table: Table, key: str, cell: str | None = None) -> np.ndarray:
    """Microseconds since 1970, `EMPTY` or `NEVER`. `cell` is SQL to read instead of the column."""
    hours: dict[str, int] = {}
    times, codes, done = np.empty(len(table), np.int64), np.empty(len(table), np.int32), 0
    for (texts,) in (
        batch.columns
        for batch in table.batches(f"select {cell or _with_date(table, key)} from cells")
    ):
        distinct, rows = texts.fill_null("").dictionary_encode(), slice(done, done + len(texts))
        names, past_the_hour = _cut_minutes(distinct.dictionary)
        numbers = [hours.setdefault(name, len(hours)) for name in names.dictionary.to_pylist()]
        codes[rows] = np.array(numbers)[names.indices][distinct.indices]
        times[rows], done = past_the_hour[distinct.indices], rows.stop

    def refuse(hour: str, problem: str) -> NoReturn:
        problem = problem.format(
            table=table.form.table, date="date" if key == "time" else "published-date"
        )
        raise InputError(f"{table.cite(int(np.argmax(codes == hours[hour])), key)} {problem}")

    starts = _starts(list(hours), table.form, refuse)
    times[(starts <= NEVER)[codes]] = 0
    times += starts[codes]
    return times


def _with_date(table: Table, key: str) -> str:
    """SQL for a column, with the date put before any cell that has only the time of day."""
    date = DAY_COLUMNS.get(key, "")
    if date not in table:
        return f'"{key}"'
    clock = rf"""regexp_replace("{key}", '^(\d\d)(\d\d)(\d\d)$', '\1:\2:\3')"""
    day = f"regexp_replace({date}, '[ T]00:00.*', '')"
    lacks_date = rf"""regexp_matches("{key}", '^(\d\d?:|\d{{6}}$)')"""
    return f"""if({lacks_date}, trim(concat({day}, ' ', {clock})), "{key}")"""


def _cut_minutes(texts: pa.Array) -> tuple[pa.DictionaryArray, np.ndarray]:
    """Each text without its minutes and seconds, and those in microseconds."""
    if not pc.all(pc.match_substring(texts, ":")).as_py():
        texts = pc.replace_substring_regex(texts, _COMPACT, r"\1-\2-\3T\4:\5:\6\7")
    head, minute, second, tail = pc.extract_regex(texts, _MINUTES).flatten()
    names = pc.coalesce(pc.binary_join_element_wise(head, tail, ""), texts)
    micros = (_numbers(minute) * 60 + _numbers(second)) * SECOND
    numbers = _numbers(pc.if_else(pc.match_substring_regex(texts, _NUMBER), texts, ""))
    # Seconds, or milli-, micro- or nanoseconds: only one of them falls between 1979 and 2100.
    epochs = numbers * 1000.0 ** (2 - (np.log10(numbers.clip(1)) - 8) // 3)
    is_epoch = (epochs > 1e14) & (epochs < 4.1e15) & (epochs // 1e10 != 25340)
    micros = np.where(is_epoch, epochs, micros).round().astype(np.int64)
    return pc.if_else(is_epoch, _EPOCH, names).dictionary_encode(), micros


def _numbers(texts: pa.Array) -> np.ndarray:
    filled = pc.binary_join_element_wise(
        "0", pc.replace_substring(texts.fill_null(""), ",", "."), ""
    )
    return np.asarray(filled.cast(pa.float64()))


def _starts(
    texts: list[str], form: TableFormat, refuse: Callable[[str, str], NoReturn]
) -> np.ndarray:
    """When each hour starts. The order of day and month, and the need for a zone, go by all."""
    starts = dict(
        zip(texts, np.where(is_null(pd.Series(texts, dtype=str)), EMPTY, NEVER), strict=True)
    )
    hours = {}
    for text in texts:
        try:
            if text != _EPOCH and starts[text] != EMPTY and (hour := _read_hour(text, form)):
                hours[text] = hour
        except ValueError as problem:
            refuse(text, str(problem))
    orders = [order for order in _DATES if all(order in hour.days for hour in hours.values())]
    some_zoned = _EPOCH in starts or any(hour.zone for hour in hours.values())
    for text, (days, clock, zone) in hours.items():
        if len({days.get(order) for order in orders or _DATES}) > 1:
            refuse(
                text,
                "can be read with the day or the month first, and the other dates do not "
                "settle it. Add --{table}-date-order dmy, mdy or ymd.",
            )
        if some_zoned and not zone and clock is not None and not form.timezone:
            refuse(
                text,
                "has no time zone, and others in this column do. Name it, as in "
                "--{table}-timezone Europe/Paris or UTC.",
            )
        day = days[next(order for order in orders or days)]
        start = day.replace(hour=clock or 0, tzinfo=zone or ZoneInfo(form.timezone or "UTC"))
        starts[text] = int(start.timestamp()) * SECOND
    return np.array([0 if text == _EPOCH else starts[text] for text in texts], np.int64)


def _read_hour(text: str, form: TableFormat) -> _Hour | None:
    """None for a placeholder. A ValueError says what is wrong."""
    if _NEVER.fullmatch(text):
        return None
    date, hour, half, zone, year = (
        found.groups("") if (found := _HOUR.fullmatch(text)) else [""] * 5
    )
    days = _days(f"{date} {year}", form.date_order)
    if not days or int(hour or 0) > (12 if half else 23):
        raise ValueError(next(why for form, why in _PROBLEMS.items() if re.fullmatch(form, text)))
    if any(
        not 1905 <= day.year < 2100 or abs(day - datetime(1970, 1, 1)).days <= 1
        for day in days.values()
    ):
        return None
    clock = int(hour) % 12 + 12 * (half in "pP") if half else int(hour) if hour else None
    return _Hour(days, clock, _zone(zone.strip(), form.timezone, bool(re.search("[A-Za-z]", date))))


@lru_cache(maxsize=2**16)
def _days(text: str, only_order: str | None) -> dict[str, datetime]:
    text = re.sub(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*", "", text.strip())
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", text)
    fields, days = " ".join(re.findall(r"\d+|[A-Za-z]{3,}", text)), {}
    for order in [only_order] if only_order else _DATES:
        for pattern in (*_CLEAR_DATES, *_DATES[order]):
            with suppress(ValueError):
                days[order] = datetime.strptime(fields, pattern)
                break
    return days


@lru_cache(maxsize=2**10)
def _zone(name: str, flag: str | None, is_rfc_822: bool) -> tzinfo | None:
    """The zone that a cell names. An abbreviation is first looked up in the flag's zone."""
    if not name:
        return None
    if found := _OFFSET.fullmatch(name):
        sign, hours, minutes = found.groups("0")
        return timezone(int(f"{sign}1") * timedelta(hours=int(hours), minutes=int(minutes)))
    seasons = [datetime(2025, month, 1, tzinfo=ZoneInfo(flag)) for month in (1, 7)] if flag else []
    offsets = {name: timedelta(hours=hours) for name, hours in _ZONES.items()}
    # CST is also China's time, except in the dates of feeds and mail.
    offsets |= {"CST": timedelta(hours=-6)} if is_rfc_822 else {}
    offsets |= {str(day.tzname()): day.utcoffset() or timedelta() for day in seasons}
    if name.upper() in offsets:
        return timezone(offsets[name.upper()])
    with suppress(KeyError, ValueError, OSError):
        return ZoneInfo(name.strip("[]"))
    if seasons and not str(seasons[0].tzname()).isalpha():  # Python has no name for Brazil's BRT.
        return seasons[0].tzinfo
    raise ValueError(
        "has a zone with no clear offset. Name it, as in --{table}-timezone Asia/Kolkata."
    )
