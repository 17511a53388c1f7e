"""Times as people export them, read without guessing.

A time is cut into date, clock and zone. Logs have few distinct dates and zones, so these are read
one by one, and only the clocks need to be fast.
"""

import re
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from components.data.own_logs.settings import TableFormat
from components.data.own_logs.tables import Table, is_null

SECOND = 10**6
HOUR = 3600 * SECOND
DAY = 24 * HOUR

_NOT_A_TIME = "is not a time. Write it as 2025-03-31T14:05:00+02:00, or in seconds since 1970."
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)T?(\d\d)(\d\d)(\d\d)?($|\D)"
_PARTS = (
    r"(?i)^(?P<date>[^:]*?)(?:[T _](?P<hour>\d\d?):(?P<minute>\d\d)"
    r"(?::(?P<second>\d\d)?(?:[.,](?P<fraction>\d+))?)?[\pZ]*(?:(?P<half>[ap])\.?m\.?)?"
    r" *(?P<zone>[^:]*(?::\d\d[^:]*)?))?$"
)
_OFFSET = re.compile(r"(?i)z|utc|gmt|(?:utc|gmt)?([-+])([01]?\d):?([0-5]\d)?(?: ?[\[(a-z].*)?")
_WEEKDAY = re.compile(r"(?i)^(mon|tue|wed|thu|fri|sat|sun)[a-z]*")
_CLEAR_DATES = ("%Y %m %d", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y", "%d %b %y")
_DATES = {"dmy": ("%d %m %Y", "%d %m %y"), "mdy": ("%m %d %Y", "%m %d %y"), "ymd": ("%y %m %d",)}


def read_times(table: Table, key: str, form: TableFormat) -> pd.Series:
    """Microseconds since 1970 (`Int64`), missing for an empty cell."""
    codes, distinct = pd.factorize(table.cells[key])
    texts = pd.Series(distinct).str.replace(_COMPACT, r"\1-\2-\3T\4:\5:\6\7", regex=True)
    texts = texts[~is_null(texts) & ~texts.str.fullmatch(r"0[-0: ]*")]
    is_epoch = texts.str.fullmatch(r"\d{9,19}(?:[.,]\d*)?")

    def refuse(wrong: pd.Series, problem: str) -> None:
        if wrong.any():
            table.refuse(np.isin(codes, wrong.index[wrong]), key, problem)

    refuse(
        texts.str.fullmatch(r"\d[.,]\d+[eE]\+?\d+"),
        "has lost digits, probably in a spreadsheet. Export the times again, in full.",
    )
    refuse(
        texts.str.fullmatch(r"\d{5}(?:[.,]\d+)?"),
        "looks like a spreadsheet's count of days. Format the column as dates, and save it again.",
    )
    parts = _parts(texts[~is_epoch])
    local = _days(parts["date"], form, refuse) + _clocks(parts)
    refuse(local.isna(), _NOT_A_TIME)
    offsets = _each(parts["zone"], _offset)
    if form.timezone is None:
        refuse(
            offsets.isna() & (parts["zone"] != ""),
            "has a zone with no clear offset. Name it with --timezone, as in Europe/Paris.",
        )
        if offsets.notna().any() or is_epoch.any():
            refuse(
                offsets.isna() & (parts["hour"] != ""),
                "has no time zone, and others in this column do. Name it with --timezone, as in "
                "Europe/Paris or UTC.",
            )
    times = (local - offsets).fillna(_from_zone(local[offsets.isna()], form.timezone or "UTC"))
    epochs = _epochs(texts[is_epoch])
    refuse(epochs.isna(), _NOT_A_TIME)
    by_code = pd.concat([times, epochs]).reindex(range(len(distinct)))
    return pd.Series(by_code.array.take(codes), table.cells.index)


def _epochs(texts: pd.Series) -> pd.Series:
    """Seconds, or milli-, micro- or nanoseconds: only one of them falls between 1973 and 2100."""
    numbers = _numbers(texts.str.replace(",", "."))
    times = numbers * 1000.0 ** (2 - (np.log10(numbers.clip(lower=1)) - 8) // 3)
    return times.where(times.between(1e14, 4.1e15)).round().astype("Int64")


def _parts(texts: pd.Series) -> pd.DataFrame:
    found = pc.extract_regex(pa.chunked_array(pa.array(texts, pa.large_string())), _PARTS)
    parts = pa.table(found.flatten(), names=[field.name for field in found.type])
    return parts.to_pandas().fillna("").set_axis(texts.index)


def _clocks(parts: pd.DataFrame) -> pd.Series:
    hour, minute, second = (_numbers("0" + parts[name]) for name in ("hour", "minute", "second"))
    half = parts["half"].str.lower()
    valid = (hour < np.where(half == "", 24, 13)) & (minute < 60) & (second <= 60)
    hour = hour.where(half == "", hour % 12 + 12 * (half == "p"))
    seconds = hour * 3600 + minute * 60 + second + _numbers("0." + parts["fraction"])
    return (seconds * SECOND).where(valid).round().astype("Int64")


def _days(
    dates: pd.Series, form: TableFormat, refuse: Callable[[pd.Series, str], None]
) -> pd.Series:
    """Without --date-order, the one order of day and month in which the most dates exist."""
    orders = [form.date_order] if form.date_order else list(_DATES)
    readings = [_each(dates, partial(_day, order=order)) for order in orders]
    best = max(readings, key=pd.Series.count)
    for other in readings:
        if other.count() == best.count():
            refuse(
                (other != best).fillna(False).astype(bool) | (other.isna() != best.isna()),
                "can be read with the day or the month first, and the other dates do not settle "
                "it. Add --date-order dmy, mdy or ymd.",
            )
    return best


def _day(text: str, order: str) -> int | None:
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1 \2 \3", _WEEKDAY.sub("", text))
    fields = " ".join(re.findall(r"\d+|[A-Za-z]{3,}", text))
    for pattern in (*_CLEAR_DATES, *_DATES[order]):
        with suppress(ValueError):
            day = datetime.strptime(fields, pattern).replace(tzinfo=UTC)
            return int(day.timestamp()) * SECOND
    return None


def _offset(zone: str) -> int | None:
    if not (match := _OFFSET.fullmatch(zone)):
        return None
    sign, hours, minutes = match.groups("0")
    return (-1 if sign == "-" else 1) * (int(hours) * 60 + int(minutes)) * 60 * SECOND


def _from_zone(local: pd.Series, zone: str) -> pd.Series:
    """In the hour that repeats when the clocks go back, a time counts as the earlier one."""
    clocks = pa.array(local.to_numpy(np.int64), pa.timestamp("us"))
    times = pc.assume_timezone(clocks, zone, ambiguous="earliest", nonexistent="latest")
    return pd.Series(times.cast(pa.int64()).to_numpy(), local.index, "Int64")


def _each(texts: pd.Series, read: Callable[[str], int | None]) -> pd.Series:
    codes, distinct = pd.factorize(texts)
    return pd.Series(pd.array([read(text) for text in distinct], "Int64").take(codes), texts.index)


def _numbers(texts: pd.Series) -> pd.Series:
    return texts.astype("double[pyarrow]").astype(float)
