"""Lists of candidates with their signals and labels, which a live model is fitted on."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

# The two tasks: ordering a list that will be shown whole, and choosing from a shortlist.
RANK, RECOMMEND = TASKS = ("rank", "recommend")
# Batches are padded to a multiple of this, so that there are few shapes to compile kernels for.
_WIDTH_STEP = 4


class SignalLists(NamedTuple):
    """The lists lie end to end."""

    signals: np.ndarray  # [candidates, signals]
    labels: np.ndarray  # [candidates]
    counts: np.ndarray  # [lists]

    def batches(
        self, size: int, random: np.random.Generator
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield batches of `size` lists of similar length, in random order.

        Each is `[lists, width]` rows of `signals`, and a mask that is false for padding.
        """
        starts = np.cumsum(self.counts) - self.counts
        by_length = np.argsort(np.log(self.counts) + random.normal(0, 0.15, len(self.counts)))
        for first in random.permutation(np.arange(0, len(by_length), size)):
            lists = by_length[first : first + size, None]
            places = np.arange(-(-self.counts[lists].max() // _WIDTH_STEP) * _WIDTH_STEP)
            present = places < self.counts[lists]
            yield np.where(present, starts[lists] + places, 0), present
