"""Every module under `models.layers`, and every layer class in them."""

import importlib
import pkgutil

import models.layers
from models.layers.base import Layer

MODULES = [
    importlib.import_module(module.name)
    for module in pkgutil.walk_packages(models.layers.__path__, "models.layers.")
]
LAYERS = {
    layer.__name__: layer
    for layer in Layer.__subclasses__()
    if layer.__module__.startswith("models.layers.")
}
