"""The tokenizers of pretrained encoders, made of TensorFlow ops and true to their references."""

from pathlib import Path
from typing import Any, Protocol

import keras_hub
import tensorflow as tf
import tensorflow_text

from models.encoded import Tensor


class Subwords(Protocol):
    first_id: int
    last_id: int
    padding_id: int
    unknown_id: int
    # What an export has to track.
    resources: list[Any]

    def __call__(self, texts: Tensor) -> tf.RaggedTensor:
        """Token ids `[texts, (tokens)]`, for valid UTF-8, inside a graph."""

    def word_starts(self) -> list[str]:
        """The pieces that can start a word, commonest first."""


def load_subwords(folder: Path) -> Subwords:
    model = folder / "sentencepiece.bpe.model"
    return SentencePieces(model.read_bytes()) if model.exists() else WordPieces(folder)


class WordPieces:
    """BERT's tokenizer, from a `vocab.txt`."""

    def __init__(self, folder: Path) -> None:
        self._pieces = pieces = keras_hub.models.BertTokenizer.from_preset(str(folder))
        self.first_id, self.last_id = pieces.start_token_id, pieces.end_token_id
        self.padding_id, self.unknown_id = pieces.pad_token_id, pieces.token_to_id(pieces.oov_token)
        self.resources: list[Any] = []
        # The reference strips the accents for an uncased model, and lowers case rather than folding
        # it. KerasHub would make "café" an unknown word, and "ß" into "ss".
        self._uncased = pieces.strip_accents = pieces.lowercase
        pieces.lowercase = False

    def __call__(self, texts: Tensor) -> tf.RaggedTensor:
        texts = tf.strings.regex_replace(texts, r"[\p{Z}\t\n\r]", " ")
        texts = tf.strings.regex_replace(texts, r"[\p{C}\x{FFFD}]", "")
        if self._uncased:
            # The reference lowers one letter at a time, and so never writes a final sigma.
            texts = tf.strings.lower(tf.strings.regex_replace(texts, "Σ", "σ"), encoding="utf-8")
        return self._pieces.tokenize(texts)

    def word_starts(self) -> list[str]:
        return [piece for piece in self._pieces.get_vocabulary() if not piece.startswith("##")]


class SentencePieces:
    """XLM-RoBERTa's tokenizer, which multilingual encoders share.

    The model numbers four marks first, and then each of SentencePiece's pieces one higher than
    SentencePiece does, whose own unknown piece is 0.
    """

    first_id, padding_id, last_id, unknown_id = range(4)

    def __init__(self, model: bytes) -> None:
        self._pieces = tensorflow_text.SentencepieceTokenizer(model)
        self.resources: list[Any] = [self._pieces._model_resource]

    def __call__(self, texts: Tensor) -> tf.RaggedTensor:
        ids = self._pieces.tokenize(texts)
        return ids.with_values(tf.where(ids.values == 0, self.unknown_id, ids.values + 1))

    def word_starts(self) -> list[str]:
        pieces = self._pieces.id_to_string(tf.range(self._pieces.vocab_size())).numpy()
        return [text[1:] for piece in pieces if (text := piece.decode()).startswith("▁")]
