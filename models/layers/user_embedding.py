"""A learned vector for each user's id."""

from typing import Any

import keras
from keras import ops

from models.encoded import Tensor
from models.layers.base import Layer


class UserEmbedding(Layer):
    """Embeds user ids `[readers]` as `[readers, size]`. User 0, the unknown one, is zeros.

    Every user starts as the unknown one. In training, the share `drop_rate` of readers count as
    unknown, so that a model also learns to rank for those.
    """

    def __init__(self, count: int, size: int, drop_rate: float = 0.0, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.drop_rate = drop_rate
        self.seeds = keras.random.SeedGenerator()
        # Under mixed precision, casting the whole table would cost more than the step.
        self.table = self.add_weight((count, size), "zeros", autocast=False, name="table")

    def call(self, users: Tensor, training: bool = False) -> Tensor:
        known = users > 0
        if training and self.drop_rate:
            known &= keras.random.uniform(ops.shape(users), seed=self.seeds) >= self.drop_rate
        vectors = ops.cast(ops.take(self.table, users, axis=0), self.compute_dtype)
        return vectors * ops.cast(known, vectors.dtype)[:, None]
