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

    @property
    def counts(self) -> np.ndarray:
        return self.candidates.row_lengths().numpy()
