"""Stores events, the lists that were returned, pins and erasures."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from sqlalchemy import Connection, Engine, Table, func, select
from sqlalchemy.dialects import postgresql, sqlite

from serving.api import tables
from serving.api.bodies import Event, Pin, since_1970
from serving.api.erasure import Erasures
from serving.api.erasure_store import read_erasures
from serving.api.tables import MICROSECONDS
from serving.api.tokens import was_pinned
from serving.registry import connections

Row = dict[str, Any]
_ROWS_AT_ONCE = 20_000


class EventStore:
    def __init__(self, engine: Engine) -> None:
        self.engine = engine
        self._erasures: tuple[int | None, Erasures] = (-1, Erasures())  # with the last number

    def add_events(self, events: Sequence[Event], now: float) -> None:
        """Store events durably. A time after `now` is taken for a wrong clock."""
        arrived = int(now * MICROSECONDS)
        rows = [
            {
                "id": event.id or None,
                "reader": event.user or "",
                "article": event.article,
                "kind": event.kind,
                "time": _clamped(event, arrived),
                "arrived": arrived,
                "list": event.list or None,
                "pinned": was_pinned(event.article, event.list),
            }
            for event in events
        ]
        with self.writing() as database:
            self.insert(database, tables.events, rows)

    def add_lists(self, rows: list[Row]) -> None:
        """Store the lists that were returned to readers."""
        with self.writing() as database:
            self.insert(database, tables.lists, rows)

    def set_pins(self, pins: Sequence[Pin]) -> None:
        """Replace all the pins."""
        with self.writing() as database:
            database.execute(tables.pins.delete())
            for pin in pins:
                until = since_1970(pin.until)
                database.execute(tables.pins.insert(), pin.model_dump() | {"until": until})

    def erase(self, reader: str, now: float) -> None:
        """Delete a reader's events and lists, and remember a keyed hash of their id."""
        with self.writing() as database:
            for table in (tables.events, tables.lists):
                database.execute(table.delete().filter_by(reader=reader))
            hashed = self.erasures(database).hash_of(reader)
            row = {"reader_hash": hashed, "time": int(now * MICROSECONDS)}
            database.execute(tables.erasures.insert(), row)
        self.purge_log()

    def purge_log(self) -> None:
        """Empty SQLite's write-ahead log, which keeps deleted rows, unless a reader is using it."""
        if self.engine.dialect.name == "sqlite":
            with self.engine.connect() as database:
                database.detach()  # The short wait must not outlast this use.
                database.exec_driver_sql("PRAGMA busy_timeout = 200")
                database.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)")

    def expire(self, before: float) -> int:
        """Delete the events and lists from before this time, in seconds."""
        events, lists, limit = tables.events, tables.lists, int(before * MICROSECONDS)
        with self.writing() as database:
            database.execute(lists.delete().where(lists.c.time < limit))
            return database.execute(events.delete().where(events.c.time < limit)).rowcount

    @contextmanager
    def writing(self) -> Iterator[Connection]:
        """Open a write transaction. Writers take turns, so events commit in numbered order.

        PostgreSQL would otherwise commit them out of order, and a replica would skip some.
        """
        with self.engine.begin() as database:
            connections.lock(database, connections.EVENTS_LOCK)
            yield database

    def insert(self, database: Connection, table: Table, rows: list[Row]) -> None:
        """Insert `rows`, other than repeats and those from before their reader's erasure."""
        times = np.array([row["time"] for row in rows], np.int64)
        erased = self.erasures(database).covers([row["reader"] for row in rows], times)
        if rows := [row for row, gone in zip(rows, erased, strict=True) if not gone]:
            dialect = sqlite if database.dialect.name == "sqlite" else postgresql
            database.execute(dialect.insert(table).on_conflict_do_nothing(), rows)

    def erasures(self, database: Connection) -> Erasures:
        """All erasures, read again only if there is a new one."""
        last, cached = database.scalar(select(func.max(tables.erasures.c.number))), self._erasures
        if last != cached[0]:
            cached = self._erasures = last, read_erasures(database)
        return cached[1]


def read_events(
    database: Connection, after: int = 0, shown_since: float = 0, limit: int | None = None
) -> pd.DataFrame:
    """The events numbered above `after`, less the showings from before `shown_since` (seconds)."""
    events = tables.events.c
    columns = events.number, events.reader, events.article, events.kind, events.time
    wanted = (events.kind == tables.CLICK) | (events.time >= int(shown_since * MICROSECONDS))
    query = select(*columns, events.arrived, events.list, events.pinned)
    result = database.execute(
        query.where(events.number > after, wanted).order_by(events.number).limit(limit),
        execution_options={"yield_per": _ROWS_AT_ONCE},
    )
    names = list(result.keys())
    parts = [pd.DataFrame(list(map(tuple, rows)), columns=names) for rows in result.partitions()]
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=names)


def _clamped(event: Event, arrived: int) -> int:
    """The event's time in microseconds; `arrived` if it is missing, later, or before 1970."""
    stated = int(event.time.timestamp() * MICROSECONDS) if event.time else arrived
    return stated if MICROSECONDS <= stated <= arrived else arrived
