"""A pretrained sentence encoder, from raw strings to embeddings."""

from functools import cached_property
from pathlib import Path

import keras
import keras_hub
import tensorflow as tf

from models.encoded import Tensor
from models.features.subwords import load_subwords

MAX_TOKENS = 128


class SentenceEncoder:
    """A frozen BERT sentence encoder, from a folder in Hugging Face's layout.

    `encoder(texts)` turns `[texts]` strings into `[texts, size]`. It is made of TensorFlow ops
    alone, so it runs inside a `tf.function`, and in a SavedModel that tracks its `resources`.
    """

    def __init__(self, folder: Path) -> None:
        folder = folder.resolve()
        self.model = keras_hub.models.BertTextEmbedder.from_preset(str(folder), preprocessor=None)
        self.model.trainable = False
        # KerasHub approximates GELU, and these models were trained with the exact one.
        for layer in self.model.backbone.transformer_layers:
            layer._feedforward_intermediate_dense.activation = keras.activations.gelu
        self.size = self.model.backbone.hidden_dim
        self._subwords = load_subwords(folder)
        self.unknown_id = self._subwords.unknown_id
        self.resources = self._subwords.resources

    @cached_property
    def vocabulary(self) -> list[str]:
        """The pieces that can start a word, commonest first."""
        return self._subwords.word_starts()

    def __call__(self, texts: Tensor) -> Tensor:
        return self.embed(self.tokenize(texts))

    # Outside of a graph, KerasHub would switch to a second tokenizer, written in Python.
    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def tokenize(self, texts: Tensor) -> tf.RaggedTensor:
        """Token ids `[texts, (tokens)]`, without the marks that open and close a text."""
        valid = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
        return self._subwords(valid)[:, : MAX_TOKENS - 2]

    @tf.function(input_signature=[tf.RaggedTensorSpec([None, None], tf.int32)], autograph=False)
    def embed(self, tokens: tf.RaggedTensor) -> Tensor:
        """Every text costs as much as the longest, so pass texts of similar length together."""
        column = tf.ones([tokens.nrows(), 1], tokens.dtype)
        first, last = self._subwords.first_id, self._subwords.last_id
        marked = tf.concat([column * first, tokens, column * last], axis=1)
        ids = marked.to_tensor(self._subwords.padding_id)
        mask = tf.sequence_mask(marked.row_lengths(), tf.shape(ids)[1], tf.int32)
        inputs = {"token_ids": ids, "segment_ids": tf.zeros_like(ids), "padding_mask": mask}
        return self.model(inputs, training=False)
