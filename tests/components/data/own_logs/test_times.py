import tempfile
from datetime import UTC, datetime, timedelta, timezone
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from components.data.own_logs.settings import EVENT_TABLE, TableFormat
from components.data.own_logs.tables.table import open_table
from components.data.own_logs.times import EMPTY, NEVER, read_times
from models.errors import InputError


def read(*texts, dates=None, **form):
    table = pd.DataFrame({"user": "u", "When": texts} | ({"Date": dates} if dates else {}))
    form = TableFormat(table="events", columns={"time": "when"}, **form)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(path := Path(folder) / "events.csv", index=False)
        with open_table([path], EVENT_TABLE, form) as opened:
            times = read_times(opened, "time").tolist()
    special = {EMPTY: None, NEVER: "never"}
    return [special[t] if t in special else str(pd.Timestamp(t, unit="us")) for t in times]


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
        "Mon, 31 Mar 2025 07:05:00 PDT",
        "Mon, 31 Mar 2025 08:05:00 CST",
        "Mon, 31 Mar 2025 14:05 UT",
        "Mon Mar 31 16:05:00 CEST 2025",
        "Mon Mar 31 14:05:00 +0000 2025",
        "Mon Mar 31 2025 16:05:00 GMT+0200 (Central European Summer Time)",
        "2025-03-31 10:05:00 America/New_York",
        "1.7434299E9",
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
    assert read("1/13/2025 12:00 AM", "1/2/2025 12:00 PM", "2025-01-05", "", "NULL", "NaT") == [
        "2025-01-13 00:00:00",
        "2025-01-02 12:00:00",
        "2025-01-05 00:00:00",
        *[None] * 3,
    ]


def test_placeholders_mean_never():
    placeholders = [
        "0", "0.0", "-1", "1", "-3600", "18000", "0000-00-00", "0000-00-00 00:00:00", "00/00/0000",
        "1970-01-01", "1970-01-01T01:00:00+01:00", "1969-12-31 19:00:00 EST", "01.01.1970 00:00",
        "12/31/1969 4:00 PM", "Thu, 01 Jan 1970 00:00:00 GMT", "19700101", "19700101000000",
        "0001-01-01T00:00:00Z", "0001-01-01 00:00:00 +0000 UTC", "1601-01-01", "1753-01-01",
        "1899-12-30", "1/0/1900", "1900-01-01 00:00:00.000", "1901-12-13 20:45:52",
        "9999-12-31 23:59:59.9999999", "31/12/9999", "99991231", "2999-01-01", "253402300799",
        "253402300799000", "9223372036854775807", "-62135596800", "infinity", "-infinity", "Never",
    ]  # fmt: skip
    times = read(*placeholders, "13/02/2025 10:00")
    assert dict(zip(placeholders, times, strict=False)) == dict.fromkeys(placeholders, "never")
    assert times[-1] == "2025-02-13 10:00:00"
    assert read("2025-01-01 19:00:00.0001Z", "1700009999") == [
        "2025-01-01 19:00:00.000100",
        "2023-11-15 00:59:59",
    ]


def test_the_date_may_have_its_own_column():
    clocks = ["14:05:09", "2:05 PM", "140509", "2025-04-02 08:00"]
    dates = ["31/03/2025", "2025-03-31 00:00:00", "20250331", "2025-01-01"]
    assert read(*clocks, dates=dates) == [
        "2025-03-31 14:05:09",
        "2025-03-31 14:05:00",
        "2025-03-31 14:05:09",
        "2025-04-02 08:00:00",
    ]


def test_a_named_zone_outranks_the_flag():
    assert read("2025-07-01 12:00 PDT", timezone="America/New_York") == ["2025-07-01 19:00:00"]
    assert read("2025-07-01 12:00 CST", timezone="Asia/Shanghai") == ["2025-07-01 04:00:00"]
    assert read("2025-07-01 12:00 BRT", timezone="America/Sao_Paulo") == ["2025-07-01 15:00:00"]
    with pytest.raises(InputError, match="no clear offset"):
        read("2025-07-01 12:00 IST", timezone="Europe/Paris")


def test_flags_settle_the_order_and_the_zone():
    assert read("01/02/2025", date_order="dmy") == ["2025-02-01 00:00:00"]
    assert read("01/02/2025", date_order="mdy") == ["2025-01-02 00:00:00"]
    local = ["2025-01-01 12:00", "2025-07-01 12:00 CEST", "2025-10-26 02:30", "2025-07-01 12:00Z"]
    hours = [time[11:16] for time in read(*local, timezone="Europe/Paris")]
    assert hours == ["11:00", "10:00", "00:30", "12:00"]


@pytest.mark.parametrize(
    ("texts", "message"),
    [
        (["02/02/2025", "01/02/2025"], "line 3, column 'When': '01/02/2025' .*--events-date-order"),
        (["25-03-04"], "-date-order"),
        (["13/01/2025", "01/13/2025"], "-date-order"),
        (["2025-01-01 10:00Z", "2025-01-01 11:00"], "line 3.*--events-timezone"),
        (["2025-01-01 10:00 IST"], "--events-timezone"),
        (["2025-01-01 10:00 CST"], "--events-timezone"),
        (["2025-01-01 10:75"], "not a time"),
        (["1.74343E+12"], "lost digits"),
        (["2025-01-01", "2025-02-30"], "line 3.*not a time"),
        (["2025-01-01 25:00"], "not a time"),
        (["45747.586"], "spreadsheet's count of days"),
        (["14:05:00"], "has no date.*--date-column"),
        (["yesterday"], "not a time"),
    ],
)
def test_doubt_is_never_a_guess(texts, message):
    with pytest.raises(InputError, match=message):
        read(*texts)


@settings(max_examples=5, derandomize=True, deadline=None, database=None)
@given(
    st.lists(st.datetimes(datetime(1980, 1, 1), datetime(2090, 1, 1)), min_size=20, max_size=20),
    st.integers(-48, 56),
)
def test_iso_and_epoch_agree_with_python(moments, quarters):
    zone = timezone(timedelta(minutes=15 * quarters))
    iso = [moment.replace(tzinfo=UTC).astimezone(zone).isoformat() for moment in moments]
    micros = [(moment - datetime(1970, 1, 1)) // timedelta(microseconds=1) for moment in moments]
    assert read(*iso, *map(str, micros)) == list(map(str, moments)) * 2
