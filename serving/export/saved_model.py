"""An export, loaded to be called or to be given another catalog."""

from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text  # noqa: F401 - registers the ops that exports tokenize with

from models.errors import InputError
from serving.export.encoded_catalog import load_catalog
from serving.export.layout import glob_safe_path, warmup_requests
from serving.export.warmup import write_warmup_requests

# The version of what `load_catalog` relies on: the catalog's variables and the `encode` function.
# 2 added `category_keys`, `category_numbers`, `stories` and `news_times`.
FORMAT_VERSION = 2


class Export:
    """A SavedModel loaded in Python, without the code that trained the model."""

    def __init__(self, path: Path) -> None:
        with glob_safe_path(path) as link:
            self._root = tf.saved_model.load(link)
        if int(self._root.format_version) > FORMAT_VERSION:
            raise InputError(f"{path} was written by a later Newsstand. Upgrade to open it.")
        self.signatures = self._root.signatures
        self._graph = (path / "saved_model.pb").read_bytes()
        self._warmup_readers = {len(r.inputs["user"].string_val) for r in warmup_requests(path)}

    def call(self, signature: str, **inputs: Sequence[str | bytes]) -> dict[str, np.ndarray]:
        """Run `signature` on a string for each reader. Output strings are `bytes`."""
        tensors = {name: tf.constant(list(values), tf.string) for name, values in inputs.items()}
        outputs = self._root.signatures[signature](**tensors)
        return {name: values.numpy() for name, values in outputs.items()}

    def load_catalog(self, articles: Any, withdrawn: Collection[str] = ()) -> int:
        """Replace the catalog in memory, and return how many articles had to be encoded."""
        return load_catalog(self._root.catalog, self._root.encode, articles, withdrawn)

    def save(self, folder: Path) -> None:
        """Write the same graph and weights, with the present catalog."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "saved_model.pb").write_bytes(self._graph)
        tf.train.Checkpoint(self._root).write(str(folder / "variables" / "variables"))
        catalog, signatures = self._root.catalog, self._root.signatures
        write_warmup_requests(folder, catalog, signatures, self._warmup_readers or {1})
