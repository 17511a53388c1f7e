"""DKN's convolution and max-over-time pooling."""

from typing import Any

from keras import ops

from models.encoded import Tensor
from models.layers.base import Layer
from models.layers.tokens import neighbours
from models.packing import Text


class MaxPooledConvolution(Layer):
    """Convolutions of width 1 and 2, ReLU, and each filter's maximum: `[articles, 2 * filters]`.

    `vectors` are the rows that `text.tokens` names. An empty text gives zeros.
    """

    def __init__(self, size: int, filters: int = 128, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        # For a word alone, for the first of a pair, and for the second.
        self.kernel = self.matrix("kernel", size, 3 * filters)
        self.offset = self.bias("bias", 2 * filters)

    def call(self, vectors: Tensor, text: Text) -> Tensor:
        products = ops.take(vectors @ self.kernel, text.tokens, axis=0)
        alone, first, second = ops.split(products, 3, axis=1)
        following = neighbours(text, [1])
        second = ops.take(second, following[:, 0], axis=0) * ops.cast(following > 0, second.dtype)
        windows = ops.concatenate([alone, first + second], axis=1) + self.offset
        return ops.relu(ops.segment_max(windows, text.article, ops.shape(text.slots)[0]))
