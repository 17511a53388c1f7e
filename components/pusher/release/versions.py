"""One model's folder of numbered SavedModels, as TF Serving reads it.

Each version carries the record of where it came from, so a single rename changes both what is
served and what a rollback would return to.
"""

import json
import re
import shutil
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel, Field

from models.errors import InputError
from serving.files import check_format, flush, write_json

FORMAT = 1
RECORD = Path("assets.extra/release.json")
KEPT_VERSIONS = 3  # A server may still be loading one that is no longer the newest.
ROLLBACKS = 3


class Weights(BaseModel, frozen=True):
    training: str  # the Trainer's fingerprint
    export: str  # the Exporter's
    demo: bool
    refit: bool = False  # learned from its validation impressions too
    since: float = Field(default_factory=time.time)


class Release(BaseModel, frozen=True):
    format: int = FORMAT
    weights: Weights
    earlier: tuple[Weights, ...] = ()  # what rollbacks return to, the next one first
    rolled_back: tuple[str, ...] = ()  # trainings that only force publishes again
    catalog: str = ""  # the digest of the catalog inside
    reason: str = ""
    published: float = 0.0


class Version(NamedTuple):
    number: int
    folder: Path
    release: Release


class Versions:
    """Change it only under the root's release lock."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def all(self) -> list[Version]:
        """Newest first. A folder that somebody else put here is left alone."""
        folders = self._numbered()
        return [
            Version(number, folders[number], _read(folders[number] / RECORD))
            for number in sorted(folders, reverse=True)
            if (folders[number] / RECORD).exists()
        ]

    def latest(self) -> Version | None:
        return next(iter(self.all()), None)

    def strays(self) -> list[Path]:
        """Folders that somebody else put above the latest version, which a server tries first."""
        latest = self.latest()
        above = latest.number if latest else -1
        return [folder for number, folder in sorted(self._numbered().items()) if number > above]

    def holding(self, weights: Weights) -> Version | None:
        return next((v for v in self.all() if v.release.weights.export == weights.export), None)

    def add(self, release: Release, write: Callable[[Path], object]) -> Version:
        """`write` creates a SavedModel in the folder that it is given."""
        # TF Serving loads any folder whose name is an integer, finished or not.
        staging = self._scratch("publishing")
        release = release.model_copy(update={"published": time.time()})
        try:
            write(staging)
            write_json(staging / RECORD, release.model_dump())
            flush(staging)
        except BaseException:
            shutil.rmtree(staging, ignore_errors=True)
            raise
        number = max(self._numbered(), default=0) + 1
        version = Version(number, staging.rename(self.folder / str(number)), release)
        self._prune(release)
        return version

    def _prune(self, release: Release) -> None:
        needed = [self.holding(weights) for weights in release.earlier]
        for version in self.all()[KEPT_VERSIONS:]:
            if version not in needed:
                shutil.rmtree(version.folder.rename(self._scratch("removing")))

    def _scratch(self, purpose: str) -> Path:
        """A free name, cleared of what a crash left there."""
        self.folder.mkdir(parents=True, exist_ok=True)
        shutil.rmtree(self.folder / f".{purpose}", ignore_errors=True)
        return self.folder / f".{purpose}"

    def _numbered(self) -> dict[int, Path]:
        folders = self.folder.glob("*")
        return {int(path.name): path for path in folders if re.fullmatch("[0-9]+", path.name)}


def _read(path: Path) -> Release:
    try:
        record = json.loads(path.read_text())
        check_format(path, record.get("format"), FORMAT)
        return Release.model_validate(record)
    except ValueError as error:
        raise InputError(
            f"{path} is damaged. Restore it, or delete the version {path.parents[1]}."
        ) from error
