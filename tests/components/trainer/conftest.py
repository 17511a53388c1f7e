import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from components.data.trained import load_ranker, load_vocabulary
from components.trainer.step import trainer
from tests.components.trainer.toy import toy


@dataclass
class Training:
    """One training's folders."""

    inputs: dict[str, Path]
    out: Path
    tensorboard: Path

    @property
    def folders(self):
        return self.inputs | {"out": self.out, "tensorboard": self.tensorboard}

    def run(self, seed=0, extra=(), **keys):
        trainer(**self.folders, model=toy(**keys), seed=seed, extra=extra)
        return self

    @property
    def summary(self):
        return json.loads((self.out / "training.json").read_text())

    @property
    def weights(self):
        ranker = load_ranker(self.out, load_vocabulary(**self.inputs))
        return np.concatenate([np.ravel(values) for values in ranker.get_weights()])

    def curve(self, tag):
        """The steps and values that TensorBoard finds under `tag`."""
        return [
            (event.step, tf.make_ndarray(value.tensor).tolist())
            for file in sorted(self.tensorboard.iterdir())
            for event in tf.compat.v1.train.summary_iterator(str(file))
            for value in event.summary.value
            if value.tag == tag
        ]


@pytest.fixture(scope="session")
def training(training_inputs, tmp_path_factory):
    """Makes a `Training` with empty folders."""
    return lambda: Training(
        training_inputs, tmp_path_factory.mktemp("out"), tmp_path_factory.mktemp("events")
    )
