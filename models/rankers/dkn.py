"""DKN: "Deep Knowledge-Aware Network for News Recommendation" (Wang et al., WWW 2018)."""

from typing import Any

from keras import ops

from models.encoded import Encoded, Tensor
from models.layers.baselines.attended_scores import attended_scores
from models.layers.baselines.entity_windows import EntityWindows
from models.layers.baselines.strongest_windows import StrongestWindows
from models.ranker import Ranker, Scored
from models.settings import RankerSettings, Sizes


class Dkn(Ranker):
    """An article is its strongest windows of words and entities. Candidates attend over clicks."""

    features = ("title", "entities")

    def __init__(self, settings: RankerSettings, sizes: Sizes, **kwargs: Any) -> None:
        super().__init__(settings, sizes, **kwargs)
        self.word_windows = StrongestWindows(sizes.word_size)
        self.entity_windows = EntityWindows()

    def encode_articles(self, articles: dict[str, Any], training: bool = False) -> Encoded:
        title = articles["title"]
        words = self.word_windows(self.words(title.words, training=training), title)
        vector = ops.maximum(words, self.entity_windows(articles["entities"]))
        # Maxima are all positive, so unscaled dot products would saturate the softmax.
        return {"vector": vector * vector.shape[-1] ** -0.25}

    def encode_reader(
        self, history: Encoded, mask: Tensor, users: Tensor, training: bool = False
    ) -> Encoded:
        return {"clicks": history["vector"], "real": mask}

    def score(self, reader: Encoded, candidates: Encoded, training: bool = False) -> Scored:
        return Scored(*attended_scores(candidates["vector"], reader["clicks"], reader["real"]))
