"""Sentence embeddings of titles, as the featuriser gets them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Protocol

import numpy as np
import tensorflow as tf

from models.encoded import Tensor

if TYPE_CHECKING:
    from models.features.sentence_encoder import SentenceEncoder

TEXTS_AT_ONCE = 128


class Sentences(Protocol):
    """A sentence encoder, with a memory of what it has embedded."""

    @property
    def size(self) -> int: ...

    @property
    def encoder(self) -> "SentenceEncoder":
        """For an export, which has to embed articles without that memory."""

    def embed(self, texts: Sequence[bytes]) -> np.ndarray:
        """`[texts, size]`, each computed at most once."""


def embed_by_length(encoder: "SentenceEncoder", texts: Tensor) -> Tensor:
    """`encoder(texts)` for any number of texts, in bounded memory and with little padding."""
    tokens = encoder.tokenize(texts)
    order = tf.argsort(tokens.row_lengths(), stable=True)

    def embed_next(done: Tensor) -> list[Tensor]:
        rows = order[tf.shape(done)[0] : tf.shape(done)[0] + TEXTS_AT_ONCE]
        return [tf.concat([done, encoder.embed(tf.gather(tokens, rows))], axis=0)]

    [embedded] = tf.while_loop(
        lambda done: tf.shape(done)[0] < tf.size(order),
        embed_next,
        [tf.zeros([0, encoder.size])],
        shape_invariants=[tf.TensorShape([None, encoder.size])],
    )
    return tf.gather(embedded, tf.math.invert_permutation(order))
