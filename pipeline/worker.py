"""The other machines of a `TF_CONFIG` cluster. They train with the chief, and write nothing."""

import time
from pathlib import Path

from components.data_settings import BeamOptions
from pipeline.config import Config
from pipeline.graph import Graph
from pipeline.steps import Step
from pipeline.store import UNFINISHED, Store, report, running


class ChiefsStore(Store):
    """Waits for each artifact to appear under the shared root."""

    def build(self, step: Step) -> Path:
        if not self.has(step):
            report("waiting", f"{step.label}, on the chief")
        while not self.has(step):
            time.sleep(0.5)
        return self.place(step)


def help_to_train(config: Config, beam: BeamOptions) -> None:
    store = ChiefsStore(config.settings.root)
    graph = Graph(config, beam, store)
    data = graph.prepare()
    for name, seed in config.trainings:
        step = graph.trainer(data, name, seed)
        if not store.has(step):
            with running(step.label):
                store.call(step, store.place(step).with_suffix(UNFINISHED))
        store.build(step)
        report("done", step.label)
