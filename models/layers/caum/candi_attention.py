"""CAUM's Candi-Att, equation 4, with the fusion before it."""

from typing import Any

from keras import ops
from keras.initializers import Identity

from models.encoded import Encoded, Tensor
from models.layers.base import Layer
from models.layers.linear import linear
from models.layers.padding import masked_softmax


class CandiAttention(Layer):
    """Pools the fused clicks into a user vector, with weights from an MLP that sees the candidate.

    A fused click is `m_i = S (local_i + shift) + L context_i`, where `local_i + shift` comes from
    Candi-CNN and `context_i` from Candi-SelfAtt. It is never built. The MLP's first layer `W` is
    folded into `W S` and `W L`, and the user vector is fused after pooling:

        sum_i w_i m_i = S (sum_i w_i local_i + shift) + L sum_i w_i context_i

    >>> pooling = CandiAttention(size=8, hidden=(6, 4))
    >>> reader = pooling.prepare(ops.ones((1, 4, 8))) | {"mask": ops.ones((1, 4), "bool")}
    >>> shift = candidates = ops.ones((1, 3, 8))
    >>> users, weights = pooling(reader, shift, ops.ones((1, 4, 3, 8)), candidates)
    >>> users.shape, weights.shape
    (TensorShape([1, 3, 8]), TensorShape([1, 3, 4]))
    """

    def __init__(
        self,
        size: int,
        hidden: tuple[int, int] = (400, 256),
        candidate_aware: bool = True,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.candidate_aware = candidate_aware
        # With Candi-SelfAtt's values, these start the user vector as a mean of the clicks.
        self.local_kernel = self.matrix("local_kernel", size, size, initializer="zeros")
        self.context_kernel = self.matrix("context_kernel", size, size, initializer=Identity(2))
        self.first_kernel = self.matrix("first_kernel", size, hidden[0])
        self.first_bias = self.bias("first_bias", hidden[0])
        self.second_kernel = self.matrix("second_kernel", *hidden)
        self.second_bias = self.bias("second_bias", hidden[1])
        self.query = self.matrix("query", hidden[1], 1)
        if candidate_aware:
            self.candidate_kernel = self.matrix("candidate_kernel", size, hidden[0])

    def prepare(self, local: Tensor) -> Encoded:
        """Precompute what depends only on Candi-CNN's click terms, `[readers, clicks, size]`."""
        hidden = linear(local, self.local_kernel @ self.first_kernel) + self.first_bias
        return {"local": local, "hidden": hidden}

    def call(
        self, reader: Encoded, shift: Tensor, context: Tensor, candidates: Tensor
    ) -> tuple[Tensor, Tensor]:
        """Users `[readers, candidates, size]` and weights `[readers, candidates, clicks]`."""
        from_candidate = linear(shift, self.local_kernel @ self.first_kernel)
        if self.candidate_aware:
            from_candidate += linear(candidates, self.candidate_kernel)
        # [readers, clicks, candidates, hidden]
        hidden = linear(context, self.context_kernel @ self.first_kernel)
        hidden = ops.tanh(hidden + reader["hidden"][:, :, None] + from_candidate[:, None])
        hidden = ops.tanh(linear(hidden, self.second_kernel) + self.second_bias)
        logits = ops.swapaxes(linear(hidden, self.query)[..., 0], 1, 2)
        weights = masked_softmax(logits, reader["mask"][:, None])

        local = weights @ reader["local"] + shift
        context = ops.sum(context * ops.swapaxes(weights, 1, 2)[..., None], axis=1)
        return linear(local, self.local_kernel) + linear(context, self.context_kernel), weights
