"""The tokenizers of pretrained encoders, as TensorFlow ops that the stock TF Serving can run.

That server lacks ICU's data files, so nothing here may fold case or normalize to NFKC with ICU.
NFD and lower-casing are compiled into ICU, and SentencePiece carries its own normalization table.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
import tensorflow_text
from sentencepiece.sentencepiece_model_pb2 import ModelProto

from models.encoded import Tensor
from models.features.pretrained.tokenizer_spec import TokenizerSpec

_SPACES = r"\t\n\r\p{Z}"
_PUNCTUATION = r"!-/:-@\[-`{-~\p{P}"
_CHINESE = (
    r"\x{3400}-\x{4DBF}\x{4E00}-\x{9FFF}\x{F900}-\x{FAFF}\x{20000}-\x{2A6DF}"
    r"\x{2A700}-\x{2B81F}\x{2B920}-\x{2CEAF}\x{2F800}-\x{2FA1F}"
)
_CONTINUATION = "##"
_WORD_START = "▁"
_MAX_WORD_LENGTH = 100


class Subwords:
    """Turns strings `[texts]` of valid UTF-8 into token ids `[texts, (tokens)]`.

    The caller puts `first_id` and `last_id` around each text. An export has to track `resources`.
    """

    def __init__(self, spec: TokenizerSpec) -> None:
        ids = spec.ids
        self.first_id, self.last_id = ids[spec.first], ids[spec.last]
        self.unknown_id = ids[spec.unknown]
        self._pieces = _Unigram(spec) if spec.scores else _WordPiece(spec)
        raw = [each.content for each in spec.added if spec.scores or not each.normalized]
        self._added = _AddedTokens({text: ids[text] for text in raw})
        self.resources: list[Any] = [*self._added.resources, *self._pieces.resources]

    def __call__(self, texts: Tensor) -> tf.RaggedTensor:
        return self._added.tokenize(texts, self._pieces)

    def word_starts(self) -> list[str]:
        """The pieces that can start a word, commonest first."""
        return self._pieces.word_starts()


class _AddedTokens:
    """Tokens that are matched whole, before the text around them is split into pieces."""

    def __init__(self, ids: Mapping[str, int]) -> None:
        longest_first = sorted(ids, key=len, reverse=True)
        self._pattern = "|".join(map(re.escape, longest_first))
        self.resources = []
        if ids:
            entries = tf.lookup.KeyValueTensorInitializer(list(ids), list(ids.values()))
            self._ids = tf.lookup.StaticHashTable(entries, default_value=-1)
            self.resources = [self._ids]

    def tokenize(self, texts: Tensor, rest: Callable[[Tensor], tf.RaggedTensor]) -> tf.RaggedTensor:
        """Token ids `[texts, (tokens)]`. `rest` tokenizes the text between the added tokens."""
        if not self._pattern:
            return rest(texts)
        parts = tensorflow_text.regex_split(texts, self._pattern, self._pattern)
        ids = self._ids.lookup(parts.values)
        added = tf.RaggedTensor.from_row_lengths(
            tf.boolean_mask(ids, ids >= 0), tf.cast(ids >= 0, tf.int64), validate=False
        )
        others = rest(tf.where(ids >= 0, "", parts.values))
        return parts.with_values(tf.concat([added, others], axis=1)).merge_dims(1, 2)


class _WordPiece:
    """The tokenizer of BERT and MPNet: split into words, then take the longest piece first."""

    def __init__(self, spec: TokenizerSpec) -> None:
        self._spec, ids = spec, spec.ids
        self._pieces = sorted(filter(None, spec.vocabulary), key=spec.vocabulary.__getitem__)
        self._ids = np.array([spec.vocabulary[piece] for piece in self._pieces], np.int32)
        self._tokenizer = tensorflow_text.FastWordpieceTokenizer(
            self._pieces,
            suffix_indicator=_CONTINUATION,
            max_bytes_per_word=4 * _MAX_WORD_LENGTH,
            token_out_type=tf.int32,
            unknown_token=spec.unknown,
            no_pretokenization=True,
        )
        added = [each.content for each in spec.added if each.normalized]
        pairs = zip(added, self._normalize(tf.constant(added, tf.string)).numpy(), strict=True)
        self._added = _AddedTokens({normal.decode(): ids[raw] for raw, normal in pairs if normal})
        self.resources = self._added.resources

    def __call__(self, texts: Tensor) -> tf.RaggedTensor:
        return self._added.tokenize(self._normalize(texts), self._split)

    def word_starts(self) -> list[str]:
        return [piece for piece in self._pieces if not piece.startswith(_CONTINUATION)]

    def _normalize(self, texts: Tensor) -> Tensor:
        """Clean texts as BERT does: spaces, control characters and, if set, accents and case."""
        texts = tf.strings.regex_replace(texts, f"[{_SPACES}]", " ")
        texts = tf.strings.regex_replace(texts, r"[\p{C}\x{FFFD}]", "")
        if self._spec.split_chinese:
            texts = tf.strings.regex_replace(texts, f"[{_CHINESE}]", r" \0 ")
        if self._spec.strip_accents:
            decomposed = tensorflow_text.normalize_utf8(texts, "NFD")
            texts = tf.strings.regex_replace(decomposed, r"\p{Mn}", "")
        return _lowercase(texts) if self._spec.lowercase else texts

    def _split(self, texts: Tensor) -> tf.RaggedTensor:
        """Split normalized texts into words, and those into the ids of their pieces."""
        words = tensorflow_text.regex_split(texts, f"[ {_PUNCTUATION}]", f"[{_PUNCTUATION}]")
        too_long = tf.strings.length(words.values, unit="UTF8_CHAR") > _MAX_WORD_LENGTH
        pieces = self._tokenizer.tokenize(tf.where(too_long, self._spec.unknown, words.values))
        ids = pieces.with_values(tf.gather(self._ids, pieces.values))
        return words.with_values(ids).merge_dims(1, 2)


class _Unigram:
    """The tokenizer of XLM-RoBERTa, which most multilingual encoders share."""

    def __init__(self, spec: TokenizerSpec) -> None:
        self._spec = spec
        model = ModelProto()
        for piece, score in spec.scores or ():
            model.pieces.add(piece=piece, score=score)
        model.pieces[spec.vocabulary[spec.unknown]].type = ModelProto.SentencePiece.UNKNOWN
        model.normalizer_spec.precompiled_charsmap = spec.charsmap
        self._tokenizer = tensorflow_text.SentencepieceTokenizer(model.SerializeToString())
        self.resources = [self._tokenizer]

    def __call__(self, texts: Tensor) -> tf.RaggedTensor:
        # Hugging Face splits at all of these, whether or not the table maps them to a space.
        texts = tf.strings.regex_replace(texts, rf"[{_SPACES}\f\x{{85}}]", " ")
        return self._tokenizer.tokenize(_lowercase(texts) if self._spec.lowercase else texts)

    def word_starts(self) -> list[str]:
        return [piece[1:] for piece in self._spec.vocabulary if piece.startswith(_WORD_START)]


def _lowercase(texts: Tensor) -> Tensor:
    """Lowers one letter at a time, as Hugging Face does, and so never writes a final sigma."""
    return tf.strings.lower(tf.strings.regex_replace(texts, "Σ", "σ"), encoding="utf-8")
