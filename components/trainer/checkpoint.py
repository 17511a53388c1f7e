"""Where a training stands, in one file that is replaced whole or not at all."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import BaseModel

from serving.files import replacing


class Stage(BaseModel):
    """One run of gradient descent."""

    epochs: list[dict[str, float]] = []
    best: int = 0  # counted from 1
    # Of the epoch under way.
    steps: int = 0
    clicks: int = 0
    loss_sum: float = 0.0


class TrainingProgress(BaseModel):
    stages: list[Stage] = []
    steps: int = 0
    clicks: int = 0
    step_seconds: float = 0.0
    seconds: float = 0.0


@dataclass
class Checkpoint:
    progress: TrainingProgress = field(default_factory=TrainingProgress)
    curves: bytes = b""
    # Named copies of lists of variables.
    snapshots: dict[str, list[np.ndarray]] = field(default_factory=dict)

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {
            f"{name}/{index}": values
            for name, snapshot in self.snapshots.items()
            for index, values in enumerate(snapshot)
        }
        with replacing(path) as unfinished, unfinished.open("wb") as file:
            curves = np.frombuffer(self.curves, np.uint8)
            np.savez(file, position=self.progress.model_dump_json(), curves=curves, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Checkpoint":
        """What was last saved at `path`, or the very start."""
        if not path.exists():
            return cls()
        with np.load(path) as stored:
            arrays = dict(stored)
        progress = TrainingProgress.model_validate_json(arrays.pop("position").item())
        checkpoint = cls(progress, arrays.pop("curves").tobytes())
        for key, values in arrays.items():
            checkpoint.snapshots.setdefault(key.partition("/")[0], []).append(values)
        return checkpoint


def snapshot(variables: Sequence[Any]) -> list[np.ndarray]:
    return [np.asarray(variable.numpy()) for variable in variables]


def restore(variables: Sequence[Any], values: Sequence[np.ndarray]) -> None:
    for variable, value in zip(variables, values, strict=True):
        variable.assign(value)
