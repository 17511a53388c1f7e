"""Writes a trained ranker as a self-contained SavedModel."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import wraps
from pathlib import Path
from typing import Any

import keras
import tensorflow as tf

from models.encoded import Encoded, Tensor
from models.features.featuriser import Featuriser, Vocabulary
from models.inference import encoding, scoring
from models.ranker import Ranker
from models.settings import ARTICLE_COLUMNS
from models.two_tower import TwoTower
from serving.export.encoded_catalog import RETRIEVAL, EncodedCatalog, load_catalog
from serving.export.limits import check_readers
from serving.export.live_signatures import LivePart, LiveSignatures
from serving.export.saved_model import FORMAT_VERSION
from serving.export.signatures import Signatures
from serving.export.warmup import write_warmup_requests
from serving.settings import ServingSettings

# Larger weights are tables, which stay in variables: a graph is limited to 2 GB.
LARGEST_CONSTANT = 1_000_000


def export(
    ranker: Ranker,
    vocabulary: Vocabulary,
    retriever: TwoTower | None,
    articles: Any,
    settings: ServingSettings,
    folder: Path,
    names: Sequence[str] | None = None,
    live: LivePart | None = None,
) -> None:
    """Write a SavedModel whose catalog is `articles`, as `load_catalog` takes them."""
    wanted = {*ranker.features, *(TwoTower.features if retriever else ())}
    featuriser = Featuriser(vocabulary, wanted, for_export=True)
    # The first catalog takes the sentence embeddings that earlier steps have computed.
    cached = Featuriser(vocabulary, wanted)
    no_articles = cached.table(dict.fromkeys(ARTICLE_COLUMNS, tf.zeros([0], tf.string)))
    specs = {name: tf.TensorSpec([None, *v.shape[1:]], v.dtype) for name, v in no_articles.items()}
    text = tf.TensorSpec([None], tf.string)

    @tf.function(input_signature=[specs], autograph=False)
    def encode_features(features: dict[str, Tensor]) -> Encoded:
        encoded = encoding.encode(ranker, features)
        if retriever:
            titles = retriever.titles(features["title"])
            encoded[RETRIEVAL] = tf.cast(
                retriever.articles(titles, features["category"]), tf.float16
            )
        return encoded

    @tf.function(input_signature=[dict.fromkeys(ARTICLE_COLUMNS, text)], autograph=False)
    def encode(columns: dict[str, Tensor]) -> Encoded:
        """Encode the placeholder article, in row 0, and then these articles."""
        return encode_features(featuriser.table(columns))

    catalog = EncodedCatalog(encode_features(no_articles))
    parts = catalog, featuriser, encode, _scorer(ranker, catalog), retriever, settings
    contract = LiveSignatures(*parts, live=live) if live else Signatures(*parts)
    names = names or [*contract.ranking, *contract.retrieving * bool(retriever)]
    signatures = {name: _traced(getattr(contract, name)) for name in names}

    # Only plain variables and tables are tracked. A Keras model held by a module reloads in
    # Python, and then fails in TF Serving's loader.
    root = tf.Module()
    root.format_version = tf.Variable(FORMAT_VERSION, trainable=False)
    root.catalog, root.featuriser, root.encode = catalog, featuriser, encode
    tracked = {id(variable) for variable in (*catalog.variables, *featuriser.variables)}
    functions = [*signatures.values(), encode.get_concrete_function()]
    used = {id(v): v for function in functions for v in function.variables}
    root.weights = [variable for key, variable in used.items() if key not in tracked]

    load_catalog(catalog, lambda columns: encode_features(cached.table(columns)), articles)
    options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
    tf.saved_model.save(root, str(folder), signatures, options)
    write_warmup_requests(folder, catalog, names)


def _scorer(ranker: Ranker, catalog: EncodedCatalog) -> scoring.Scorer:
    """The ranker's two scoring steps as graph functions, traced once for all signatures."""

    def frozen(step: Callable[..., Any], *inputs: Any) -> Any:
        def run(*arguments: Any) -> Any:
            with _WeightsAsConstants():
                return step(ranker, *arguments)

        return tf.function(run, input_signature=inputs, autograph=False)

    articles = _specs(catalog.encoded)
    mask, user = tf.TensorSpec([None], tf.bool), tf.TensorSpec([], tf.int32)
    encode_reader = frozen(scoring.encode_reader, articles, mask, user)
    reader = _specs(encode_reader.get_concrete_function().structured_outputs)
    return scoring.Scorer(encode_reader, frozen(scoring.score_piece, reader, articles))


def _specs(tensors: Mapping[str, Tensor]) -> dict[str, tf.TensorSpec]:
    return {name: tf.TensorSpec(values.shape, values.dtype) for name, values in tensors.items()}


def _traced(method: Any) -> Any:
    """A signature's method as a concrete function, with a string input for each parameter."""
    inputs = [
        tf.TensorSpec([None], tf.string, name) for name in inspect.signature(method).parameters
    ]

    @wraps(method)
    def checked(*strings: Tensor) -> Any:
        return method(*check_readers(strings))

    return tf.function(checked, autograph=False).get_concrete_function(*inputs)


class _WeightsAsConstants(keras.StatelessScope):
    """Traces small weights as constants, which the server can fold and lay out as it loads."""

    def get_current_value(self, variable: keras.Variable) -> Tensor | None:
        value = variable._value  # `value` itself asks this scope
        if value.shape.num_elements() > LARGEST_CONSTANT:
            return None
        with tf.init_scope():
            array = value.numpy()
        return tf.constant(array)
