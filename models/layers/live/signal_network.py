"""The network that scores a list of candidates from their signals."""

from typing import Any

import keras
import numpy as np
from keras import ops

from models.encoded import Tensor
from models.layers.base import Layer
from models.layers.live.list_attention import ListAttention

# In standard deviations. A signal far outside what training saw must not decide a score alone.
MAX_DEVIATION = 8.0


class SignalNetwork(Layer):
    """A perceptron on each candidate's signals and their differences from the list's mean, and
    then `depth` blocks of attention across the list."""

    def __init__(
        self, signals: int, size: int, depth: int, dropout: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.centre = self.add_weight((signals,), "zeros", trainable=False, name="centre")
        self.scale = self.add_weight((signals,), "ones", trainable=False, name="scale")
        self.input_kernel = self.matrix("input_kernel", 2 * signals, 2 * size)
        self.input_bias = self.bias("input_bias", 2 * size)
        self.state_kernel = self.matrix("state_kernel", 2 * size, size)
        self.blocks = [ListAttention(size, dropout) for _ in range(depth)]
        self.output_kernel = self.matrix("output_kernel", size, 1)
        self.dropout = keras.layers.Dropout(dropout)

    def adapt(self, signals: np.ndarray) -> None:
        """Fit the standardisation to `[candidates, signals]`. A constant signal is ignored."""
        spread = signals.std(axis=0, dtype=np.float64)
        self.centre.assign(signals.mean(axis=0, dtype=np.float64))
        self.scale.assign((spread > 1e-6) / np.maximum(spread, 0.05))

    def call(self, signals: Tensor, present: Tensor, training: bool = False) -> Tensor:
        """Scores `[lists, candidates]`, from `[lists, candidates, signals]` and a padding mask."""
        standard = ops.clip((signals - self.centre) * self.scale, -MAX_DEVIATION, MAX_DEVIATION)
        inputs = ops.concatenate([standard, centred(standard, present[..., None])], axis=-1)
        hidden = ops.relu(inputs @ self.input_kernel + self.input_bias)
        states = self.dropout(hidden, training=training) @ self.state_kernel
        for block in self.blocks:
            states = block(states, present, training=training)
        return (states @ self.output_kernel)[..., 0]


def centred(values: Tensor, present: Tensor) -> Tensor:
    """Subtract each list's mean from `[lists, candidates, ...]`; 0 where not `present`."""
    values = ops.where(present, values, 0.0)
    count = ops.maximum(ops.sum(ops.cast(present, values.dtype), axis=1, keepdims=True), 1.0)
    return ops.where(present, values - ops.sum(values, axis=1, keepdims=True) / count, 0.0)
