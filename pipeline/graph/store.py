"""The cache of steps' outputs: folders named by fingerprint, each whole or absent."""

import gc
import json
import pkgutil
import re
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from components.support.progress import report, running
from models.errors import InputError
from models.runtime import start_tensorflow
from pipeline.graph.code import CodeReader
from pipeline.graph.steps import FINGERPRINT_LENGTH, FORMAT, Keyed, Step, fingerprint, recipe_of
from serving.files import check_format, flush, locked, write_json

MANIFEST = "manifest.json"
UNFINISHED = ".partial"
_ARTIFACT_NAME = re.compile(f"[0-9a-f]{{{FINGERPRINT_LENGTH}}}({re.escape(UNFINISHED)})?")


class Store:
    """`root/artifacts/COMPONENT/FINGERPRINT`. Change it only inside `with store.writing()`."""

    def __init__(self, root: Path) -> None:
        self.root = root.resolve()
        self.folder = self.root / "artifacts"
        self._code = CodeReader()
        self._usage_file = self.folder / "usage.json"
        self._reported: set[Path] = set()

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the lock that lets one run at a time change the store."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
        except (PermissionError, NotADirectoryError, FileExistsError) as error:
            raise InputError(
                f"Cannot write under {self.root}: {error.strerror}. Set `root` to another folder."
            ) from None
        with locked(self.folder / "lock", f"another run on {self.root}"):
            yield

    def folder_of(self, step: Step) -> Path:
        """Where the step's artifact is, or would be."""
        return self.folder / step.component.partition(":")[2] / fingerprint(self._recipe(step))

    def has(self, step: Step) -> bool:
        """Whether the step's artifact has been built."""
        return (self.folder_of(step) / MANIFEST).exists()

    def build(self, step: Step) -> Path:
        """Return the folder of the step's artifact, running the step first if it is not cached."""
        place = self.folder_of(step)
        self._note_use(place)
        if not self.has(step):
            self._make(step, place)
        elif place not in self._reported:
            report("reused", step.label)
        self._reported.add(place)
        return place

    def remove(self, place: Path) -> None:
        """Delete the artifact folder `place`, if it exists."""
        # The manifest goes first, so that a folder which is half removed is never trusted.
        (place / MANIFEST).unlink(missing_ok=True)
        if place.exists():
            shutil.rmtree(place)

    def clear_after_erasure(self, erasures: str) -> None:
        """Delete every artifact that may hold a reader, if the digest of the erasures is new."""
        record = self.folder / "erasures.json"
        if not erasures or (record.exists() and json.loads(record.read_text()) == erasures):
            return
        for folder in self.artifacts():
            if folder.parent.name != "encoder_store":  # It holds only articles' texts.
                self.remove(folder)
        write_json(record, erasures)
        report("deleted", "earlier artifacts, since a reader has been erased")

    def artifacts(self) -> list[Path]:
        """The folder of every artifact, finished or not."""
        # A root such as `.` may have had an `artifacts` folder of the user's own.
        return [each for each in self.folder.glob("*/*/") if _ARTIFACT_NAME.fullmatch(each.name)]

    def usage(self) -> dict[str, Any]:
        """When each artifact was last needed, and when the last run that succeeded began."""
        if not self._usage_file.exists():
            return {"format": FORMAT, "last_complete_run": 0.0, "artifacts": {}}
        usage = json.loads(self._usage_file.read_text())
        check_format(self._usage_file, usage.get("format"), FORMAT)
        return usage

    def note_complete_run(self, started: float) -> None:
        """Record when a run that succeeded began. Pruning keeps what it used."""
        usage = self.usage()
        kept = {name: at for name, at in usage["artifacts"].items() if self._exists(name)}
        write_json(self._usage_file, usage | {"last_complete_run": started, "artifacts": kept})

    def name_of(self, artifact: Step | Path) -> str:
        """An artifact's path within the store."""
        place = self.folder_of(artifact) if isinstance(artifact, Step) else artifact
        return place.relative_to(self.folder).as_posix()

    def call(self, step: Step, out: Path) -> None:
        """Run the step's function, writing into `out`."""
        arguments = {name: self._resolve(value) for name, value in step.arguments.items()}
        if "tensorflow" in self._recipe(step)["code"]:
            start_tensorflow()
        pkgutil.resolve_name(step.component)(**arguments, out=out)

    def _make(self, step: Step, place: Path) -> None:
        """Run the step into a temporary folder, and rename that to `place`."""
        for value in step.arguments.values():
            self._resolve(value)  # Here, so that building it does not count as this step's time.
        out = place.with_suffix(UNFINISHED)
        resumed = step.resumable and out.exists()
        if not resumed:
            self.remove(out)
        for half_written in out.rglob(f".*{UNFINISHED}"):
            half_written.unlink()
        self.remove(place)
        out.mkdir(parents=True, exist_ok=True)
        started = time.time()
        with running(step.label):
            self.call(step, out)
        seconds = time.time() - started
        made = {"label": step.label, "fingerprint": place.name, "started": started}
        write_json(out / MANIFEST, made | {"seconds": seconds} | self._recipe(step))
        flush(out)
        out.rename(place)
        report("resumed" if resumed else "done", f"{step.label} ({seconds:.1f} s)")
        gc.collect()  # TensorFlow's graphs are cyclic, and hold a model's memory until this.

    def _resolve(self, value: Any) -> Any:
        """An argument as the step's function takes it. A `Step` is built first."""
        if isinstance(value, Step):
            return self.build(value)
        return value.value if isinstance(value, Keyed) else value

    def _recipe(self, step: Step) -> dict[str, Any]:
        """All that the step's output depends on, as JSON."""
        return recipe_of(step, self._code, self.name_of)

    def _note_use(self, place: Path) -> None:
        """Record that the artifact at `place` was needed now, so that pruning keeps it."""
        usage = self.usage()
        usage["artifacts"][self.name_of(place)] = time.time()
        write_json(self._usage_file, usage)

    def _exists(self, name: str) -> bool:
        """Whether the named artifact has a folder, finished or not."""
        return (self.folder / name).exists() or (self.folder / f"{name}{UNFINISHED}").exists()
