"""The articles of the training logs, featurised once."""

from collections.abc import Collection

import pandas as pd
import tensorflow as tf

from components.data.impressions import clicked
from models.encoded import Tensor
from models.features.featuriser import Featuriser, Vocabulary, lookup_table
from models.features.history import newest_clicks
from models.fitting.impressions import Impressions
from models.settings import ARTICLE_COLUMNS


class ArticleTable:
    """The named features of `articles`, from row 1 on. Row 0 is the placeholder."""

    def __init__(
        self, articles: pd.DataFrame, vocabulary: Vocabulary, features: Collection[str]
    ) -> None:
        self.featuriser = Featuriser(vocabulary, features)
        self.numbers = lookup_table(articles["id"].tolist())
        columns = {name: tf.constant(articles[name].tolist()) for name in ARTICLE_COLUMNS}
        self.features = self.featuriser.table(columns)

    def rows(self, ids: Tensor) -> tf.RaggedTensor:
        """The rows of the space-separated ids in each of `[impressions]` strings; 0 if unknown."""
        split = tf.strings.split(ids, " ")
        return split.with_values(self.numbers.lookup(split.values))

    def histories(self, ids: Tensor) -> Tensor:
        """`[impressions, most clicks]` rows, newest first and padded with -1."""
        return newest_clicks(self.rows(ids))

    def take(self, rows: Tensor) -> dict[str, Tensor]:
        return {name: tf.gather(values, rows) for name, values in self.features.items()}

    def impressions(self, frame: pd.DataFrame) -> Impressions:
        """The impressions of a shard's frame, in its order."""
        users, history, shown = (
            tf.constant(frame[name].tolist(), tf.string)
            for name in ("user", "history", "candidates")
        )
        candidates = self.rows(shown)
        rows, history, shown = distinct_rows(self.histories(history), candidates.values)
        return Impressions(
            articles=self.take(rows),
            history=history,
            users=self.featuriser.users(users),
            candidates=candidates.with_values(shown),
            labels=clicked(frame["labels"]),
            readers=pd.factorize(frame["user"])[0],
        )


def distinct_rows(history: Tensor, candidates: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The rows that are used, the placeholder first, and both arguments as indices into those."""
    clicks = tf.reshape(tf.maximum(history, 0), [-1])
    rows, index = tf.unique(tf.concat([[0], clicks, tf.reshape(candidates, [-1])], axis=0))
    _, of_clicks, of_candidates = tf.split(index, [1, tf.size(clicks), -1])
    return (
        rows,
        tf.where(history < 0, -1, tf.reshape(of_clicks, tf.shape(history))),
        tf.reshape(of_candidates, tf.shape(candidates)),
    )
