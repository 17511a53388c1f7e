"""GRU: "Embedding-based News Recommendation for Millions of Users" (Okura et al., KDD 2017)."""

from typing import Any

from keras import ops

from models.encoded import Encoded, Tensor
from models.layers.baselines.click_gru import ClickGru
from models.layers.baselines.title_autoencoder import TitleAutoencoder
from models.rankers.recurrent import RecurrentRanker
from models.settings import RankerSettings, Sizes

SIZE = 200


class Gru(RecurrentRanker):
    """A GRU over the clicks. Article vectors come from an autoencoder, which sees no clicks."""

    features = ("title", "category")

    def __init__(self, settings: RankerSettings, sizes: Sizes, **kwargs: Any) -> None:
        super().__init__(settings, sizes, **kwargs)
        self.autoencoder = TitleAutoencoder(sizes.word_size, SIZE)
        self.gru = ClickGru(SIZE, SIZE)

    def encode_articles(self, articles: dict[str, Any], training: bool = False) -> Encoded:
        title = articles["title"]
        vectors = self.words(title.words, training=training)
        codes = self.autoencoder(vectors, title, articles["category"], training=training)
        return {"vector": ops.stop_gradient(codes)}

    def encode_reader(
        self, history: Encoded, mask: Tensor, users: Tensor, training: bool = False
    ) -> Encoded:
        clicks = history["vector"]
        vector, state_changes = self.gru(clicks, mask, ops.zeros_like(clicks[:, 0]))
        return {"vector": vector, "state_changes": state_changes}
