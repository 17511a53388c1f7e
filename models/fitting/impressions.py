"""Whole impressions, for rankers that fit something other than by gradient descent."""

from typing import NamedTuple

import numpy as np
import tensorflow as tf

from models.encoded import Tensor


class Impressions(NamedTuple):
    """Impressions that each have a click and a non-click, oldest first, as rows of `articles`."""

    articles: dict[str, Tensor]  # the features of just their articles; row 0 is the placeholder
    history: Tensor  # [impressions, clicks], newest first, -1 for padding, never empty
    users: Tensor  # [impressions]
    candidates: tf.RaggedTensor  # [impressions, (candidates)]
    labels: np.ndarray  # whether each of `candidates.values` was clicked
    readers: np.ndarray  # [impressions]; unlike `users`, it tells readers apart for any ranker

    @property
    def counts(self) -> np.ndarray:
        """The number of candidates in each impression."""
        return self.candidates.row_lengths().numpy()

    def subset(self, kept: np.ndarray) -> "Impressions":
        """Return the impressions where `kept` is true, with the same `articles`."""
        rows = np.flatnonzero(kept)
        return self._replace(
            history=tf.gather(self.history, rows),
            users=tf.gather(self.users, rows),
            candidates=tf.gather(self.candidates, rows),
            labels=self.labels[np.repeat(kept, self.counts)],
            readers=self.readers[rows],
        )
