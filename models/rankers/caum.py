"""CAUM: "News Recommendation with Candidate-aware User Modeling" (Qi et al., SIGIR 2022)."""

from typing import Any

import keras
from keras import ops

from models.architectures import CaumSettings
from models.encoded import Encoded, Tensor
from models.layers.article_views import AttentiveText, CategoryView, EntityView
from models.layers.caum.candi_user import CandiUser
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
        self.category_view = CategoryView(sizes.categories, SIZE, stddev=0.025)
        self.dropout = keras.layers.Dropout(settings.dropout)
        aware = (
            settings.candidate_self_attention,
            settings.candidate_cnn,
            settings.candidate_pooling,
        )
        self.user = CandiUser(SIZE, aware=aware)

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
        return self.user.prepare(history["vector"], mask)

    def score(self, reader: Encoded, candidates: Encoded, training: bool = False) -> Scored:
        users, weights = self.user(reader, candidates["vector"])
        return Scored(ops.sum(ops.cast(users, "float32") * candidates["vector"], axis=-1), weights)
