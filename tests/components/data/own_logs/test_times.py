from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from components.data.own_logs.settings import TableFormat
from components.data.own_logs.tables import Table
from components.data.own_logs.times import read_times
from models.errors import InputError


def read(*texts, **form):
    cells = pd.DataFrame({"time": texts}, range(2, len(texts) + 2), dtype=str)
    times = read_times(
        Table(Path("e.csv"), cells, ["When"], {"time": 0}), "time", TableFormat(**form)
    )
    return [None if pd.isna(t) else str(pd.Timestamp(t, unit="us")) for t in times]


@pytest.mark.parametrize(
    "text",
    [
        "2025-03-31T14:05:00Z",
        "2025-03-31 14:05",
        "2025-03-31 14:05:00.000 UTC",
        "2025-03-31T16:05:00+02:00",
        "2025-03-31 16:05:00+02",
        "2025-03-31 10:35:00 -0330",
        "2025-04-01T00:05:00+10:00[Australia/Brisbane]",
        "2025/3/31 14:05:00",
        "20250331T140500Z",
        "20250331140500",
        "202503311405",
        "20250331T1605+02",
        "31.03.2025, 14:05",
        "3/31/2025 2:05:00 PM",
        "3/31/25 2:05\u202fpm",
        "Mon, 31 Mar 2025 14:05:00 GMT",
        "March 31, 2025 2:05 PM",
        "1743429900",
        "1743429900.0",
        "1743429900000",
        "1743429900000000",
        "1743429900000000000",
    ],
)
def test_one_moment_in_many_spellings(text):
    assert read(text) == ["2025-03-31 14:05:00"]


def test_midnight_noon_dates_and_gaps():
    assert read("1/13/2025 12:00 AM", "1/2/2025 12:00 PM", "2025-01-05", "", "NULL", "0") == [
        "2025-01-13 00:00:00",
        "2025-01-02 12:00:00",
        "2025-01-05 00:00:00",
        *[None] * 3,
    ]


def test_flags_settle_the_order_and_the_zone():
    assert read("01/02/2025", date_order="dmy") == ["2025-02-01 00:00:00"]
    assert read("01/02/2025", date_order="mdy") == ["2025-01-02 00:00:00"]
    local = ["2025-01-01 12:00", "2025-07-01 12:00 CEST", "2025-10-26 02:30", "2025-07-01 12:00Z"]
    hours = [time[11:16] for time in read(*local, timezone="Europe/Paris")]
    assert hours == ["11:00", "10:00", "00:30", "12:00"]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["02/02/2025", "01/02/2025"], "line 3, column 'When': '01/02/2025' .*--date-order"),
        (["25-03-04"], "--date-order"),
        (["13/01/2025", "01/13/2025"], "--date-order"),
        (["2025-01-01 10:00Z", "2025-01-01 11:00"], "line 3.*--timezone"),
        (["2025-01-01 10:00 IST"], "--timezone"),
        (["1.74343E+12"], "lost digits"),
        (["2025-01-01", "2025-02-30"], "line 3.*not a time"),
        (["2025-01-01 25:00"], "not a time"),
        (["45747.586"], "spreadsheet's count of days"),
        (["14:05:00"], "not a time"),
        (["yesterday"], "not a time"),
    ],
)
def test_doubt_is_never_a_guess(texts, message):
    with pytest.raises(InputError, match=message):
        read(*texts)


@settings(max_examples=15, derandomize=True, deadline=None, database=None)
@given(st.datetimes(datetime(1980, 1, 1), datetime(2090, 1, 1)), st.integers(-48, 56))
def test_iso_and_epoch_agree_with_python(moment, quarters):
    aware = moment.replace(tzinfo=UTC).astimezone(timezone(timedelta(minutes=15 * quarters)))
    micros = (moment - datetime(1970, 1, 1)) // timedelta(microseconds=1)
    assert read(aware.isoformat(), str(micros)) == [str(moment)] * 2
