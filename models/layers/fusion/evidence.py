"""The part of `fusion` that little data is enough for."""

from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import ops

from models.encoded import Encoded, Tensor
from models.layers.base import Layer
from models.layers.linear import unit

TASTE_SIZE = 128
# A soft maximum over clicks lies between their mean and their best; this says where.
SHARPNESS = 4.0
# Imaginary clicks that resemble nothing, so that a short history says less than a long one.
NEUTRAL_CLICKS = 5.0
# Shared words are counted once for each of these inverse document frequencies that they exceed.
RARITIES = np.array([2, 3, 4, 5, 6], np.float32)
SIGNALS = 7 + 2 * len(RARITIES)
# Makes the mean cosine, which is the first signal, into a logit of about the right size.
SIMILARITY_BLEND = 8 * np.eye(SIGNALS, dtype=np.float32)[0]
# More alike is never worse, which keeps a blend sound for words rarer than any it was fitted on.
# Only the second signal, that the candidate has been read already, may count against it.
LEAST_BLEND = np.where(np.arange(SIGNALS) == 1, -np.inf, 0)


class Evidence(Layer):
    """A few signals of how well a candidate suits a reader, and weights to blend them.

    An article is its `gist`, its `taste`, its `category` and `subcategory`, and its title's
    `word_ids` with their `rarity`. Taste is a linear map of all its fields to the directions that
    tell readers apart. `appeal` scores a gist for every reader alike.
    """

    def __init__(self, gist_size: int, fields_size: int, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        fitted: dict[str, Any] = {"trainable": False, "autocast": False}
        self.taste_centre = self.add_weight((fields_size,), "zeros", **fitted)
        self.taste_kernel = self.add_weight((fields_size, TASTE_SIZE), "orthogonal", **fitted)
        start = keras.initializers.Constant(SIMILARITY_BLEND)
        self.blend = self.add_weight((SIGNALS,), start, autocast=False, name="blend")
        self.appeal = self.add_weight((gist_size,), "zeros", autocast=False, name="appeal")

    def tastes(self, fields: Tensor) -> Tensor:
        return unit((fields - self.taste_centre) @ self.taste_kernel)

    def prepare(self, history: Encoded, real: Tensor) -> Encoded:
        """All that depends only on the clicks, `[readers, clicks, ...]`."""
        words = ops.where(real[..., None], history["word_ids"], 0)
        kept = {name: history[name] for name in ("gist", "taste", "category", "subcategory")}
        sorted_words = ops.sort(ops.reshape(words, (ops.shape(real)[0], -1)))
        return kept | {"real": real, "sorted_words": sorted_words}

    def call(self, signals: Tensor, gists: Tensor) -> tuple[Tensor, Tensor]:
        """The candidates' scores by similarity alone, and what all the evidence adds to them."""
        similarity = ops.sum(signals * SIMILARITY_BLEND, axis=-1)
        blended = ops.sum(signals * self.blend, axis=-1) + ops.sum(gists * self.appeal, axis=-1)
        return similarity, blended - similarity

    def signals(self, reader: Encoded, candidates: Encoded) -> tuple[Tensor, Tensor]:
        """Signals `[readers, candidates, signals]`, and each click's weight in the chief one."""
        real = ops.cast(reader["real"], "float32")[:, None]  # [readers, 1, clicks]
        clicks = ops.sum(real, axis=-1)

        def cosines(name: str) -> Tensor:
            return candidates[name] @ ops.swapaxes(reader[name], 1, 2) * real

        def soft_maximum(pulls: Tensor) -> Tensor:
            return ops.log((ops.sum(pulls, axis=-1) + NEUTRAL_CLICKS) / (clicks + NEUTRAL_CLICKS))

        def share(name: str) -> Tensor:
            own = candidates[name][..., None]
            same = ops.cast(ops.equal(own, reader[name][:, None]) & (own > 0), "float32")
            return ops.sum(same * real, axis=-1) / (clicks + NEUTRAL_CLICKS)

        gist, taste = cosines("gist"), cosines("taste")  # [readers, candidates, clicks]
        pulls = ops.exp(SHARPNESS * taste) * real
        already_read = ops.relu(ops.max(gist, axis=-1) - 0.95)
        signals = [
            ops.sum(gist, axis=-1) / clicks,
            already_read,
            soft_maximum(ops.exp(SHARPNESS * gist) * real),
            ops.sum(taste, axis=-1) / (clicks + NEUTRAL_CLICKS),
            soft_maximum(pulls),
            share("category"),
            share("subcategory"),
        ]
        shared = _shared_words(reader["sorted_words"], candidates, clicks)
        # Only what a click adds beyond a neutral one, so that an unrelated click is no reason.
        weights = ops.relu(pulls - 1) / (ops.sum(pulls, axis=-1, keepdims=True) + NEUTRAL_CLICKS)
        return ops.concatenate([ops.stack(signals, axis=-1), *shared], axis=-1), weights


def _shared_words(sorted_words: Tensor, candidates: Encoded, clicks: Tensor) -> list[Tensor]:
    """For each rarity: how many of the candidate's words the reader has met, and how often.

    Words are compared by id, so a name that training never saw matches itself in all 50 clicks.
    """
    ids = candidates["word_ids"]  # [readers, candidates, places]
    flat = ops.reshape(ids, (ops.shape(ids)[0], -1))
    first, after = (tf.searchsorted(sorted_words, flat, side) for side in ("left", "right"))
    met = ops.cast(ops.reshape(after - first, ops.shape(ids)) * ops.minimum(ids, 1), "float32")
    bands = ops.clip(candidates["rarity"][..., None] - RARITIES, 0, 1)
    often = ops.sqrt(met / (clicks[..., None] + NEUTRAL_CLICKS))
    return [ops.sum(each[..., None] * bands, axis=2) for each in (ops.minimum(met, 1), often)]
