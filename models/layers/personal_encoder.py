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

    >>> from models.packing import pack_text
    >>> titles = pack_text(ops.array([[5, 6, 5], [7, 0, 0]]))
    >>> encoder = PersonalEncoder(word_size=8, users=3, size=6)
    >>> encoded = encoder(ops.ones((len(titles.words), 8)), titles)
    >>> encoder.pool_for_unknown_user(encoded).shape
    TensorShape([2, 6])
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
        """Pool a call's result with an unknown user's query, into `[articles, size]`."""
        of_one_reader = texts | {SLOTS: texts[SLOTS][None]}
        return self.pooling.titles(of_one_reader, ops.zeros((1, USER_SIZE)))[0]
