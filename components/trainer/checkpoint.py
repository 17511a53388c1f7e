"""The training checkpoint: one zip file, which is replaced atomically."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zipfile import ZipFile

import numpy as np
from pydantic import BaseModel

from components.data.weights import assign_by_position, load_weights, save_weights
from models.ranker import Ranker
from serving.files import replacing

CHECKPOINT = "checkpoint.zip"
_CHECKPOINT_0_2 = "checkpoint.npz"
_PROGRESS, _CURVES, _WEIGHTS = "progress.json", "curves.tfevents", ".weights.h5"

# The bytes of a Keras weights file or, from version 0.2.0, a list of arrays.
Snapshot = bytes | list[np.ndarray]


class Stage(BaseModel):
    """The progress of one run of gradient descent, which is one call of `descend`."""

    epochs: list[dict[str, float]] = []  # the loss and validation metrics of each finished epoch
    best: int = 0  # the best epoch, counted from 1
    # Totals of the current epoch.
    steps: int = 0
    clicks: int = 0
    loss_sum: float = 0.0


class TrainingProgress(BaseModel):
    """Every stage so far, and totals over all of them."""

    stages: list[Stage] = []
    steps: int = 0
    clicks: int = 0
    step_seconds: float = 0.0
    seconds: float = 0.0


@dataclass
class Checkpoint:
    """All that is needed to resume: progress, TensorBoard's events, and named snapshots."""

    progress: TrainingProgress = field(default_factory=TrainingProgress)
    curves: bytes = b""
    snapshots: dict[str, Snapshot] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        with replacing(folder / CHECKPOINT) as unfinished, ZipFile(unfinished, "w") as archive:
            archive.writestr(_PROGRESS, self.progress.model_dump_json())
            archive.writestr(_CURVES, self.curves)
            for name, stored in self.snapshots.items():
                assert isinstance(stored, bytes), "Restoring a snapshot of 0.2.0 converts it."
                archive.writestr(name + _WEIGHTS, stored)

    @classmethod
    def load(cls, folder: Path) -> "Checkpoint":
        """Read the checkpoint in `folder`, or return an empty one if there is none."""
        if not (folder / CHECKPOINT).exists():
            old = folder / _CHECKPOINT_0_2
            return cls._load_0_2(old) if old.exists() else cls()
        with ZipFile(folder / CHECKPOINT) as archive:
            files = {name.removesuffix(_WEIGHTS): archive.read(name) for name in archive.namelist()}
        progress = TrainingProgress.model_validate_json(files.pop(_PROGRESS))
        return cls(progress, files.pop(_CURVES), dict(files))

    @classmethod
    def _load_0_2(cls, path: Path) -> "Checkpoint":
        """Read a checkpoint that version 0.2.0 wrote."""
        with np.load(path) as stored:
            arrays = dict(stored)
        progress = TrainingProgress.model_validate_json(arrays.pop("position").item())
        curves = arrays.pop("curves").tobytes()
        snapshots: dict[str, Any] = {}
        for key, values in arrays.items():
            snapshots.setdefault(key.partition("/")[0], []).append(values)
        return cls(progress, curves, snapshots)

    @staticmethod
    def delete(folder: Path) -> None:
        for name in (CHECKPOINT, _CHECKPOINT_0_2):
            (folder / name).unlink(missing_ok=True)

    def store(self, name: str, ranker: Ranker, optimizer_state: Sequence[Any] = ()) -> None:
        """Keep a snapshot of the weights, the random state and `optimizer_state`, in memory."""
        with TemporaryDirectory() as folder:
            path = Path(folder, name + _WEIGHTS)
            save_weights(ranker, path, [*_random_state(ranker), *optimizer_state])
            self.snapshots[name] = path.read_bytes()

    def restore(self, name: str, ranker: Ranker, optimizer_state: Sequence[Any] = ()) -> None:
        """Load the weights, the random state and `optimizer_state` from the snapshot `name`."""
        stored = self.snapshots[name]
        if not isinstance(stored, bytes):
            assign_by_position(ranker, stored, optimizer_state)
            self.store(name, ranker, optimizer_state)
            return
        with TemporaryDirectory() as folder:
            path = Path(folder, name + _WEIGHTS)
            path.write_bytes(stored)
            load_weights(ranker, path, [*_random_state(ranker), *optimizer_state])


def _random_state(ranker: Ranker) -> list[Any]:
    """The variables that Keras does not save with the weights, such as dropout's seeds."""
    weights = set(map(id, ranker.weights))
    return [variable for variable in ranker.variables if id(variable) not in weights]
