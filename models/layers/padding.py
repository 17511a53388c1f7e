"""Masking and cropping, which keep padding out of results and out of the computation."""

import tensorflow as tf
from keras import ops

from models.encoded import Tensor

# Far below any logit, and finite in every float type that training uses.
MASKED = -3e38
# Texts are cropped to a multiple of this many words; see `round_up`.
PLACES_STEP = 4


def softmax(logits: Tensor) -> Tensor:
    """Softmax over the last axis, without Keras's warning for a history of one click."""
    return tf.nn.softmax(logits)


def masked_softmax(logits: Tensor, mask: Tensor) -> Tensor:
    """Softmax over the last axis. Padding gets 0, also where there is nothing but padding."""
    return softmax(ops.where(mask, logits, MASKED)) * ops.cast(mask, logits.dtype)


def shapes_are_fixed() -> bool:
    """Whether this runs under XLA, where no shape may depend on values, so padding is computed."""
    return tf.__internal__.get_enclosing_xla_context() is not None


def round_up(size: Tensor, step: int) -> Tensor:
    """Round up to a multiple of `step`, to limit the shapes that oneDNN compiles kernels for."""
    return (size + (step - 1)) // step * step


def crop(slots: Tensor) -> Tensor:
    """Cut `[..., places]` to little more than the longest text in it."""
    if shapes_are_fixed():
        return slots
    return slots[..., : round_up(ops.maximum(ops.max(lengths(slots)), 1), PLACES_STEP)]


def lengths(slots: Tensor) -> Tensor:
    """The number of words in each text of `[..., places]`."""
    return ops.sum(ops.minimum(slots, 1), axis=-1)


def indices_to_compute(needed: Tensor) -> Tensor:
    """Return the flat indices where `needed` is true or, under XLA, all indices."""
    if shapes_are_fixed():
        return ops.arange(ops.size(needed), dtype="int32")
    return ops.cast(ops.nonzero(ops.reshape(needed, (-1,)))[0], "int32")
