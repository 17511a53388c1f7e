"""A GRU over a reader's clicks."""

from typing import Any

import keras
from keras import ops

from models.encoded import Tensor
from models.layers.base import Layer


class ClickGru(Layer):
    """Reads clicks `[readers, clicks, size]` from the oldest, which comes last, to the newest.

    `start` `[readers, units]` is the state before any click. Returns the final state, and each
    click's change to it: `[readers, clicks, units]`, zeros for padding, summing to `final - start`.
    """

    def __init__(self, size: int, units: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # With cuDNN's op in it, an export made on a GPU could not be served without one.
        self.gru = keras.layers.GRU(units, return_sequences=True, use_cudnn=False)
        self.gru.build((None, None, size))

    def call(self, clicks: Tensor, mask: Tensor, start: Tensor) -> tuple[Tensor, Tensor]:
        states = self.gru(ops.flip(clicks, 1), initial_state=start, mask=ops.flip(mask, 1))
        after = ops.where(mask[..., None], ops.flip(states, 1), start[:, None])
        before = ops.concatenate([after[:, 1:], start[:, None]], axis=1)
        return after[:, 0], after - before
