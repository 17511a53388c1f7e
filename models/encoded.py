"""Encoded articles and readers: dictionaries of tensors that share their leading axes.

Two keys are special. `WORDS` holds a vector for each word of all the articles together, with no
padding, and its row 0 is zeros. `SLOTS`, of shape `[..., places]`, gives the row of `WORDS` at each
place of an article's text, and 0 past its end.
"""

from typing import Any

from keras import ops

Tensor = Any
Encoded = dict[str, Tensor]

WORDS = "words"
SLOTS = "slots"


def take(encoded: Encoded, rows: Tensor) -> Encoded:
    """Gather the entries at `rows`, of any shape. `WORDS` is shared rather than gathered."""
    return {
        name: values if name == WORDS else ops.take(values, rows, axis=0)
        for name, values in encoded.items()
    }
