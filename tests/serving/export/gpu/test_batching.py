import numpy as np
import tensorflow as tf
from hypothesis import given, settings
from hypothesis import strategies as st

from serving.export.gpu.batching import group, map_blocks
from serving.export.gpu.blocks import GROUP_SIZE, BlockShape
from serving.export.gpu.scorer import SHAPES
from serving.settings import MAX_READERS, MAX_TOTAL_CANDIDATES


def run(lengths, shapes):
    """Each candidate's row, reader's user and reader's click, and the shapes of the blocks."""
    used = []

    def compute(shape, block):
        used.append(shape)
        owners = tf.minimum(block.readers - block.readers[0], shape.readers - 1)
        own = [tf.gather(each, owners)[:, None] for each in (block.users, block.history[:, 0])]
        parts = [tf.broadcast_to(each, block.candidates.shape) for each in (block.candidates, *own)]
        return [tf.cast(tf.stack(parts, -1), tf.float32)]

    readers = tf.range(len(lengths))
    candidates = tf.RaggedTensor.from_row_lengths(tf.range(sum(lengths)), lengths)
    batch = group(-readers[:, None], readers, candidates, shapes[-1])
    (results,) = map_blocks(compute, batch, shapes, [[3]])
    return tf.gather(results, batch.places).numpy(), used


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.sampled_from([0, 0, 1, 7, 8, 9, 50]), min_size=1, max_size=12))
def test_every_candidate_is_scored_with_its_own_reader(lengths):
    results, _ = run(lengths, [BlockShape(1, 2), BlockShape(3, 5)])
    owners = np.repeat(np.arange(len(lengths)), lengths)
    np.testing.assert_array_equal(results.T, [np.arange(sum(lengths)), owners, -owners])


def test_a_batch_takes_the_smallest_blocks_that_hold_it():
    small, medium, large = SHAPES
    assert run([0], SHAPES)[1] == []
    assert run([37], SHAPES)[1] == [small]
    assert run([1] * (small.readers + 1), SHAPES)[1] == [medium]
    assert run([large.groups * GROUP_SIZE + 1], SHAPES)[1] == [large, small]


def test_the_largest_batch_takes_more_blocks_and_no_larger_ones():
    _, used = run([MAX_TOTAL_CANDIDATES // MAX_READERS] * MAX_READERS, SHAPES)
    assert used == [SHAPES[-1]] * (MAX_TOTAL_CANDIDATES // (SHAPES[-1].groups * GROUP_SIZE))
