"""Diversity, novelty, coverage and freshness of each impression's top-ranked candidates."""

import numpy as np
import pandas as pd

from components.data.metrics import impression_of

TOP = 5


class TopRanks:
    """Running totals over the top five of each impression.

    `articles` has a row for each article, with its `category`, whether it is `fresh`, and its
    `clicks` in training.
    """

    def __init__(self, articles: pd.DataFrame, training_clicks: int) -> None:
        self.category = pd.factorize(articles["category"])[0]
        self.fresh = articles["fresh"].to_numpy()
        self.surprisal = -np.log2((articles["clicks"].to_numpy() + 1) / (training_clicks + 1))
        self.was_candidate = np.zeros(len(articles), bool)
        self.times_on_top = np.zeros(len(articles), np.int64)
        self.pairs = self.same_category_pairs = 0

    def add(self, rows: np.ndarray, ranks: np.ndarray, counts: np.ndarray) -> None:
        """Count more impressions. `rows` is each candidate's row in `articles`."""
        top = ranks <= TOP
        self.was_candidate[rows] = True
        self.times_on_top += np.bincount(rows[top], minlength=len(self.was_candidate))
        group = impression_of(counts)[top] * len(self.category) + self.category[rows[top]]
        self.same_category_pairs += _pairs(np.unique(group, return_counts=True)[1])
        self.pairs += _pairs(np.minimum(counts, TOP))

    def summary(self) -> dict[str, float | None]:
        """The diversity, novelty, coverage and share of fresh articles in the top ranks."""
        return {
            "diversity": 1 - self.same_category_pairs / self.pairs if self.pairs else None,
            "novelty": float(np.average(self.surprisal, weights=self.times_on_top)),
            "coverage": float(np.mean(self.times_on_top[self.was_candidate] > 0)),
            "fresh_share": float(np.average(self.fresh, weights=self.times_on_top)),
        }


def _pairs(sizes: np.ndarray) -> int:
    """The number of pairs within groups of these sizes."""
    return int(np.sum(sizes * (sizes - 1) // 2))
