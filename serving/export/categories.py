"""Matches the `category` of a `recommend` request to the catalog's, whatever its letter case."""

from collections.abc import Mapping

import tensorflow as tf
import tensorflow_text

from models.encoded import Tensor
from models.features.case_folding import fold_case

# Only the start of a name is compared, so that a huge one costs nothing.
COMPARED_BYTES = 1_000
NAMES_IN_ERROR = 30


def category_keys(names: Tensor) -> Tensor:
    """Each name in a form that is equal for its upper-case and lower-case spellings."""
    keys = fold_case(tf.strings.substr(names, 0, COMPARED_BYTES))
    keys = tensorflow_text.normalize_utf8(keys, "NFD")
    # Turkish pairs I with a dotless i, and i with a dotted I. Greek capitals drop their accents.
    keys = tf.strings.regex_replace(keys, r"i\x{307}|\x{131}", "i")
    keys = tf.strings.regex_replace(keys, r"(\p{Greek})\pM+", r"\1")
    return tf.strings.strip(tensorflow_text.normalize_utf8(keys, "NFC"))


def find_categories(listing: Mapping[str, Tensor], names: Tensor) -> tuple[Tensor, Tensor]:
    """Each name's category number (0 for an empty name), and an error if no article has it."""
    known = listing["category_keys"]
    numbers = tf.unique(tf.concat([known, category_keys(names)], 0)).idx[tf.size(known) :]
    examples = tf.strings.reduce_join(known[1 : NAMES_IN_ERROR + 1], separator=", ")
    message = "`category` matches no article in the catalog. Its categories include: " + examples
    return numbers, tf.where(numbers >= tf.size(known), message, "")
