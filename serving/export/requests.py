"""Reading a request's strings inside the graph. Nothing here can fail a whole batch."""

from typing import NamedTuple

import tensorflow as tf

from models.encoded import Tensor
from models.settings import ARTICLE_COLUMNS
from serving.settings import MAX_ARTICLES

_EXAMPLE = {name: tf.io.VarLenFeature(tf.string) for name in ARTICLE_COLUMNS}


class SentArticles(NamedTuple):
    columns: dict[str, Tensor]  # the articles of all readers, end to end
    readers: Tensor  # whose each one is
    error: Tensor  # [readers]


def split_ids(texts: Tensor, name: str, limit: int) -> tuple[tf.RaggedTensor, Tensor]:
    """`[readers, (ids)]` and each reader's error."""
    ids = tf.strings.split(texts)
    message = f"`{name}` has more than the limit of {limit:,} ids for one reader"
    return ids, tf.where(ids.row_lengths() > limit, message, "")


def without(ids: tf.RaggedTensor, refused: Tensor) -> tf.RaggedTensor:
    """`ids` with the rows of `refused` readers emptied."""
    kept = tf.where(~tf.gather(refused, ids.value_rowids()))[:, 0]
    lengths = tf.where(refused, tf.zeros((), tf.int64), ids.row_lengths())
    return tf.RaggedTensor.from_row_lengths(tf.gather(ids.values, kept), lengths, validate=False)


def first_error(*errors: Tensor) -> Tensor:
    first, *others = errors
    return tf.where(first != "", first, first_error(*others)) if others else first


def parse_articles(serialized: Tensor) -> SentArticles:
    readable = _is_readable(serialized)
    parsed = tf.io.parse_example(tf.where(readable, serialized, ""), _EXAMPLE)
    lists = {name: tf.RaggedTensor.from_sparse(values) for name, values in parsed.items()}
    count = lists["id"].row_lengths()
    parallel = lists["title"].row_lengths() == count
    for values in lists.values():
        parallel &= (values.row_lengths() == count) | (values.row_lengths() == 0)
    error = first_error(
        tf.where(readable, "", "`articles` is not a serialized tf.Example of bytes lists"),
        tf.where(
            count > MAX_ARTICLES,
            f"`articles` has more than the limit of {MAX_ARTICLES:,} articles for one reader",
            "",
        ),
        tf.where(parallel, "", "`articles` needs `id` and `title`, and lists of equal length"),
    )

    places = tf.ragged.range(tf.where(error == "", count, 0))
    readers = places.value_rowids()

    def column(values: tf.RaggedTensor) -> Tensor:
        """A column that a reader left out is empty text."""
        sent = tf.gather(values.row_lengths() > 0, readers)
        index = tf.where(sent, 1 + tf.gather(values.row_splits, readers) + places.values, 0)
        return tf.gather(tf.concat([[""], values.values], 0), index)

    return SentArticles({name: column(values) for name, values in lists.items()}, readers, error)


def find_sent(sent: SentArticles, ids: tf.RaggedTensor) -> Tensor:
    """For each id, its place among the articles that its own reader sent (the last), else -1."""
    keys = [
        tf.as_string(readers) + " " + values
        for readers, values in (
            (sent.readers, sent.columns["id"]),
            (ids.value_rowids(), ids.values),
        )
    ]
    distinct, numbers = tf.unique(tf.concat(keys, 0))
    count = tf.size(sent.readers)
    last = tf.math.unsorted_segment_max(tf.range(count), numbers[:count], tf.size(distinct))
    return tf.maximum(tf.gather(last, numbers[count:]), -1)


def _is_readable(serialized: Tensor) -> Tensor:
    """Parsing raises on bad bytes, and a dataset is the only place where a graph can catch that."""
    # An empty example always parses, so the one batch below is never empty.
    padded = tf.concat([serialized, [""]], 0)
    count = tf.size(padded, tf.int64)

    def parses(reader: Tensor) -> tuple[Tensor, Tensor]:
        return reader, tf.io.parse_single_example(padded[reader], _EXAMPLE)["id"].dense_shape

    # Left to itself, a dataset optimises its graph again on every call.
    plain = tf.data.Options()
    plain.autotune.enabled = plain.experimental_optimization.apply_default_optimizations = False
    survivors = tf.data.Dataset.range(count).map(parses).ignore_errors().batch(count)
    readers, _ = survivors.with_options(plain).get_single_element()
    return tf.scatter_nd(readers[:, None], tf.ones_like(readers), [count])[:-1] > 0
