"""What a training was made from, leaving out the code, which its fingerprint includes."""

import json
from pathlib import Path
from typing import Any

from pipeline.graph.steps import fingerprint
from pipeline.graph.store import MANIFEST

# The Trainer's arguments that every released version has recorded in the same way.
_STABLE_ARGUMENTS = ("train", "model", "seed")


def training_inputs(trained: Path) -> str:
    """A hash of the data and settings of the Trainer's artifact `trained`."""
    return fingerprint(_arguments(trained))


def trainings_like(trained: Path) -> set[str]:
    """The fingerprints of all stored trainings with the same logs, model and seed as `trained`.

    Versions before 0.3 remembered a rollback by the training's fingerprint alone.
    """
    own = _arguments(trained)
    others = {
        path.parent.name: _arguments(path.parent) for path in trained.parent.glob(f"*/{MANIFEST}")
    }
    return {
        name
        for name, arguments in others.items()
        if all(arguments.get(key) == own[key] for key in _STABLE_ARGUMENTS)
    }


def _arguments(artifact: Path) -> dict[str, Any]:
    """An artifact's recorded arguments, with each input artifact replaced by its own."""
    store = artifact.parents[1]
    names = {path.name for path in store.iterdir()}

    def resolve(value: Any) -> Any:
        """Replace each artifact's path in `value` with that artifact's arguments."""
        if isinstance(value, list):
            return [resolve(item) for item in value]
        if not isinstance(value, str) or value.partition("/")[0] not in names:
            return value
        parts = value.split("/")
        folder = store.joinpath(*parts[:2])
        return [_arguments(folder), *parts[2:]] if (folder / MANIFEST).exists() else value

    recorded = json.loads((artifact / MANIFEST).read_text())["arguments"]
    return {name: resolve(value) for name, value in recorded.items()}
