"""The first stage of `recommend`: the current articles that the retriever likes best."""

from collections.abc import Mapping

import tensorflow as tf
import tensorflow_recommenders as tfrs

from models.encoded import Tensor
from serving.export.encoded_catalog import is_among


class PoolIndex(tfrs.layers.factorized_top_k.BruteForce):
    """A `BruteForce` index over the catalog's pool.

    `BruteForce.index` would copy the pool into variables of fixed size, which a refresh could not
    change without a new graph.
    """

    def index(self, candidates: Tensor, identifiers: Tensor = None) -> "PoolIndex":
        self._candidates, self._identifiers = candidates, identifiers
        return self


def shortlists(
    listing: Mapping[str, Tensor],
    pool_vectors: Tensor,
    queries: Tensor,
    read: tf.RaggedTensor,
    categories: Tensor,
    size: int,
) -> tf.RaggedTensor:
    """For each reader, the best `size` rows that they have not `read`, in their category if any."""
    index = PoolIndex().index(pool_vectors, listing["pool"])
    pool_size = tf.size(listing["pool"])

    def shortlist(reader: Tensor) -> Tensor:
        own, category = tf.sort(read[reader]), categories[reader]
        wanted = tf.where(category == "", tf.minimum(size + tf.size(own), pool_size), pool_size)
        rows = index.call(queries[reader][None], wanted)[1][0]
        in_category = (category == "") | (tf.gather(listing["categories"], rows) == category)
        best = tf.boolean_mask(rows, in_category & ~is_among(rows, own))[:size]
        return tf.ensure_shape(tf.pad(best, [[0, size - tf.size(best)]]), [size])

    rows = tf.map_fn(shortlist, tf.range(tf.size(categories)))
    return tf.RaggedTensor.from_tensor(rows, padding=0)
