"""A pretrained sentence encoder, from raw strings to embeddings."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

import tensorflow as tf

from models.encoded import Tensor
from models.errors import InputError
from models.features.pretrained.modules import read_modules
from models.features.pretrained.pooling import pool
from models.features.pretrained.subwords import Subwords
from models.features.pretrained.tokenizer_spec import CLASS_BY_MODEL_TYPE, read_tokenizer_spec
from models.features.pretrained.transformer import Transformer

# What is read of a text, at most, whatever the model allows. Both bound the cost of a request.
MAX_TOKENS = 128
MAX_BYTES = 8192


class SentenceEncoder:
    """A frozen sentence encoder, from a folder that sentence-transformers or Transformers saved.

    `encoder(texts)` turns `[texts]` strings into `[texts, size]`, as `SentenceTransformer.encode`
    does. It is made of TensorFlow ops alone, so it runs inside a `tf.function`, and in a SavedModel
    that tracks its `resources`. A folder that it cannot reproduce raises an `InputError`.
    """

    def __init__(self, folder: Path) -> None:
        modules = read_modules(folder)
        options = modules.transformer_options
        self._transformer = Transformer(modules.transformer_folder)
        config = self._transformer.config

        default_class = config.tokenizer_class or CLASS_BY_MODEL_TYPE[config.model_type]
        spec = read_tokenizer_spec(modules.transformer_folder, default_class)
        if (tokens := max(spec.ids.values()) + 1) > config.vocab_size:
            raise InputError(
                f"{folder}: the tokenizer has {tokens:,} tokens, but the model has embeddings for"
                f" only {config.vocab_size:,}."
            )
        self.subwords = Subwords(replace(spec, lowercase=spec.lowercase or options.do_lower_case))
        self.unknown_id, self.resources = self.subwords.unknown_id, self.subwords.resources
        limit = options.max_seq_length or spec.max_tokens or MAX_TOKENS
        self._max_tokens = int(min(limit, self._transformer.max_tokens, MAX_TOKENS))

        self._prompt, self._modes = modules.prompt, modules.pooling.modes
        self._first_pooled = 0
        if self._prompt and not modules.pooling.include_prompt:
            self._first_pooled = 1 + int(tf.size(self.subwords(tf.constant([self._prompt]))))
        self.size = self._transformer.size * len(self._modes)
        self._after_pooling = []
        for module_class, place in modules.after_pooling:
            self._after_pooling.append(module := module_class(place, self.size))
            self.size = module.size
        self.size = min(self.size, modules.truncate_dim or self.size)

    @cached_property
    def vocabulary(self) -> list[str]:
        """The pieces that can start a word, commonest first."""
        return self.subwords.word_starts()

    def __call__(self, texts: Tensor) -> Tensor:
        return self.embed(self.tokenize(texts))

    @tf.function(input_signature=[tf.TensorSpec([None], tf.string)], autograph=False)
    def tokenize(self, texts: Tensor) -> tf.RaggedTensor:
        """Token ids `[texts, (tokens)]` of the prompt and the text, without `[CLS]` and `[SEP]`."""
        texts = self._prompt + tf.strings.substr(texts, 0, MAX_BYTES)
        valid = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
        return self.subwords(valid)[:, : max(self._max_tokens - 2, 0)]

    @tf.function(input_signature=[tf.RaggedTensorSpec([None, None], tf.int32)], autograph=False)
    def embed(self, tokens: tf.RaggedTensor) -> Tensor:
        """Embeds what `tokenize` returned. Every text costs as much as the longest."""
        column = tf.ones([tokens.nrows(), 1], tokens.dtype)
        first, last = self.subwords.first_id, self.subwords.last_id
        tokens = tf.concat([column * first, tokens, column * last], axis=1)
        ids, ends = tokens.to_tensor(), tf.cast(tokens.row_lengths(), tf.int32)
        embedded = self._transformer(ids, tf.sequence_mask(ends, tf.shape(ids)[1]))
        starts = tf.minimum(self._first_pooled, ends - 1)
        pooled = tf.concat([pool(mode, embedded, starts, ends) for mode in self._modes], axis=1)
        for module in self._after_pooling:
            pooled = module(pooled)
        return pooled[:, : self.size]
