"""NAML: "Neural News Recommendation with Attentive Multi-View Learning" (Wu et al., IJCAI 2019)."""

from typing import Any

import keras
from keras import ops

from models.encoded import Encoded, Tensor
from models.layers.additive_pooling import AdditivePooling
from models.layers.article_views import CategoryView
from models.layers.convolved_text import ConvolvedText
from models.layers.padding import lengths
from models.rankers.dot_product import DotProductRanker
from models.settings import RankerSettings, Sizes

SIZE, CATEGORY_SIZE = 400, 50
TEXTS, LABELS = ("title", "abstract"), ("category", "subcategory")


class Naml(DotProductRanker):
    """Additive pooling over a text's words, over an article's four views, and over the clicks."""

    features = TEXTS + LABELS

    def __init__(self, settings: RankerSettings, sizes: Sizes, **kwargs: Any) -> None:
        super().__init__(settings, sizes, **kwargs)
        self.text_views = [ConvolvedText(sizes.word_size, SIZE, settings.dropout) for _ in TEXTS]
        counts = (sizes.categories, sizes.subcategories)
        self.label_tables = [CategoryView(count, CATEGORY_SIZE) for count in counts]
        self.label_views = [keras.layers.Dense(SIZE, "relu") for _ in LABELS]
        self.view_pooling = AdditivePooling(SIZE)
        self.click_pooling = AdditivePooling(SIZE)

    def encode_articles(self, articles: dict[str, Any], training: bool = False) -> Encoded:
        views, present = [], []
        for name, view in zip(TEXTS, self.text_views, strict=True):
            text = articles[name]
            views.append(view(self.words(text.words, training=training), text, training=training))
            present.append(lengths(text.slots) > 0)
        for name, table, view in zip(LABELS, self.label_tables, self.label_views, strict=True):
            views.append(view(table(articles[name])))
            present.append(articles[name] > 0)
        return {"vector": self.view_pooling(ops.stack(views, 1), ops.stack(present, 1))[0]}

    def encode_reader(
        self, history: Encoded, mask: Tensor, users: Tensor, training: bool = False
    ) -> Encoded:
        vector, weights = self.click_pooling(history["vector"], mask)
        return {"vector": vector, "weights": weights}
