"""The official metrics of a ranker that is being trained, on the validation split."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
import tensorflow as tf

from components.metrics import METRICS, impression_metrics, summarise
from components.progress import track
from components.splits import Split
from components.training import cluster
from components.training.articles import ArticleTable, distinct_rows
from models.inference import encode_all, score_rows
from models.ranker import Ranker

_IMPRESSIONS_AT_ONCE = 200


class Validation:
    """Holds the split's impressions, as rows of just the articles that they mention."""

    def __init__(self, split: Split, table: ArticleTable) -> None:
        impressions = pd.concat(split.impressions(), ignore_index=True)
        candidates = table.rows(tf.constant(impressions["candidates"].tolist()))
        history = table.histories(tf.constant(impressions["history"].tolist()))
        rows, self.history, shown = distinct_rows(history, candidates.values)
        self.candidates = candidates.with_values(shown)
        self.features = table.take(rows)
        self.users = table.featuriser.users(tf.constant(impressions["user"].tolist()))
        self.ids = impressions["id"].tolist()
        self.labels = np.frombuffer("".join(impressions["labels"]).encode(), np.uint8) == ord("1")

    def of(self, ranker: Ranker) -> Callable[[], dict[str, float]]:
        """A function that measures `ranker` as it then is. All is NaN if a score is not finite."""

        @tf.function(autograph=False)
        def score(encoded: dict[str, tf.Tensor], start: tf.Tensor) -> tf.Tensor:
            span = slice(start, start + _IMPRESSIONS_AT_ONCE)
            return score_rows(
                ranker, encoded, self.history[span], self.users[span], self.candidates[span]
            )

        return partial(self._measure, ranker, score)

    def _measure(self, ranker: Ranker, score: Callable[..., tf.Tensor]) -> dict[str, float]:
        encoded = encode_all(ranker, self.features)
        starts = track(range(0, len(self.ids), _IMPRESSIONS_AT_ONCE), "  validating")
        scores = np.concatenate([score(encoded, tf.constant(start)) for start in starts])
        means = dict.fromkeys(METRICS, math.nan)
        if np.isfinite(scores).all():
            counts = self.candidates.row_lengths().numpy()
            means = summarise(impression_metrics(scores, self.labels, counts, self.ids))
        return {name: cluster.agreed(means[name]) for name in METRICS}
