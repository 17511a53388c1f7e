"""SFI's and FIM's 3D-CNN interactor."""

from math import ceil
from typing import Any

import numpy as np
from keras import ops

from models.encoded import Tensor
from models.layers.base import Layer
from models.layers.folding import POOL, DepthFold
from models.layers.matches import Pairing, word_matches
from models.layers.padding import MASKED, lengths, worth_computing
from models.settings import TITLE_LENGTH

WINDOWS = ceil(TITLE_LENGTH / POOL)  # pooling windows along a title
PATCH = POOL + 2  # the places that one pooling window reads


class CubeInteractor(Layer):
    """Conv3D, pool, Conv3D, pool over the cube of word matches; returns `[pairs, features]`.

    The cube is `selected x 20 x 20 x levels`; convolutions are 3x3x3 with ReLU, and pooling is
    3x3x3 and keeps partial windows. Three exact rearrangements make it fast:

    - Both convolutions run folded (see `models.layers.folding`).
    - `pool(relu(x + bias)) = relu(pool(x) + bias)`, so bias and ReLU see 27 times fewer values.
    - Before the bias, a pooling window that reads only padding gives 0. So the first convolution
      runs on a batch of 5x5 patches, one for each window that touches real words.
    """

    def __init__(
        self, selected: int, levels: int, filters: tuple[int, int] = (32, 16), **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.first_fold = DepthFold(selected)
        self.second_fold = DepthFold(self.first_fold.pooled)
        self.first_kernel = self.matrix("first_kernel", 3, 3, 3, levels, filters[0])
        self.first_bias = self.bias("first_bias", filters[0])
        self.second_kernel = self.matrix("second_kernel", 3, 3, 3, *filters)
        self.second_bias = self.bias("second_bias", filters[1])
        self.features = self.second_fold.pooled * ceil(WINDOWS / POOL) ** 2 * filters[1]

    def call(self, pairing: Pairing) -> Tensor:
        return self._second_stage(self._first_stage(pairing))

    def _first_stage(self, pairing: Pairing) -> Tensor:
        """`[pairs, 7, 7, depth, filters]`."""
        fold = self.first_fold
        # [groups, candidates, tiles, click words, candidate words, inputs, levels]
        cube = ops.transpose(fold.tile(word_matches(pairing), 2), (0, 5, 2, 4, 6, 3, 1))
        height, width = ops.shape(cube)[3:5]
        kernel = fold.band(self.first_kernel)
        cells = ops.reshape(cube, (-1, kernel.shape[2]))
        cells = ops.concatenate([ops.zeros((1, kernel.shape[2]), cells.dtype), cells])
        needed = ops.reshape(self._windows_with_words(pairing), (-1, WINDOWS**2))
        kinds = [
            _pooled_windows(cells, height, width, kernel, needed, last) for last in (False, True)
        ]
        windows, pooled = (ops.concatenate(parts) for parts in zip(*kinds, strict=True))
        pooled = fold.pool(pooled, windows // WINDOWS**2 % fold.tiles)
        grid = ops.scatter(windows[:, None], pooled, (ops.size(needed), pooled.shape[1]))
        grid = ops.reshape(grid, (-1, fold.tiles, WINDOWS**2, pooled.shape[1]))
        shape = (-1, WINDOWS, WINDOWS, fold.pooled, self.first_bias.shape[0])
        return ops.relu(ops.reshape(ops.swapaxes(grid, 1, 2), shape) + self.first_bias)

    def _windows_with_words(self, pairing: Pairing) -> Tensor:
        """`[groups, candidates, tiles, 7, 7]`: whether a window reads any real pair of words."""
        first_read = np.maximum(np.arange(WINDOWS, dtype="int32") * POOL - 1, 0)
        heights = ops.max(self.first_fold.tile(lengths(pairing.click_slots), 1), axis=2)
        rows = heights[:, None, :, None, None] > first_read[:, None]
        return rows & (lengths(pairing.candidate_slots)[:, :, None, None, None] > first_read)

    def _second_stage(self, grid: Tensor) -> Tensor:
        fold = self.second_fold
        kernel = fold.band(self.second_kernel)
        tiles = ops.transpose(fold.tile(grid, 3), (0, 3, 1, 2, 4, 5))
        tiles = ops.reshape(tiles, (-1, WINDOWS, WINDOWS, kernel.shape[2]))
        convolved = ops.conv(tiles, kernel, padding="same")
        rest = (0, -WINDOWS % POOL)
        convolved = ops.pad(convolved, [(0, 0), rest, rest, (0, 0)], constant_values=MASKED)
        pooled = ops.reshape(ops.max_pool(convolved, POOL), (-1, kernel.shape[3]))
        row = ops.arange(ops.shape(pooled)[0], dtype="int32")
        pooled = fold.pool(pooled, row // ceil(WINDOWS / POOL) ** 2 % fold.tiles)
        biased = ops.reshape(pooled, (-1, self.second_bias.shape[0])) + self.second_bias
        return ops.reshape(ops.relu(biased), (-1, self.features))


def _pooled_windows(
    cells: Tensor, height: Tensor, width: Tensor, kernel: Tensor, needed: Tensor, partial: bool
) -> tuple[Tensor, Tensor]:
    """Convolve and pool the needed windows that are whole, or those that are `partial`.

    `cells` is planes of `height x width` cells, flattened, after one blank cell. Returns the
    windows' flat indices in `needed`, and their `[windows, filters]` maxima.
    """
    # [49, 5, 5]: the row and the column of each cell that each window reads
    places = np.arange(WINDOWS, dtype="int32")[:, None] * POOL - 1 + np.arange(PATCH, dtype="int32")
    rows, columns = (
        np.broadcast_to(axis, (WINDOWS, WINDOWS, PATCH, PATCH)).reshape(-1, PATCH, PATCH)
        for axis in (places[:, None, :, None], places[None, :, None, :])
    )
    past_the_end = np.maximum(rows, columns)[:, 1:-1, 1:-1] >= TITLE_LENGTH
    kind = np.flatnonzero(past_the_end.any(axis=(1, 2)) == partial).astype("int32")

    needed = ops.reshape(ops.take(needed, kind, axis=1), (-1,))
    # TensorFlow gives the convolution of an empty batch the wrong shape.
    chosen = worth_computing(ops.pad(needed[1:], [(1, 0)], constant_values=True))
    plane, window = chosen // len(kind), ops.take(kind, chosen % len(kind))
    inside = ops.cast(
        (height > rows) & (width > columns) & (np.minimum(rows, columns) >= 0), "int32"
    )
    cell = ops.take(1 + width * rows + columns, window, axis=0)
    cell = (cell + (plane * height * width)[:, None, None]) * ops.take(inside, window, axis=0)
    convolved = ops.conv(ops.take(cells, cell, axis=0), kernel)
    if partial:
        convolved = ops.where(ops.take(past_the_end[..., None], window, axis=0), MASKED, convolved)
    pooled = ops.reshape(ops.max_pool(convolved, POOL), (-1, kernel.shape[3]))
    return plane * WINDOWS**2 + window, pooled
