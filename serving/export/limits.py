"""The serving limits as graph ops. An error is a string for each reader, empty if there is none."""

from collections.abc import Sequence

import tensorflow as tf

from models.encoded import Tensor
from serving.settings import MAX_READERS, OVER_TOTAL


def check_readers(inputs: Sequence[Tensor]) -> list[Tensor]:
    """Return `inputs`, but fail the call if they hold too many readers or differ in length.

    TF Serving checks both only when its batcher is on, and then before it merges requests, so
    this never fails another caller.
    """
    sizes = tf.stack([tf.size(strings) for strings in inputs])
    too_many = f"The number of readers is larger than maximum input batch size {MAX_READERS}"
    checks = [
        tf.Assert(tf.reduce_all(sizes <= MAX_READERS), [too_many]),
        tf.Assert(tf.reduce_all(sizes == sizes[0]), ["Inputs must have equal 0th-dimension size"]),
    ]
    with tf.control_dependencies(checks):
        return [tf.identity(strings) for strings in inputs]


def over_reader_limit(sizes: Tensor, limit: int, name: str, unit: str) -> Tensor:
    """An error for each reader whose input `name` is larger than `limit`."""
    message = f"`{name}` has more than the limit of {limit:,} {unit} for one reader"
    return tf.where(sizes > limit, message, "")


def over_total_limit(
    error: Tensor, sizes: Tensor, limit: int, unit: str, padded: bool = False
) -> Tensor:
    """Add an error for the larger readers if the accepted `sizes` total more than `limit`.

    A reader within an equal share of the limit is never refused, because TF Serving's batcher may
    have merged that reader with another caller's. With `padded`, each counts as the largest.
    """
    sizes = tf.where(error == "", tf.cast(sizes, tf.int64), 0)
    total = tf.reduce_max(sizes) * tf.size(sizes, tf.int64) if padded else tf.reduce_sum(sizes)
    counting = ", counting each reader as the one with the most" if padded else ""
    message = (
        f"{OVER_TOTAL} more than the limit of {limit:,} {unit}{counting}. "
        "Send fewer readers in a call."
    )
    return tf.where((total > limit) & (sizes > limit // MAX_READERS), message, error)


def first_error(*errors: Tensor) -> Tensor:
    """For each reader, the first of `errors` that is not empty."""
    first, *others = errors
    return tf.where(first != "", first, first_error(*others)) if others else first
