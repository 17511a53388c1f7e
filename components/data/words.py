"""Splits text into words on Beam workers, with the tokenizer that exports contain."""

import numpy as np
import pandas as pd
import pyarrow as pa

from models.runtime import start_tensorflow

_BATCH = 10_000


def words_in(texts: pd.Series) -> tuple[pa.Array, np.ndarray]:
    """Every word of `texts` in turn, and the number of words in each text."""
    start_tensorflow()
    import tensorflow as tf

    from models.features.tokenizer import split_words

    words = split_words(tf.constant(texts.tolist(), tf.string))
    return pa.array(words.values.numpy(), pa.string()), words.row_lengths().numpy()


def article_batches(count: int) -> list[slice]:
    """Slices of a table of `count` articles, each a task for one worker."""
    return [slice(start, start + _BATCH) for start in range(0, count, _BATCH)]
