"""A faster gather. Apart from matrix products, gathers are the main cost of packed text."""

from collections.abc import Callable

import tensorflow as tf

from models.encoded import Tensor
from models.layers.padding import shapes_are_fixed

# Below this width, a sparse product adds rows up 2 to 4 times as fast as a segment sum.
NARROW = 32


def gather(values: Tensor, rows: Tensor, axis: int = 0) -> Tensor:
    """`keras.ops.take`, without the three passes over `rows` that allow negative ones."""
    narrow = len(values.shape) == 2 and axis == 0 and (values.shape[1] or NARROW) < NARROW
    if not (narrow and tf.is_tensor(values) and values.dtype == tf.float32) or shapes_are_fixed():
        return tf.gather(values, rows, axis=axis)

    @tf.custom_gradient
    def pick(table: Tensor) -> tuple[Tensor, Callable[..., Tensor]]:
        """`tf.gather`, with a sparse matrix product for its gradient."""

        def gradient(upstream: Tensor) -> Tensor:
            count = tf.size(rows)
            return tf.raw_ops.SparseTensorDenseMatMul(
                a_indices=tf.stack([tf.reshape(rows, [-1]), tf.range(count)], axis=1),
                a_values=tf.ones([count]),
                a_shape=tf.cast([tf.shape(table)[0], count], tf.int64),
                b=tf.reshape(upstream, [count, table.shape[1]]),
            )

        return tf.gather(table, rows), gradient

    return pick(values)
