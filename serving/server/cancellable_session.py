"""A session whose long runs can be stopped, and do not delay its other runs."""

import os
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import partial
from pathlib import Path
from threading import Event
from typing import Any

import numpy as np
import tensorflow as tf
from tensorflow.core.protobuf.config_pb2 import ConfigProto, RunOptions

from serving.export.session import Session

_POLL_SECONDS = 0.05


class CancellableSession(Session):
    """Adds `run_cancellable`, which has a thread pool of its own.

    TensorFlow cannot cancel a single run, but it stops one as soon as any op in it fails. So a
    cancellable run also waits on a queue, which it fills when its outputs are ready. Closing the
    queue makes that wait fail.
    """

    def __init__(self, folder: Path, *threads: int) -> None:
        super().__init__(folder, *threads)
        self._fetches = {}
        with self._session.graph.as_default() as graph:
            queue = tf.queue.FIFOQueue(1, tf.int32, shapes=[[]], shared_name="run_finished")
            self._close_queue = queue.close()
            self._delete_queue = tf.raw_ops.DestroyResourceOp(resource=queue.queue_ref)
            # Both kinds of run fetch the same ops, so the warm-up optimises the graph for both.
            self._cancellable = tf.compat.v1.placeholder(tf.bool, [])
            waiting = tf.cond(self._cancellable, queue.dequeue, lambda: 0)
            for name, signature in self.signatures.items():
                outputs = {
                    key: graph.get_tensor_by_name(output.name)
                    for key, output in signature.outputs.items()
                }
                # A control dependency on a function's outputs would wait only for its side effects.
                sizes = tf.add_n([tf.size(output) for output in outputs.values()])
                filling = tf.cond(self._cancellable, partial(queue.enqueue, sizes), tf.no_op)
                self._fetches[name] = outputs, waiting, filling

    def run(self, signature: str, inputs: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        return self._run(signature, inputs, cancellable=False)

    def run_cancellable(
        self, signature: str, inputs: Mapping[str, np.ndarray], cancelled: Event
    ) -> dict[str, np.ndarray]:
        """As `run`, but for one call at a time. Raises an `OpError` once `cancelled` is set."""
        with ThreadPoolExecutor(1) as thread:
            run = thread.submit(self._run, signature, inputs, cancellable=True)
            if not wait_unless(cancelled, run):
                self._session.run(self._close_queue)
        if run.exception() or cancelled.is_set():
            # The queue may be closed or full. The next run makes a new one.
            self._session.run(self._delete_queue)
        if isinstance(run.exception(), tf.errors.CancelledError) and not cancelled.is_set():
            # The interrupted wait was reported in place of the graph's own error.
            return self.run(signature, inputs)
        return run.result()

    def _run(
        self, signature: str, inputs: Mapping[str, np.ndarray], cancellable: bool
    ) -> dict[str, np.ndarray]:
        """Run a signature, on the thread pool for long runs if it is `cancellable`."""
        tensors = self.signatures[signature].inputs
        feeds = {tensors[name].name: values for name, values in inputs.items()}
        options = RunOptions(inter_op_thread_pool=int(cancellable))
        outputs, *_ = self._session.run(
            self._fetches[signature], {**feeds, self._cancellable: cancellable}, options
        )
        return outputs

    def _config(self, threads_an_op: int, threads: int) -> ConfigProto:
        # A pool finishes one run's ops before it takes another's, so long runs need their own.
        config = super()._config(threads_an_op, threads)
        config.session_inter_op_thread_pool.add(num_threads=threads)
        # A single thread might not get round to the wait on the queue.
        config.session_inter_op_thread_pool.add(num_threads=max(2, threads or os.cpu_count() or 1))
        return config


def wait_unless(cancelled: Event, future: Future[Any]) -> bool:
    """Wait until `future` is done or `cancelled` is set. Returns whether it is done."""
    while not wait([future], _POLL_SECONDS).done:
        if cancelled.is_set():
            return False
    return True
