"""Which readers have been erased, known only by a keyed hash of their id."""

import hmac
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Erasures:
    secret: str = field(default="", repr=False)
    times: Mapping[str, int] = field(default_factory=dict)  # microseconds, by reader's hash

    @property
    def digest(self) -> str:
        """A hash of all erasures, which changes with each new one; empty if there is none."""
        return self.hash_of(repr(sorted(self.times.items()))) if self.times else ""

    def hash_of(self, reader: str) -> str:
        """The keyed hash (HMAC) of a reader's id."""
        return hmac.digest(self.secret.encode(), reader.encode(), "sha256").hex()

    def covers(self, readers: Iterable[str], times: np.ndarray) -> np.ndarray:
        """Whether each event is from before its reader's erasure. Times are in microseconds."""
        if not self.times:
            return np.zeros(len(times), bool)
        codes, distinct = pd.factorize(pd.Series(readers, dtype=object))
        erased = np.array([self.times.get(self.hash_of(each), -1) for each in distinct], np.int64)
        return times <= erased[codes]
