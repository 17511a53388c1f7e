"""Word vectors."""

from typing import Any

import keras
from keras import ops

from models.encoded import Tensor
from models.packing import PLACEHOLDER


@keras.saving.register_keras_serializable("newsstand")
class WordEmbedding(keras.layers.Layer):
    """Looks up word ids `[words]` and returns `[words, size]`, with dropout.

    Rankers pass each distinct word of a batch once, so its occurrences share one dropout mask, and
    a linear map of the vectors is computed once for each word rather than for each occurrence.
    The placeholder word is learned even when the table is frozen.
    """

    def __init__(
        self, count: int, size: int, dropout: float = 0.0, train_vectors: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.dropout = keras.layers.Dropout(dropout)
        self.table = self.add_weight(
            shape=(count, size),
            initializer=keras.initializers.RandomNormal(stddev=0.3),
            trainable=train_vectors,
            name="table",
        )
        self.placeholder = self.add_weight(
            shape=(size,), initializer=keras.initializers.RandomNormal(stddev=0.3), name="empty"
        )
        self.built = True

    def call(self, words: Tensor, training: bool = False) -> Tensor:
        vectors = ops.take(self.table, words, axis=0)
        vectors = ops.where(ops.equal(words, PLACEHOLDER)[:, None], self.placeholder, vectors)
        return self.dropout(vectors, training=training)

    def get_config(self) -> dict[str, Any]:
        count, size = self.table.shape
        return super().get_config() | {
            "count": count,
            "size": size,
            "dropout": self.dropout.rate,
            "train_vectors": self.table.trainable,
        }
