"""The other machines of a `TF_CONFIG` cluster. They train with the chief, and write nothing.

All wait at a barrier once the data is prepared, before each training, and when the run ends. The
barrier is a TensorFlow collective, so it fails, and does not hang, if a machine has gone.
"""

import os
from pathlib import Path

from components.support.progress import report, running
from components.support.settings import BeamOptions
from models.errors import InputError
from models.runtime import start_tensorflow
from pipeline.cli.failures import Failures
from pipeline.config.settings import Config
from pipeline.graph.steps import Step
from pipeline.graph.store import UNFINISHED, Store
from pipeline.graph.wiring import Graph


def is_worker() -> bool:
    """Whether this machine is in a cluster, and is not its chief.

    It joins the cluster, which has to come before any other use of TensorFlow.
    """
    if not os.environ.get("TF_CONFIG"):
        return False
    start_tensorflow()
    from components.trainer.cluster import is_chief

    return not is_chief()


def barrier(train: bool = False) -> bool:
    """Wait for every machine of the cluster, if any. Return whether one passed `train=True`."""
    if not os.environ.get("TF_CONFIG"):
        return train
    from components.trainer.cluster import all_reduce_mean

    return all_reduce_mean(float(train)) > 0


class ReadOnlyStore(Store):
    """A read-only view of the chief's artifacts under the shared root."""

    def build(self, step: Step) -> Path:
        if not self.has(step):
            raise InputError(
                f"This machine does not find the chief's {step.label} under {self.root}. Every "
                "machine needs the same root, code, libraries and command."
            )
        return self.folder_of(step)


def run_worker(config: Config, beam: BeamOptions) -> Failures:
    """Take part in each training that the chief runs."""
    store, failures = ReadOnlyStore(config.settings.root), Failures()
    graph = Graph(config, beam, store)
    report("waiting", "for the chief to prepare the data")
    barrier()
    data = graph.prepare()
    for name, seed in config.trainings:
        step = graph.trainer(data, name, seed)
        if barrier():
            with failures.noted(graph.label(name, seed)):
                with running(step.label):
                    store.call(step, store.folder_of(step).with_suffix(UNFINISHED))
                report("done", step.label)
    barrier()
    return failures
