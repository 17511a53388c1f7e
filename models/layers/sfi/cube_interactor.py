"""SFI's and FIM's 3D-CNN interactor."""

from math import ceil
from typing import Any

import numpy as np
from keras import ops

from models.encoded import Tensor
from models.layers.base import Layer
from models.layers.gather import gather
from models.layers.padding import MASKED, indices_to_compute, lengths, shapes_are_fixed
from models.layers.sfi.folding import POOL, DepthFold
from models.layers.sfi.matches import Pairing, word_matches
from models.settings import TITLE_LENGTH

WINDOWS = ceil(TITLE_LENGTH / POOL)  # pooling windows along a title
# Windows are computed in multiples of this, since oneDNN compiles a kernel for every new shape.
WINDOW_STEP = 32


class CubeInteractor(Layer):
    """Conv3D, pool, Conv3D, pool over the cube of word matches; returns `[pairs, features]`.

    The cube is `selected x 20 x 20 x levels`; convolutions are 3x3x3 with ReLU, and pooling is
    3x3x3 and keeps partial windows. Four exact rearrangements make it fast:

    - Both convolutions run folded (see `models.layers.sfi.folding`).
    - `pool(relu(x + bias)) = relu(pool(x) + bias)`, so bias and ReLU see 27 times fewer values.
    - Before the bias, a pooling window that reads only padding gives 0. So the first convolution
      is one matrix product, over just the places of the windows that touch words.
    - The depth beyond a short history gives the same for every pair, and is computed once.

    Under XLA, where no padding can be skipped, the first convolution is the plain Conv3D.

    >>> from models.layers.sfi.matches import example_pairing
    >>> CubeInteractor(selected=2, levels=3)(example_pairing()).shape
    TensorShape([3, 144])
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
        if shapes_are_fixed():
            return self._second_stage(*self._whole_first_stage(pairing))
        needed = self._windows_with_words(pairing)
        needed = needed[:, :, : self.first_fold.tiles_in_use(ops.any(needed, (0, 1, 3, 4)))]
        return self._second_stage(*self._first_stage(pairing, needed))

    def _first_stage(self, pairing: Pairing, needed: Tensor) -> tuple[Tensor, Tensor]:
        """Run the first convolution and pooling on the `needed` windows.

        Returns their results, and the row in those of each of `[pairs, 49, tiles]`. Row 0 is the
        result of a window of padding.
        """
        fold, tiles = self.first_fold, ops.shape(needed)[2]
        kernel = fold.band(self.first_kernel)
        if fold.overlap:
            pairing = pairing.first_clicks(tiles * POOL + 1)
        # [groups, candidates, tiles, click words, candidate words, inputs, levels]
        cube = ops.transpose(fold.tile(word_matches(pairing), 2, tiles), (0, 5, 2, 4, 6, 3, 1))
        height, width = ops.shape(cube)[3:5]
        cells = ops.pad(ops.reshape(cube, (-1, kernel.shape[2])), [(1, 0), (0, 0)])

        windows, rows = _list_windows(needed)
        plane = windows // WINDOWS**2
        reads = gather(_cells_read(height, width), windows % WINDOWS**2)
        reads = ops.maximum(reads + (plane * (height * width))[:, None], 0)
        kernel = ops.reshape(kernel, (-1, kernel.shape[3]))
        convolved = ops.reshape(gather(cells, reads), (-1, kernel.shape[0])) @ kernel
        convolved = ops.reshape(convolved, (-1, POOL**2, kernel.shape[1]))
        results = ops.relu(fold.pool(convolved, plane % tiles) + self.first_bias)
        return results, ops.swapaxes(ops.reshape(rows, (-1, tiles, WINDOWS**2)), 1, 2)

    def _whole_first_stage(self, pairing: Pairing) -> tuple[Tensor, Tensor]:
        """`_first_stage` on every window. On a GPU this is faster, in half the memory."""
        depth, levels = self.first_fold.depth, self.first_kernel.shape[3]
        cube = ops.transpose(word_matches(pairing), (0, 4, 2, 3, 5, 1))
        cube = ops.reshape(cube, (-1, depth, TITLE_LENGTH, TITLE_LENGTH, levels))
        convolved = ops.conv(cube, self.first_kernel, padding="same")
        to_whole_windows = [(0, -size % POOL) for size in convolved.shape[1:4]]
        convolved = ops.pad(convolved, [(0, 0), *to_whole_windows, (0, 0)], constant_values=MASKED)
        results = ops.relu(ops.max_pool(convolved, POOL) + self.first_bias)
        tiles, filters = self.first_fold.tiles, results.shape[4]
        results = ops.transpose(results, (0, 2, 3, 1, 4))  # [pairs, 7, 7, pooled depth, filters]
        results = ops.reshape(results, (-1, self.first_fold.pooled // tiles, filters))
        rows = ops.arange(ops.shape(results)[0], dtype="int32")
        return results, ops.reshape(rows, (-1, WINDOWS**2, tiles))

    def _windows_with_words(self, pairing: Pairing) -> Tensor:
        """Whether each pooling window of the match cube covers words, and not only padding.

        It is `[groups, candidates, depth tiles, 7, 7]`: pooling cuts 20 by 20 words to 7 by 7.
        """
        first_read = np.maximum(np.arange(WINDOWS, dtype="int32") * POOL - 1, 0)
        fold = self.first_fold
        heights = ops.max(fold.tile(lengths(pairing.click_slots), 1, fold.tiles), axis=2)
        rows = heights[:, None, :, None, None] > first_read[:, None]
        return rows & (lengths(pairing.candidate_slots)[:, :, None, None, None] > first_read)

    def _second_stage(self, results: Tensor, rows: Tensor) -> Tensor:
        """Run the second convolution and pooling on the first's output: `[pairs, features]`."""
        fold = self.second_fold
        _, slices, filters = results.shape
        pairs, _, used = ops.shape(rows)
        # A row for each slice of the depth, after a row of zeros for what lies beyond its ends.
        results = ops.pad(ops.reshape(results, (-1, filters)), [(1, 0), (0, 0)])
        rows = ops.pad(rows, [(0, 0), (0, 0), (0, self.first_fold.tiles - used)])
        rows = rows[..., None] * slices + np.arange(1, slices + 1, dtype="int32")
        rows = ops.reshape(rows, (-1, WINDOWS**2, fold.depth))
        if not fold.overlap:
            return ops.reshape(self._convolve_tiles(results, rows, 0), (-1, self.features))

        # The tiles past the last click are the same for every pair, so only the first has them.
        tiles = ops.swapaxes(fold.tile(rows, 2, fold.tiles), 1, 2)
        own = ops.minimum(used // POOL + 1, fold.tiles)
        numbers = ops.arange(fold.tiles, dtype="int32")
        pooled = self._convolve_tiles(
            results,
            ops.concatenate([ops.reshape(tiles[:, :own], (-1, *tiles.shape[2:])), tiles[0, own:]]),
            ops.concatenate([ops.tile(numbers[:own], [pairs]), numbers[own:]]),
        )
        first = ops.arange(pairs, dtype="int32")[:, None] * own
        places = ops.where(numbers < own, first, (pairs - 1) * own) + numbers
        return ops.reshape(gather(pooled, places), (-1, self.features))

    def _convolve_tiles(self, results: Tensor, rows: Tensor, tile: Tensor) -> Tensor:
        """The second convolution and pooling, of `[tiles, 49, inputs]` rows of `results`."""
        fold = self.second_fold
        kernel = fold.band(self.second_kernel)
        tiles = ops.reshape(gather(results, rows), (-1, WINDOWS, WINDOWS, kernel.shape[2]))
        convolved = ops.conv(tiles, kernel, padding="same")
        convolved = ops.reshape(convolved, (-1, WINDOWS**2, kernel.shape[3]))
        rows, columns = _pooled_places(WINDOWS)
        windows = gather(convolved, rows * WINDOWS + columns, axis=1)
        windows = ops.reshape(windows, (-1, POOL**2, kernel.shape[3]))
        tile = ops.reshape(ops.tile(ops.reshape(tile, (-1, 1)), (1, len(rows))), (-1,))
        pooled = ops.relu(fold.pool(windows, tile) + self.second_bias)
        return ops.swapaxes(ops.reshape(pooled, (-1, len(rows), *pooled.shape[1:])), 1, 2)


def _pooled_places(length: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows and columns, `[windows, 9]`, that each pooling window of a square covers.

    A partial window repeats its last place, which leaves its maximum as it is.
    """
    count = ceil(length / POOL)
    down, across, row, column = np.indices((count, count, POOL, POOL), "int32")
    rows, columns = np.minimum([down * POOL + row, across * POOL + column], length - 1)
    return rows.reshape(count**2, -1), columns.reshape(count**2, -1)


def _cells_read(height: Tensor, width: Tensor) -> Tensor:
    """Index the 3x3 cells around each place of each pooling window, as `[49, 81]`.

    Cells are numbered from 1 in a plane of `height x width`. One outside it gets a number far below
    0.
    """
    steps = np.indices((3, 3), "int32").reshape(2, -1) - 1
    rows, columns = (
        (places[..., None] + step).reshape(WINDOWS**2, -1)
        for places, step in zip(_pooled_places(TITLE_LENGTH), steps, strict=True)
    )
    rows, columns = (np.where(np.minimum(rows, columns) < 0, 99, each) for each in (rows, columns))
    return ops.where((height > rows) & (width > columns), width * rows + (columns + 1), -(2**30))


def _list_windows(needed: Tensor) -> tuple[Tensor, Tensor]:
    """The flat indices of the windows to compute, and each window's place among them.

    The list starts with windows of plane -1, which is blank. The unneeded share the first.
    """
    needed = ops.reshape(needed, (-1,))
    windows = indices_to_compute(needed)
    count = ops.shape(windows)[0]
    blanks = WINDOW_STEP - count % WINDOW_STEP
    places = ops.scatter(windows[:, None], blanks + ops.arange(count), ops.shape(needed))
    return ops.pad(windows, [(blanks, 0)], constant_values=-1), places
