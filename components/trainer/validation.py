"""The official metrics of a ranker that is being trained, on the validation split."""

import math
from collections.abc import Callable

import numpy as np
import pandas as pd

from components.data.article_table import ArticleTable
from components.data.evaluation.ranker_scores import impression_scorer
from components.data.metrics import METRICS, impression_metrics, summarise
from components.data.splits import Split
from components.trainer import cluster
from models.ranker import Ranker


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
        return impression_scorer(ranker, self.impressions)

    def _measure(self, scores: np.ndarray) -> dict[str, float]:
        """The metrics of these scores, averaged over the workers; NaN if a score is not finite."""
        means = dict.fromkeys(METRICS, math.nan)
        if np.isfinite(scores).all():
            labels, counts = self.impressions.labels, self.impressions.counts
            means = summarise(impression_metrics(scores, labels, counts, self.ids))
        return {name: cluster.all_reduce_mean(means[name]) for name in METRICS}
