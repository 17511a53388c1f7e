"""The training step, defined once for any number of devices."""

from collections.abc import Sequence
from typing import NamedTuple

import keras
import tensorflow as tf

from components.trainer import cluster
from components.trainer.batches import ReplicaBatch
from models.encoded import Tensor
from models.fitting.losses import LOSSES
from models.fitting.optimizer import LazyAdam
from models.fitting.settings import TrainSettings
from models.ranker import Ranker


class StepResult(NamedTuple):
    loss: Tensor  # the mean over the step's clicks
    clicks: Tensor
    diagnostics: dict[str, Tensor]  # the first device's


class TrainStep:
    """`step(example, rate)` updates `variables` once. `spec` is an epoch's `element_spec`."""

    def __init__(
        self,
        ranker: Ranker,
        variables: Sequence[keras.Variable],
        settings: TrainSettings,
        spec: ReplicaBatch,
    ) -> None:
        self.ranker = ranker
        self.strategy = cluster.strategy()
        with self.strategy.scope():
            self.optimizer = LazyAdam([each.value for each in variables], settings.weight_decay)
        # Devices exchange gradients, and tables take their updates, outside of XLA.
        self._differentiate = (
            tf.function(self._gradients, jit_compile=True) if settings.xla else self._gradients
        )
        self._traced = tf.function(
            self._distributed_step, input_signature=[spec, tf.TensorSpec([])], autograph=False
        )
        self._traced.get_concrete_function()

    def __call__(self, example: ReplicaBatch, rate: float) -> StepResult:
        return self._traced(example, tf.constant(rate, tf.float32))

    def _distributed_step(self, example: ReplicaBatch, rate: Tensor) -> StepResult:
        """Run the step on every device, and sum their shares of the loss."""
        step_results = self.strategy.run(self._replica_step, (example, rate))
        first = self.strategy.experimental_local_results(step_results)[0]
        return first._replace(loss=self.strategy.reduce("SUM", step_results.loss, axis=None))

    def _replica_step(self, example: ReplicaBatch, rate: Tensor) -> StepResult:
        """On one device, compute gradients, sum them over all devices, and apply them."""
        gradients, result = self._differentiate(example)
        if self.strategy.num_replicas_in_sync > 1:
            used = {index: each for index, each in enumerate(gradients) if each is not None}
            summed = tf.distribute.get_replica_context().all_reduce("SUM", used)
            gradients = [summed.get(index) for index in range(len(gradients))]
        self.optimizer.apply(gradients, rate)
        return result

    def _gradients(self, example: ReplicaBatch) -> tuple[list[Tensor], StepResult]:
        """Compute one device's share of the loss, and its gradients."""
        with tf.GradientTape() as tape:
            scored = self.ranker(example.batch, training=True)
            losses = LOSSES[self.ranker.settings.loss](tf.cast(scored.scores, tf.float32))
            loss = tf.reduce_sum(losses * example.mask) / example.step_clicks
            for penalty in self.ranker.losses:
                loss += tf.cast(penalty, tf.float32) / self.strategy.num_replicas_in_sync
        # Larger diagnostics are dropped, so that the graph does not compute them.
        diagnostics = {
            name: tf.cast(values, tf.float32)
            for name, values in scored.diagnostics.items()
            if len(values.shape) <= 3
        }
        result = StepResult(loss, example.step_clicks, diagnostics)
        return tape.gradient(loss, self.optimizer.variables), result
