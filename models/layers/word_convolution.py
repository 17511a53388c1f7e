"""Convolution along packed text."""

from typing import Any

from keras import ops

from models.encoded import Tensor
from models.layers.base import Layer


class WordConvolution(Layer):
    """A convolution of width 3, given each token's window rather than a padded sequence.

    `vectors` is `[rows, size]`, with zeros in row 0, and `windows` is `[tokens, 3]`, the rows
    before, at and after each token. The result is `[tokens, filters]`, with no activation.

    Set `rows_repeat` where the rows are distinct words: the kernel then multiplies each row once,
    and tokens only add up three products.
    """

    def __init__(self, size: int, filters: int, rows_repeat: bool = False, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.rows_repeat = rows_repeat
        self.kernel = self.matrix("kernel", 3, size, filters)
        self.offset = self.bias("bias", filters)

    def call(self, vectors: Tensor, windows: Tensor) -> Tensor:
        width, size, filters = self.kernel.shape
        if self.rows_repeat:
            before = ops.take(vectors @ self.kernel[0], windows[:, 0], axis=0)
            centre = ops.take(vectors @ self.kernel[1] + self.offset, windows[:, 1], axis=0)
            return before + centre + ops.take(vectors @ self.kernel[2], windows[:, 2], axis=0)
        joined = ops.reshape(ops.take(vectors, windows, axis=0), (-1, width * size))
        return joined @ ops.reshape(self.kernel, (-1, filters)) + self.offset
