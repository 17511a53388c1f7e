"""Negative sampling for a whole shard of impressions at once, in TensorFlow ops."""

from typing import NamedTuple

import tensorflow as tf

from components.data.article_table import ArticleTable
from models.encoded import Tensor


class Clicks(NamedTuple):
    """Clicks in order of history length. Those of one impression are adjacent."""

    history: Tensor  # [impressions, longest history]
    users: Tensor  # [impressions]
    impression: Tensor  # [clicks]
    candidates: Tensor  # [clicks, 1 + negatives], the click first


def sample_clicks(
    impressions: dict[str, Tensor], table: ArticleTable, negatives: int, seed: Tensor
) -> Clicks:
    """Give each click `negatives` non-clicks of its impression, cycling through them shuffled.

    An impression in which everything was clicked has no negatives, and gives no clicks.
    """
    negative_seed, order_seed = tf.unstack(tf.random.split(seed))
    history = table.histories(impressions["history"])
    shown = table.rows(impressions["candidates"]).with_row_splits_dtype(tf.int32)
    clicked = tf.io.decode_raw(tf.strings.reduce_join(impressions["labels"]), tf.uint8) == ord("1")
    positive = tf.ragged.boolean_mask(shown, shown.with_values(clicked))
    negative = tf.ragged.boolean_mask(shown, shown.with_values(~clicked))

    lengths = tf.math.count_nonzero(history >= 0, axis=1)
    order = _shuffled_argsort(lengths, order_seed)
    order = tf.boolean_mask(order, tf.gather(negative.row_lengths(), order) > 0)
    clicks = tf.gather(positive, order)
    impression = tf.gather(order, clicks.value_rowids())

    shuffled = tf.gather(negative.values, _shuffled_argsort(negative.value_rowids(), negative_seed))
    click_number = tf.ragged.range(clicks.row_lengths()).values[:, None]
    offsets = (click_number * negatives + tf.range(negatives)) % tf.gather(
        negative.row_lengths(), impression[:, None]
    )
    drawn = tf.gather(shuffled, tf.gather(negative.row_starts(), impression[:, None]) + offsets)
    return Clicks(
        history=history,
        users=table.featuriser.users(impressions["user"]),
        impression=impression,
        candidates=tf.concat([clicks.values[:, None], drawn], axis=1),
    )


def _shuffled_argsort(keys: Tensor, seed: Tensor) -> Tensor:
    """The order that sorts whole-number `keys`, with equal keys in random order."""
    noise = tf.random.stateless_uniform(tf.shape(keys), seed, dtype=tf.float64)
    return tf.argsort(tf.cast(keys, tf.float64) + noise / 2)
