"""Parses the `articles` input inside the graph. Bad articles fail only their own reader."""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from models.encoded import Encoded, Tensor
from models.settings import ARTICLE_COLUMNS
from serving.export.encoded_catalog import RETRIEVAL
from serving.export.limits import first_error, over_reader_limit, over_total_limit
from serving.settings import (
    MAX_ARTICLES,
    MAX_TEXT_BYTES,
    MAX_TOTAL_ARTICLE_BYTES,
    MAX_TOTAL_ARTICLES,
)

_EXAMPLE = {name: tf.io.VarLenFeature(tf.string) for name in ARTICLE_COLUMNS}


class SentArticles(NamedTuple):
    """The articles that came with a request. A reader with an error has none."""

    columns: dict[str, Tensor]  # the articles of all readers, concatenated
    readers: Tensor  # the number of the reader who sent each
    error: Tensor  # [readers]


class SentRows(NamedTuple):
    """Sent articles as rows that are numbered after the catalog's, from `first` on."""

    columns: dict[str, Tensor]
    first: Tensor
    encode: Callable[[dict[str, Tensor]], Encoded]

    def among(self, rows: Tensor) -> Tensor:
        """Those of `rows` that are sent articles, sorted and without repeats."""
        return tf.sort(tf.unique(tf.boolean_mask(rows, rows >= self.first)).y)

    def encode_rows(self, rows: Tensor) -> Encoded:
        """Encode the sent articles at `rows`, after the placeholder article in row 0."""
        columns = {
            name: tf.gather(texts, rows - self.first) for name, texts in self.columns.items()
        }
        with tf.device(None):  # on a GPU, if there is one
            encoded = self.encode(columns)
        return {name: values for name, values in encoded.items() if name != RETRIEVAL}


def parse_articles(serialized: Tensor) -> SentArticles:
    """Parse each reader's `tf.Example`. Sizes are checked first, so a refusal costs little."""
    size = tf.strings.length(serialized)
    error = over_reader_limit(size, MAX_TOTAL_ARTICLE_BYTES, "articles", "bytes")
    error = over_total_limit(error, size, MAX_TOTAL_ARTICLE_BYTES, "bytes of `articles`")
    serialized = tf.where(error == "", serialized, "")

    readable = _is_readable(serialized)
    parsed = tf.io.parse_example(tf.where(readable, serialized, ""), _EXAMPLE)
    lists = {name: tf.RaggedTensor.from_sparse(values) for name, values in parsed.items()}
    count = lists["id"].row_lengths()
    parallel = lists["title"].row_lengths() == count
    longest = tf.zeros_like(size)
    for values in lists.values():
        parallel &= (values.row_lengths() == count) | (values.row_lengths() == 0)
        lengths = tf.strings.length(values.values)
        by_reader = tf.math.unsorted_segment_max(lengths, values.value_rowids(), tf.size(size))
        longest = tf.maximum(longest, by_reader)
    too_long = f"`articles` has a text of more than the limit of {MAX_TEXT_BYTES:,} bytes"
    error = first_error(
        error,
        tf.where(readable, "", "`articles` is not a serialized tf.Example of bytes lists"),
        over_reader_limit(count, MAX_ARTICLES, "articles", "articles"),
        tf.where(parallel, "", "`articles` needs `id` and `title`, and lists of equal length"),
        tf.where(longest > MAX_TEXT_BYTES, too_long, ""),
    )
    error = over_total_limit(error, count, MAX_TOTAL_ARTICLES, "`articles`")

    places = tf.ragged.range(tf.where(error == "", count, 0))
    readers = places.value_rowids()

    def column(values: tf.RaggedTensor) -> Tensor:
        """One field of every accepted article, with empty text where a reader left it out."""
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
    """Whether each example parses. A graph can catch a parser's error only inside a dataset."""
    # An empty example always parses, so the one batch below is never empty.
    padded = tf.concat([serialized, [""]], 0)
    count = tf.size(padded, tf.int64)

    def parses(reader: Tensor) -> tuple[Tensor, Tensor]:
        """Parse one reader's example, so that the dataset drops the reader if that fails."""
        return reader, tf.io.parse_single_example(padded[reader], _EXAMPLE)["id"].dense_shape

    # Left to itself, a dataset optimises its graph again on every call.
    plain = tf.data.Options()
    plain.autotune.enabled = plain.experimental_optimization.apply_default_optimizations = False
    parsed = tf.data.Dataset.range(count).map(parses).ignore_errors().batch(count)
    readers, _ = parsed.with_options(plain).get_single_element()
    return tf.scatter_nd(readers[:, None], tf.ones_like(readers), [count])[:-1] > 0
