"""MIND's official metrics, for many impressions at once.

Impressions lie end to end in flat arrays, and `counts` gives the candidates of each.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

METRICS = ("auc", "mrr", "ndcg@5", "ndcg@10")


def impression_of(counts: np.ndarray) -> np.ndarray:
    """The impression that each candidate belongs to."""
    return np.repeat(np.arange(len(counts)), counts)


def places(counts: np.ndarray) -> np.ndarray:
    """Each candidate's place in its impression, from 1."""
    return np.arange(np.sum(counts)) - np.repeat(np.cumsum(counts) - counts, counts) + 1


def ranks(scores: np.ndarray, counts: np.ndarray, ids: Sequence[str] | None = None) -> np.ndarray:
    """Each candidate's rank in its impression; 1 is the highest score.

    Some logs list clicks first, so ties are not broken by place but by a hash of the place and the
    impression's id. Given `ids`, an impression has the same ranks whatever it is batched with.
    """
    impression, place = impression_of(counts), places(counts)
    names = np.arange(len(counts)) if ids is None else np.asarray(ids, dtype=object)
    tie_break = pd.util.hash_array(pd.util.hash_array(names)[impression] + place.astype(np.uint64))
    result = np.empty_like(place)
    result[np.lexsort((tie_break, -np.asarray(scores), impression))] = place
    return result


def impression_metrics(
    scores: np.ndarray, labels: np.ndarray, counts: np.ndarray, ids: Sequence[str] | None = None
) -> pd.DataFrame:
    """A row of `METRICS` for each impression: NaN if it has only clicks, or none."""
    scores, counts = np.asarray(scores), np.asarray(counts)
    clicked = np.asarray(labels).astype(bool)
    if not len(scores) == len(clicked) == counts.sum():
        raise ValueError(
            f"Expected a score and a label for each of {counts.sum()} candidates, "
            f"but received {len(scores)} scores and {len(clicked)} labels."
        )
    if np.isnan(scores).any():
        raise ValueError("A score is NaN, so its impression cannot be ranked.")
    impression = impression_of(counts)
    rank = ranks(scores, counts, ids)

    def over_clicks(values: np.ndarray) -> np.ndarray:
        """Sum `values` over each impression's clicked candidates."""
        return np.bincount(impression[clicked], values[clicked], len(counts))

    clicks = over_clicks(clicked)
    clicks = np.where((clicks > 0) & (clicks < counts), clicks, np.nan)
    # Mann-Whitney: a click beats every candidate ranked below it; take away the pairs of clicks.
    wins = over_clicks(counts[impression] - _mean_ranks(scores, rank, counts))
    table = {
        "auc": (wins - clicks * (clicks - 1) / 2) / (clicks * (counts - clicks)),
        "mrr": over_clicks(1 / rank) / clicks,
    }
    for depth in (5, 10):
        top = np.arange(1, depth + 1)
        ideal = np.interp(clicks, top, np.cumsum(1 / np.log2(top + 1)))
        table[f"ndcg@{depth}"] = over_clicks((rank <= depth) / np.log2(rank + 1)) / ideal
    return pd.DataFrame(table)


def summarise(table: pd.DataFrame) -> dict[str, Any]:
    """The mean of each metric (None if no impression counts), `impressions` and `skipped`."""
    counted = table[list(METRICS)].dropna()
    means = {name: float(counted[name].mean()) if len(counted) else None for name in METRICS}
    return {**means, "impressions": len(counted), "skipped": len(table) - len(counted)}


def _mean_ranks(scores: np.ndarray, rank: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Ranks in which equal scores share their mean, so that AUC counts a tie as a half."""
    place = places(counts)
    sorted_at = np.arange(len(rank)) - place + rank
    descending = np.empty_like(scores)
    descending[sorted_at] = scores
    tie = np.cumsum((place == 1) | (descending != np.roll(descending, 1))) - 1
    return (np.bincount(tie, place) / np.bincount(tie))[tie[sorted_at]]
