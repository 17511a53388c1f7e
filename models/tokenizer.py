"""The one piece of code that splits text into words. Every export contains it."""

import tensorflow as tf
import tensorflow_text

from models.encoded import Tensor

# Scripts that put no space between words: each character, with its marks, is a word of its own.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]\p{M}*"


def split_words(texts: Tensor) -> tf.RaggedTensor:
    """Case-folded runs of letters and digits, for strings of shape `[texts]`."""
    valid = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8")
    folded = tensorflow_text.case_fold_utf8(valid)
    spaced = tf.strings.regex_replace(folded, _UNSPACED, r" \0 ")
    return tf.strings.split(tf.strings.regex_replace(spaced, r"[^\pL\pM\pN]+", " "))
