"""TextEmbedder: the vocabulary's words, and a vector for each."""

import itertools
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from components.glove import read_glove
from components.progress import track
from components.splits import Fitted
from components.text_settings import ALTERNATIVES, TextSettings, pretrained_source
from components.trained import save_words
from models.errors import InputError
from models.featuriser import FIRST_WORD
from models.packing import PADDING
from models.tokenizer import split_words

RANDOM_SIZE = 300
# The standard deviation of a vector's numbers, whatever its source, so that one learning rate and
# one initialisation suit them all.
SCALE = 0.3
_WORDS_AT_ONCE = 512


def text_embedder(*, transformed: Path, settings: TextSettings, out: Path) -> None:
    """Train's words, then the source's commonest. What the source lacks gets a random vector."""
    own = list(Fitted(transformed).words)
    source = pretrained_source(settings)
    found: dict[str, np.ndarray] = {}
    if source is not None:
        read = _encoder_vectors if source.is_dir() else _glove_vectors
        found = _standardised(read(source, own, settings.common_words))
        if not any(word in found for word in own):
            raise InputError(
                f"text.pretrained: {settings.pretrained} has a vector for none of the words in"
                f" data.train. {ALTERNATIVES}"
            )
    words = list(dict.fromkeys([*own, *found]))
    size = len(next(iter(found.values()))) if found else RANDOM_SIZE
    shape = (FIRST_WORD + len(words) + settings.buckets, size)
    vectors = np.random.default_rng(0).standard_normal(shape, np.float32) * SCALE
    vectors[PADDING] = 0
    for row, word in enumerate(words, start=FIRST_WORD):
        if word in found:
            vectors[row] = found[word]
    save_words(out, words, vectors, pretrained=bool(found))


def _glove_vectors(path: Path, own: Sequence[str], common: int) -> dict[str, np.ndarray]:
    """The file lists its commonest tokens first, so "the" takes its vector before "The" can."""
    wanted, found = set(own), {}
    lines = iter(track(read_glove(path), "Reading word vectors"))
    while chunk := list(itertools.islice(lines, 10_000)):
        for line, word in zip(chunk, _as_words([line.token for line in chunk]), strict=True):
            if word and word not in found and (len(found) < common or word in wanted):
                found[word] = line.vector()
    return found


def _encoder_vectors(folder: Path, own: Sequence[str], common: int) -> dict[str, np.ndarray]:
    """Each word's embedding as a text of its own."""
    from models.sentence_encoder import SentenceEncoder  # KerasHub takes seconds to import.

    try:
        encoder = SentenceEncoder(folder)
    except (OSError, ValueError, KeyError) as error:
        cause = str(error).strip().partition("\n")[0]
        raise InputError(
            f"text.pretrained: {folder} is not a BERT sentence encoder with a vocab.txt and"
            f" safetensors weights: {cause}\n{ALTERNATIVES}"
        ) from error
    listed = dict.fromkeys(filter(None, _as_words(encoder.vocabulary)))
    words = list(dict.fromkeys([*own, *itertools.islice(listed, common)]))
    tokens = encoder.tokenize(tf.constant(words))
    # Words that the encoder cannot read would all share one vector.
    readable = tf.reduce_any(tokens != encoder.unknown_id, axis=1).numpy()
    by_length = np.argsort(tokens.row_lengths().numpy(), kind="stable")
    by_length = by_length[readable[by_length]]
    found: dict[str, np.ndarray] = {}
    for start in track(range(0, len(by_length), _WORDS_AT_ONCE), "Embedding words"):
        rows = by_length[start : start + _WORDS_AT_ONCE]
        vectors = encoder.embed(tf.gather(tokens, rows)).numpy()
        found.update(zip((words[row] for row in rows), vectors, strict=True))
    return found


def _as_words(tokens: Sequence[str | bytes]) -> list[str]:
    """Each of a source's tokens as our tokenizer spells it, or "" if it is not just one word."""
    words = split_words(tf.constant(tokens))
    whole = tf.strings.regex_full_match(tokens, r"[\pL\pM\pN]+") & (words.row_lengths() == 1)
    spelt = tf.where(whole, tf.strings.reduce_join(words, axis=1), "")
    return [word.decode() for word in spelt.numpy()]


def _standardised(found: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Centred, since what all vectors share makes every pair of words look alike, and scaled."""
    if len(found) < 2:
        return {}
    vectors = np.stack(list(found.values()))
    vectors -= vectors.mean(axis=0)
    return dict(zip(found, vectors * (SCALE / vectors.std()), strict=True))
