"""NPA's personalised attention."""

from typing import Any

import keras
from keras import ops

from models.encoded import SLOTS, WORDS, Encoded, Tensor
from models.layers.base import Layer
from models.layers.padding import crop, masked_softmax


class PersonalPooling(Layer):
    """Weighted means of vectors, with weights `softmax(vector . query / sqrt(size))`.

    A reader's query is `tanh(W relu(V user + v) + b)`, where `user` is their id's vector.
    """

    def __init__(self, size: int, user_size: int, hidden: int = 200, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size
        self.first_kernel = self.matrix("first_kernel", user_size, hidden)
        # Users start as zeros, where a ReLU with no bias would pass no gradient.
        positive = keras.initializers.Constant(0.1)
        self.first_bias = self.matrix("first_bias", hidden, initializer=positive)
        self.second_kernel = self.matrix("second_kernel", hidden, size)
        self.second_bias = self.bias("second_bias", size)

    def call(self, items: Tensor, mask: Tensor, users: Tensor) -> tuple[Tensor, Tensor]:
        """Pool `[readers, sets, items, size]` for `users` `[readers, user_size]`.

        Returns `[readers, sets, size]`, and weights in the shape of the mask `mask`.
        """
        preference = ops.relu(users @ self.first_kernel + self.first_bias)
        query = ops.tanh(preference @ self.second_kernel + self.second_bias) * self.size**-0.5
        logits = ops.reshape(items, (ops.shape(users)[0], -1, self.size)) @ query[..., None]
        weights = masked_softmax(ops.reshape(logits, ops.shape(mask)), mask)
        return (weights[:, :, None] @ items)[:, :, 0], weights

    def titles(self, articles: Encoded, users: Tensor) -> Tensor:
        """Pool the words of each of the encoded `[readers, articles, ...]`."""
        slots = crop(articles[SLOTS])
        words = ops.take(ops.reshape(articles[WORDS], (-1, self.size)), slots, axis=0)
        return self(words, slots > 0, users)[0]
