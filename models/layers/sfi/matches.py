"""Word-by-word similarities between candidates and clicks, equation 12."""

from typing import NamedTuple

from keras import ops

from models.encoded import SLOTS, WORDS, Encoded, Tensor
from models.layers.gather import gather
from models.layers.padding import crop, round_up, shapes_are_fixed
from models.settings import TITLE_LENGTH

# A history's words are matched in multiples of this; see `round_up`.
WORDS_STEP = 32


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
    # Given if all the clicks come from one history: how many leading `click_words` cover it.
    history_words: Tensor | None = None

    def first_clicks(self, count: Tensor) -> "Pairing":
        """The same pairing with only the first `count` clicks of each group."""
        return self._replace(click_slots=self.click_slots[:, :count], gates=self.gates[:, :count])


def example_pairing() -> Pairing:
    """Pair three candidates with two clicks each, for the interactors' docstring examples.

    Every title is the same word, whose vector has 3 levels of size 8.
    """
    words = ops.stack([ops.zeros((3, 8)), ops.ones((3, 8))])
    title = ops.pad(ops.ones(1, "int32"), [(0, TITLE_LENGTH - 1)])
    history, candidates = ({WORDS: words, SLOTS: ops.tile(title, (1, n, 1))} for n in (2, 3))
    return pair_up(history, candidates, ops.array([[[0, 1]] * 3]), ops.ones((1, 3, 2)))


def pair_up(history: Encoded, candidates: Encoded, clicks: Tensor, gates: Tensor) -> Pairing:
    """Pair each candidate with the places `clicks` of its reader's history, weighted by `gates`.

    Both are `[readers, candidates, selected]`, or `[readers, 1, selected]` where all of a reader's
    candidates get the same clicks.
    """
    readers, length, places = ops.shape(history[SLOTS])
    rows = clicks + ops.arange(readers, dtype="int32")[:, None, None] * length
    slots = gather(ops.reshape(history[SLOTS], (-1, places)), rows)
    slots *= ops.cast(ops.not_equal(gates, 0), "int32")[..., None]
    slots = ops.reshape(slots, (-1, gates.shape[2], places))
    return Pairing(
        click_words=history[WORDS],
        click_slots=slots,
        gates=ops.reshape(gates, (-1, gates.shape[2])),
        candidate_words=candidates[WORDS],
        candidate_slots=ops.reshape(candidates[SLOTS], (ops.shape(slots)[0], -1, places)),
        history_words=ops.max(slots) + 1 if history[SLOTS].shape[0] == 1 else None,
    )


def word_matches(pairing: Pairing) -> Tensor:
    """Compute the gated dot products of the clicks' words with the candidates' words.

    Returns `[groups, levels, selected, click words, candidates, candidate words]`. Both word axes
    end soon after the longest title present, since the rest would be zeros.

    >>> word_matches(example_pairing()).shape
    TensorShape([3, 3, 2, 4, 1, 4])
    """
    click_slots, candidate_slots = crop(pairing.click_slots), crop(pairing.candidate_slots)
    pairing = pairing._replace(click_slots=click_slots, candidate_slots=candidate_slots)
    shared = pairing.history_words is not None and not shapes_are_fixed()
    products = _from_whole_history(pairing, pairing.history_words) if shared else _by_group(pairing)
    _, levels, size = pairing.click_words.shape
    groups, selected, height = ops.shape(click_slots)
    gates = ops.cast(pairing.gates, products.dtype)[:, None, :, None] * size**-0.5
    cube = ops.reshape(products, (groups, levels, selected, -1)) * gates
    return ops.reshape(cube, (groups, levels, selected, height, *ops.shape(candidate_slots)[1:]))


def _by_group(pairing: Pairing) -> Tensor:
    """Each group's dot products of words: `[groups, levels, click slots, candidate slots]`."""
    candidates = _by_level(pairing.candidate_words, pairing.candidate_slots)
    return _by_level(pairing.click_words, pairing.click_slots) @ ops.swapaxes(candidates, 2, 3)


def _from_whole_history(pairing: Pairing, words: Tensor) -> Tensor:
    """Compute `_by_group`'s result from one large product with every word of the history.

    A history has few words, and this does not copy their vectors for each candidate.
    """
    count, levels = round_up(words, WORDS_STEP), pairing.click_words.shape[1]
    groups = ops.shape(pairing.click_slots)[0]
    whole = pairing._replace(
        click_slots=ops.minimum(ops.arange(count), words - 1)[None],
        candidate_slots=pairing.candidate_slots[None],
    )
    rows = ops.reshape(pairing.click_slots, (groups, 1, -1)) + ops.arange(levels)[:, None] * count
    rows = rows * groups + ops.arange(groups)[:, None, None]
    return gather(ops.reshape(_by_group(whole), (levels * count * groups, -1)), rows)


def _by_level(words: Tensor, slots: Tensor) -> Tensor:
    """Gather the words at `slots` directly as `[groups, levels, slots, size]`."""
    _, levels, size = words.shape
    rows = ops.reshape(slots, (ops.shape(slots)[0], 1, -1)) * levels
    rows = rows + ops.arange(levels, dtype="int32")[:, None]
    return gather(ops.reshape(words, (-1, size)), rows)
