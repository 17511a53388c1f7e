"""The baseline: the tests' plain equations, as traced TensorFlow functions.

They work as research code does: titles are padded to 20 words and histories to 50 clicks, and a
training step encodes every title of every history. Scoring starts from encoded articles.
"""

import time
from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from benchmarks import workload
from components.data.article_table import ArticleTable
from components.data.trained import new_ranker
from models.architectures import settings_class
from models.fitting.losses import softmax_loss
from models.settings import HISTORY_LENGTH
from tests.models.plain import STEPS, look_up

# A full batch of 100 clicks would take FIM minutes, and more memory than most machines have.
ARTICLES, CLICKS, NEGATIVES, SECONDS = 2000, 10, 4, 3


def plain_rates(name: str) -> dict[str, float]:
    """Nothing, for a model whose equations the tests do not have."""
    if name not in ("sfi", "fim", "caum"):
        return {}
    encode, score = STEPS[name]
    vocabulary = workload.vocabulary()
    ranker = new_ranker(name, settings_class(name)(), vocabulary)
    features = ArticleTable(workload.articles(ARTICLES), vocabulary, ranker.features).features
    catalog, optimizer = encode(ranker, features), keras.optimizers.Adam(1e-4)

    def scores(articles_at: Callable[[tf.Tensor], dict], readers: int, count: int) -> tf.Tensor:
        history, candidates = (
            articles_at(tf.random.uniform([readers, size], 1, ARTICLES, tf.int32))
            for size in (HISTORY_LENGTH, count)
        )
        return score(ranker, history, tf.ones([readers, HISTORY_LENGTH], tf.bool), candidates)

    def encoded(rows: tf.Tensor) -> dict:
        flat = encode(ranker, look_up(features, tf.reshape(rows, [-1])))
        return {key: tf.reshape(v, [*rows.shape, *v.shape[1:]]) for key, v in flat.items()}

    def rank() -> tf.Tensor:
        return scores(lambda rows: look_up(catalog, rows), 1, workload.CANDIDATES)

    def step() -> tf.Tensor:
        with tf.GradientTape() as tape:
            loss = tf.reduce_mean(softmax_loss(scores(encoded, CLICKS, 1 + NEGATIVES)))
        weights = ranker.trainable_weights
        optimizer.apply(tape.gradient(loss, weights), weights)
        return loss

    return {
        "Plain candidates/s": workload.CANDIDATES / _median_seconds(rank),
        "Plain clicks/s": CLICKS / _median_seconds(step),
    }


def _median_seconds(function: Callable[[], tf.Tensor]) -> float:
    traced, taken = tf.function(function, autograph=False), []
    traced()
    while sum(taken) < SECONDS or len(taken) < 3:
        began = time.perf_counter()
        traced().numpy()
        taken.append(time.perf_counter() - began)
    return float(np.median(taken))
