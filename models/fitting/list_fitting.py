"""Gradient descent on a network that scores whole lists, and scoring many lists with one."""

from collections.abc import Callable

import keras
import numpy as np
import tensorflow as tf

from models.encoded import Tensor
from models.errors import InputError
from models.fitting.optimizer import LazyAdam
from models.fitting.settings import TrainSettings
from models.fitting.signal_lists import SignalLists

_WARMUP_SHARE = 0.03
_LISTS_AT_ONCE = 100
_SIGNALS, _MASK = tf.TensorSpec([None, None, None]), tf.TensorSpec([None, None], tf.bool)


def fit_lists(
    networks: list[keras.Layer], lists: SignalLists, settings: TrainSettings, seed: int
) -> list[float]:
    """Train each network on `lists` with a softmax loss, and return each epoch's mean loss.

    The learning rate falls to zero, so the last epoch is the one to keep.
    """
    variables = [each.value for network in networks for each in network.trainable_variables]
    optimizer = LazyAdam(variables, settings.weight_decay)

    @tf.function(input_signature=[_SIGNALS, _MASK, _MASK, tf.TensorSpec([])], autograph=False)
    def step(signals: Tensor, present: Tensor, clicked: Tensor, rate: Tensor) -> Tensor:
        """Take one gradient step on a batch of lists, and return the networks' mean loss."""
        with tf.GradientTape() as tape:
            scores = tf.stack([network(signals, present, training=True) for network in networks])
            log_softmax = tf.nn.log_softmax(tf.where(present, scores, -1e9))
            targets = tf.cast(clicked & present, tf.float32)
            loss = -tf.reduce_sum(targets * log_softmax) / tf.reduce_sum(targets)
        optimizer.apply(tape.gradient(loss, variables), rate)
        return loss / len(networks)

    random = np.random.default_rng(seed)
    steps = settings.epochs * -(-len(lists.counts) // settings.batch_size)
    shares = np.interp((np.arange(steps) + 0.5) / steps, [0, _WARMUP_SHARE, 1], [0, 1, 0])
    rates, losses = iter((settings.learning_rate * shares).astype(np.float32)), []
    for _ in range(settings.epochs):
        epoch = [
            step(np.float32(lists.signals[rows]), present, lists.labels[rows], next(rates))
            for rows, present in lists.batches(settings.batch_size, random)
        ]
        losses.append(float(np.mean(epoch)))
        if not np.isfinite(losses[-1]):
            raise InputError(
                f"Training diverged. Lower its learning_rate (now {settings.learning_rate:g})."
            )
    return losses


def list_scorer(score: Callable[[Tensor, Tensor], Tensor]) -> Callable[[SignalLists], np.ndarray]:
    """Wrap `score(signals, present)` to take `SignalLists` and return one flat array."""
    traced = tf.function(lambda *inputs: score(*inputs), [_SIGNALS, _MASK], autograph=False)

    def score_all(lists: SignalLists) -> np.ndarray:
        scores = np.empty(len(lists.labels), np.float32)
        for rows, present in lists.batches(_LISTS_AT_ONCE, np.random.default_rng(0)):
            scores[rows[present]] = traced(np.float32(lists.signals[rows]), present).numpy()[
                present
            ]
        return scores

    return score_all
