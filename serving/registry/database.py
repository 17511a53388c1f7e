"""Opens the registry's SQLite database, and brings its tables up to date."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy import Connection, NullPool, create_engine
from sqlalchemy.exc import DBAPIError

from models.errors import InputError
from serving.registry.legacy import import_legacy_files, retire_legacy_files

FILE = "registry.db"
_MIGRATIONS = Path(__file__).with_name("migrations")
_LOCK_TIMEOUT_SECONDS = 600


@contextmanager
def transaction(folder: Path, read_only: bool = False) -> Iterator[Connection]:
    """One transaction on the database in `folder`. Writers take turns.

    With `read_only` it works on a copy in memory, so that not even a migration writes anything.
    """
    path = folder / FILE
    connect = _copy_in_memory if read_only else _connect
    engine = create_engine("sqlite://", creator=lambda: connect(path), poolclass=NullPool)
    try:
        with engine.begin() as database:
            database.exec_driver_sql("BEGIN IMMEDIATE")
            _migrate(database, path)
            import_legacy_files(database, folder)
            yield database
    except (DBAPIError, sqlite3.Error) as error:
        raise _explained(getattr(error, "orig", error), path) from error
    if not read_only:
        retire_legacy_files(folder)


def _connect(path: Path) -> sqlite3.Connection:
    # Not in WAL mode: one file can be copied with the root, and read on a read-only disk.
    return sqlite3.connect(path, _LOCK_TIMEOUT_SECONDS, isolation_level=None)


def _copy_in_memory(path: Path) -> sqlite3.Connection:
    copy = sqlite3.connect(":memory:", isolation_level=None)
    if path.exists():
        with closing(_connect(path)) as source:
            source.backup(copy)
    return copy


def _migrate(database: Connection, path: Path) -> None:
    """Run Alembic's revisions up to the newest."""
    config = Config(attributes={"connection": database})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise InputError(f"{path} was written by a later Newsstand. Upgrade to open it.") from error


def _explained(error: Exception, path: Path) -> Exception:
    """An `InputError` for a SQLite error that the user can mend; any other as it is."""
    code = getattr(error, "sqlite_errorname", "")
    if code.startswith(("SQLITE_READONLY", "SQLITE_CANTOPEN")):
        return InputError(f"{path} cannot be written. Check that you may write to its folder.")
    if code.startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
        return InputError(f"{path} is damaged. Restore it from a backup.")
    return error
