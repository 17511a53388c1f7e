"""SFI's article encoder (HDCNN), equations 1 to 3."""

from functools import reduce
from typing import Any

import keras
from keras import ops

from models.encoded import SLOTS, WORDS, Encoded, Tensor
from models.layers.base import Layer
from models.layers.gather import gather
from models.layers.sfi.normalisation import Normalisation
from models.layers.tokens import neighbours, softmax_in_text, sum_in_text, token_mask
from models.layers.word_convolution import WordConvolution
from models.packing import Text

DILATIONS = (1, 2, 3)
# Normalisation undoes a kernel's scale, so a larger kernel only learns more slowly. The later ones
# must: their inputs are all positive, so each of Adam's steps shifts every title the same way.
FIRST_SCALE, LATER_SCALE = 2, 30


class DilatedEncoder(Layer):
    """Three stacked dilated convolutions, then attention over their levels and over the words.

    Takes the vectors of `text.words` and returns `WORDS` `[tokens, levels, size]`, `SLOTS` and
    `coarse` `[articles, size]`.

    A word's vector, `sum_l a_l level_l`, is never built: its attention logit is
    `sum_l a_l (level_l . query)`, and the article is one weighted sum over words and levels.

    >>> from models.packing import pack_text
    >>> titles = pack_text(ops.array([[5, 6, 5], [7, 0, 0]]))
    >>> encoded = DilatedEncoder(word_size=8, size=6)(ops.ones((len(titles.words), 8)), titles)
    >>> encoded[WORDS].shape, encoded["coarse"].shape  # four tokens, after one of padding
    (TensorShape([5, 3, 6]), TensorShape([2, 6]))
    """

    levels = len(DILATIONS)

    def __init__(self, word_size: int, size: int = 150, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.size = size
        self.convolutions = [WordConvolution(word_size, size, rows_repeat=True)]
        self.convolutions += [WordConvolution(size, size) for _ in DILATIONS[1:]]
        self.normalisations = [Normalisation(size) for _ in DILATIONS]
        # One column attends over levels, the other over words.
        small = keras.initializers.RandomNormal(stddev=0.02)
        self.queries = self.matrix("queries", size, 2, initializer=small)
        # Each level starts close to the identity, so that similar titles get similar vectors.
        self.initialise_first_level(ops.eye(word_size, size))
        for convolution in self.convolutions[1:]:
            _set_centre_tap(convolution, ops.eye(size), LATER_SCALE)
        # This bias keeps normalisation from inflating a short word vector.
        bias = keras.random.normal((size,), stddev=0.4 * FIRST_SCALE)
        self.convolutions[0].offset.assign(bias)
        for normalisation in self.normalisations:  # Most ReLU units start active.
            for weight in (normalisation.gain, normalisation.offset):
                weight.assign(ops.full((size,), 0.5))

    def initialise_first_level(self, axes: Tensor) -> None:
        """Make the first level a projection onto `[word size, size]` axes, randomly rotated."""
        mixing = keras.initializers.Orthogonal()((self.size, self.size))
        _set_centre_tap(self.convolutions[0], ops.cast(axes, "float32") @ mixing, FIRST_SCALE)

    def call(self, vectors: Tensor, text: Text) -> Encoded:
        levels: list[Tensor] = []
        for dilation, convolve, normalise in zip(
            DILATIONS, self.convolutions, self.normalisations, strict=True
        ):
            windows = neighbours(text, [-dilation, 0, dilation])
            if levels:
                level = convolve(levels[-1], windows)
            else:
                level = convolve(vectors, gather(text.tokens, windows))
            levels.append(ops.relu(normalise(level)) * token_mask(text, level.dtype))

        logits = ops.stack([level @ self.queries for level in levels], axis=1)
        level_weights = ops.softmax(logits[..., 0])  # [tokens, levels]
        word_weights = softmax_in_text(ops.sum(level_weights * logits[..., 1], axis=1), text)
        weights = ops.split(level_weights * word_weights[:, None], self.levels, axis=1)
        weighted = reduce(ops.add, map(ops.multiply, levels, weights))  # [tokens, size]
        fine = ops.stack(levels, axis=1)
        return {WORDS: fine, SLOTS: text.slots, "coarse": sum_in_text(weighted, text)}


def _set_centre_tap(convolution: WordConvolution, centre: Tensor, scale: float) -> None:
    """Set the kernel's middle tap to `centre`, add a little noise to all three, and scale it."""
    noise = keras.initializers.GlorotUniform()(convolution.kernel.shape)
    kernel = ops.pad(centre[None], [(1, 1), (0, 0), (0, 0)])
    convolution.kernel.assign(scale * (kernel + 0.1 * noise))
