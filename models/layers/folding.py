"""A 3x3x3 convolution as a 2D one, with the depth folded into the channels.

On a CPU, Conv3D with few channels runs far below the speed of a matrix product, above all
backwards. Output depth `o` reads input depths `o - 1`, `o` and `o + 1`, so the same kernel laid
out as a band gives the same result through Conv2D. The band's zeros grow with the depth, so a
deep input is cut into overlapping tiles, each of which yields one pooling window.
"""

from math import ceil

import numpy as np
from keras import ops

from models.encoded import Tensor
from models.layers.padding import MASKED

POOL = 3
DEEPEST_WHOLE = 5


class DepthFold:
    """How an input of `depth` slices is cut into `tiles` of `inputs` slices that give `outputs`."""

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.pooled = ceil(depth / POOL)
        self.overlap = int(depth > DEEPEST_WHOLE)
        self.tiles = self.pooled if self.overlap else 1
        self.outputs = POOL if self.overlap else depth
        self.inputs = self.outputs + 2 * self.overlap

    def tile(self, values: Tensor, axis: int) -> Tensor:
        """Replace the depth `axis` with `[tiles, inputs]`, with zeros beyond the ends."""
        if not self.overlap:
            return ops.expand_dims(values, axis)
        padding = [(0, 0)] * len(values.shape)
        padding[axis] = (1, self.tiles * POOL + 1 - self.depth)
        slices = np.arange(self.tiles)[:, None] * POOL + np.arange(self.inputs)
        return ops.take(ops.pad(values, padding), slices.astype("int32"), axis=axis)

    def band(self, kernel: Tensor) -> Tensor:
        """From `[3, 3, 3, channels, filters]` to `[3, 3, inputs * channels, outputs * filters]`."""
        tap = np.arange(self.inputs)[:, None] - self.overlap - np.arange(self.outputs) + 1
        with_zeros = ops.concatenate([kernel, ops.zeros_like(kernel[:1])])
        taps = ops.take(
            with_zeros, np.where((tap >= 0) & (tap < 3), tap, 3).astype("int32"), axis=0
        )
        channels = self.inputs * kernel.shape[3]
        return ops.reshape(ops.transpose(taps, (2, 3, 0, 4, 1, 5)), (3, 3, channels, -1))

    def pool(self, folded: Tensor, tile: Tensor) -> Tensor:
        """Max-pool the depth of `[rows, outputs * filters]`, where `tile` is each row's tile.

        The result is `[rows, pooling windows in a tile * filters]`.
        """
        slices = ops.split(folded, self.outputs, axis=1)
        # The last tile can reach past the end; those outputs must not win.
        for extra in range(self.depth - (self.tiles - 1) * POOL, self.outputs):
            slices[extra] = ops.where(tile[:, None] < self.tiles - 1, slices[extra], MASKED)
        windows = []
        for start in range(0, self.outputs, POOL):
            best, *others = slices[start : start + POOL]
            for other in others:
                best = ops.maximum(best, other)
            windows.append(best)
        return ops.concatenate(windows, axis=1)
