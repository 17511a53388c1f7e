"""A pretrained sentence encoder, from raw strings to embeddings."""

from pathlib import Path

import keras_hub
import tensorflow as tf

from models.encoded import Tensor

MAX_TOKENS = 128


class SentenceEncoder:
    """A frozen BERT sentence encoder, from a folder in Hugging Face's layout.

    `encoder(texts)` turns `[texts]` strings into `[texts, size]`. It is made of TensorFlow ops
    alone, so it runs inside a `tf.function` and in a SavedModel.
    """

    def __init__(self, folder: Path) -> None:
        preset = str(folder.resolve())
        self.model = keras_hub.models.BertTextEmbedder.from_preset(preset, preprocessor=None)
        self.model.trainable = False
        self.size = self.model.backbone.hidden_dim
        self.tokenizer = keras_hub.models.BertTokenizer.from_preset(preset)
        # The reference strips the accents for an uncased model, and lowers case rather than folding
        # it. KerasHub would make "café" an unknown word, and "ß" into "ss".
        self.uncased = self.tokenizer.lowercase
        self.tokenizer.strip_accents = self.uncased
        self.tokenizer.lowercase = False

    def __call__(self, texts: Tensor) -> Tensor:
        return self.embed(self.tokenize(texts))

    # Outside of a graph, KerasHub would switch to a second tokenizer, written in Python.
    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def tokenize(self, texts: Tensor) -> tf.RaggedTensor:
        """Token ids `[texts, (tokens)]`, without the marks that open and close a text."""
        texts = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
        texts = tf.strings.regex_replace(texts, r"[\p{Cf}\x{FFFD}]", "")
        texts = tf.strings.regex_replace(texts, r"\p{Z}", " ")
        if self.uncased:
            texts = tf.strings.lower(texts, encoding="utf-8")
        return self.tokenizer.tokenize(texts)[:, : MAX_TOKENS - 2]

    @tf.function(input_signature=[tf.RaggedTensorSpec([None, None], tf.int32)], autograph=False)
    def embed(self, tokens: tf.RaggedTensor) -> Tensor:
        """Every text costs as much as the longest, so pass texts of similar length together."""
        column = tf.ones([tokens.nrows(), 1], tokens.dtype)
        first, last = self.tokenizer.start_token_id, self.tokenizer.end_token_id
        marked = tf.concat([column * first, tokens, column * last], axis=1)
        ids = marked.to_tensor(self.tokenizer.pad_token_id)
        mask = tf.sequence_mask(marked.row_lengths(), tf.shape(ids)[1], tf.int32)
        inputs = {"token_ids": ids, "segment_ids": tf.zeros_like(ids), "padding_mask": mask}
        return self.model(inputs, training=False)
