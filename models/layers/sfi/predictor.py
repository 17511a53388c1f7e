"""SFI's click predictor, equations 13 and 14."""

from typing import Any

import keras
from keras import ops

from models.encoded import Tensor
from models.layers.base import Layer
from models.settings import HISTORY_LENGTH


class Predictor(Layer):
    """Linear in the interactor's features and in the coarse dot product with each past click.

    Takes `fine` `[readers, candidates, features]`, `history` `[readers, clicks, size]` with zeros
    for padding, and `candidates` `[readers, candidates, size]`. As
    `sum_i w_i (history_i . candidate) = (sum_i w_i history_i) . candidate`, the history is summed
    once for all candidates. There is no bias: it would cancel in either loss.

    >>> fine, history, candidates = ops.ones((1, 3, 6)), ops.ones((1, 4, 8)), ops.ones((1, 3, 8))
    >>> Predictor(features=6, size=8)(fine, history, candidates).shape
    TensorShape([1, 3])
    """

    def __init__(
        self, features: int, size: int, coarse_signals: bool = True, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.coarse_signals = coarse_signals
        small = keras.initializers.RandomNormal(stddev=0.01)
        self.fine_kernel = self.matrix("fine_kernel", features, initializer=small)
        if coarse_signals:
            # Scaled to suit Adam's steps. It starts positive, so similar articles score higher.
            self.coarse_scale = 0.1 * size**-0.5
            self.coarse_kernel = self.matrix("coarse_kernel", HISTORY_LENGTH, initializer="ones")

    def call(self, fine: Tensor, history: Tensor, candidates: Tensor) -> Tensor:
        scores = ops.sum(fine * self.fine_kernel, axis=-1)
        if not self.coarse_signals:
            return scores
        weights = self.coarse_kernel[: ops.shape(history)[1], None] * self.coarse_scale
        pooled = ops.sum(history * weights, axis=1, keepdims=True)
        return scores + ops.sum(pooled * candidates, axis=-1)
