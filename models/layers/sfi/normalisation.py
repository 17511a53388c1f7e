"""Layer normalisation, with a gradient that takes few passes over memory."""

from collections.abc import Callable
from typing import Any

from keras import ops

from models.encoded import Tensor
from models.layers.base import Layer

EPSILON = 1e-5


@ops.custom_gradient
def _unit_variance(centred: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
    """Scale centred rows to variance 1, with a hand-written gradient."""
    scale = ops.rsqrt(ops.mean(ops.square(centred), axis=-1, keepdims=True) + EPSILON)
    normalised = centred * scale

    def gradient(upstream: Tensor) -> Tensor:
        along = ops.mean(upstream * normalised, axis=-1, keepdims=True)
        return (upstream - normalised * along) * scale

    return normalised, gradient


class Normalisation(Layer):
    """Layer normalisation of `[rows, size]`."""

    def __init__(self, size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.gain = self.matrix("gain", size, initializer="ones")
        self.offset = self.bias("bias", size)

    def call(self, values: Tensor) -> Tensor:
        centred = values - ops.mean(values, axis=-1, keepdims=True)
        return _unit_variance(centred) * self.gain + self.offset
