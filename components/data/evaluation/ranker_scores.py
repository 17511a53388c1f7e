"""A ranker's scores for impressions, in this process and without an export."""

from collections.abc import Callable

import numpy as np
import tensorflow as tf

from components.support.progress import track
from models.fitting.impressions import Impressions
from models.inference.encoding import encode_all
from models.inference.scoring import score_rows
from models.ranker import Ranker

_IMPRESSIONS_AT_ONCE = 200


def impression_scorer(ranker: Ranker, impressions: Impressions) -> Callable[[], np.ndarray]:
    """Return a function that scores every candidate with the ranker's current weights."""
    articles, history, users, candidates, *_ = impressions

    @tf.function(autograph=False)
    def score(encoded: dict[str, tf.Tensor], start: tf.Tensor) -> tf.Tensor:
        """Score one batch of impressions, from number `start` on."""
        span = slice(start, start + _IMPRESSIONS_AT_ONCE)
        return score_rows(ranker, encoded, history[span], users[span], candidates[span])

    def score_all() -> np.ndarray:
        encoded = encode_all(ranker, articles)
        starts = track(range(0, len(impressions.counts), _IMPRESSIONS_AT_ONCE), "  validating")
        return np.concatenate([score(encoded, tf.constant(start)) for start in starts])

    return score_all
