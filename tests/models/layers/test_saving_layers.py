"""Each layer, as some model builds and calls it, survives saving on its own."""

from unittest import mock

import keras
import numpy as np
import pytest

from models.layers.base import Layer
from models.layers.live.signal_network import SignalNetwork
from tests.models.cases import CASES, ranker_of, readers_for
from tests.models.layers.discovery import LAYERS


@keras.saving.register_keras_serializable("tests")
class Holder(keras.Model):
    """Only a model can be saved to a file."""

    def __init__(self, layer):
        super().__init__()
        self.layer = layer
        self.built = True

    def get_config(self):
        return {"layer": keras.saving.serialize_keras_object(self.layer)}

    @classmethod
    def from_config(cls, config):
        return cls(keras.saving.deserialize_keras_object(config["layer"]))


@pytest.fixture(scope="module")
def calls():
    """For each class, the last layer of it that a model called, and its arguments."""
    seen = {}

    def recording(layer, *arguments, **keywords):
        seen[type(layer)] = layer, arguments, keywords
        return keras.layers.Layer.__call__(layer, *arguments, **keywords)

    with mock.patch.object(Layer, "__call__", recording):
        for ranker in map(ranker_of, CASES):
            ranker(readers_for(ranker))
        signals = np.random.default_rng(0).normal(size=(2, 3, 4)).astype(np.float32)
        SignalNetwork(4, size=8, depth=1)(signals, np.tri(2, 3, 1, dtype=bool))
    return seen


@pytest.fixture(scope="module")
def built():
    return {type(layer): layer for case in CASES for layer in ranker_of(case)._flatten_layers()}


@pytest.mark.parametrize("name", LAYERS)
def test_a_loaded_layer_is_the_same(built, calls, name, tmp_path):
    kind = LAYERS[name]
    # One that is used only through other methods has no `call` to compare.
    layer, *inputs = calls[kind] if "call" in vars(kind) else [built[kind]]
    Holder(layer).save(tmp_path / "layer.keras")
    loaded = keras.saving.load_model(tmp_path / "layer.keras").layer
    assert type(loaded) is kind

    def observe(each):
        return each.get_weights() + (
            keras.tree.flatten(each(*inputs[0], **inputs[1])) if inputs else []
        )

    assert any(np.any(values) for values in observe(layer))
    for actual, expected in zip(observe(loaded), observe(layer), strict=True):
        np.testing.assert_array_equal(actual, expected)
