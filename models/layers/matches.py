"""Word-by-word similarities between candidates and clicks, equation 12."""

from typing import NamedTuple

from keras import ops

from models.encoded import Tensor
from models.layers.padding import crop


class Pairing(NamedTuple):
    """What an interactor compares: each candidate with the clicks chosen for it.

    A group is the candidates that share their clicks: one candidate where a selector chose them,
    or all of a reader's where they are simply the latest.
    """

    click_words: Tensor  # [tokens, levels, size]
    click_slots: Tensor  # [groups, selected, places]; all 0 for a click whose gate is 0
    gates: Tensor  # [groups, selected]
    candidate_words: Tensor  # [tokens, levels, size]
    candidate_slots: Tensor  # [groups, candidates, places]


def word_matches(pairing: Pairing) -> Tensor:
    """The gated cube, `[groups, levels, selected, click words, candidates, candidate words]`.

    Both word axes end at the longest title present; beyond it the cube is zeros.
    """
    click_slots, candidate_slots = crop(pairing.click_slots), crop(pairing.candidate_slots)
    clicks = _by_level(pairing.click_words, click_slots)
    candidates = _by_level(pairing.candidate_words, candidate_slots)
    _, levels, size = pairing.click_words.shape
    products = clicks @ ops.swapaxes(candidates, 2, 3)
    groups, selected, height = ops.shape(click_slots)
    gates = ops.cast(pairing.gates, products.dtype)[:, None, :, None] * size**-0.5
    cube = ops.reshape(products, (groups, levels, selected, -1)) * gates
    return ops.reshape(cube, (groups, levels, selected, height, *ops.shape(candidate_slots)[1:]))


def _by_level(words: Tensor, slots: Tensor) -> Tensor:
    """`[groups, levels, slots, size]`, gathered straight into that order."""
    _, levels, size = words.shape
    rows = ops.reshape(slots, (ops.shape(slots)[0], 1, -1)) * levels
    rows = rows + ops.arange(levels, dtype="int32")[:, None]
    return ops.take(ops.reshape(words, (-1, size)), rows, axis=0)
