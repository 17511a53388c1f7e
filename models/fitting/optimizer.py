"""Lazy Adam, whose cost does not grow with the vocabulary."""

from collections.abc import Sequence

import tensorflow as tf

from models.encoded import Tensor

BETA_1, BETA_2, EPSILON = 0.9, 0.999, 1e-7


class LazyAdam:
    """Adam with decoupled weight decay, which updates only the rows of a table that a step read.

    Keras's Adam decays the moments of every row at every step, which for a word table takes longer
    than the rest of the step. Here the other rows, and their moments, wait until they are next
    read. Any other variable takes one fused op. Biases and scales do not decay.

    The ops act on variable handles, so under `tf.distribute` each replica updates its own copy.
    """

    def __init__(self, variables: Sequence[tf.Variable], weight_decay: float = 0.0) -> None:
        self.variables = list(variables)
        self.weight_decay = weight_decay
        self.steps = tf.Variable(0, dtype=tf.int64, trainable=False)
        self.means = [tf.Variable(tf.zeros(each.shape), trainable=False) for each in variables]
        self.squares = [tf.Variable(tf.zeros(each.shape), trainable=False) for each in variables]

    @property
    def state(self) -> list[tf.Variable]:
        """The step count and the moments, which a checkpoint has to keep."""
        return [self.steps, *self.means, *self.squares]

    def apply(self, gradients: Sequence[Tensor], rate: Tensor) -> None:
        """Take a step. `gradients` are in the order of the variables, None for one not used."""
        steps = tf.cast(self.steps.assign_add(1), tf.float32)
        powers = BETA_1**steps, BETA_2**steps
        for gradient, variable, mean, square in zip(
            gradients, self.variables, self.means, self.squares, strict=True
        ):
            if gradient is not None:
                sparse = isinstance(gradient, tf.IndexedSlices)
                update = self._update_rows if sparse else self._update_all
                update(gradient, variable, mean, square, rate, powers)

    def _decays(self, variable: tf.Variable) -> bool:
        """Whether weight decay applies to the variable. It never does to a vector or scalar."""
        return self.weight_decay > 0 and variable.shape.rank > 1

    def _update_all(
        self,
        gradient: Tensor,
        variable: tf.Variable,
        mean: tf.Variable,
        square: tf.Variable,
        rate: Tensor,
        powers: tuple[Tensor, Tensor],
    ) -> None:
        """Apply Adam to a whole variable. `powers` are the two betas to the power of the step."""
        if self._decays(variable):
            variable.assign_sub(rate * self.weight_decay * variable)
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=mean.handle,
            v=square.handle,
            beta1_power=powers[0],
            beta2_power=powers[1],
            lr=rate,
            beta1=BETA_1,
            beta2=BETA_2,
            epsilon=EPSILON,
            grad=gradient,
        )

    def _update_rows(
        self,
        gradient: tf.IndexedSlices,
        variable: tf.Variable,
        mean: tf.Variable,
        square: tf.Variable,
        rate: Tensor,
        powers: tuple[Tensor, Tensor],
    ) -> None:
        """Apply Adam to only those rows of a variable that the sparse gradient names."""
        rows, row_of = tf.unique(gradient.indices)
        summed = tf.math.unsorted_segment_sum(gradient.values, row_of, tf.size(rows))

        def read(table: tf.Variable) -> Tensor:
            """Gather the rows being updated from a variable or one of its moments."""
            return tf.raw_ops.ResourceGather(resource=table.handle, indices=rows, dtype=tf.float32)

        means = BETA_1 * read(mean) + (1 - BETA_1) * summed
        squares = BETA_2 * read(square) + (1 - BETA_2) * tf.square(summed)
        unbiased_rate = rate * tf.sqrt(1 - powers[1]) / (1 - powers[0])
        change = unbiased_rate * means / (tf.sqrt(squares) + EPSILON)
        if self._decays(variable):
            change += rate * self.weight_decay * read(variable)
        tf.raw_ops.ResourceScatterUpdate(resource=mean.handle, indices=rows, updates=means)
        tf.raw_ops.ResourceScatterUpdate(resource=square.handle, indices=rows, updates=squares)
        tf.raw_ops.ResourceScatterSub(resource=variable.handle, indices=rows, updates=change)
        # After a scatter, TensorFlow would copy the whole table whenever a layer reads it.
        tf.raw_ops.DisableCopyOnRead(resource=variable.handle)
