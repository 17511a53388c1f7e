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
from models.layers.gather import gather
from models.layers.padding import MASKED

POOL = 3
MAX_UNTILED_DEPTH = 5


class DepthFold:
    """How an input of `depth` slices is cut into `tiles` of `inputs` slices each."""

    def __init__(self, depth: int) -> None:
        self.depth = depth
        self.pooled = ceil(depth / POOL)
        self.overlap = int(depth > MAX_UNTILED_DEPTH)
        self.tiles = self.pooled if self.overlap else 1
        self.inputs = POOL + 2 if self.overlap else depth
        # The input slice at the centre of each output. "Same" pooling would centre four slices in
        # its two windows, so the last is repeated, which changes no maximum.
        whole = [*range(depth), *[3] * (depth == 4)]
        self.centres = np.array(range(1, POOL + 1) if self.overlap else whole)

    def tiles_in_use(self, in_use: Tensor) -> Tensor:
        """Count the leading tiles up to the last one that `in_use` marks; at least one."""
        if not self.overlap:
            return self.tiles
        return ops.max(ops.where(in_use, np.arange(1, self.tiles + 1, dtype="int32"), 1))

    def tile(self, values: Tensor, axis: int, count: Tensor) -> Tensor:
        """Replace the depth `axis` with `[count, inputs]`, with zeros beyond the ends."""
        if not self.overlap:
            return ops.expand_dims(values, axis)
        padding = [(0, 0)] * len(values.shape)
        padding[axis] = (1, POOL)
        starts = ops.arange(count, dtype="int32")[:, None] * POOL
        slices = starts + np.arange(self.inputs, dtype="int32")
        return gather(ops.pad(values, padding), slices, axis=axis)

    def band(self, kernel: Tensor) -> Tensor:
        """Lay out a Conv3D kernel as a banded Conv2D kernel.

        `[3, 3, 3, channels, filters]` becomes `[3, 3, inputs * channels, outputs * filters]`.
        """
        tap = np.arange(self.inputs)[:, None] - self.centres + 1
        with_zeros = ops.concatenate([kernel, ops.zeros_like(kernel[:1])])
        taps = gather(with_zeros, np.where((tap >= 0) & (tap < 3), tap, 3).astype("int32"), axis=0)
        channels = self.inputs * kernel.shape[3]
        return ops.reshape(ops.transpose(taps, (2, 3, 0, 4, 1, 5)), (3, 3, channels, -1))

    def pool(self, folded: Tensor, tile: Tensor) -> Tensor:
        """Max-pool `[windows, places, outputs * filters]` over its places and its depth.

        `tile` is each window's tile. The result is `[windows, pooled depth in a tile, filters]`.
        """
        _, places, size = folded.shape
        outputs = len(self.centres)
        slices = ops.reshape(folded, (-1, places, outputs, size // outputs))
        if self.overlap and self.depth % POOL:
            # The last tile reaches past the end, so those outputs are masked.
            depths = np.arange(self.tiles * POOL).reshape(self.tiles, 1, POOL, 1)
            penalties = ops.cast(np.where(depths < self.depth, 0, MASKED), folded.dtype)
            slices = ops.max_pool(slices, (places, 1)) + gather(penalties, tile)
        pooled = ops.max_pool(slices, (slices.shape[1], POOL), padding="same")
        return ops.reshape(pooled, (-1, *pooled.shape[2:]))
