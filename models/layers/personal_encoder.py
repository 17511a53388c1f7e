"""SFI's PCNN encoder, which is NPA's."""

from typing import Any

from keras import ops

from models.encoded import SLOTS, WORDS, Encoded, Tensor
from models.layers.base import Layer
from models.layers.personal_pooling import PersonalPooling
from models.layers.text_convolution import TextConvolution
from models.layers.user_embedding import UserEmbedding
from models.packing import Text

USER_SIZE = 50


class PersonalEncoder(Layer):
    """A convolution over the words, which each reader then pools with a query of their own.

    So a call returns only `WORDS` `[tokens, 1, size]` and `SLOTS`, which can be cached. The coarse
    vectors are `pooling.titles(articles, users(ids))`.
    """

    levels = 1

    def __init__(
        self, word_size: int, users: int, size: int = 400, dropout: float = 0.0, **kwargs: Any
    ) -> None:
        super().__init__(**kwargs)
        self.size = size
        self.convolution = TextConvolution(word_size, size, dropout)
        self.users = UserEmbedding(users, USER_SIZE)
        self.pooling = PersonalPooling(size, USER_SIZE)

    def call(self, vectors: Tensor, text: Text, training: bool = False) -> Encoded:
        tokens = self.convolution(vectors, text, training=training)
        return {WORDS: tokens[:, None], SLOTS: text.slots}

    def pool_for_unknown_user(self, texts: Encoded) -> Tensor:
        """`[articles, size]`: a call's result, pooled as for an unknown user."""
        return self.pooling.titles(texts | {SLOTS: texts[SLOTS][None]}, ops.zeros((1, USER_SIZE)))[
            0
        ]
