"""The official metrics of a ranker that is being trained, on the validation split."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd
import tensorflow as tf

from components.data.article_table import ArticleTable
from components.data.metrics import METRICS, impression_metrics, summarise
from components.data.splits import Split
from components.support.progress import track
from components.trainer import cluster
from models.inference.encoding import encode_all
from models.inference.scoring import score_rows
from models.ranker import Ranker

_IMPRESSIONS_AT_ONCE = 200


class Validation:
    """Holds the split's impressions, as rows of just the articles that they mention."""

    def __init__(self, split: Split, table: ArticleTable) -> None:
        frame = pd.concat(split.impressions()).sort_values("time", kind="stable")
        self.impressions = table.impressions(frame)
        self.ids = frame["id"].tolist()

    def evaluator(self, ranker: Ranker) -> Callable[[], dict[str, float]]:
        """Return a function that computes the current metrics; NaN if a score is not finite."""
        scorer = self.scorer(ranker)
        return lambda: self._measure(scorer())

    def scorer(self, ranker: Ranker) -> Callable[[], np.ndarray]:
        """Return a function that scores every candidate with the ranker's current weights."""
        articles, history, users, candidates, *_ = self.impressions

        @tf.function(autograph=False)
        def score(encoded: dict[str, tf.Tensor], start: tf.Tensor) -> tf.Tensor:
            span = slice(start, start + _IMPRESSIONS_AT_ONCE)
            return score_rows(ranker, encoded, history[span], users[span], candidates[span])

        def score_all() -> np.ndarray:
            encoded = encode_all(ranker, articles)
            starts = track(range(0, len(self.ids), _IMPRESSIONS_AT_ONCE), "  validating")
            return np.concatenate([score(encoded, tf.constant(start)) for start in starts])

        return score_all

    def _measure(self, scores: np.ndarray) -> dict[str, float]:
        means = dict.fromkeys(METRICS, math.nan)
        if np.isfinite(scores).all():
            labels, counts = self.impressions.labels, self.impressions.counts
            means = summarise(impression_metrics(scores, labels, counts, self.ids))
        return {name: cluster.all_reduce_mean(means[name]) for name in METRICS}
