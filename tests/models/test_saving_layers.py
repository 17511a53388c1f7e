"""Each layer, as some model builds and calls it, survives saving on its own."""

import importlib
import pkgutil
from unittest import mock

import keras
import numpy as np
import pytest

import models.layers
from models.layers.base import Layer
from tests.models.cases import CASES, ranker_of, readers_for

for module in pkgutil.iter_modules(models.layers.__path__, "models.layers."):
    importlib.import_module(module.name)
LAYERS = {
    layer.__name__: layer
    for layer in Layer.__subclasses__()
    if layer.__module__.startswith("models.layers.")
}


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
    return seen


@pytest.mark.parametrize("name", LAYERS)
def test_a_loaded_layer_gives_the_same_result(calls, name, tmp_path):
    layer, arguments, keywords = calls[LAYERS[name]]
    Holder(layer).save(tmp_path / "layer.keras")
    loaded = keras.saving.load_model(tmp_path / "layer.keras").layer
    actual, expected = (
        keras.tree.flatten(each(*arguments, **keywords)) for each in (loaded, layer)
    )
    assert any(np.any(values) for values in expected)
    for result, original in zip(actual, expected, strict=True):
        np.testing.assert_array_equal(result, original)
