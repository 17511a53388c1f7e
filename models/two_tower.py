"""The retriever's two-tower model, cheap enough to compare a reader with every current article."""

from typing import Any

import keras
import numpy as np
from keras import ops

from models.encoded import Tensor
from models.features.featuriser import FIRST_WORD, Vocabulary
from models.layers.base import Layer

SIZE = 128
# A word this far down the frequency list counts half as much as a rare one.
HALF_WEIGHT_RANK = 100


class TwoTower(Layer):
    """Unit vectors for articles and for readers, whose dot product ranks articles for a reader.

    An article starts as its title's weighted word vectors plus its category, and a reader as the
    mean of their clicks. Training adds a correction to each, which starts at zero, so with little
    data this is a plain similarity search.
    """

    features = ("title", "category")
    unsaved = ("word_table",)  # `set_word_vectors` derives it from the vocabulary

    def __init__(self, words: int, categories: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.word_table = self.add_weight(
            (words, SIZE), "zeros", "float16", trainable=False, autocast=False
        )
        small = keras.initializers.RandomNormal(stddev=0.3 * SIZE**-0.5)
        self.category_table = self.matrix("categories", categories, SIZE, initializer=small)
        self.article_kernel = self.matrix("article_kernel", SIZE, SIZE, initializer="zeros")
        self.reader_kernel = self.matrix("reader_kernel", SIZE, SIZE, initializer="zeros")
        # Added to every reader's vector. A reader with no history has only this.
        self.reader_bias = self.bias("reader_bias", SIZE)

    def set_word_vectors(self, vocabulary: Vocabulary) -> None:
        """Fill the word table: reduce the vectors by PCA, and down-weight frequent words."""
        vectors = vocabulary.word_vectors
        _, directions = np.linalg.eigh(vectors.T @ vectors)
        reduced = vectors @ directions[:, -SIZE:]
        rank = np.maximum(np.arange(len(vectors)) - FIRST_WORD + 1, 0)[:, None]
        weighted = reduced * rank / (rank + HALF_WEIGHT_RANK)
        self.word_table.assign(np.pad(weighted, [(0, 0), (0, SIZE - reduced.shape[1])]))

    def initialise_reader_bias(self, clicked: Tensor) -> None:
        """Start the reader bias as a short vector along the mean of `[clicks, size]`.

        A new reader's vector would otherwise start as zeros, which rank nothing, and whose
        normalisation has a gradient large enough to stall Adam.
        """
        self.reader_bias.assign(0.1 * ops.normalize(ops.mean(clicked, axis=0)))

    def titles(self, word_ids: Tensor) -> Tensor:
        """Embed titles as `[articles, size]`. No trained weight is used, so it can be cached."""
        words = ops.cast(ops.take(self.word_table, word_ids, axis=0), "float32")
        return ops.normalize(ops.sum(words, axis=1))

    def articles(self, titles: Tensor, categories: Tensor) -> Tensor:
        """Return article vectors `[articles, size]`, from `titles`' result and category ids."""
        known = ops.cast(categories > 0, titles.dtype)[:, None]
        category = ops.take(self.category_table, categories, axis=0) * known
        return ops.normalize(titles + titles @ self.article_kernel + category)

    def readers(self, clicks: Tensor, mask: Tensor) -> Tensor:
        """Return reader vectors, from article vectors `[readers, clicks, size]` and their mask."""
        mean_click = ops.normalize(
            ops.sum(clicks * ops.cast(mask, clicks.dtype)[..., None], axis=1)
        )
        return ops.normalize(mean_click + mean_click @ self.reader_kernel + self.reader_bias)
