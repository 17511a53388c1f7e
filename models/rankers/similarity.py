"""The scorer that needs no training."""

from typing import Any

import numpy as np
from keras import ops

from models.architectures import SimilaritySettings
from models.encoded import Encoded, Tensor
from models.inference.encoding import for_each_article
from models.layers.fusion.gist import Gist
from models.layers.linear import unit
from models.ranker import Ranker, Scored, TrainingContext
from models.settings import Sizes


class Similarity(Ranker):
    """The mean cosine between the candidate's title and the titles of the reader's clicks.

    A title's embedding comes from the sentence encoder or, without one, from its words.
    """

    settings_type = SimilaritySettings

    def __init__(self, settings: SimilaritySettings, sizes: Sizes, **kwargs: Any) -> None:
        super().__init__(settings, sizes, **kwargs)
        if sizes.sentence_size:
            self.features = (*self.features, "sentence")
        self.gist = Gist(sizes.words, sizes.sentence_size or sizes.word_size, dtype="float32")

    def learn(self, course: TrainingContext) -> None:
        """Reads titles and histories, and no labels."""
        self.gist.count_words(np.asarray(course.articles["title"]))
        embeddings = for_each_article(self.embed, course.articles)[1:]
        self.gist.centre.assign(np.mean(unit(embeddings), axis=0))
        sample = course.sample
        history = np.asarray(sample.history)
        reads = np.bincount(history[history > 0], minlength=len(sample.articles["title"]))
        if reads.any():
            self.gist.typical.assign(reads @ for_each_article(self.gists, sample.articles))

    def embed(self, articles: dict[str, Any]) -> Tensor:
        if self.sizes.sentence_size:
            return articles["sentence"]
        return self.gist.bag(self.words(articles["title"].words, training=False), articles["title"])

    def gists(self, articles: dict[str, Any]) -> Tensor:
        return self.gist(self.embed(articles), articles["title"])

    def encode_articles(self, articles: dict[str, Any], training: bool = False) -> Encoded:
        return {"gist": self.gists(articles)}

    def encode_reader(
        self, history: Encoded, mask: Tensor, users: Tensor, training: bool = False
    ) -> Encoded:
        real = ops.cast(mask, "float32")
        shares = real / ops.sum(real, axis=1, keepdims=True)
        return {"gist": history["gist"] * shares[..., None]}

    def score(self, reader: Encoded, candidates: Encoded, training: bool = False) -> Scored:
        terms = candidates["gist"] @ ops.swapaxes(reader["gist"], 1, 2)
        return Scored(ops.sum(terms, axis=-1), ops.relu(terms))
