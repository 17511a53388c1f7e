"""Self-attention across the candidates of one list."""

from typing import Any

import keras
from keras import ops

from models.encoded import Tensor
from models.layers.base import Layer


class ListAttention(Layer):
    """A residual block in which each candidate reads the other candidates of its list.

    It has no notion of position, so reordering the candidates only reorders the output.
    """

    def __init__(self, size: int, dropout: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size
        self.projections = self.matrix("projections", size, 3 * size)
        self.hidden_kernel = self.matrix("hidden_kernel", 2 * size, size)
        self.hidden_bias = self.bias("hidden_bias", size)
        self.output_kernel = self.matrix("output_kernel", size, size)
        self.dropout = keras.layers.Dropout(dropout)

    def call(self, states: Tensor, present: Tensor, training: bool = False) -> Tensor:
        """`states` is `[lists, candidates, size]`. `present` is false for padding."""
        normalised = states * ops.rsqrt(ops.mean(ops.square(states), -1, keepdims=True) + 1e-6)
        queries, keys, values = ops.split(normalised @ self.projections, 3, axis=-1)
        logits = queries @ ops.swapaxes(keys, 1, 2) * self.size**-0.5  # [lists, candidates, others]
        context = ops.softmax(ops.where(present[:, None], logits, -1e9)) @ values
        joined = ops.concatenate([normalised, context], axis=-1)
        hidden = ops.relu(joined @ self.hidden_kernel + self.hidden_bias)
        return states + self.dropout(hidden, training=training) @ self.output_kernel
