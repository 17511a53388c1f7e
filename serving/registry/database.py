"""Transactions on a root's database, whose tables are first brought up to date."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.migration import MigrationContext
from alembic.script import ScriptDirectory
from alembic.util import CommandError
from sqlalchemy import Connection, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from models.errors import InputError
from serving.registry import connections
from serving.registry.legacy import import_legacy_files, retire_legacy_files

_MIGRATIONS = Path(__file__).with_name("migrations")


@contextmanager
def transaction(folder: Path) -> Iterator[Connection]:
    """A transaction that may change the catalog in `folder`. Such transactions take turns."""
    with _explaining(folder), connections.connect(folder).begin() as database:
        connections.lock(database, connections.CATALOG_LOCK)
        migrate(database, folder)
        yield database
    retire_legacy_files(folder)


@contextmanager
def reading(folder: Path) -> Iterator[Connection]:
    """A consistent view that writes nothing: a migration is made in memory, or rolled back."""
    with _explaining(folder):
        if not has_database(folder):
            engine = create_engine("sqlite://", poolclass=NullPool)
        else:
            engine = connections.connect(folder)
        with engine.connect() as database:
            connections.snapshot(database)
            migrate(database, folder)
            yield database


def has_database(folder: Path) -> bool:
    """Whether `folder` holds a SQLite registry, or records a PostgreSQL one."""
    return any((folder / name).exists() for name in (connections.SQLITE_FILE, connections.URL_FILE))


def migrate(database: Connection, folder: Path) -> None:
    """Run Alembic's revisions up to the newest, and import what 0.2 stored in `folder`."""
    if MigrationContext.configure(database).get_current_revision() != _newest_revision():
        config = Config(attributes={"connection": database})
        config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
        try:
            command.upgrade(config, "head")
        except CommandError as error:
            raise InputError(
                f"The database of {folder} was written by a later Newsstand. Upgrade to open it."
            ) from error
    import_legacy_files(database, folder)


@cache
def _newest_revision() -> str | None:
    return ScriptDirectory(_MIGRATIONS).get_current_head()


@contextmanager
def _explaining(folder: Path) -> Iterator[None]:
    """Turn a database error that the user can mend into a message."""
    try:
        yield
    except (DBAPIError, sqlite3.Error) as error:
        raise connections.explained(error, folder) from None
