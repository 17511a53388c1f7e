"""Writes new versions under temporary names, which a server ignores."""

import shutil
import time
import uuid
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Self

import pandas as pd
from filelock import FileLock, Timeout

from models.runtime import start_tensorflow
from serving.files import flush, write_json
from serving.registry.catalog import digest_of
from serving.registry.versions import RECORD, Release
from serving.terminal import console

_PREFIX = ".publishing"


class Staging:
    """One command's unpublished versions. Its lock file tells other commands that it is alive."""

    def __init__(self, root: Path) -> None:
        self._root, self._token = root, uuid.uuid4().hex
        self._lock = _lock_of(root, self._token)
        self._written: dict[str, tuple[Path, Release]] = {}  # by model

    def __enter__(self) -> Self:
        self._lock.acquire()
        return self

    def __exit__(self, *exception: object) -> None:
        self._lock.release()
        Path(self._lock.lock_file).unlink(missing_ok=True)

    def write(
        self,
        model: str,
        source: Path,
        release: Release,
        articles: pd.DataFrame,
        withdrawn: Collection[str],
    ) -> Path:
        """Write the SavedModel `source`, which `release` describes, with this catalog instead."""
        digest, held = digest_of(articles, withdrawn), release.catalog
        earlier, earlier_release = self._written.get(model, (None, release))
        if earlier and earlier_release.weights.export == release.weights.export:
            source, held = earlier, earlier_release.catalog  # Its articles are encoded already.
        name = f"{_PREFIX}-{self._token}-{uuid.uuid4().hex[:8]}"
        folder = self._root / "serving" / model / name
        if held == digest:
            shutil.copytree(source, folder)
        else:
            replace_catalog(source, articles, withdrawn, folder)
        release = release.model_copy(update={"catalog": digest, "published": time.time()})
        write_json(folder / RECORD, release.model_dump())
        flush(folder)
        self._written[model] = folder, release
        return folder


def remove_abandoned(root: Path) -> None:
    """Delete the unpublished versions of commands that have ended."""
    for folder in root.glob(f"serving/*/{_PREFIX}*"):
        lock = _lock_of(root, folder.name.removeprefix(f"{_PREFIX}-").partition("-")[0])
        with suppress(Timeout), lock.acquire(blocking=False):
            shutil.rmtree(folder)
            Path(lock.lock_file).unlink(missing_ok=True)


def replace_catalog(
    source: Path, articles: pd.DataFrame, withdrawn: Collection[str], folder: Path
) -> None:
    """Copy a SavedModel to `folder` with another catalog, and check that it answers."""
    start_tensorflow()  # Only now, since most commands find nothing to publish.
    from serving.export.saved_model import Export
    from serving.export.validation import check_answers

    export = Export(source)
    encoded = export.load_catalog(articles, withdrawn)
    export.save(folder)
    del export
    check_answers(folder)
    console.print(f"Encoded {encoded:,} of {len(articles):,} articles.")


def _lock_of(root: Path, token: str) -> FileLock:
    return FileLock(root / "release" / f".{token}.lock")
