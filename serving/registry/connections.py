"""Connects to a root's database: its own SQLite file, or the PostgreSQL that it records."""

import os
import sqlite3
from pathlib import Path

from sqlalchemy import URL, Connection, Engine, NullPool, create_engine, func, make_url, select

from models.errors import InputError

SQLITE_FILE, URL_FILE = "registry.db", "database.txt"
# Writers of one kind take turns. SQLite has one lock for both kinds.
CATALOG_LOCK, EVENTS_LOCK = 0x4E530001, 0x4E530002
_LOCK_TIMEOUT_SECONDS = 600
_CONNECT_TIMEOUT_SECONDS = 5


def recorded_url(folder: Path) -> URL | None:
    """The PostgreSQL database that holds this root's state, if one does."""
    path = folder / URL_FILE
    return make_url(path.read_text().strip()) if path.exists() else None


def connect(folder: Path, pooled: bool = False) -> Engine:
    """An engine for the database of the root whose `release/` is `folder`."""
    if url := recorded_url(folder):
        return connect_postgresql(url, pooled)
    pool = {} if pooled else {"poolclass": NullPool}
    url = URL.create("sqlite", database=str(folder / SQLITE_FILE))
    return create_engine(url, creator=lambda: _sqlite(folder), hide_parameters=True, **pool)


def connect_postgresql(url: URL, pooled: bool = False) -> Engine:
    """An engine for `url`. The password comes from `PGPASSWORD` or `~/.pgpass`."""
    pool = {"pool_pre_ping": True} if pooled else {"poolclass": NullPool}
    timeout = {"connect_timeout": _CONNECT_TIMEOUT_SECONDS}
    return create_engine(url, connect_args=timeout, hide_parameters=True, **pool)


def lock(database: Connection, key: int) -> None:
    """Wait for other writers, and keep them out until the transaction ends. Call it first."""
    if database.dialect.name == "sqlite":
        database.exec_driver_sql("BEGIN IMMEDIATE")
    else:
        database.execute(select(func.pg_advisory_xact_lock(key)))


def snapshot(database: Connection) -> None:
    """Make the transaction's reads all see one state. Call it first."""
    if database.dialect.name == "sqlite":
        database.exec_driver_sql("BEGIN")
    else:
        database.exec_driver_sql("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")


def explained(error: BaseException, folder: Path) -> BaseException:
    """An `InputError` for a database error that the user can mend; any other as it is."""
    cause, path = getattr(error, "orig", error), folder / SQLITE_FILE
    code = getattr(cause, "sqlite_errorname", "")
    if code.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
        return InputError(f"{path} cannot be written. Check that you may write to its folder.")
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return InputError(f"{path} is damaged. Restore it from a backup.")
    if not code and type(cause).__name__ in ("OperationalError", "ConnectionTimeout"):
        return unreachable(recorded_url(folder), cause)
    return error


def unreachable(url: URL | None, cause: BaseException) -> InputError:
    """The error to raise when PostgreSQL does not answer, or refuses the connection."""
    reason = str(cause).partition("\n")[0]
    return InputError(
        f"Cannot use this root's database, {url}: {reason}\n"
        "Check that it is running, and give its password in PGPASSWORD."
    )


def _sqlite(folder: Path) -> sqlite3.Connection:
    """Open the root's SQLite file, with transactions left to the caller."""
    path = (folder / SQLITE_FILE).absolute()
    # On a read-only disk, SQLite cannot make the side files that it reads a WAL database with.
    fixed = not os.access(folder, os.W_OK) and not any(folder.glob(f"{SQLITE_FILE}-*"))
    connection = sqlite3.connect(
        path.as_uri() + "?immutable=1" * fixed,
        _LOCK_TIMEOUT_SECONDS,
        isolation_level=None,
        check_same_thread=False,
        uri=True,
    )
    connection.execute("PRAGMA secure_delete = ON")  # An erased reader must not stay in the file.
    return connection
