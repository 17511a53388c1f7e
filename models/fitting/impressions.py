"""Whole impressions, for rankers that fit something other than by gradient descent."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from models.encoded import Tensor


class Impressions(NamedTuple):
    """Each has a click and a pass. They come oldest first, as rows of `articles`."""

    articles: dict[str, Tensor]  # the features of just their articles; row 0 is the placeholder
    history: Tensor  # [impressions, clicks], newest first, -1 for padding, never empty
    users: Tensor  # [impressions]
    candidates: tf.RaggedTensor  # [impressions, (candidates)]
    labels: np.ndarray  # whether each of `candidates.values` was clicked
    readers: np.ndarray  # [impressions]; unlike `users`, it tells readers apart for any ranker

    @property
    def counts(self) -> np.ndarray:
        return self.candidates.row_lengths().numpy()

    def subset(self, kept: np.ndarray) -> "Impressions":
        """Those where `kept` is true, as rows of the same `articles`."""
        rows = np.flatnonzero(kept)
        return self._replace(
            history=tf.gather(self.history, rows),
            users=tf.gather(self.users, rows),
            candidates=tf.gather(self.candidates, rows),
            labels=self.labels[np.repeat(kept, self.counts)],
            readers=self.readers[rows],
        )
