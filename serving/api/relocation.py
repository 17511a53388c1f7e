"""Moves a root's state from its SQLite file to PostgreSQL, which replicas can share."""

import os
from pathlib import Path

from sqlalchemy import URL, Connection, make_url, select, text
from sqlalchemy.exc import ArgumentError, OperationalError

from models.errors import InputError
from serving.api import tables
from serving.files import locked, replacing
from serving.registry import connections
from serving.registry.catalog_store import read_revision
from serving.registry.database import migrate, transaction
from serving.registry.schema import metadata

_ROWS_AT_ONCE = 20_000


def use_postgresql(root: Path, address: str) -> None:
    """Record `address` as the root's database. An empty one is first filled from the root."""
    url, folder = _without_password(address), root / "release"
    if connections.recorded_url(folder) == url:
        return
    with locked(folder / "relocation.lock", "another replica's start"):
        if (recorded := connections.recorded_url(folder)) == url:
            return
        if recorded:
            raise InputError(
                f"{root} keeps its state in {recorded}, not in {url}. If the database has moved, "
                f"correct {folder / connections.URL_FILE}."
            )
        with transaction(folder) as source:
            try:
                with connections.connect_postgresql(url).begin() as target:
                    connections.lock(target, connections.CATALOG_LOCK)
                    _copy_unless_present(source, target, folder)
            except OperationalError as error:
                raise connections.unreachable(url, error.orig or error) from None
            with replacing(folder / connections.URL_FILE) as temporary:
                temporary.write_text(f"{url}\n")
        for path in folder.glob(f"{connections.SQLITE_FILE}*"):
            path.unlink()


def _without_password(address: str) -> URL:
    """Parse the URL, and move its password to the environment, where the driver finds it."""
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = URL.create("")
    if url.get_backend_name() not in ("postgresql", "postgres"):
        raise InputError("--database should look like postgresql://USER@HOST:5432/NAME.")
    if password := url.password or url.query.get("password"):
        os.environ["PGPASSWORD"] = str(password)
    bare = url.difference_update_query(["password"])._replace(password=None)
    return bare.set(drivername="postgresql")


def _copy_unless_present(source: Connection, target: Connection, folder: Path) -> None:
    """Copy every table to `target`, unless it has this root's data. Refuses another root's."""
    migrate(target, folder / "nothing to import")
    if read_revision(target):
        secrets = {each.scalar(select(tables.service.c.secret)) for each in (source, target)}
        if len(secrets) > 1:
            raise InputError(f"{target.engine.url} belongs to another root. Use an empty database.")
        return  # A copy of this root, or an interrupted move, has filled it.
    for table in metadata.sorted_tables:
        target.execute(table.delete())
        for rows in source.execute(select(table)).mappings().partitions(_ROWS_AT_ONCE):
            target.execute(table.insert(), [dict(row) for row in rows])
    for name in (tables.events.name, tables.erasures.name):
        sequence = f"pg_get_serial_sequence('{name}', 'number')"
        target.execute(text(f"SELECT setval({sequence}, max(number)) FROM {name}"))
