"""Reads a column of times, and refuses one that is ambiguous.

Minutes and seconds are cut out of each time in bulk. What remains names an hour, and logs have few
enough of those to read them one by one.
"""

from collections.abc import Callable
from typing import NoReturn
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from components.data.own_logs.dates import DATE_ORDERS, parse_hour
from components.data.own_logs.settings import DAY_COLUMNS, TableFormat
from components.data.own_logs.tables.table import Table
from components.data.own_logs.text import is_null
from models.errors import InputError

SECOND = 10**6
HOUR = 3600 * SECOND
DAY = 24 * HOUR
# The results for an empty cell, and for a placeholder such as 1970-01-01 or 9999-12-31.
EMPTY, NEVER = -(2**63), 1 - 2**63

# The hour that times given as numbers are counted from.
_EPOCH = "seconds since 1970"
_NUMBER = r"^(?:\d{9,19}(?:[.,]\d*)?|\d\.\d{7,}[eE]\+?\d\d?)$"
_COMPACT = r"^((?:19|20)\d\d)(\d\d)(\d\d)[T ]?(\d\d)(\d\d)(\d\d)?($|\D)"
_MINUTES = r"^(?P<head>[^:]*:)(?P<minute>[0-5]\d):?(?P<second>[0-6]\d(?:[.,]\d+)?)?(?P<tail>\D.*)?$"


def read_times(table: Table, key: str, cell: str | None = None) -> np.ndarray:
    """Parse the column `key` into microseconds since 1970, `EMPTY` or `NEVER`.

    `cell` is an SQL expression to read instead of the column.
    """
    hours: dict[str, int] = {}
    times, codes, done = np.empty(len(table), np.int64), np.empty(len(table), np.int32), 0
    for batch in table.batches(f"select {cell or _with_date(table, key)} from cells"):
        texts, rows = batch[0].fill_null("").dictionary_encode(), slice(done, done + len(batch))
        names, past_the_hour = _cut_minutes(texts.dictionary)
        numbers = [hours.setdefault(name, len(hours)) for name in names.dictionary.to_pylist()]
        codes[rows] = np.array(numbers)[names.indices][texts.indices]
        times[rows], done = past_the_hour[texts.indices], rows.stop

    def refuse(hour: str, problem: str) -> NoReturn:
        """Raise an `InputError` that cites the first row with this date and hour."""
        raise InputError(f"{table.cite(int(np.argmax(codes == hours[hour])), key)} {problem}")

    starts = _hour_starts(list(hours), table.form, refuse)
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
    # Seconds, or milli-, micro- or nanoseconds: only one of them falls between 1973 and 2100.
    epochs = numbers * 1000.0 ** (2 - (np.log10(numbers.clip(1)) - 8) // 3)
    is_year_9999 = epochs // 1e10 == 25340  # In seconds, it would pass for 1978 in milliseconds.
    is_epoch = (epochs > 1e14) & (epochs < 4.1e15) & ~is_year_9999
    micros = np.where(is_epoch, epochs, micros).round().astype(np.int64)
    return pc.if_else(is_epoch, _EPOCH, names).dictionary_encode(), micros


def _numbers(texts: pa.Array) -> np.ndarray:
    """Each text as a number, with 0 for an empty one."""
    filled = pc.binary_join_element_wise(
        "0", pc.replace_substring(texts.fill_null(""), ",", "."), ""
    )
    return np.asarray(filled.cast(pa.float64()))


def _hour_starts(
    texts: list[str], form: TableFormat, refuse: Callable[[str, str], NoReturn]
) -> np.ndarray:
    """Parse dates with hours into epoch microseconds, and call `refuse` for an unclear one.

    All the texts together decide the date order, and whether a zone is needed.
    """
    starts = np.where(is_null(pd.Series(texts, dtype=str)), EMPTY, NEVER)
    parsed = {}
    for number, text in enumerate(texts):
        if text == _EPOCH:
            starts[number] = 0
        elif starts[number] != EMPTY:
            try:
                parsed[number] = parse_hour(text, form)
            except ValueError as problem:
                refuse(text, str(problem))
    hours = {number: hour for number, hour in parsed.items() if hour}
    orders = [order for order in DATE_ORDERS if all(order in hour.days for hour in hours.values())]
    some_have_zones = _EPOCH in texts or any(hour.zone for hour in hours.values())
    for number, (days, hour, zone) in hours.items():
        if len({days.get(order) for order in orders or DATE_ORDERS}) > 1:
            refuse(
                texts[number],
                "can be read with the day or the month first, and the other dates do not "
                f"settle it. Add --{form.table}-date-order dmy, mdy or ymd.",
            )
        if some_have_zones and not zone and hour is not None and not form.timezone:
            refuse(
                texts[number],
                "has no time zone, and others in this column do. Name it, as in "
                f"--{form.table}-timezone Europe/Paris or UTC.",
            )
        day = days[next(iter(orders or days))]
        start = day.replace(hour=hour or 0, tzinfo=zone or ZoneInfo(form.timezone or "UTC"))
        starts[number] = int(start.timestamp()) * SECOND
    return starts
