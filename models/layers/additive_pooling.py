"""Additive attention pooling."""

from typing import Any

from keras import ops

from models.encoded import Tensor
from models.layers.base import Layer
from models.layers.linear import linear
from models.layers.padding import masked_softmax
from models.layers.tokens import softmax_in_text, sum_in_text
from models.packing import Text


class AdditivePooling(Layer):
    """A weighted mean of vectors, with weights `softmax(query . tanh(W vector + b))`."""

    def __init__(self, size: int, hidden: int = 200, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.kernel = self.matrix("kernel", size, hidden)
        self.offset = self.bias("bias", hidden)
        self.query = self.matrix("query", hidden, 1)

    def call(self, items: Tensor, within: Text | Tensor) -> tuple[Tensor, Tensor]:
        """The pooled vectors, and the weights.

        Pools packed tokens `[tokens, size]` `within` their `Text`, or padded items
        `[..., items, size]` `within` a mask `[..., items]`.
        """
        logits = linear(ops.tanh(linear(items, self.kernel) + self.offset), self.query)[..., 0]
        if isinstance(within, Text):
            weights = softmax_in_text(logits, within)
            return sum_in_text(items * weights[:, None], within), weights
        weights = masked_softmax(logits, within)
        return ops.sum(items * weights[..., None], axis=-2), weights
