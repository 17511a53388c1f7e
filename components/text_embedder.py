"""TextEmbedder: the vocabulary's words, and a vector for each."""

import itertools
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import tensorflow as tf

from components.data.splits import Fitted
from components.data.text.glove import read_glove
from components.data.text.language_check import check_encoder_reads, check_vectors_cover
from components.data.text.pretrained import pretrained_source
from components.data.text.settings import TextSettings
from components.data.text.stored_encoder import StoredEncoder
from components.data.trained import save_words
from components.support.progress import track
from models.features.featuriser import FIRST_WORD
from models.features.tokenizer import split_words
from models.packing import PADDING

RANDOM_SIZE = 300
# The standard deviation of a vector's numbers, whatever its source, so that one learning rate and
# one initialisation suit them all.
SCALE = 0.3
_AXES_TO_ONE_REMOVED = 100
# A word that is this share of the text has its vector halved.
_HALVED_SHARE = 0.003


def text_embedder(
    *, transformed: Path, settings: TextSettings, out: Path, encoder: Path | None = None
) -> None:
    """Train's words, then the source's commonest. What the source lacks gets a random vector.

    `encoder` is EncoderStore's folder, where `settings` names a sentence encoder.
    """
    counts = Fitted(transformed).counts("word")
    own = list(counts)
    found: dict[str, np.ndarray] = {}
    if encoder:
        stored = StoredEncoder(encoder)
        check_encoder_reads(stored.encoder, counts, settings)
        found = _standardised(_encoder_vectors(stored, own, settings.common_words), counts)
    elif source := pretrained_source(settings):
        found = _standardised(_glove_vectors(source, own, settings.common_words), counts)
        check_vectors_cover(found, counts, settings)
    words = list(dict.fromkeys([*own, *found]))
    size = len(next(iter(found.values()))) if found else RANDOM_SIZE
    shape = (FIRST_WORD + len(words) + settings.buckets, size)
    vectors = np.random.default_rng(0).standard_normal(shape, np.float32) * SCALE
    vectors[PADDING] = 0
    for row, word in enumerate(words, start=FIRST_WORD):
        if word in found:
            vectors[row] = found[word]
    save_words(out, words, vectors, bool(found), encoder)


def _glove_vectors(path: Path, own: Sequence[str], common: int) -> dict[str, np.ndarray]:
    """The file lists its commonest tokens first, so "the" takes its vector before "The" can."""
    wanted = set(own)
    found: dict[str, np.ndarray] = {}
    lines = iter(track(read_glove(path), "Reading word vectors"))
    while chunk := list(itertools.islice(lines, 10_000)):
        for line, word in zip(chunk, _as_words([line.token for line in chunk]), strict=True):
            if word and word not in found and (len(found) < common or word in wanted):
                found[word] = line.vector()
    return found


def _encoder_vectors(
    stored: StoredEncoder, own: Sequence[str], common: int
) -> dict[str, np.ndarray]:
    """Each word's embedding as a text of its own."""
    encoder = stored.encoder
    listed = dict.fromkeys(filter(None, _as_words(encoder.vocabulary)))
    words = list(dict.fromkeys([*own, *itertools.islice(listed, common)]))
    # Words that the encoder cannot read would all share one vector.
    readable = tf.reduce_any(encoder.tokenize(tf.constant(words)) != encoder.unknown_id, axis=1)
    words = list(itertools.compress(words, readable.numpy()))
    return dict(zip(words, stored.embed([word.encode() for word in words]), strict=True))


def _as_words(tokens: Sequence[str | bytes]) -> list[str]:
    """Each of a source's tokens as our tokenizer spells it, or "" if it is not just one word."""
    words = split_words(tf.constant(tokens))
    whole = tf.strings.regex_full_match(tokens, r"[\pL\pM\pN]+") & (words.row_lengths() == 1)
    spelt = tf.where(whole, tf.strings.reduce_join(words, axis=1), "")
    return [word.decode() for word in spelt.numpy()]


def _standardised(found: dict[str, np.ndarray], counts: Mapping[str, int]) -> dict[str, np.ndarray]:
    """Vectors whose plain mean over a title already says what the title is about.

    What the words of running text share makes every two titles look alike. So their mean goes,
    with the few directions that follow frequency rather than meaning, and the commonest words
    shrink. The axes are then the principal ones, strongest first, for a narrower layer to start on.
    """
    shares = np.array([counts.get(word, 0) for word in found], np.float32)
    if len(found) < 2 or not shares.any():
        return {}
    shares /= shares.sum()
    vectors = np.stack(list(found.values()))
    vectors -= shares @ vectors
    shared = _principal_axes(vectors, shares)[:, : vectors.shape[1] // _AXES_TO_ONE_REMOVED]
    vectors -= vectors @ shared @ shared.T
    vectors *= (_HALVED_SHARE / (_HALVED_SHARE + shares))[:, None]
    vectors = vectors @ _principal_axes(vectors, np.sqrt(shares))
    return dict(zip(found, vectors * (SCALE / vectors.std()), strict=True))


def _principal_axes(vectors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return np.linalg.eigh((vectors.T * weights) @ vectors).eigenvectors[:, ::-1]
