"""SFI's LSTM encoder."""

from typing import Any

import keras
from keras import ops

from models.encoded import SLOTS, WORDS, Encoded, Tensor
from models.layers.base import Layer
from models.layers.padding import crop
from models.layers.tokens import to_tokens, token_mask
from models.packing import Text


class LstmEncoder(Layer):
    """The two directions of an LSTM are the fine levels; `coarse` is their mean final state.

    >>> from models.packing import pack_text
    >>> titles = pack_text(ops.array([[5, 6, 5], [7, 0, 0]]))
    >>> encoded = LstmEncoder(word_size=8, size=6)(ops.ones((len(titles.words), 8)), titles)
    >>> encoded[WORDS].shape, encoded["coarse"].shape  # four tokens, after one of padding
    (TensorShape([5, 2, 6]), TensorShape([2, 6]))
    """

    levels = 2

    def __init__(self, word_size: int, size: int = 200, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size
        # With cuDNN's op in it, an export made on a GPU could not be served without one.
        lstm = keras.layers.LSTM(size, return_sequences=True, return_state=True, use_cudnn=False)
        self.lstm = keras.layers.Bidirectional(lstm, merge_mode=None)
        self.lstm.build((None, None, word_size))

    def call(self, vectors: Tensor, text: Text) -> Encoded:
        slots = crop(text.slots)
        padded = ops.take(vectors, ops.take(text.tokens, slots), axis=0)
        forwards, backwards, at_end, _, at_start, _ = self.lstm(padded, mask=slots > 0)
        fine = to_tokens(ops.stack([forwards, backwards], axis=2), text)
        return {
            WORDS: fine * token_mask(text, fine.dtype)[..., None],
            SLOTS: text.slots,
            "coarse": (at_end + at_start) / 2,
        }
