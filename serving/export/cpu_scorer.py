"""How an export scores with `serving.device: cpu`: each reader alone, with little padding."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import keras
import tensorflow as tf

from models.encoded import Encoded, Tensor, take
from models.inference import scoring
from models.inference.encoding import join, select
from models.ranker import Ranker
from serving.export.encoded_catalog import read
from serving.export.sent_articles import SentRows

# Larger weights are tables, which stay in variables: a graph is limited to 2 GB.
LARGEST_CONSTANT = 1_000_000


class CpuScorer:
    """The ranker's two scoring steps as graph functions, traced once for all signatures."""

    warmup_readers: tuple[int, ...] = (1,)

    def __init__(self, ranker: Ranker, table: Mapping[str, tf.Variable]) -> None:
        def frozen(step: Callable[..., Any], *inputs: Any) -> Any:
            """Wrap a scoring step as a graph function in which small weights are constants."""

            def run(*arguments: Any) -> Any:
                with _WeightsAsConstants():
                    return step(ranker, *arguments)

            return tf.function(run, input_signature=inputs, autograph=False)

        articles = _specs(table)
        mask, user = tf.TensorSpec([None], tf.bool), tf.TensorSpec([], tf.int32)
        encode_reader = frozen(scoring.encode_reader, articles, mask, user)
        reader = _specs(encode_reader.get_concrete_function().structured_outputs)
        self.steps = scoring.Scorer(encode_reader, frozen(scoring.score_piece, reader, articles))
        self.table = table

    def __call__(
        self,
        history: Tensor,
        users: Tensor,
        candidates: tf.RaggedTensor,
        sent: SentRows | None,
        explain: bool,
    ) -> list[Tensor]:
        """The flat scores of `candidates`, and with `explain` their click weights too."""
        table = read(self.table)

        def articles_of(reader: Tensor) -> scoring.ArticlesAt:
            """Return a function that looks up this reader's rows, sent articles included."""
            if sent is None:
                return partial(select, table)
            used = sent.among(tf.concat([history[reader], candidates[reader]], 0))
            encoded = sent.encode_rows(used)

            def articles_at(rows: Tensor) -> Encoded:
                """The encoded articles at `rows`, each from the catalog or from the request."""
                own = rows >= sent.first
                from_catalog = select(table, tf.where(own, 0, rows))
                from_reader = select(encoded, tf.where(own, tf.searchsorted(used, rows) + 1, 0))
                order = tf.range(tf.size(rows)) + tf.where(own, tf.size(rows), 0)
                return take(join([from_catalog, from_reader]), order)

            return articles_at

        return scoring.score_readers(self.steps, articles_of, history, users, candidates, explain)


def _specs(tensors: Mapping[str, Tensor]) -> dict[str, tf.TensorSpec]:
    return {name: tf.TensorSpec(values.shape, values.dtype) for name, values in tensors.items()}


class _WeightsAsConstants(keras.StatelessScope):
    """Traces small weights as constants, which the server can fold and lay out as it loads."""

    def get_current_value(self, variable: keras.Variable) -> Tensor | None:
        value = variable._value  # `value` itself asks this scope
        if value.shape.num_elements() > LARGEST_CONSTANT:
            return None
        with tf.init_scope():
            array = value.numpy()
        return tf.constant(array)
