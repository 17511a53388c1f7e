"""CAUM: "News Recommendation with Candidate-aware User Modeling" (Qi et al., SIGIR 2022)."""

from typing import Any

import keras
from keras import ops

from models.architectures import CaumSettings
from models.encoded import Encoded, Tensor
from models.layers.article_views import AttentiveText, CategoryView, EntityView
from models.layers.candi_attention import CandiAttention
from models.layers.candi_cnn import CandiCnn
from models.layers.candi_self_attention import CandiSelfAttention
from models.ranker import Ranker, Scored
from models.settings import Sizes

SIZE = 400


class Caum(Ranker):
    """Builds a user vector for each candidate, and scores by their dot product."""

    settings_type = CaumSettings
    features = ("title", "entities", "category")

    def __init__(self, settings: CaumSettings, sizes: Sizes, **kwargs: Any) -> None:
        super().__init__(settings, sizes, **kwargs)
        self.title_view = AttentiveText(sizes.word_size)
        self.entity_view = EntityView(SIZE)
        self.category_view = CategoryView(sizes.categories, SIZE, spread=0.025)
        self.dropout = keras.layers.Dropout(settings.dropout)
        # The reader's side stays in float32 under mixed precision: its softmax is split in two.
        self.self_attention = CandiSelfAttention(
            SIZE, candidate_aware=settings.candidate_self_attention, dtype="float32"
        )
        self.cnn = CandiCnn(SIZE, settings.candidate_cnn)
        self.pooling = CandiAttention(SIZE, candidate_aware=settings.candidate_pooling)

    def encode_articles(self, articles: dict[str, Any], training: bool = False) -> Encoded:
        title = articles["title"]
        vector = (
            self.title_view(self.words(title.words, training=training), title)
            + self.entity_view(articles["entities"])
            + self.category_view(articles["category"])
        )
        return {"vector": ops.cast(self.dropout(vector, training=training), "float32")}

    def encode_reader(
        self, history: Encoded, mask: Tensor, users: Tensor, training: bool = False
    ) -> Encoded:
        clicks = history["vector"]
        local = self.pooling.prepare(self.cnn.prepare(clicks, mask))
        return self.self_attention.prepare(clicks, mask) | local

    def user_vectors(self, reader: Encoded, candidates: Tensor) -> tuple[Tensor, Tensor]:
        """`[readers, candidates, size]`, and each click's weight in them."""
        context = self.self_attention(reader, candidates)
        return self.pooling(reader, self.cnn(candidates), context, candidates)

    def score(self, reader: Encoded, candidates: Encoded, training: bool = False) -> Scored:
        users, weights = self.user_vectors(reader, candidates["vector"])
        return Scored(ops.sum(ops.cast(users, "float32") * candidates["vector"], axis=-1), weights)
