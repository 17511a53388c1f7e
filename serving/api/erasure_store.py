"""Reads the erasures from a root's database."""

from pathlib import Path

from sqlalchemy import Connection, select

from serving.api import tables
from serving.api.erasure import Erasures
from serving.registry.database import has_database, reading


def read_erasures(database: Connection) -> Erasures:
    table = tables.erasures
    rows = database.execute(select(table.c.reader_hash, table.c.time).order_by(table.c.number))
    times = dict(map(tuple, rows))
    return Erasures(database.execute(select(tables.service.c.secret)).scalar_one(), times)


def erasures_of(root: Path) -> Erasures:
    """The erasures of a root, which may be new."""
    if not has_database(root / "release"):
        return Erasures()
    with reading(root / "release") as database:
        return read_erasures(database)
