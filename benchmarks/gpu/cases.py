"""A program with its inputs and the CPU's results, as one file. Needs only NumPy."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np

PRECISIONS = ("float32", "tf32")


class Noise(NamedTuple):
    """A large array of random numbers, stored as what it takes to draw it again."""

    seed: int
    shape: tuple[int, ...]
    dtype: str
    mean: float
    deviation: float

    def draw(self) -> np.ndarray:
        # Unlike a Generator's, this stream is the same in every version of NumPy.
        random = np.random.RandomState(self.seed)
        return random.normal(self.mean, self.deviation, self.shape).astype(self.dtype)


class Case(NamedTuple):
    job: str  # as the yardstick names it
    items: int  # candidates or clicks in a call, without padding
    programs: dict[str, bytes]  # StableHLO, for each precision
    inputs: list[np.ndarray | Noise]
    expected: np.ndarray  # the program's first result, by TensorFlow on a CPU; NaN for padding

    def save(self, path: Path) -> None:
        noise = [each if isinstance(each, Noise) else None for each in self.inputs]
        arrays = {str(n): each for n, each in enumerate(self.inputs) if noise[n] is None}
        arrays |= {name: np.frombuffer(self.programs[name], np.uint8) for name in PRECISIONS}
        header = json.dumps([self.job, self.items, noise])
        np.savez_compressed(path, header=header, expected=self.expected, **arrays)

    @classmethod
    def load(cls, path: Path) -> "Case":
        with np.load(path) as file:
            job, items, noise = json.loads(file["header"].item())
            programs = {name: file[name].tobytes() for name in PRECISIONS}
            inputs = [Noise(*each) if each else file[str(n)] for n, each in enumerate(noise)]
            return cls(job, items, programs, inputs, file["expected"])

    def arrays(self) -> list[np.ndarray]:
        return [each.draw() if isinstance(each, Noise) else each for each in self.inputs]
