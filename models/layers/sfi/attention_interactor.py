"""SFI's MHAI interactor."""

from typing import Any

from keras import ops

from models.encoded import Tensor
from models.layers.additive_pooling import AdditivePooling
from models.layers.article_views import AttentiveText
from models.layers.base import Layer
from models.layers.sfi.matches import Pairing
from models.layers.tokens import as_text
from models.settings import TITLE_LENGTH


class AttentionInteractor(Layer):
    """Reads a candidate's and a click's words as one text; returns `[pairs, heads * head_size]`.

    The levels are summed. Self-attention and additive pooling give a vector for each click, which
    its gate scales, and a second pooling gives one for all of them.

    >>> from models.layers.sfi.matches import example_pairing
    >>> AttentionInteractor(size=8, heads=2, head_size=3)(example_pairing()).shape
    TensorShape([3, 6])
    """

    def __init__(self, size: int, heads: int = 16, head_size: int = 16, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.features = heads * head_size
        self.pair_encoder = AttentiveText(size, heads, head_size)
        self.pooling = AdditivePooling(self.features)

    def call(self, pairing: Pairing) -> Tensor:
        words = ops.sum(ops.concatenate([pairing.click_words, pairing.candidate_words]), axis=1)
        candidates = pairing.candidate_slots[:, :, None]
        candidates += ops.minimum(candidates, 1) * ops.shape(pairing.click_words)[0]
        clicks, gates = pairing.click_slots[:, None], pairing.gates[:, None, :, None]
        # [groups, candidates, selected, places]: rows of `words`, and none where the gate is 0
        both = ops.concatenate([candidates + 0 * clicks, clicks + 0 * candidates], axis=-1)
        both = ops.where(ops.not_equal(gates, 0), both, 0)
        # Attention ignores the order of words, so sorting can move the padding to the end.
        rows = -ops.sort(-ops.reshape(both, (-1, 2 * TITLE_LENGTH)))
        text = as_text(rows > 0)
        text = text._replace(tokens=ops.take(rows, text.tokens))
        by_click = ops.reshape(
            self.pair_encoder(words, text), (*ops.shape(both)[:3], self.features)
        )
        pooled, _ = self.pooling(by_click * gates, ops.not_equal(gates[..., 0], 0))
        return ops.reshape(pooled, (-1, self.features))
