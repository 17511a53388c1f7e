"""CAUM's three candidate-aware parts, joined."""

from typing import Any

from models.encoded import Encoded, Tensor
from models.layers.base import Layer
from models.layers.caum.candi_attention import CandiAttention
from models.layers.caum.candi_cnn import CandiCnn
from models.layers.caum.candi_self_attention import CandiSelfAttention


class CandiUser(Layer):
    """Builds a user vector for each candidate.

    `aware` says whether Candi-SelfAtt, Candi-CNN and Candi-Att, in that order, see the candidate.

    >>> from keras import ops
    >>> user = CandiUser(size=8, heads=2, hidden=(6, 4))
    >>> reader = user.prepare(ops.ones((1, 4, 8)), ops.array([[True, True, False, False]]))
    >>> vectors, weights = user(reader, ops.ones((1, 3, 8)))
    >>> vectors.shape, weights[0, 0, 2:].numpy().tolist()
    (TensorShape([1, 3, 8]), [0.0, 0.0])
    """

    def __init__(
        self,
        size: int,
        heads: int = 20,
        hidden: tuple[int, int] = (400, 256),
        aware: tuple[bool, bool, bool] = (True, True, True),
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.autocast = False  # Each part casts for itself.
        # It stays in float32 under mixed precision, since its softmax is split in two.
        self.self_attention = CandiSelfAttention(size, heads, aware[0], dtype="float32")
        self.cnn = CandiCnn(size, aware[1])
        self.pooling = CandiAttention(size, hidden, aware[2])

    def prepare(self, clicks: Tensor, mask: Tensor) -> Encoded:
        """Precompute what depends only on the `[readers, clicks, size]` history."""
        local = self.pooling.prepare(self.cnn.prepare(clicks, mask))
        return self.self_attention.prepare(clicks, mask) | local

    def call(self, reader: Encoded, candidates: Tensor) -> tuple[Tensor, Tensor]:
        """Return user vectors `[readers, candidates, size]`, and each click's weight in them."""
        context = self.self_attention(reader, candidates)
        return self.pooling(reader, self.cnn(candidates), context, candidates)
