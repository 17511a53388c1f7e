"""Which version of a model is served, and the switch to a new one."""

import logging
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from tensorflow_serving.apis.get_model_status_pb2 import ModelVersionStatus

from serving.export.session import Session

log = logging.getLogger(__name__)

AnySession = TypeVar("AnySession", bound=Session)


class VersionFolder(NamedTuple):
    """A version's folder as it was at one moment. One that has changed since is another version."""

    number: int
    folder: Path
    files: frozenset[tuple[Path, int, int]]  # path, size, time of last change


class LoadedVersion(NamedTuple, Generic[AnySession]):
    version: VersionFolder
    session: AnySession


class ServedModel(Generic[AnySession]):
    """Serves the highest-numbered folder under `base_path` that loads and answers its warm-up.

    One thread calls `poll`. A request reads `current` once and keeps that session, so the switch
    needs no lock, and an old version is freed when its last request ends.
    """

    def __init__(
        self,
        name: str,
        base_path: Path,
        load: Callable[[Path], AnySession],
        unused: Collection[str] = (),
    ) -> None:
        """`load` opens a version's folder. The signatures in `unused` are not warmed up."""
        self.name = name
        self.base_path = base_path
        self.current: LoadedVersion[AnySession] | None = None
        self._load, self._unused = load, unused
        self._broken: dict[VersionFolder, str] = {}

    def poll(self) -> bool:
        """Switch to the version that should be served. Returns whether it changed."""
        before = self.current
        broken: dict[VersionFolder, str] = {}
        for folder in self._folders():
            try:
                version = _version_in(folder)
            except OSError:  # being removed
                continue
            if self.current and self.current.version == version:
                break
            problem = self._broken.get(version) or self._switch_to(version)
            if problem is None:
                break
            broken[version] = problem
        self._broken = broken
        return self.current is not before

    def statuses(self) -> list[ModelVersionStatus]:
        """The served version, and any higher ones that failed to load."""
        statuses = [
            ModelVersionStatus(
                version=version.number,
                state="END",
                status={"error_code": "UNKNOWN", "error_message": problem},
            )
            for version, problem in self._broken.items()
        ]
        if current := self.current:
            number = current.version.number
            statuses.append(ModelVersionStatus(version=number, state="AVAILABLE", status={}))
        return statuses

    def _folders(self) -> list[Path]:
        """The numbered folders under the base path, highest first."""
        numbered = [path for path in self.base_path.glob("*") if path.name.isdecimal()]
        return sorted(numbered, key=lambda path: int(path.name), reverse=True)

    def _switch_to(self, version: VersionFolder) -> str | None:
        """Load `version` and serve it. Returns the reason if that fails."""
        try:
            session = self._load(version.folder)
            session.warm_up(self._unused)
        except Exception as error:  # a damaged SavedModel can raise anything
            reason = str(error).strip().partition("\n")[0]
            problem = f"{type(error).__name__}: {reason}"
            log.warning("Skipping %s, which does not load. %s", version.folder, problem)
            return problem
        self.current = LoadedVersion(version, session)
        log.info("Serving %s version %d", self.name, version.number)
        return None


def _version_in(folder: Path) -> VersionFolder:
    """Record a version folder's files with their sizes and times, so that changes show."""
    stats = {path: path.stat() for path in folder.rglob("*")}
    files = frozenset((path, stat.st_size, stat.st_mtime_ns) for path, stat in stats.items())
    return VersionFolder(int(folder.name), folder, files)
