"""The examples in the docs on models, run as they are printed."""

import json
import re

import keras
import numpy as np

from components.data.splits import Split
from components.exporter import exporter
from components.trainer.step import trainer
from models.architectures import BUILT_IN, settings_class
from pipeline.config.settings import load_config
from serving.export.session import Session
from serving.settings import ServingSettings
from tests.commands import PROJECT

MODELS, OWN_MODEL, CONFIGURATION = (
    (PROJECT / "docs" / f"{name}.md").read_text()
    for name in ("models", "own-model", "configuration")
)


def example(page, language):
    (block,) = re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)
    return block


def test_every_model_and_setting_is_described():
    keys = {key for name in BUILT_IN for key in settings_class(name).model_fields}
    assert not {key for key in keys if f"`{key}`" not in CONFIGURATION}, "Add to configuration.md"
    listed = MODELS.partition("\n## ")[0]
    assert not {name for name in BUILT_IN if f"`{name}`" not in listed}, "Add to docs/models.md"
    explained = MODELS.partition("## What `explain` returns")[2]
    assert not {name for name in BUILT_IN if f"`{name}`" not in explained}, "Add to its last table"


def test_the_selector_learns_inside_a_plain_keras_model():
    keras.utils.set_random_seed(0)
    names = {}
    exec(example(MODELS, "python"), names)
    losses = names["fitted"].history["loss"]
    assert losses[-1] < 0.8 * losses[0]


def test_a_users_own_model_is_trained_and_served(training_inputs, tmp_path, monkeypatch):
    """tests/components/trainer/test_processes.py runs the whole pipeline on a user's class."""
    (tmp_path / "my_models.py").write_text(example(OWN_MODEL, "python"))
    (tmp_path / "pipeline_config.yaml").write_text(example(OWN_MODEL, "yaml"))
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    model = load_config(overrides=["train.batch_size=20", "train.epochs=3"]).models["fading"].spec
    trainer(**training_inputs, model=model, seed=0, tensorboard=tmp_path / "events", out=tmp_path)
    epochs = json.loads((tmp_path / "training.json").read_text())["epochs"]
    assert max(epoch["auc"] for epoch in epochs) > 0.6

    exporter(
        **training_inputs,
        trained=tmp_path,
        retriever=None,
        splits=[training_inputs["train"]],
        settings=ServingSettings(),
        signatures=["explain"],
        out=tmp_path,
    )
    first, second, third = Split(training_inputs["train"]).articles()["id"][:3]
    with Session(tmp_path / "model") as session:
        answer = session.call(
            "explain", user=[""], history=[f"{first} {second}"], candidates=[third]
        )
    newer, older = answer["weights"][0, 0]
    np.testing.assert_allclose(older / newer, np.exp(-1 / 5), rtol=1e-5)
