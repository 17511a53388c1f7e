"""CAUM's Candi-CNN."""

from typing import Any

from keras import ops

from models.encoded import Tensor
from models.layers.base import Layer
from models.layers.linear import linear


class CandiCnn(Layer):
    """A linear filter over three adjacent clicks and the candidate, with zeros beyond the ends.

    `W [before; click; after; candidate]` is a term for the click plus a term for the candidate.
    They are returned apart, since everything that follows them is linear too.

    >>> cnn = CandiCnn(size=8)
    >>> of_clicks = cnn.prepare(ops.ones((1, 4, 8)), ops.ones((1, 4), "bool"))
    >>> of_candidates = cnn(ops.ones((1, 3, 8)))
    >>> (of_clicks[:, :, None] + of_candidates[:, None]).shape
    TensorShape([1, 4, 3, 8])
    """

    def __init__(self, size: int, candidate_aware: bool = True, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.candidate_aware = candidate_aware
        self.click_kernel = self.matrix("click_kernel", 3 * size, size)
        if candidate_aware:
            self.candidate_kernel = self.matrix("candidate_kernel", size, size)

    def prepare(self, history: Tensor, mask: Tensor) -> Tensor:
        """Apply the filter to each three adjacent clicks, giving `[readers, clicks, size]`."""
        history = ops.cast(history * ops.cast(mask, history.dtype)[..., None], self.compute_dtype)
        padded = ops.pad(history, [(0, 0), (1, 1), (0, 0)])
        windows = ops.concatenate([padded[:, :-2], history, padded[:, 2:]], axis=-1)
        return linear(windows, self.click_kernel)

    def call(self, candidates: Tensor) -> Tensor:
        """The candidates' terms, `[readers, candidates, size]`."""
        if self.candidate_aware:
            return linear(candidates, self.candidate_kernel)
        return ops.zeros_like(candidates)
