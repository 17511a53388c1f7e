"""Centred title embeddings, which need no gradient descent."""

from typing import Any

import keras
import numpy as np
from keras import ops

from models.encoded import Tensor
from models.layers.base import Layer
from models.layers.linear import l2_normalise
from models.layers.tokens import sum_in_text
from models.packing import PLACEHOLDER, Text


class TitleEmbedding(Layer):
    """Centres and normalises embeddings of titles, `[articles, size]`.

    Without centring, what all titles share would make every two of them look alike. The placeholder
    article, which stands in for an empty history, gets the mean of the clicks in training.
    """

    def __init__(self, words: int, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size
        fitted: dict[str, Any] = {"trainable": False, "autocast": False}
        # Each word's inverse document frequency.
        self.idf = self.add_weight((words,), keras.initializers.Constant(5), **fitted)
        self.centre = self.add_weight((size,), "zeros", **fitted)
        self.mean_click = self.add_weight((size,), "random_normal", **fitted)

    def fit_idf(self, titles: np.ndarray) -> None:
        """Fit `idf` to word ids `[articles, places]`. A word never seen is the rarest."""
        ordered = np.sort(titles, axis=1)
        distinct = ordered[np.diff(ordered, axis=1, prepend=0) > 0]
        frequencies = np.bincount(distinct, minlength=self.idf.shape[0])
        self.idf.assign(np.log((len(titles) + 1) / (frequencies + 1)))

    def bag_of_words(self, vectors: Tensor, text: Text) -> Tensor:
        """Embed each text as the IDF-weighted sum of its words. `vectors` are of `text.words`."""
        weighted = ops.cast(vectors, "float32") * ops.take(self.idf, text.words)[:, None]
        return l2_normalise(sum_in_text(ops.take(weighted, text.tokens, axis=0), text))

    def call(self, embeddings: Tensor, title: Text) -> Tensor:
        is_placeholder = ops.equal(word_ids(title)[:, :1], PLACEHOLDER)
        return l2_normalise(
            ops.where(is_placeholder, self.mean_click, l2_normalise(embeddings) - self.centre)
        )


def word_ids(text: Text) -> Tensor:
    """Unpack a text to its word ids, `[articles, places]`, padded with 0."""
    return ops.take(ops.take(text.words, text.tokens), text.slots)
