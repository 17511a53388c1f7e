"""Splits a request's lists of ids inside the graph, and applies the limits to them."""

from typing import NamedTuple, Self

import tensorflow as tf

from models.encoded import Tensor
from serving.export.limits import first_error, over_reader_limit, over_total_limit
from serving.settings import MAX_CANDIDATES, MAX_HISTORY, MAX_TOTAL_CANDIDATES, MAX_TOTAL_HISTORY


class Request(NamedTuple):
    """Ids or catalog rows, `[readers, (items)]`. A reader with an error has none."""

    history: tf.RaggedTensor
    candidates: tf.RaggedTensor
    error: Tensor

    def with_error(self, error: Tensor) -> Self:
        """This request with `error`, and with nothing left to score for the readers it refuses."""
        history, candidates = (_emptied(items, error != "") for items in self[:2])
        return self._replace(history=history, candidates=candidates, error=error)


def read_request(
    history: Tensor, candidates: Tensor, *errors: Tensor, padded: bool = False
) -> Request:
    """Split the ids, and refuse the readers who are over a limit or have one of `errors`.

    With `padded`, every reader counts as having as many candidates as the one with the most.
    """
    history_ids, history_error = _split_ids(history, "history", MAX_HISTORY)
    candidate_ids, candidate_error = _split_ids(candidates, "candidates", MAX_CANDIDATES)
    error = first_error(history_error, candidate_error, *errors)
    error = over_total_limit(error, history_ids.row_lengths(), MAX_TOTAL_HISTORY, "`history` ids")
    error = over_total_limit(
        error, candidate_ids.row_lengths(), MAX_TOTAL_CANDIDATES, "`candidates`", padded
    )
    return Request(history_ids, candidate_ids, error).with_error(error)


def _split_ids(texts: Tensor, name: str, limit: int) -> tuple[tf.RaggedTensor, Tensor]:
    """Each reader's ids, and their error. Splitting stops just past `limit`."""
    ids = tf.strings.split(texts, maxsplit=limit + 1)
    return ids, over_reader_limit(ids.row_lengths(), limit, name, "ids")


def _emptied(items: tf.RaggedTensor, refused: Tensor) -> tf.RaggedTensor:
    """`items` with the rows of `refused` readers emptied."""
    starts = items.row_starts()
    kept = tf.ragged.range(starts, tf.where(refused, starts, items.row_limits()))
    return kept.with_values(tf.gather(items.values, kept.values))
