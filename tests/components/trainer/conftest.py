import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import tensorflow as tf

from components.data.demo import generate
from components.data.settings import DemoSettings
from components.data.text.settings import TextSettings
from components.data.trained import load_ranker, load_vocabulary
from components.example_gen import example_gen
from components.support.settings import BeamOptions
from components.text_embedder import text_embedder
from components.trainer.step import trainer
from components.transform import transform
from tests.components.trainer.toy import toy

DEMO = {"impressions": 700, "articles": 200, "history": 8, "candidates": 8}


@pytest.fixture(scope="session")
def inputs(tmp_path_factory):
    """The Trainer's input artifacts, from small generated logs."""
    raw, train, transformed, text = (tmp_path_factory.mktemp("step") for _ in range(4))
    generate(raw, DemoSettings(**DEMO))
    example_gen(source=raw / "train", beam=BeamOptions(), out=train)
    transform(train=train, validation_share=0.2, beam=BeamOptions(), out=transformed)
    text_embedder(transformed=transformed, settings=TextSettings(buckets=50), out=text)
    return {"train": train, "transformed": transformed, "text": text}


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
def training(inputs, tmp_path_factory):
    """Makes a `Training` with empty folders."""
    return lambda: Training(
        inputs, tmp_path_factory.mktemp("out"), tmp_path_factory.mktemp("board")
    )
