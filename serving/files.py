"""Files that survive a crash, and a second command at the same time."""

import json
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from models.errors import InputError
from serving.terminal import console


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a name to write to. Readers of `path` see the old file or the whole new one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    # Unique, since a Beam runner may run one task twice at once.
    temporary = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        yield temporary
        flush(temporary)
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def flush(path: Path) -> None:
    """Call it before renaming a file or folder, or a power cut could leave the new name empty."""
    for file in filter(Path.is_file, [path, *path.rglob("*")]):
        with file.open("rb") as opened:
            os.fsync(opened.fileno())


def size_of(folder: Path) -> int:
    return sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())


def write_json(path: Path, contents: Any) -> None:
    with replacing(path) as temporary:
        temporary.write_text(json.dumps(contents, indent=2) + "\n")


def check_format(path: Path, found: object, supported: int) -> None:
    if found != supported:
        raise InputError(
            f"{path} has format {found}, and this version of Newsstand reads format {supported}. "
            "Use the version that wrote it, or another root."
        )


@contextmanager
def locked(path: Path, holder: str) -> Iterator[None]:
    """Waits for `holder` if need be. The system frees the lock of a process that is killed."""
    lock = FileLock(path)
    try:
        lock.acquire(blocking=False)
    except Timeout:
        console.print(f"Waiting for {holder} to finish ...")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()
