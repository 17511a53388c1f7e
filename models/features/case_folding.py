"""Unicode case folding (NFKC_Casefold) from ops that the stock TF Serving can run.

TF Serving is built without the ICU data that `tensorflow_text.case_fold_utf8` needs. So that op
only fills a table here, in Python. The graph looks each character up and then normalizes to NFC,
whose data is compiled into ICU itself.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
import tensorflow as tf
import tensorflow_text

from models.encoded import Tensor

# Folding changes nothing outside these ranges of code points.
_RANGES = ((0, 0xD800), (0xF900, 0x20000), (0x2F800, 0x30000), (0xE0000, 0xE1000))


class _Table(NamedTuple):
    """Code point `keys[n]` folds to `values[bounds[n] : bounds[n + 1]]`."""

    keys: np.ndarray
    values: np.ndarray
    bounds: np.ndarray


def fold_case(texts: Tensor) -> Tensor:
    """Case-fold strings of shape `[texts]`. Invalid bytes and noncharacters become U+FFFD."""
    keys, values, bounds = map(tf.constant, _table())
    decoded = tf.strings.unicode_decode(texts, "UTF-8")
    characters = decoded.values
    entry = tf.searchsorted(keys[:-1], characters)
    changes = tf.gather(keys, entry) == characters
    # A character's result is a slice of the table's values, or of the text that follows them.
    itself = tf.size(values) + tf.range(tf.size(characters))
    slices = tf.ragged.range(
        tf.where(changes, tf.gather(bounds, entry), itself),
        tf.where(changes, tf.gather(bounds, entry + 1), itself + 1),
    )
    folded = tf.raw_ops.UnicodeEncode(
        input_values=tf.gather(tf.concat([values, characters], 0), slices.values),
        input_splits=tf.gather(slices.row_splits, decoded.row_splits),
        output_encoding="UTF-8",
    )
    return tensorflow_text.normalize_utf8(folded, "NFC")


@cache
def _table() -> _Table:
    """Build the table of every code point that case folding changes."""
    points = np.concatenate([np.arange(*bounds, dtype=np.int32) for bounds in _RANGES])
    with tf.init_scope():
        characters = tf.strings.unicode_encode(points[:, None], "UTF-8")
        folded = tensorflow_text.case_fold_utf8(characters)
        changes = (folded != characters).numpy()
        results = tf.strings.unicode_decode(folded[changes], "UTF-8")
        bounds = results.row_splits.numpy().astype(np.int32)
        return _Table(points[changes], results.values.numpy(), bounds)
