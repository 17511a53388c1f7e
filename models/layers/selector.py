"""SFI's history selector, equations 4 to 11."""

from collections.abc import Callable
from typing import Any, NamedTuple

from keras import ops

from models.encoded import Tensor
from models.layers.base import Layer
from models.layers.linear import dot_products, l2_normalise, linear

# Below every cosine, so that padding is chosen last.
PADDING_COSINE = -2.0


class Selection(NamedTuple):
    clicks: Tensor  # [readers, candidates, selected], places in the history, best first
    gates: Tensor  # the same shape: each click's weight; 0 if it is gated off or padding
    informativeness: Tensor  # [readers, candidates, clicks]


class Selector(Layer):
    """Picks the `selected` past clicks that are most like each candidate, and gates them.

    A click's informativeness is the cosine of its projected vector with the candidate's. Ties go
    to the earlier place, which is the newer click. The gate is 0 below `threshold`, else the
    informativeness; without `gate` it is 1.

    >>> selector = Selector(size=8, selected=2)
    >>> history, candidates = ops.ones((1, 4, 8)), ops.ones((1, 3, 8))
    >>> mask = ops.ones((1, 4), "bool")
    >>> selector(selector.keys(history), selector.keys(candidates), mask).clicks.shape
    TensorShape([1, 3, 2])
    """

    def __init__(
        self,
        size: int,
        selected: int = 5,
        threshold: float = 0.2,
        gate: bool = True,
        projection: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.selected = selected
        self.threshold = threshold
        self.gate = gate
        self.projection = projection
        if projection:
            self.kernel = self.matrix("kernel", size, size, initializer="orthogonal")
            self.offset = self.bias("bias", size)

    def keys(self, vectors: Tensor) -> Tensor:
        """Project article vectors `[..., size]` to the unit vectors that selection compares."""
        vectors = ops.cast(vectors, self.variable_dtype)
        if self.projection:
            vectors = linear(vectors, self.kernel) + self.offset
        return l2_normalise(vectors)

    def call(self, history_keys: Tensor, candidate_keys: Tensor, mask: Tensor) -> Selection:
        """Keys `[readers, clicks, size]` and `[readers, candidates, size]`; `mask` masks clicks."""
        informativeness = dot_products(candidate_keys, history_keys)
        ranked = ops.where(mask[:, None], informativeness, PADDING_COSINE)
        ranked = ops.pad(
            ranked, [(0, 0), (0, 0), (0, self.selected - 1)], constant_values=PADDING_COSINE
        )
        best, clicks = ops.top_k(ops.stop_gradient(ranked), self.selected)
        if self.gate:
            gates = _gate(ranked, best, clicks, self.threshold)
        else:
            gates = ops.cast(best > PADDING_COSINE, best.dtype)
        return Selection(ops.minimum(clicks, ops.shape(mask)[1] - 1), gates, informativeness)


def _gate(informativeness: Tensor, best: Tensor, clicks: Tensor, threshold: float) -> Tensor:
    """Zero the `best` scores below `threshold` (equation 9), with equation 11's gradient."""
    passed = ops.cast(best >= threshold, best.dtype)

    @ops.custom_gradient
    def gate(values: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
        def gradient(upstream: Tensor) -> Tensor:
            return scatter_to_history(upstream * passed, clicks, ops.shape(values)[-1])

        return best * passed, gradient

    return gate(informativeness)


def scatter_to_history(values: Tensor, clicks: Tensor, history_length: Tensor) -> Tensor:
    """Scatter `[..., selected]` to their places in `[..., clicks]`, with 0 elsewhere."""
    chosen = ops.equal(clicks[..., None], ops.arange(history_length, dtype=clicks.dtype))
    return ops.sum(values[..., None] * ops.cast(chosen, values.dtype), axis=-2)
