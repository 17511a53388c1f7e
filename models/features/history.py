"""Filters and truncates histories, in the same way for training and serving."""

import tensorflow as tf

from models.encoded import Tensor
from models.settings import HISTORY_LENGTH


def newest_clicks(rows: tf.RaggedTensor) -> Tensor:
    """Drop unknown articles from each history, then keep the newest 50.

    `rows` is `[readers, (clicks)]`, oldest first, with 0 for an unknown article. The result is
    `[readers, longest history]`, newest first and padded with -1. An empty history becomes one
    click on row 0, the placeholder.
    """
    known = rows.values > 0
    known_before = tf.pad(tf.cumsum(tf.cast(known, tf.int32)), [[1, 0]])
    bounds = tf.gather(known_before, rows.row_splits)
    counts = (bounds[1:] - bounds[:-1])[:, None]
    age = tf.range(tf.clip_by_value(tf.reduce_max(counts), 1, HISTORY_LENGTH))
    clicks = tf.pad(tf.gather(rows.values, tf.where(known)[:, 0]), [[1, 0]])
    newest = tf.gather(clicks, tf.where(age < counts, bounds[1:, None] - age, 0))
    return tf.where(age < tf.maximum(counts, 1), newest, -1)
