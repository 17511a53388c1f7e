"""The examples in the docs on models, run as they are printed."""

import json
import re

import keras
import numpy as np

from models.architectures import BUILT_IN, settings_class
from serving.export.session import Session
from tests.commands import PROJECT, run

MODELS, OWN_MODEL = (
    (PROJECT / "docs" / name).read_text() for name in ("models.md", "own-model.md")
)


def example(page, language):
    (block,) = re.findall(rf"```{language}\n(.*?)```", page, re.DOTALL)
    return block


def test_every_model_and_setting_is_described():
    names = {*BUILT_IN, *(key for name in BUILT_IN for key in settings_class(name).model_fields)}
    assert not {name for name in names if f"`{name}`" not in MODELS}, "Add to docs/models.md"
    explained = MODELS.partition("## What `explain` returns")[2]
    assert not {name for name in BUILT_IN if f"`{name}`" not in explained}, "Add to its last table"


def test_the_selector_learns_inside_a_plain_keras_model():
    keras.utils.set_random_seed(0)
    names = {}
    exec(example(MODELS, "python"), names)
    losses = names["fitted"].history["loss"]
    assert losses[-1] < 0.8 * losses[0]


def test_a_users_own_model_is_trained_evaluated_and_served(tmp_path):
    (tmp_path / "my_models.py").write_text(example(OWN_MODEL, "python"))
    (tmp_path / "pipeline_config.yaml").write_text(example(OWN_MODEL, "yaml"))
    smaller = ["data.demo.impressions=600", "data.demo.articles=200", "train.batch_size=20"]
    _, *command = example(OWN_MODEL, "sh").split()
    run(tmp_path, *command, *(f"--set={each}" for each in [*smaller, "text.pretrained=none"]))

    metrics = json.loads((tmp_path / "runs/results/metrics.json").read_text())
    assert metrics["fading"]["dev"]["auc"] > 0.6
    (version,) = (tmp_path / "runs/serving/fading").glob("[0-9]*")
    with Session(version) as session:
        ids = session.call("recommend", user=[""], history=[""], category=[""])["ids"][0]
        answer = session.call(
            "explain", user=[""], history=[b" ".join(ids[:2])], candidates=ids[2:3]
        )
    newer, older = answer["weights"][0, 0]
    np.testing.assert_allclose(older / newer, np.exp(-1 / 5), rtol=1e-5)
