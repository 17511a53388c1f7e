"""The views of an article that CAUM adds up."""

from typing import Any

import keras
from keras import ops

from models.encoded import Tensor
from models.layers.additive_pooling import AdditivePooling
from models.layers.base import Layer
from models.layers.self_attention import SelfAttention
from models.layers.tokens import as_text
from models.packing import Text
from models.settings import ENTITY_SIZE


class AttentiveText(Layer):
    """Self-attention over a text's words, then pooling: `[articles, heads * head_size]`."""

    def __init__(self, size: int, heads: int = 20, head_size: int = 20, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.attention = SelfAttention(size, heads, head_size)
        self.pooling = AdditivePooling(heads * head_size)

    def call(self, vectors: Tensor, text: Text) -> Tensor:
        return self.pooling(self.attention(vectors, text), text)[0]


class EntityView(Layer):
    """The same over `[articles, 5, 100]` entity vectors. With no entities, the view is zeros."""

    def __init__(self, size: int, heads: int = 5, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.attention = AttentiveText(ENTITY_SIZE, heads, ENTITY_SIZE // heads)
        self.kernel = self.matrix("kernel", ENTITY_SIZE, size)

    def call(self, entities: Tensor) -> Tensor:
        vectors = ops.reshape(entities, (-1, ENTITY_SIZE))
        text = as_text(ops.any(ops.not_equal(entities, 0), axis=-1))
        return self.attention(vectors, text) @ self.kernel


class CategoryView(Layer):
    """A learned vector for each id of `[articles]`. Id 0, unseen in training, is zeros."""

    def __init__(self, count: int, size: int, stddev: float = 0.05, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        small = keras.initializers.RandomNormal(stddev=stddev)
        self.table = self.matrix("table", count, size, initializer=small)

    def call(self, ids: Tensor) -> Tensor:
        vectors = ops.take(self.table, ids, axis=0)
        return vectors * ops.cast(ids > 0, vectors.dtype)[:, None]
