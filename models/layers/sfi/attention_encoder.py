"""SFI's MHA encoder."""

from typing import Any

from models.encoded import SLOTS, WORDS, Encoded, Tensor
from models.layers.additive_pooling import AdditivePooling
from models.layers.base import Layer
from models.layers.self_attention import SelfAttention
from models.layers.tokens import token_mask
from models.packing import Text


class AttentionEncoder(Layer):
    """Self-attention over the words is the one fine level; additive pooling gives `coarse`.

    >>> from keras import ops
    >>> from models.packing import pack_text
    >>> titles = pack_text(ops.array([[5, 6, 5], [7, 0, 0]]))
    >>> encoder = AttentionEncoder(word_size=8, heads=2, head_size=3)
    >>> encoder(ops.ones((len(titles.words), 8)), titles)["coarse"].shape
    TensorShape([2, 6])
    """

    levels = 1

    def __init__(self, word_size: int, heads: int = 16, head_size: int = 16, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = heads * head_size
        self.attention = SelfAttention(word_size, heads, head_size)
        self.pooling = AdditivePooling(self.size)

    def call(self, vectors: Tensor, text: Text) -> Encoded:
        tokens = self.attention(vectors, text) * token_mask(text, vectors.dtype)
        return {WORDS: tokens[:, None], SLOTS: text.slots, "coarse": self.pooling(tokens, text)[0]}
