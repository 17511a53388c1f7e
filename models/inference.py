"""Scoring from articles that were encoded beforehand, in validation and inside every export."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import tensorflow as tf

from models.encoded import SLOTS, WORDS, Encoded, Tensor
from models.packing import pack
from models.ranker import Ranker
from models.settings import HISTORY_LENGTH

# These two bound the memory of a call, whatever its size.
ARTICLES_AT_ONCE = 1024
CANDIDATES_AT_ONCE = 128

# (articles, history length, user) -> (scores, click weights); see `score_reader`.
ScoreReader = Callable[[Encoded, Tensor, Tensor], tuple[Tensor, Tensor]]


def encode(ranker: Ranker, features: dict[str, Tensor]) -> Encoded:
    """Encode articles for keeping. Word vectors are rounded here, and nowhere else."""
    encoded = ranker.encode_articles(pack(features))
    if WORDS in encoded:
        encoded[WORDS] = tf.cast(encoded[WORDS], tf.float16)
    return encoded


def encode_all(ranker: Ranker, features: dict[str, Tensor]) -> Encoded:
    """`encode`, a bounded number of articles at a time."""
    return join([encode(ranker, part) for part in in_parts(features)])


def for_each_article(
    compute: Callable[[dict[str, Any]], Tensor], features: dict[str, Tensor]
) -> np.ndarray:
    """`compute` of the packed features, a bounded number of articles at a time."""
    return np.concatenate([compute(pack(part)) for part in in_parts(features)])


def in_parts(features: dict[str, Tensor]) -> Iterator[dict[str, Tensor]]:
    for start in range(0, len(next(iter(features.values()))), ARTICLES_AT_ONCE):
        yield {name: values[start : start + ARTICLES_AT_ONCE] for name, values in features.items()}


def select(table: Encoded, rows: Tensor) -> Encoded:
    """A table of just these `rows`, with just their words."""
    chosen = {name: tf.gather(values, rows) for name, values in table.items() if name != WORDS}
    if WORDS in table:
        slots = tf.reshape(chosen[SLOTS], [-1])
        real = tf.minimum(slots, 1)
        used = tf.pad(tf.gather(slots, tf.where(real)[:, 0]), [[1, 0]])
        chosen[WORDS] = tf.gather(table[WORDS], used)
        chosen[SLOTS] = tf.reshape(tf.cumsum(real) * real, tf.shape(chosen[SLOTS]))
    return chosen


def join(tables: Sequence[Encoded]) -> Encoded:
    """Several tables, one after another."""
    joined = {name: tf.concat([table[name] for table in tables], 0) for name in tables[0]}
    if WORDS in joined:
        starts = tf.cumsum([tf.shape(table[WORDS])[0] for table in tables], exclusive=True)
        slots = [table[SLOTS] for table in tables]
        joined[SLOTS] = tf.concat(
            [tf.where(own > 0, own + starts[index], 0) for index, own in enumerate(slots)], 0
        )
    return joined


def score_reader(
    ranker: Ranker, articles: Encoded, history_length: Tensor, user: Tensor
) -> tuple[Tensor, Tensor]:
    """Scores `[candidates]` and click weights `[candidates, 50]` for one reader.

    `articles` holds the reader's clicks, newest first, and then the candidates.
    """
    shared = {WORDS: tf.cast(articles[WORDS], ranker.compute_dtype)} if WORDS in articles else {}
    rows = {name: values[None] for name, values in articles.items() if name != WORDS}
    history = {name: values[:, :history_length] for name, values in rows.items()}
    candidates = {name: values[:, history_length:] for name, values in rows.items()}
    reader = ranker.encode_reader(
        history | shared, tf.ones([1, history_length], tf.bool), user[None]
    )
    scored = ranker.score(reader, candidates | shared)
    weights = tf.pad(scored.click_weights[0], [[0, 0], [0, HISTORY_LENGTH - history_length]])
    return tf.cast(scored.scores[0], tf.float32), tf.cast(weights, tf.float32)


def score_readers(
    score: ScoreReader,
    articles_at: Callable[[Tensor], Encoded],
    history: Tensor,
    users: Tensor,
    candidates: tf.RaggedTensor,
    explain: bool = False,
) -> list[Tensor]:
    """The flat scores of `candidates`, and with `explain` their click weights too.

    Readers are scored one by one. So none pays for another's padding or can change another's
    score, and the working set stays in the processor's cache.
    """
    splits = tf.cast(candidates.row_splits, tf.int32)
    pieces = tf.ragged.range(splits[:-1], splits[1:], CANDIDATES_AT_ONCE, row_splits_dtype=tf.int32)
    starts, readers = pieces.values, pieces.value_rowids()
    ends = tf.minimum(starts + CANDIDATES_AT_ONCE, tf.gather(splits, readers + 1))
    history_lengths = tf.reduce_sum(tf.cast(history >= 0, tf.int32), axis=1)

    def score_piece(piece: Tensor, results: list[tf.TensorArray]) -> tuple[Tensor, list[Tensor]]:
        reader = readers[piece]
        length = history_lengths[reader]
        rows = tf.concat(
            [history[reader, :length], candidates.values[starts[piece] : ends[piece]]], 0
        )
        outputs = score(articles_at(rows), length, users[reader])
        return piece + 1, [array.write(piece, outputs[i]) for i, array in enumerate(results)]

    # The last element is there so that a request with no candidates has something to join.
    count = tf.size(starts)
    results = [
        tf.TensorArray(
            tf.float32, count + 1, infer_shape=False, element_shape=[None, *shape]
        ).write(count, tf.zeros([0, *shape]))
        for shape in ([[], [HISTORY_LENGTH]] if explain else [[]])
    ]
    _, results = tf.while_loop(
        lambda piece, _: piece < count, score_piece, (0, results), parallel_iterations=4
    )
    return [array.concat() for array in results]


def score_rows(
    ranker: Ranker, encoded: Encoded, history: Tensor, users: Tensor, candidates: tf.RaggedTensor
) -> Tensor:
    """The flat scores of `candidates`, which like `history` are rows of `encoded`."""
    return score_readers(
        lambda *reader: score_reader(ranker, *reader),
        lambda rows: select(encoded, rows),
        history,
        users,
        candidates,
    )[0]
