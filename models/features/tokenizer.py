"""Splits text into words, in training and inside every export.

TF Serving has no dictionary for the scripts that put no space between words, so these are cut by
rule, into units that are the same wherever a word stands: a Han character, a run of hiragana or of
katakana, a syllable of Thai, Lao, Khmer or Burmese.
"""

import tensorflow as tf

from models.encoded import Tensor
from models.features.case_folding import fold_case

_THAI_CONSONANT = "[ก-ฮກ-ຮໜໝ]"  # with Lao, which is written the same way
_THAI_ONSET = rf"[กขคปพ][รล]|[กขค]ว|ตร|ห[งญนมยรลว]|{_THAI_CONSONANT}"
_UNITS = (
    r"\p{Han}\pM*",
    r"\p{Hiragana}[\p{Hiragana}ー]*",
    r"\p{Katakana}[\p{Katakana}ー]*",
    # Consonants with the vowel signs before, above, below and after them.
    rf"[เ-ไເ-ໄ]?(?:{_THAI_ONSET})[\pMะาำๅະາຽ]*",
    # A letter with its signs, and with the letters that are stacked under it.
    r"[\x{1780}-\x{17B3}\x{1000}-\x{102A}](?:[\x{17D2}\x{1039}]\pL|\pL\x{1037}?\x{103A}|\pM)*",
)
# Patterns and their replacements, in order.
_REWRITES = (
    (r"\x{E4D}า", "ำ"),  # Folding splits this vowel in two.
    ("|".join(_UNITS), r" \0 "),  # From here on, two spaces stand between adjacent units.
    # Thai consonants that are part of a vowel, as in เชีย, ไทย, ขอ and ท่วม.
    (r"(ี[่-๋]?|ไท)  ย ", r"\1ย "),
    (r"([ก-ฮื][่-๋]?)  อ ", r"\1อ "),
    (r"( [ก-ฮ]+[่-๋]?)  ว  ([ก-ฮ] )", r"\1ว  \2"),
    # A consonant without a vowel closes the syllable before it, if that is open, or is silent.
    (rf" ([ก-ฮเ-โກ-ຮເ-ໂ](?:[^ ]*[^ ะำະ])?)  ({_THAI_CONSONANT}) ", r" \1\2 "),
    (r"  ([ก-ฮ]+[ิุ]?์)", r"\1"),
    # Folding leaves a dot on the i of İstanbul, and takes the final form from a Greek sigma.
    (r"i\x{307}", "i"),
    (r"[^\pL\pM\pN]+", " "),
    (r"σ( |$)", r"ς\1"),
)


def split_words(texts: Tensor) -> tf.RaggedTensor:
    """Case-folded runs of letters and digits, for strings of shape `[texts]`."""
    texts = fold_case(texts)
    for pattern, replacement in _REWRITES:
        texts = tf.strings.regex_replace(texts, pattern, replacement)
    return tf.strings.split(texts)
