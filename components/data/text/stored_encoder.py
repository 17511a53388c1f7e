"""A stored sentence encoder, with a cache of its embeddings."""

import hashlib
import io
import uuid
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import tensorflow as tf

from components.support.progress import track
from models.features.sentences import embed_by_length
from serving.files import replacing
from serving.terminal import console

if TYPE_CHECKING:
    from models.features.sentence_encoder import SentenceEncoder

_TEXTS_TO_A_FILE = 4096


class StoredEncoder:
    """Embeds texts, and loads the encoder only for those that it has not met before."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def size(self) -> int:
        return int((self.folder / "size.txt").read_text())

    @cached_property
    def encoder(self) -> "SentenceEncoder":
        from models.features.sentence_encoder import (
            SentenceEncoder,  # KerasHub takes seconds to import.
        )

        return SentenceEncoder(self.folder / "encoder")

    def embed(self, texts: Sequence[bytes]) -> np.ndarray:
        """`[texts, size]`."""
        keys = [_key(text) for text in texts]
        new = {key: text for key, text in zip(keys, texts, strict=True) if key not in self._known}
        by_length = sorted(new, key=lambda key: len(new[key]))
        if len(new) >= _TEXTS_TO_A_FILE:
            console.print(f"  encoding {len(new):,} texts, which later steps and runs reuse")
        for start in track(range(0, len(new), _TEXTS_TO_A_FILE), "Embedding text"):
            part = by_length[start : start + _TEXTS_TO_A_FILE]
            self._add(part, self._compute(tf.constant([new[key] for key in part])).numpy())
        return np.array([self._known[key] for key in keys], np.float32).reshape(-1, self.size)

    @cached_property
    def _compute(self) -> tf.types.experimental.PolymorphicFunction:
        encoder, texts = self.encoder, tf.TensorSpec([None], tf.string)
        return tf.function(lambda each: embed_by_length(encoder, each), [texts], autograph=False)

    @cached_property
    def _known(self) -> dict[int, np.ndarray]:
        known: dict[int, np.ndarray] = {}
        for file in sorted((self.folder / "embeddings").glob("*.npy")):
            rows = np.load(file)
            known.update(zip(rows["key"].tolist(), rows["vector"], strict=True))
        return known

    def _add(self, keys: list[int], vectors: np.ndarray) -> None:
        rows = np.empty(len(keys), [("key", np.uint64), ("vector", np.float32, self.size)])
        rows["key"], rows["vector"] = keys, vectors
        path = self.folder / "embeddings" / f"{uuid.uuid4().hex}.npy"
        # Through memory, since NumPy reports a full disk without saying that it is one.
        np.save(contents := io.BytesIO(), rows)
        with replacing(path) as unfinished:
            unfinished.write_bytes(contents.getvalue())
        self._known.update(zip(keys, vectors, strict=True))


def _key(text: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(text, digest_size=8).digest())
