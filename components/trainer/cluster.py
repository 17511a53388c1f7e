"""Which devices and machines train together."""

import functools
import os

import tensorflow as tf


@functools.cache
def strategy() -> tf.distribute.Strategy:
    """Return the strategy for the workers in `TF_CONFIG`, else all local GPUs, else one device.

    With `TF_CONFIG`, the first call has to come before any other use of TensorFlow.
    """
    if os.environ.get("TF_CONFIG"):
        return tf.distribute.MultiWorkerMirroredStrategy()
    if len(tf.config.list_logical_devices("GPU")) > 1:
        return tf.distribute.MirroredStrategy()
    return tf.distribute.get_strategy()


def is_chief() -> bool:
    """Whether this process is the one that writes files."""
    return strategy().extended.should_checkpoint if os.environ.get("TF_CONFIG") else True


def all_reduce_mean(value: float) -> float:
    """The mean of every worker's `value`, so that rounding cannot make them decide differently."""
    each = strategy().run(lambda: tf.constant(value, tf.float64))
    return float(strategy().reduce("MEAN", each, axis=None))
