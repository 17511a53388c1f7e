"""The popularity baseline, which every other model should beat."""

from typing import Any

from keras import ops

from models.encoded import Encoded, Tensor
from models.ranker import Ranker, Scored, TrainingContext


class Popularity(Ranker):
    """Ranks by an article's clicks in training, the same for every reader."""

    features = ("clicks",)

    def learn(self, context: TrainingContext) -> None:
        """There is nothing to fit: the featuriser holds the counts."""

    def encode_articles(self, articles: dict[str, Any], training: bool = False) -> Encoded:
        return {"popularity": ops.log1p(articles["clicks"])}

    def encode_reader(
        self, history: Encoded, mask: Tensor, users: Tensor, training: bool = False
    ) -> Encoded:
        return {"weights": ops.zeros_like(history["popularity"])}

    def score(self, reader: Encoded, candidates: Encoded, training: bool = False) -> Scored:
        scores = candidates["popularity"]
        return Scored(scores, reader["weights"][:, None] * scores[..., None])
