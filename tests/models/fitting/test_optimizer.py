import keras
import numpy as np
import pytest
import tensorflow as tf

from models.fitting.optimizer import LazyAdam

START = np.random.default_rng(0).normal(size=(4, 3)).astype("float32")


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("decay", [0.0, 0.5])
def test_it_equals_keras_when_every_row_is_read(sparse, decay):
    ours, theirs = tf.Variable(START), keras.Variable(START)
    lazy, adam = LazyAdam([ours], decay), keras.optimizers.AdamW(0.1, weight_decay=decay)
    for values in np.random.default_rng(1).normal(size=(5, 6, 3)).astype("float32"):
        rows = tf.IndexedSlices(tf.constant(values), tf.constant([3, 0, 1, 3, 2, 0]), [4, 3])
        dense = tf.math.unsorted_segment_sum(rows.values, rows.indices, 4)
        lazy.apply([rows if sparse else dense], tf.constant(0.1))
        adam.apply([dense], [theirs])
    np.testing.assert_allclose(ours.numpy(), theirs.numpy(), atol=1e-5)


def test_what_a_step_does_not_read_stays_as_it_is():
    table, unused, bias = tf.Variable(START), tf.Variable(START), tf.Variable(START[0])
    lazy = LazyAdam([table, unused, bias], weight_decay=0.5)
    changed = []
    for row in (0, 2):
        before = table.numpy()
        gradient = tf.IndexedSlices(tf.ones([1, 3]), tf.constant([row]))
        lazy.apply([gradient, None, tf.zeros(3)], tf.constant(0.1))
        changed.append(np.flatnonzero((table.numpy() != before).any(axis=1)).tolist())
    assert changed == [[0], [2]]
    np.testing.assert_array_equal(unused, START)
    np.testing.assert_array_equal(bias, START[0])
