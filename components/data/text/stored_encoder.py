"""A stored sentence encoder, with a cache of its embeddings."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import tensorflow as tf

from components.data.text.embedding_cache import EmbeddingCache
from components.support.progress import track
from models.features.sentence_encoder import SentenceEncoder
from models.features.sentences import embed_by_length
from serving.terminal import console

# How many texts are read from the cache, or computed and added to it, at a time.
_CHUNK = 4096


class StoredEncoder:
    """Embeds texts with the encoder in EncoderStore's folder, which is loaded on a cache miss."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    @cached_property
    def size(self) -> int:
        """The length of an embedding."""
        return int((self.folder / "size.txt").read_text())

    @cached_property
    def encoder(self) -> SentenceEncoder:
        return SentenceEncoder(self.folder / "encoder")

    def embed(self, texts: Sequence[bytes]) -> np.ndarray:
        """Embeddings `[texts, size]`, from the cache where it has them."""
        cache = EmbeddingCache(self.folder / "embeddings.sqlite")
        distinct = sorted(dict.fromkeys(texts), key=len)
        found: dict[bytes, np.ndarray] = {}
        for start in range(0, len(distinct), _CHUNK):
            found |= cache.get(distinct[start : start + _CHUNK])
        new = [text for text in distinct if text not in found]
        if len(new) >= _CHUNK:
            console.print(f"  encoding {len(new):,} texts, which later steps and runs reuse")
        for start in track(range(0, len(new), _CHUNK), "Embedding text"):
            chunk = new[start : start + _CHUNK]
            vectors = self._compute(tf.constant(chunk)).numpy()
            cache.add(chunk, vectors)
            found.update(zip(chunk, vectors, strict=True))
        return np.array([found[text] for text in texts], np.float32).reshape(-1, self.size)

    @cached_property
    def _compute(self) -> tf.types.experimental.PolymorphicFunction:
        """A traced function that embeds a batch of texts, without the cache."""
        encoder, texts = self.encoder, tf.TensorSpec([None], tf.string)
        return tf.function(lambda each: embed_by_length(encoder, each), [texts], autograph=False)
