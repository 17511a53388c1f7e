"""`fold_case` against the op that it replaces."""

import numpy as np
import tensorflow as tf
import tensorflow_text

from models.features.case_folding import fold_case

# Cased scripts, combining marks, Hangul, ligatures, and wide, invisible and mathematical forms.
HARD_BLOCKS = [
    (0x0, 0x250),
    (0x300, 0x530),
    (0x900, 0x980),
    (0xE00, 0x1200),
    (0x1E00, 0x2190),
    (0x3040, 0x3400),
    (0xAC00, 0xAC40),
    (0xFB00, 0xFDD0),
    (0xFDF0, 0xFFFE),
    (0x1D400, 0x1D800),
    (0xE0000, 0xE0200),
]


def differences(texts):
    valid = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
    expected = tensorflow_text.case_fold_utf8(valid)
    return texts[fold_case(texts) != expected].numpy().tolist()


def test_every_character_folds_as_it_does_with_icu():
    points = np.arange(0x110000, dtype=np.int32)
    assert differences(tf.strings.unicode_encode(points[:, None], "UTF-8")) == []


def test_random_strings_fold_as_they_do_with_icu():
    random = np.random.default_rng(0)
    lengths = random.integers(0, 12, 30_000)
    # Every other character is a combining mark, which normalization reorders and composes.
    blocks = np.array([*HARD_BLOCKS, *[(0x300, 0x370)] * len(HARD_BLOCKS)])
    points = random.integers(*random.choice(blocks, lengths.sum()).T, dtype=np.int32)
    texts = tf.strings.unicode_encode(tf.RaggedTensor.from_row_lengths(points, lengths), "UTF-8")
    assert differences(texts) == []


def test_invalid_bytes_are_replaced_alike():
    texts = [b"Caf\xe9 \xff\0 OPENS", b"\xf0\x9f", b"A\xed\xa0\x80B", b"\xef\xbb\xbfA", b""]
    assert differences(tf.constant(texts)) == []


def test_no_texts():
    assert fold_case(tf.zeros([0], tf.string)).shape == [0]
