"""All that a root serves, and the one way in which a version gets there."""

import json
import shutil
import time
from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any

from components.pusher.release.catalog_state import Catalog
from components.pusher.release.versions import FORMAT, Release, Version, Versions
from models.runtime import start_tensorflow
from serving.files import check_format, locked, write_json
from serving.terminal import console

DEMO_WEIGHTS = "it was trained on demo data, and keeps the demo's articles. Train it on yours."


def fits(release: Release, catalog: Catalog) -> bool:
    """Weights from the demo would rank a user's articles at random."""
    return catalog.demo or not release.weights.demo


class Shelf:
    """Change it only inside `with shelf.locked()`.

    A command first writes the catalog, then calls `catch_up`. Every version records the digest of
    the catalog that it holds, so whatever a crash leaves undone, the next change sees and does.
    """

    def __init__(self, root: Path) -> None:
        self.root = root
        self._state = root / "release"
        self._catalog_file = self._state / "catalog.parquet"

    def locked(self) -> AbstractContextManager[None]:
        return locked(self._state / "lock", f"another release under {self.root}")

    def catalog(self) -> Catalog | None:
        return Catalog.read(self._catalog_file) if self._catalog_file.exists() else None

    def set_catalog(self, catalog: Catalog) -> None:
        catalog.write(self._catalog_file)

    def versions(self, model: str) -> Versions:
        return Versions(self.root / "serving" / model)

    def served(self) -> dict[str, Version]:
        names = sorted(folder.name for folder in self.root.glob("serving/*/"))
        return {name: version for name in names if (version := self.versions(name).latest())}

    def catch_up(self, catalog: Catalog, reason: str = "catalog update") -> list[Version]:
        """Publish every model whose version holds another catalog."""
        published, failures = [], []
        for model, version in self.served().items():
            if version.release.catalog == catalog.digest or model in catalog.left_out:
                continue
            if not fits(version.release, catalog):
                console.print(f"{model} stays at version {version.number}: {DEMO_WEIGHTS}")
                continue
            try:
                published.append(
                    self.publish(model, version.folder, version.release, catalog, reason)
                )
            except Exception as error:  # A withdrawal still has to reach the other models.
                error.add_note(f"{model} still serves version {version.number}.")
                failures.append(error)
        if failures:
            raise failures[0]
        return published

    def publish(
        self, model: str, source: Path, release: Release, catalog: Catalog, reason: str
    ) -> Version:
        """A new version with the weights of `source`, whose catalog `release` names."""
        write: Callable[[Path], object] = partial(_restock, source, catalog)
        if release.catalog == catalog.digest:
            write = partial(shutil.copytree, source)
        updated = release.model_copy(update={"catalog": catalog.digest, "reason": reason})
        version = self.versions(model).add(updated, write)
        console.print(f"Published {model} version {version.number}: {reason}.")
        return version

    def held_back(self, model: str) -> dict[str, Any] | None:
        """`why` and `when` the model's latest training was not published, if it was not."""
        path = self._held_back_file(model)
        if not path.exists():
            return None
        note = json.loads(path.read_text())
        check_format(path, note.get("format"), FORMAT)
        return note

    def set_held_back(self, model: str, why: str | None) -> None:
        if why is None:
            self._held_back_file(model).unlink(missing_ok=True)
        else:
            note = {"format": FORMAT, "why": why, "when": time.time()}
            write_json(self._held_back_file(model), note)

    def _held_back_file(self, model: str) -> Path:
        return self._state / "held_back" / f"{model}.json"


def _restock(source: Path, catalog: Catalog, folder: Path) -> None:
    start_tensorflow()  # Only now, since most commands find nothing to publish.
    from serving.export.saved_model import Export
    from serving.export.validation import check_answers

    export = Export(source)
    encoded = export.load_catalog(catalog.served, catalog.withdrawn)
    export.save(folder)
    del export
    check_answers(folder)
    console.print(f"Encoded {encoded:,} of {len(catalog.served):,} articles.")
